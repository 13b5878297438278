package freshness

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

var (
	pods      = fold.KindSet(v1.ObjectKind_OBJECT_KIND_POD)
	sandboxes = fold.KindSet(v1.ObjectKind_OBJECT_KIND_SANDBOX)
)

func viewerOf(workspace string) func(string) bool {
	return func(other string) bool { return other == workspace }
}

func freshnessAfter(heartbeats ...*storev1.Heartbeat) (fresh Scopes) {
	NewMonitor(nil, time.Hour, nil, func(f Scopes) { fresh = f }).Stored(heartbeats...)
	return fresh
}

func beat(sentIn time.Duration, gaps ...*storev1.Gap) *storev1.Heartbeat {
	return &storev1.Heartbeat{Cluster: "c", SentAt: timestamppb.New(time.Now().Add(sentIn)), Gaps: gaps}
}

func TestANamespaceThatIsBehindIsStaleAlone(t *testing.T) {
	fresh := freshnessAfter(beat(0, &storev1.Gap{Namespace: "noisy"}))

	assert.True(t, fresh.ForSandbox(fold.Key{Cluster: "c", Namespace: "noisy"}, pods).Stale)
	assert.True(t, fresh.ForList(&v1.Filter{}, viewerOf("noisy")).Stale)
	assert.True(t, fresh.ForList(&v1.Filter{Namespace: "noisy"}, viewerOf("quiet")).Stale)

	assert.False(t, fresh.ForSandbox(fold.Key{Cluster: "c", Namespace: "quiet"}, pods).Stale)
	assert.False(t, fresh.ForList(&v1.Filter{}, viewerOf("quiet")).Stale)
	assert.False(t, fresh.ForList(&v1.Filter{Workspace: "quiet"}, viewerOf("noisy")).Stale)
}

func TestAKindThatCannotBeWatchedMakesOnlyItsOwnSandboxesStale(t *testing.T) {
	gap, key := &storev1.Gap{Kinds: uint32(sandboxes)}, fold.Key{Cluster: "c", Namespace: "n"}
	fresh := freshnessAfter(beat(-time.Minute), beat(0, gap))
	assert.True(t, fresh.ForSandbox(key, pods|sandboxes).Stale)
	assert.False(t, fresh.ForSandbox(key, pods).Stale)
	assert.False(t, fresh.ForList(&v1.Filter{}, viewerOf("n")).Stale)

	fresh = freshnessAfter(beat(time.Minute), beat(2*time.Minute, gap))
	assert.False(t, fresh.ForSandbox(key, pods|sandboxes).Stale, "another replica watches it")
}
