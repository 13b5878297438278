package estimate

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/seeded"
)

var anySandbox = rapid.Custom(func(t *rapid.T) sandbox {
	return sandbox{
		workspace: rapid.SampledFrom([]string{"a", "a", "b", "c"}).Draw(t, "workspace"), image: rapid.SampledFrom([]string{"x", "y"}).Draw(t, "image"),
		shape: rapid.Uint64Range(0, 1).Draw(t, "shape"), adopted: rapid.IntRange(0, 9).Draw(t, "adopted") == 9,
		ago:         rapid.Int64Range(100, 110).Draw(t, "ago"),
		took:        rapid.SliceOfN(rapid.Int64Range(0, 25), 4, 4).Draw(t, "took")[:4-rapid.IntRange(0, 4).Draw(t, "steps left")],
		gaveUpAfter: rapid.Int64Range(0, 1).Draw(t, "gave up"), verdict: v1.Verdict(rapid.IntRange(1, 4).Draw(t, "verdict")),
	}
})

// One replica sees each write, or skips some as a lagging one does. Another loads only what is left, in any order.
func TestAnIndexDependsOnlyOnWhatTheStoreHoldsNow(t *testing.T) {
	type write struct {
		key    fold.Key
		record *storev1.Record
		status *v1.Sandbox
	}
	seeded.Check(t, func(t *rapid.T) {
		following, loading := newFleet(), newFleet()
		room := 0
		for i := range tierLimits {
			l := limits{rapid.IntRange(1, 30>>i).Draw(t, "for each"), rapid.IntRange(1, 60>>i).Draw(t, "in all")}
			following.tiers[i].limits, loading.tiers[i].limits, room = l, l, room+l.inAll
		}
		put := func(f *fleet, w write) { f.Put(w.key, w.record, w.status) }

		stored, skipped := map[fold.Key]write{}, map[fold.Key]write{}
		oldestFirst := func(writes map[fold.Key]write) []write {
			return slices.SortedFunc(maps.Values(writes), func(a, b write) int { return int(a.record.GetLastPosition()) - int(b.record.GetLastPosition()) })
		}
		for i, s := range rapid.SliceOfN(anySandbox, 60, 120).Draw(t, "writes") {
			key := fold.Key{ID: fmt.Sprint(rapid.Permutation([]int{i, i / 2, i % 10}).Draw(t, "key")[0])}
			status, likeness := s.stored()
			workspaces := append(slices.Clone(stored[key].record.GetWorkspaces()), s.workspace)
			slices.Sort(workspaces)
			if rapid.IntRange(0, 9).Draw(t, "hidden") == 9 {
				status = nil
			}
			stored[key] = write{key, &storev1.Record{LastPosition: uint64(i + 1), Likeness: likeness, Workspaces: slices.Compact(workspaces)}, status}
			if skipped[key] = stored[key]; rapid.IntRange(0, 3).Draw(t, "skipped") < 3 {
				put(following, stored[key])
				delete(skipped, key)
			}
		}
		for _, w := range oldestFirst(skipped) {
			put(following, w)
		}
		left := oldestFirst(stored)
		expired := rapid.IntRange(0, len(left)/2).Draw(t, "expired")
		for _, w := range left[:expired] {
			following.Put(w.key, &storev1.Record{Expired: true}, nil)
		}
		for _, w := range rapid.Permutation(left[expired:]).Draw(t, "order") {
			put(loading, w)
		}

		held := func(f *fleet) map[uint64][]entry {
			all := map[uint64][]entry{}
			every := []lists{f.byTrait}
			for _, tier := range f.tiers {
				every = append(every, tier.byTenant, lists{0: &tier.all})
			}
			for _, lists := range every {
				for name, list := range lists {
					for _, e := range list.sorted {
						all[name] = append(all[name], entry{start: e.start, key: e.key, position: e.position, inTier: e.inTier})
					}
				}
			}
			return all
		}
		require.Equal(t, held(following), held(loading))
		require.LessOrEqual(t, len(following.byKey), room)
		for _, s := range rapid.SliceOfN(anySandbox, 5, 5).Draw(t, "asked") {
			s.ago, s.took, s.gaveUpAfter = s.ago-100, make([]int64, len(s.took)%4), 0
			answer := following.ask(s)
			require.Equal(t, answer, loading.ask(s))
			if e := answer.Estimate; e != nil {
				require.True(t, 1 <= e.GetMedianSeconds() && e.GetMedianSeconds() <= e.GetP90Seconds() && e.GetSamples() >= MinStarts, e)
			}
		}
	})
}

