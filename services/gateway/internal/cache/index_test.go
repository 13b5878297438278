package cache

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/estimate"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/seeded"
)

func TestARowKeepsAllOfAnItemButItsStatus(t *testing.T) {
	names := rapid.OneOf(rapid.SampledFrom([]string{"", "box", "team--box"}), rapid.String())
	seeded.Check(t, func(t *rapid.T) {
		it := item{
			identity: identity{fold.Key{Cluster: "c", Namespace: "n", ID: names.Draw(t, "id")}, "w", names.Draw(t, "name"), names.Draw(t, "claim")},
			traits:   traits{phase: v1.Phase_PHASE_DELETED, causes: "a b", blocked: true},
			times:    times{rapid.Int64().Draw(t, "created"), rapid.Int64().Draw(t, "ready"), rapid.Int64().Draw(t, "ended"), rapid.Int64().Draw(t, "since")},
			labels:   labelList{"shared", names.Draw(t, "own")}, revision: 7, slot: 3,
		}
		r := newRow(&it)
		require.Equal(t, it, r.unpack(3))
	})
}

func TestASelectorMeansForDigestsWhatItMeansForLabels(t *testing.T) {
	keys := rapid.SampledFrom([]string{"app", "example.com/a-long-key", "example.com/another"})
	values := rapid.SampledFrom([]string{"", "a", "7", "0000000000007", "1234567890123", "a-long-value-one", "a-long-value-two"})
	requirements := rapid.Custom(func(t *rapid.T) string {
		form := rapid.SampledFrom([]string{"K", "!K", "K=V", "K!=V", "K in (V,W)", "K notin (V,W)", "K>6", "K<1234567890124"}).Draw(t, "form")
		return strings.NewReplacer("K", keys.Draw(t, "key"), "V", values.Draw(t, "value"), "W", values.Draw(t, "other")).Replace(form)
	})
	seeded.Check(t, func(t *rapid.T) {
		text := strings.Join(rapid.SliceOfN(requirements, 0, 2).Draw(t, "selector"), ",")
		want, err := labels.Parse(text)
		require.NoError(t, err)
		got, err := parseSelector(text)
		require.NoError(t, err)
		history := new(labelHistory)
		for _, set := range rapid.SliceOfN(rapid.MapOf(keys, values), 5, 10).Draw(t, "sandboxes") {
			name := values.Draw(t, "name")
			require.Equal(t, want.Matches(labels.Set(set)), got.matches(history.split("w", newLabelList(set, name)), name), set)
		}
	})
}

func TestScansStayInOrderWhileSandboxesComeChangeAndGo(t *testing.T) {
	const sandboxes = 3 * maxChunkSlots
	m, random := newTestCache(t), rand.New(rand.NewPCG(1, 1))
	m.serve(emptyIndex(1))
	x, stored := m.index, map[fold.Key]*item{}
	write := func(key fold.Key) {
		status := &v1.Sandbox{
			Workspace: fmt.Sprint("w", random.IntN(3)), Name: fmt.Sprint("n", random.IntN(5)), Claim: []string{"", "n1"}[random.IntN(2)],
			Phase: []v1.Phase{v1.Phase_PHASE_READY, v1.Phase_PHASE_DELETED}[random.IntN(2)], EndedAt: secondsIn(random.IntN(9)),
		}
		if random.IntN(4) == 0 {
			status = nil
		}
		change := changeOf(x.revision+1, key, status)
		m.apply(x, change)
		stored[key], _ = newItem(change.Item)
	}
	for range 3 * sandboxes {
		write(fold.Key{Namespace: fmt.Sprint(random.IntN(sandboxes / 4)), ID: fmt.Sprint("n", random.IntN(4))})
	}
	// These come and go in every order while it is read, and must not disturb the others.
	disturb := func() { write(fold.Key{Cluster: "other", ID: fmt.Sprint("n", random.IntN(50))}) }
	expected := func(wanted func(*item) bool) (list []identity) {
		for _, it := range stored {
			if !it.hidden && it.key.Cluster == "" && wanted(it) {
				list = append(list, it.identity)
			}
		}
		slices.SortFunc(list, func(a, b identity) int { return compareListOrder(&a, &b) })
		require.NotEmpty(t, list)
		return list
	}

	for _, requested := range []*v1.Filter{{}, {IncludeDeleted: true}, {Workspace: "w1", IncludeDeleted: true}, {Name: "n1", IncludeDeleted: true}, {Name: "n2", Workspace: "w2"}} {
		f, err := newFilter(operator(), requested)
		require.NoError(t, err)
		var got []identity
		for it := range x.candidates(f, f.wantsDeleted(), nil) {
			if it.key.Cluster == "" {
				got = append(got, it.identity)
				disturb()
			}
		}
		require.Equal(t, expected(f.matches), got, requested)
	}
	var got []identity
	since := secondsIn(4).GetSeconds()
	for it := range x.deletedSince(since) {
		if it.key.Cluster == "" {
			got = append(got, it.identity)
			disturb()
		}
	}
	slices.SortFunc(got, func(a, b identity) int { return compareListOrder(&a, &b) })
	require.Equal(t, expected(func(it *item) bool { return it.deleted() && it.endedAt >= since }), got)

	for key := range stored {
		m.apply(x, changeOf(x.revision+1, key, nil))
	}
	assert.Empty(t, slices.Concat(x.byKey.chunks, x.byEnd.chunks, x.live.chunks, x.deleted.chunks, x.byName.chunks, x.byID.chunks, x.byClaim.chunks))
	assert.Empty(t, x.statuses.bySlot)
}

