package report

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// A factor is named only if it meets all of these. Blaming a sound node costs more than missing a faulty one.
const (
	minSandboxes = 3
	// minShare is its share of the cause's sandboxes.
	minShare = 2.0 / 3
	// minRiskRatio is how many times likelier the cause is with it than without.
	minRiskRatio = 3
	// maxChance is how often a cause that fell on sandboxes at random would single out any one like it.
	maxChance = 0.02
)

// Factors finds what the sandboxes with one cause have in common, and the others do not.
type Factors struct {
	tables []*factorTable
	buffer [fold.MaxWaits]wait
}

// factorTable counts sandboxes by node, by image or by workspace.
type factorTable struct {
	by    string
	all   map[key]*factorCounts
	total int
	// blocked is by cause.
	blocked map[string]map[key]*factorCounts
	// Neighbours in a scan mostly share a workspace and an image, and every summary counts them all.
	lastKey key
	last    *factorCounts
}

type factorCounts struct{ sandboxes, started int32 }

// NewFactors looks at images and workspaces, and at nodes if withNodes is set.
func NewFactors(withNodes bool) *Factors {
	f := &Factors{}
	for _, by := range []string{ByNode, ByImage, ByWorkspace} {
		if by != ByNode || withNodes {
			f.tables = append(f.tables, &factorTable{by: by, all: map[key]*factorCounts{}, blocked: map[string]map[key]*factorCounts{}})
		}
	}
	return f
}

// AddAsItIs counts a sandbox by what blocks it now, or else as one that started.
func (f *Factors) AddAsItIs(sandbox Sandbox) {
	if sandbox.empty() {
		return
	}
	s := &unpacked{sandbox, sandbox.unpack(f.buffer[:])}
	if last := len(s.waits) - 1; last >= 0 && s.waits[last].until == never {
		f.add(s, s.waits[last:], false)
	} else {
		f.add(s, nil, s.started)
	}
}

func (f *Factors) add(s *unpacked, waits []wait, started bool) {
	for _, table := range f.tables {
		startedWith := key{name: None}
		switch {
		case !started:
		case table.by == ByNode:
			startedWith = s.nodeKey(s.node)
		case table.by == ByImage:
			startedWith = key{name: s.image}
		default:
			startedWith = key{name: s.Workspace}
		}
		table.add(s, waits, startedWith)
	}
}

// add counts a sandbox once under each key that it had, and once for each cause that it had there.
func (t *factorTable) add(s *unpacked, waits []wait, startedWith key) {
	if startedWith.name != None {
		t.count(startedWith).started++
	}
	for i, w := range waits {
		k, cause := s.keyOf(t.by, w), w.cause
		sameKey := func(other wait) bool { return s.keyOf(t.by, other) == k }
		if k.name == None || slices.ContainsFunc(waits[:i], func(other wait) bool { return sameKey(other) && other.cause == cause }) {
			continue
		}
		if k != startedWith && !slices.ContainsFunc(waits[:i], sameKey) {
			t.count(k)
		}
		byKey := t.blocked[cause]
		if byKey == nil {
			byKey = map[key]*factorCounts{}
			t.blocked[cause] = byKey
		}
		counts := countsOf(byKey, k)
		if counts.sandboxes++; k == startedWith {
			counts.started++
		}
	}
}

func countsOf(byKey map[key]*factorCounts, k key) *factorCounts {
	counts := byKey[k]
	if counts == nil {
		counts = &factorCounts{}
		byKey[k] = counts
	}
	return counts
}

func (t *factorTable) count(k key) *factorCounts {
	if t.last == nil || t.lastKey != k {
		t.lastKey, t.last = k, countsOf(t.all, k)
	}
	t.last.sandboxes++
	t.total++
	return t.last
}