func TestOneTenantNeitherStarvesNorSkewsTheOthers(t *testing.T) {
	in := func(workspace string) func(*sandbox) { return func(s *sandbox) { s.workspace = workspace } }
	f := newFleet().add(10, ready(20).with(in("a"))).add(20, ready(20).with(in("b")))
	for i := range uint64(MaxEntries) {
		f.add(1, sandbox{workspace: "noisy", shape: i % 2 * i, image: fmt.Sprint(i), ago: 3000, took: []int64{0, 2000, 0, 0}})
	}
	own := f.ask(unscheduledFor(5).with(in("a"))).Estimate
	assert.InDeltaSlice(t, []int32{15, 15}, []int32{own.GetMedianSeconds(), own.GetP90Seconds()}, 1)
	assert.InDelta(t, 15, f.median(unscheduledFor(5).with(in("new"))), 1)
}

func TestTheBusiestWorkspacesGiveWayFirst(t *testing.T) {
	for busy, want := range map[int]int{7: 300, 8: 256, 31: 256, 127: 32} {
		f := newFleet().add(300, ready(20))
		for i := range busy {
			f.add(MaxEntries/busy+1, ready(2000).with(func(s *sandbox) { s.workspace = fmt.Sprint(i) }))
		}
		quiet := traitsOf(&v1.Sandbox{}, Likeness{})
		assert.Len(t, f.byTrait.get(listOf(&quiet, sameTenant)), want, busy)
		assert.InDelta(t, 15, f.median(unscheduledFor(5)), 1, busy)
	}
}

// fullFleet has as many workspaces, shapes and images as it is given.
func fullFleet(kinds uint64) *fleet {
	f := newFleet()
	for i := range uint64(2 * MaxEntries) {
		f.add(1, sandbox{workspace: fmt.Sprint(i % kinds), shape: i % kinds, image: fmt.Sprint(i % kinds), ago: int64(3*MaxEntries - i), took: []int64{0, int64(i % 90), 5, 5}})
	}
	return f
}

// fullTiers has no two starts with a shape or an image in common, and as few as can be in more than one tier.
func fullTiers() *fleet {
	f := newFleet()
	for _, l := range slices.Backward(tierLimits[:]) {
		each := l.perTenant
		if f.position == 0 {
			each = 1
		}
		for i := range l.inAll {
			f.add(1, sandbox{workspace: fmt.Sprint(each, i/each), shape: f.position, image: fmt.Sprint(f.position), ago: 60})
		}
	}
	return f
}

func TestMemoryIsBoundedWhateverTheNames(t *testing.T) {
	for name, c := range map[string]struct {
		fill  func() *fleet
		limit int64
	}{
		"50 kinds":   {func() *fleet { return fullFleet(50) }, 4 << 20},
		"none alike": {func() *fleet { return fullFleet(1 << 30) }, 12 << 20},
		"full tiers": {fullTiers, 12 << 20},
	} {
		var before, after runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&before)
		f := c.fill()
		runtime.GC()
		runtime.ReadMemStats(&after)
		used := int64(after.HeapAlloc) - int64(before.HeapAlloc)
		t.Logf("%s: %d entries, %d KiB", name, len(f.byKey), used>>10)
		assert.Less(t, used, c.limit, name)
		assert.Len(t, f.tiers[0].all.sorted, MaxEntries, name)
	}
}

func BenchmarkPut(b *testing.B) {
	f := fullFleet(50)
	status, likeness := ready(5).stored()
	for b.Loop() {
		f.position++
		f.Put(fold.Key{ID: fmt.Sprint(f.position)}, &storev1.Record{LastPosition: f.position, Likeness: likeness}, status)
	}
}

func BenchmarkEstimateAfterAWrite(b *testing.B) {
	for _, workspace := range []string{"1", "new"} {
		b.Run(workspace, func(b *testing.B) {
			f := fullFleet(50)
			for b.Loop() {
				f.cached = nil
				f.ask(sandbox{workspace: workspace, shape: 1, image: "1", ago: 5, took: []int64{0}, verdict: waiting})
			}
		})
	}
}