func TestAFormerNameStillLeadsToASandboxsHistory(t *testing.T) {
	m, key := newTestCache(t), fold.Key{ID: "id"}
	m.serve(emptyIndex(1))
	m.apply(m.index, changeOf(1, key, &v1.Sandbox{Workspace: "team", Name: "before"}))
	m.apply(m.index, changeOf(2, key, &v1.Sandbox{Workspace: "team", Name: "after"}))
	for _, name := range []string{"before", "after", "id"} {
		assert.Equal(t, []Location{{key, "team"}}, m.Locations(&v1.Scope{Name: name}), name)
	}
}

// heapGrowth is how much more is alive after grow than before.
func heapGrowth(grow func()) int {
	live := func() int {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int(stats.HeapAlloc)
	}
	before := live()
	grow()
	return live() - before
}

// load writes sandboxes that are named and labelled as OpenShell's are.
func (m *testCache) load(x *index, from, to int, phase v1.Phase, statusBytes int) {
	for n := from; n < to; n++ {
		workspace, name := fmt.Sprint("team-", n%10), fmt.Sprint("sandbox-", n)
		m.apply(x, changeOf(x.revision+1, fold.Key{Cluster: "east", Namespace: workspace, ID: workspace + "--" + name}, &v1.Sandbox{
			Workspace: workspace, Name: name, Phase: phase, CreatedAt: secondsIn(n), ReadyAt: secondsIn(n + 9), EndedAt: secondsIn(n + 9999),
			Labels: map[string]string{
				"openshell.ai/managed-by": "openshell", "openshell.ai/sandbox-id": fmt.Sprintf("x%035d", n),
				"openshell.ai/sandbox-name": name, "openshell.ai/sandbox-workspace": workspace,
			},
			Detail: strings.Repeat("x", statusBytes),
		}))
	}
}

func TestADeletedSandboxTakesLittleMemory(t *testing.T) {
	const size, count = smallStatusBytes - 1000, 3000
	m, x := newTestCache(t), emptyIndex(1)
	m.load(x, 2*count, 2*count+estimate.MaxEntries, v1.Phase_PHASE_DELETED, 0)
	m.load(x, 0, count, v1.Phase_PHASE_DELETED, size)
	// By now the starts for estimates, and the statuses of those that were deleted last, have filled their room.
	assert.Less(t, heapGrowth(func() { m.load(x, count, 2*count, v1.Phase_PHASE_DELETED, size) })/count, 150)
	runtime.KeepAlive(m)
	runtime.KeepAlive(x)
}

func TestANewGenerationSharesWhatHasNotChanged(t *testing.T) {
	const count = 2000
	m, first, second := newTestCache(t), emptyIndex(1), emptyIndex(1<<20)
	alone := heapGrowth(func() { m.load(first, 0, count, v1.Phase_PHASE_READY, 1500) })
	m.serve(first)
	assert.Less(t, heapGrowth(func() { m.load(second, 0, count, v1.Phase_PHASE_READY, 1500) }), alone/5)
	m.serve(second)
}

func TestATenantsLargeStatusesAndLabelsTakeOnlyItsOwnRoom(t *testing.T) {
	const count = 400
	c := New(nil, nil, time.Time{})
	c.serve(emptyIndex(1))
	x := c.index
	// A watcher makes the journal keep every change.
	_, err := c.Subscribe(operator(), nil)
	require.NoError(t, err)
	write := func(namespace string, n int) *item {
		status := &v1.Sandbox{Detail: strings.Repeat("x", 100<<10), Labels: map[string]string{}}
		for i := range 64 {
			status.Labels[fmt.Sprintf("k%300d-%d", n, i)] = fmt.Sprintf("v%60d", n)
		}
		key := fold.Key{Namespace: namespace, ID: fmt.Sprint(n)}
		c.apply(x, changeOf(x.revision+1, key, status))
		return x.forAnswer(x.get(key))
	}
	grown := heapGrowth(func() {
		for n := range count {
			write("noisy", n)
		}
	})
	assert.Less(t, grown, largeBytesPerNamespace+count*(4<<10))
	assert.Nil(t, write("noisy", count).status)
	assert.NotNil(t, write("noisy", 0).status, "it takes the room of the one that it replaces")
	assert.NotNil(t, write("quiet", 0).status)
}

func TestASandboxThatIsDeletedDuringAScanComesOnce(t *testing.T) {
	m := newTestCache(t)
	m.serve(emptyIndex(1))
	x := m.index
	write := func(id string, phase v1.Phase) {
		m.apply(x, changeOf(x.revision+1, fold.Key{ID: id}, &v1.Sandbox{Name: id, Phase: phase, EndedAt: secondsIn(1)}))
	}
	write("a", v1.Phase_PHASE_READY)
	write("b", v1.Phase_PHASE_READY)

	var seen []string
	for it := range x.liveOrDeletedSince(&filter{workspaces: []string{""}}, 0) {
		if seen = append(seen, it.key.ID); len(seen) == 1 {
			write("a", v1.Phase_PHASE_DELETED)
			write("b", v1.Phase_PHASE_DELETED)
		}
	}

	require.Equal(t, []string{"a", "b"}, seen)
}
