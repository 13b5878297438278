package gateway_test

import (
	"fmt"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

func TestAQueryFindsWhatAPersonWouldType(t *testing.T) {
	r := startReplicas(t)
	r.tellSmallFleet()
	for query, want := range map[string]string{
		"TUC":                  "a/stuck b/stuck",
		" B/stu ":              "b/stuck",
		"a/":                   "a/ready a/stuck",
		"c/mine":               "c/warm-1",
		"ready-workload":       "a/ready",
		"pod/stuck-workload":   "a/stuck b/stuck",
		"b/stuck-workload":     "b/stuck",
		"pod/stu":              "",
		"c/stuck":              "",
		"stuck-workload-other": "",
	} {
		list, err := r.clients[0].List(t.Context(), &v1.Filter{Query: query})
		require.NoError(t, err)
		assert.Equal(t, want, strings.Join(places(list.GetSandboxes()), " "), query)
	}
}

func TestPageInfoLeadsBackThroughTheSamePages(t *testing.T) {
	const total = 7
	r := startReplicas(t)
	var stories []*facttest.Story
	for i := range total {
		wanted, _ := blockedStory(fmt.Sprint("team-", i%3), fmt.Sprint("box-", i))
		other, _ := blockedStory(fmt.Sprint("team-", i%3), fmt.Sprint("box-", i, "-other"))
		wanted.Pod(v1.RoleSupervisor, nil).Unschedulable("0/1 nodes are available: 1 Too many pods.")
		stories = append(stories, wanted, other)
	}
	r.tell(stories...)

	for size := int32(1); size <= total+1; size++ {
		read := func(token string) *v1.ListSandboxesResponse {
			page, err := r.api(int(size)%2).ListSandboxes(t.Context(), connect.NewRequest(&v1.ListSandboxesRequest{
				Filter: &v1.Filter{Cause: "too_many_pods"}, PageSize: size, PageToken: token, IncludePageInfo: true,
			}))
			require.NoError(t, err)
			return page.Msg
		}
		var last *v1.ListSandboxesResponse
		for offset := int32(0); offset < total; offset += size {
			page := read(last.GetNextPageToken())
			assert.Equal(t, []int32{total, offset}, []int32{page.GetPageInfo().GetTotal(), page.GetPageInfo().GetOffset()})
			if last != nil {
				assert.Equal(t, places(last.GetSandboxes()), places(read(page.GetPageInfo().GetPreviousPageToken()).GetSandboxes()))
			}
			last = page
		}
	}
}

func TestAForbiddenWorkspaceIsOneThatDoesNotExist(t *testing.T) {
	y := startTenancy(t, config.Limits{})
	y.stick("hidden-team", "box")
	for _, test := range []struct {
		subject, workspace string
		absent             bool
	}{
		{"viewer", "hidden-team", true}, {"viewer", "nowhere", true}, {"operator", "nowhere", true},
		{"viewer", "team-a", false}, {"viewer", "", false}, {"operator", "hidden-team", false},
	} {
		filter := &v1.Filter{Workspace: test.workspace, Name: "another"}
		list, err := y.as(test.subject).List(t.Context(), filter)
		require.NoError(t, err)
		summary, err := y.as(test.subject).Summary(t.Context(), &v1.GetSummaryRequest{Filter: filter})
		require.NoError(t, err)
		assert.Equal(t, []bool{test.absent, test.absent}, []bool{list.GetNoSuchWorkspace(), summary.GetNoSuchWorkspace()}, test)
	}
}
