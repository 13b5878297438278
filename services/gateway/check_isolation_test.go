package gateway_test

import (
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/testutil/predicttest"
)

// addCluster starts a cluster whose informer follows only these namespaces.
func (y *tenancy) addCluster(name string, namespaces []string, answer func(*storev1.Candidate) (*storev1.Prediction, error)) {
	stop, err := y.bus.Store.ServePredictions(name, namespaces, answer)
	require.NoError(y.t, err)
	y.t.Cleanup(stop)
	require.EventuallyWithT(y.t, func(c *assert.CollectT) {
		require.NoError(c, y.bus.Store.SendHeartbeat(&storev1.Heartbeat{Cluster: name, SentAt: timestamppb.Now(), Namespaces: namespaces}))
		_, err := y.as("operator").Check(y.t.Context(), &v1.CheckSandboxRequest{Manifest: podIn("hidden-team")})
		assert.ErrorContains(c, err, name)
	}, 20*time.Second, 100*time.Millisecond)
}

func podIn(namespace string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: a, namespace: " + namespace + ", labels: " +
		"{openshell.ai/managed-by: openshell, openshell.ai/sandbox-id: a, openshell.ai/sandbox-workspace: team-a}}}"
}

func TestACheckDoesNotTellATenantWhichNamespacesAreWatched(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	predictor := predicttest.New(t, "{kind: Namespace, metadata: {name: openshell}}")
	y.addCluster("east", []string{"hidden-team", "openshell"}, func(candidate *storev1.Candidate) (*storev1.Prediction, error) {
		return predictor.Predict(candidate, time.Now())
	})
	refusal := func(cluster, namespace string) string {
		_, err := y.as("user").Check(t.Context(), &v1.CheckSandboxRequest{Cluster: cluster, Manifest: podIn(namespace)})
		require.Error(t, err)
		return strings.ReplaceAll(err.Error(), namespace, "NAMESPACE")
	}
	for _, cluster := range []string{"", "east"} {
		assert.Equal(t, refusal(cluster, "hidden-team"), refusal(cluster, "nobodys"), cluster)
	}

	sandbox, err := y.as("user").Check(t.Context(), &v1.CheckSandboxRequest{Cluster: "east", Manifest: podIn("openshell")})
	require.NoError(t, err)
	assert.Equal(t, "team-a", sandbox.GetWorkspace())
}

func TestACheckThatPanicsEndsOnlyItself(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	y.addCluster("east", nil, func(*storev1.Candidate) (*storev1.Prediction, error) { panic("a fault in the predictor") })
	_, err := y.as("operator").Check(t.Context(), &v1.CheckSandboxRequest{Cluster: "east", Manifest: podIn("team-a")})
	assert.Equal(t, connect.CodeUnavailable, connect.CodeOf(err))
	assert.ErrorContains(t, err, "see its log")
}
