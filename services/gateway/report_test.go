package gateway_test

import (
	"fmt"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/waittest"
	"github.com/sandwatch/sandwatch/services/projector"
)

// storiesDay is a report on the day on which stories happen.
func storiesDay(by string) *v1.GetReportRequest {
	start := facttest.New("", "").Now
	return &v1.GetReportRequest{Since: timestamppb.New(start.Add(-time.Minute)), Until: timestamppb.New(start.Add(24 * time.Hour)), By: by}
}

func TestAReportIsTheSameOnEveryReplicaAfterARestartAndAfterARebuild(t *testing.T) {
	r := startReplicas(t)
	stories := rapid.Custom(func(t *rapid.T) []*facttest.Story { return waittest.Fleet(t, 60, 60) }).Example(1)
	// The projector gets each sandbox's later half first, and writes in between.
	var earlier, later []*facttest.Story
	for _, story := range stories {
		half := len(story.Facts) / 2
		earlier, later = append(earlier, &facttest.Story{Facts: story.Facts[:half]}), append(later, &facttest.Story{Facts: story.Facts[half:]})
	}
	r.tell(later...)
	r.tell(earlier...)
	reports := func(api *client.Client) (all []*v1.GetReportResponse) {
		for _, by := range []string{"cause", "workspace", "image", "node"} {
			report, err := api.Report(t.Context(), storiesDay(by))
			require.NoError(t, err)
			all = append(all, report)
		}
		return all
	}
	want := reports(r.clients[0])
	require.Positive(t, want[0].GetTotal().GetRecovered())
	assertAgrees := func(api *client.Client, when string) {
		for i, got := range reports(api) {
			assert.True(t, proto.Equal(want[i], got), "%s: want %v\ngot %v", when, want[i], got)
		}
	}

	assertAgrees(r.clients[1], "on another replica")
	assertAgrees(startGateway(t, r.bus), "after a restart")
	_, err := projector.Rebuild(t.Context(), r.bus, nil)
	require.NoError(t, err)
	r.tell(later[0])
	assertAgrees(r.clients[0], "after a rebuild")

	for _, report := range want {
		for _, group := range report.GetGroups() {
			filter := &v1.Filter{Waited: &v1.Waited{Since: report.GetSince(), Until: report.GetUntil()}}
			*map[string]*string{"cause": &filter.Waited.Cause, "workspace": &filter.Workspace, "image": &filter.Waited.Image, "node": &filter.Waited.Node}[report.GetBy()] = group.GetKey()
			list, err := r.clients[1].List(t.Context(), filter)
			require.NoError(t, err)
			assert.Len(t, list.GetSandboxes(), int(group.GetSandboxes()), "the row %s leads to its sandboxes", group.GetKey())
		}
	}
}

func TestATenantsReportHasOnlyTheirWorkspacesAndNoNodes(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	var stories []*facttest.Story
	for n := range 24 {
		story := facttest.New([]string{"team-a", "hidden-team"}[n%2], fmt.Sprint("box-", n))
		if pod := story.Pod("workload", nil); n < 12 {
			pod.Ready()
		} else {
			pod.State.Node = "faulty-node"
			pod.Condition("PodScheduled", "True", "", "").Event("FailedCreatePodSandBox", "", "failed to setup network for sandbox")
		}
		stories = append(stories, story)
	}
	y.publish(stories...)
	const sentence = "12 of 12 network_setup failures were on node faulty-node, where nothing else started"
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		report, err := y.as("operator").Report(t.Context(), storiesDay("node"))
		require.NoError(c, err)
		assert.Contains(c, report.String(), sentence)
	}, time.Minute, 20*time.Millisecond)
	summary, err := y.as("operator").Summary(t.Context(), &v1.GetSummaryRequest{})
	require.NoError(t, err)
	assert.Contains(t, summary.String(), sentence)

	viewer := y.as("viewer")
	report, err := viewer.Report(t.Context(), storiesDay("workspace"))
	require.NoError(t, err)
	assert.EqualValues(t, 6, report.GetTotal().GetSandboxes())
	assert.EqualValues(t, 6, report.GetTimeToReady()[0].GetWindow().GetCount())
	assert.NotRegexp(t, "hidden-team|faulty-node", report.String())
	summary, err = viewer.Summary(t.Context(), &v1.GetSummaryRequest{})
	require.NoError(t, err)
	assert.Empty(t, summary.GetInCommon())
	_, err = viewer.Report(t.Context(), storiesDay("node"))
	assert.Equal(t, connect.CodePermissionDenied, connect.CodeOf(err))
	_, err = viewer.List(t.Context(), &v1.Filter{Waited: &v1.Waited{Node: "faulty-node"}})
	assert.Equal(t, connect.CodePermissionDenied, connect.CodeOf(err))
}

func TestAReportRefusesWhatMakesNoSense(t *testing.T) {
	r := startReplicas(t)
	for says, request := range map[string]*v1.GetReportRequest{
		`not by "pool"`:         {By: "pool"},
		"before both until and": {Since: timestamppb.New(time.Now().Add(time.Hour))},
		"between the years":     {Until: &timestamppb.Timestamp{Seconds: 1 << 60}},
		"selector":              {Selector: "a b c"},
	} {
		_, err := r.clients[0].Report(t.Context(), request)
		assert.Equal(t, connect.CodeInvalidArgument, connect.CodeOf(err))
		assert.ErrorContains(t, err, says)
	}
}
