package pipeline

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/internal/auth"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
)

func viewerOf(workspace string) func(string) bool {
	return func(other string) bool { return other == workspace }
}

func beat(sentIn time.Duration, gaps ...*storev1.Gap) *storev1.Heartbeat {
	return &storev1.Heartbeat{Cluster: "c", SentAt: timestamppb.New(time.Now().Add(sentIn)), Gaps: gaps}
}

func TestANamespaceThatIsBehindIsStaleForEachWorkspaceThatItServes(t *testing.T) {
	var fresh Freshness
	m, records := NewMonitor(nil, time.Hour, func(f Freshness) { fresh = f }), NewRecords()
	m.SetRecords(records)
	for _, namespace := range []string{"openshell", "openshell-prod-acme"} {
		records.Observe(&store.Item{
			Key: &v1.SandboxKey{Cluster: "c", Namespace: namespace, Id: "x"}, Record: &storev1.Record{Workspaces: []string{"acme", namespace}},
		})
	}
	warningsFor := func(workspace string) []string {
		return m.gapWarnings(&access.Caller{Identity: auth.Identity{Workspaces: map[string]auth.Role{workspace: auth.Viewer}}})
	}

	m.Stored(beat(0, &storev1.Gap{Namespace: "openshell-prod-acme"}))
	assert.True(t, fresh.ForList(&v1.Filter{}, viewerOf("acme")).Stale)
	assert.False(t, fresh.ForList(&v1.Filter{}, viewerOf("other")).Stale)
	assert.Equal(t, []string{"namespace openshell-prod-acme in cluster c changes faster than it is folded, so its answers are stale"}, warningsFor("acme"))
	assert.Empty(t, warningsFor("other"))

	m.Stored(beat(time.Second, &storev1.Gap{Namespace: "openshell"}))
	assert.True(t, fresh.ForList(&v1.Filter{Workspace: "new"}, viewerOf("new")).Stale)
	assert.Equal(t, []string{"a namespace that workspaces share in cluster c changes faster than it is folded, so its answers are stale"}, warningsFor("new"))
}
