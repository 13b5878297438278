package gateway_test

import (
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/testutil/predicttest"
)

// answerChecks stands in for the informer of a cluster whose only node is reserved.
func (y *tenancy) answerChecks() {
	predictor := predicttest.New(y.t, `{kind: Node, metadata: {name: a, labels: {agentpool: hidden-pool}}, `+
		`spec: {taints: [{key: hidden-taint, effect: NoSchedule}]}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 10}}}`, observe.Namespaces)
	stop, err := y.bus.Store.ServePredictions("default", nil, func(candidate *storev1.Candidate) (*storev1.Prediction, error) {
		return predictor.Predict(candidate, time.Now())
	})
	require.NoError(y.t, err)
	y.t.Cleanup(stop)
}

func checkIn(workspace string) *v1.CheckSandboxRequest {
	return &v1.CheckSandboxRequest{Workspace: workspace, Spec: &v1.SandboxSpec{Image: "alpine"}}
}

func TestACheckIsRedactedLimitedAndLogsNothing(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{ChecksPerMinute: 3})
	y.heartbeat()
	check := func(subject string, request *v1.CheckSandboxRequest) (string, error) {
		sandbox, err := y.as(subject).Check(t.Context(), request)
		return sandbox.String(), err
	}

	tenants, err := check("user", checkIn(""))
	require.NoError(t, err)
	assert.Contains(t, tenants, "is reserved")
	assert.NotContains(t, tenants, "hidden-")

	_, err = check("user", checkIn("shown"))
	assert.Equal(t, connect.CodePermissionDenied, connect.CodeOf(err), "there it is only a viewer")
	_, err = check("user", &v1.CheckSandboxRequest{Workspace: "team-a", Manifest: "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: hidden-team}}"})
	assert.Equal(t, connect.CodePermissionDenied, connect.CodeOf(err), "the manifest decides whose it is")
	_, err = check("user", checkIn(""))
	assert.ErrorContains(t, err, "limits.checksPerMinute")

	operators, err := check("operator", checkIn("team-a"))
	require.NoError(t, err)
	assert.Contains(t, operators, "hidden-taint")
	assertFactsOnLog(t, y.bus, 0)
}

func TestACheckRefusesANameThatCreateWould(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	y.stick("team-a", "theirs")
	y.stick("hidden-team", "elsewhere")
	user, asked := y.as("user"), checkIn("team-a")
	create := func(name string) error {
		_, err := user.Create(t.Context(), &v1.CreateSandboxRequest{Name: name, Workspace: "team-a", Spec: asked.GetSpec()})
		return err
	}
	check := func(name string, ignoreExisting bool) error {
		asked.Name, asked.IgnoreExisting = name, ignoreExisting
		_, err := user.Check(t.Context(), asked)
		return err
	}
	require.NoError(t, check("sandbox", false))
	require.NoError(t, create("sandbox"))

	for _, name := range []string{"sandbox", "theirs"} {
		refusal := create(name)
		require.Equal(t, connect.CodeAlreadyExists, connect.CodeOf(refusal))
		assert.EqualError(t, check(name, false), refusal.Error())
		assert.NoError(t, check(name, true))
	}
	assert.NoError(t, check("elsewhere", false), "another workspace's names do not show")
	assert.NoError(t, check("", false), "create would make a name up")
}

func TestWithNoInformerACheckIsUnavailable(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	request := checkIn("team-a")
	request.Cluster = "other"
	_, err := y.as("user").Check(t.Context(), request)
	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(err))
	assert.ErrorContains(t, err, "no informer")

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, y.bus.Store.SendHeartbeat(&storev1.Heartbeat{Cluster: "other", SentAt: timestamppb.Now(), Recording: true}))
		_, err := y.as("operator").Check(t.Context(), request)
		assert.ErrorContains(c, err, "a recording cannot answer")
	}, 20*time.Second, 100*time.Millisecond)
}