// Strong returns the factors that chance does not explain, those of most sandboxes first. A cause gets only its best:
// the workspace whose sandboxes were put on a faulty node is not to blame. Several are returned if the counts cannot tell them apart.
func (f *Factors) Strong() (found []*v1.CommonFactor) {
	closest := map[string]float64{}
	for _, table := range f.tables {
		for cause := range table.blocked {
			// The scheduler may put all the pods with a wrong image name on one node, which is not the node's fault.
			row := diagnose.Lookup(cause)
			if table.by == ByNode && row.Stage == diagnose.Image && row.Actor == v1.Actor_ACTOR_USER {
				continue
			}
			factor, fit := table.strongest(cause)
			if best, known := closest[cause]; factor == nil || known && fit < best {
				continue
			} else if fit > best {
				found = slices.DeleteFunc(found, func(other *v1.CommonFactor) bool { return other.GetCause() == cause })
			}
			found, closest[cause] = append(found, factor), fit
		}
	}
	slices.SortStableFunc(found, func(a, b *v1.CommonFactor) int {
		return cmp.Or(cmp.Compare(b.GetSandboxes(), a.GetSandboxes()), cmp.Compare(a.GetCause(), b.GetCause()))
	})
	return found
}

// strongest also says how well the factor fits: of the sandboxes that have it or the cause, the part that has both.
func (t *factorTable) strongest(cause string) (_ *v1.CommonFactor, fit float64) {
	var top key
	var most factorCounts
	blocked := 0
	for k, counts := range t.blocked[cause] {
		// Ties cannot reach minShare, so the map's order does not matter.
		if blocked += int(counts.sandboxes); counts.sandboxes > most.sandboxes {
			top, most = k, *counts
		}
	}
	both, with := int(most.sandboxes), int(t.all[top].sandboxes)
	if both < minSandboxes || float64(both) < minShare*float64(blocked) || both*(t.total-with) < minRiskRatio*(blocked-both)*with {
		return nil, 0
	}
	candidates := 0
	for _, counts := range t.all {
		if int(counts.sandboxes) >= both {
			candidates++
		}
	}
	if float64(candidates)*chanceOfAtLeast(both, with, blocked, t.total) > maxChance {
		return nil, 0
	}
	factor := &v1.CommonFactor{
		Cause: cause, By: t.by, Key: top.name, Cluster: top.cluster,
		Sandboxes: most.sandboxes, Total: int32(blocked), OthersStarted: t.all[top].started - most.started,
	}
	factor.Text = sentence(factor)
	return factor, float64(both) / float64(with+blocked-both)
}

// chanceOfAtLeast is Fisher's exact test: the chance that, of total things of which marked are marked, so many among drawn are.
func chanceOfAtLeast(count, marked, drawn, total int) (chance float64) {
	logFactorial := func(n int) float64 {
		log, _ := math.Lgamma(float64(n + 1))
		return log
	}
	logChoose := func(n, k int) float64 { return logFactorial(n) - logFactorial(k) - logFactorial(n-k) }
	for k := count; k <= min(marked, drawn); k++ {
		chance += math.Exp(logChoose(marked, k) + logChoose(total-marked, drawn-k) - logChoose(total, drawn))
	}
	return chance
}

func sentence(f *v1.CommonFactor) string {
	noun := "waits"
	if stage := diagnose.Lookup(f.GetCause()).Stage; stage == diagnose.Image || stage == diagnose.Start {
		noun = "failures"
	}
	others := "nothing else started"
	if n := f.GetOthersStarted(); n == 1 {
		others = "1 other started"
	} else if n > 1 {
		others = fmt.Sprint(n, " others started")
	}
	format := map[string]string{
		ByNode: "were on node %s, where %s", ByImage: "had the image %s, with which %s", ByWorkspace: "were in workspace %s, where %s",
	}[f.GetBy()]
	return fmt.Sprintf("%d of %d %s %s "+format, f.GetSandboxes(), f.GetTotal(), f.GetCause(), noun, f.GetKey(), others)
}
