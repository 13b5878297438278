package report

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// What a report can group by.
const (
	ByCause     = "cause"
	ByWorkspace = "workspace"
	ByImage     = "image"
	ByNode      = "node"
)

const maxGroups = 100

// Sandbox is one that the caller may see.
type Sandbox struct {
	Entry
	Cluster, Workspace string
	// In Unix nanoseconds. ReadyAt is zero if it has not been ready.
	CreatedAt, ReadyAt int64
}

// unpacked is a sandbox while it is counted.
type unpacked struct {
	Sandbox
	history
}

// key names a group. Only a node has a cluster, since two clusters may give theirs the same names.
type key struct{ name, cluster string }

func (s *unpacked) nodeKey(node string) key {
	if node == None {
		return key{name: None}
	}
	return key{node, s.Cluster}
}

func (s *unpacked) keyOf(by string, w wait) key {
	switch by {
	case ByWorkspace:
		return key{name: s.Workspace}
	case ByImage:
		return key{name: w.image}
	case ByNode:
		return s.nodeKey(w.node)
	}
	return key{name: w.cause}
}

// Report adds sandboxes up. The order in which it gets them does not matter.
type Report struct {
	window Window
	now    int64
	by     string

	groups      map[key]*group
	total       group
	times, then startTimes
	factors     *Factors
	changes     blockedChanges
	buffer      [fold.MaxWaits]wait
}

type group struct {
	// millis is a whole number, so that its sum is the same in any order.
	millis   int64
	outcomes [3]int32
}

// New starts a report. Nodes are named only if withNodes is set.
func New(window Window, now time.Time, by string, withNodes bool) *Report {
	return &Report{window: window, now: now.Unix(), by: by, groups: map[key]*group{}, factors: NewFactors(withNodes)}
}

// Add counts a sandbox.
func (r *Report) Add(sandbox Sandbox) {
	if sandbox.empty() {
		return
	}
	s := &unpacked{sandbox, sandbox.unpack(r.buffer[:])}
	readyAt := s.ReadyAt / int64(time.Second)
	started := s.started && r.window.Since <= readyAt && readyAt <= r.window.Until
	if started {
		r.times.add(s)
	} else if s.started && r.window.Before() <= readyAt && readyAt < r.window.Since {
		r.then.add(s)
	}

	waits, counted := make([]wait, 0, fold.MaxWaits), make([]key, 0, fold.MaxWaits)
	// From the newest, since that one gives a group its outcome.
	for i, w := range slices.Backward(s.waits) {
		if !r.window.has(w) {
			continue
		}
		k, outcome, millis := s.keyOf(r.by, w), r.window.outcomeOf(s.waits[i:]), int64(math.Round(1000*r.window.secondsOf(w, r.now)))
		g := r.groups[k]
		if g == nil {
			g = &group{}
			r.groups[k] = g
		}
		g.add(millis, outcome, !slices.Contains(counted, k))
		r.total.add(millis, outcome, len(counted) == 0)
		r.changes.add(w, r.window)
		waits, counted = append(waits, w), append(counted, k)
	}
	r.factors.add(s, waits, started)
}

func (g *group) add(millis int64, outcome storev1.WaitOutcome, newSandbox bool) {
	if g.millis += millis; newSandbox && int(outcome) < len(g.outcomes) {
		g.outcomes[outcome]++
	}
}

func (g *group) present(k key) *v1.ReportGroup {
	waiting, recovered, abandoned := g.outcomes[0], g.outcomes[storev1.WaitOutcome_WAIT_OUTCOME_RECOVERED], g.outcomes[storev1.WaitOutcome_WAIT_OUTCOME_ABANDONED]
	return &v1.ReportGroup{
		Key: k.name, Cluster: k.cluster, WaitedSeconds: float64(g.millis) / 1000,
		Sandboxes: waiting + recovered + abandoned, Waiting: waiting, Recovered: recovered, Abandoned: abandoned,
	}
}

// Response returns the report of the sandboxes that were added.
func (r *Report) Response() *v1.GetReportResponse {
	response := &v1.GetReportResponse{
		Since: &timestamppb.Timestamp{Seconds: r.window.Since}, Until: &timestamppb.Timestamp{Seconds: r.window.Until}, By: r.by,
		Total: r.total.present(key{}), OmittedGroups: int32(max(len(r.groups)-maxGroups, 0)),
		TimeToReady: stepTimes(&r.times, &r.then), InCommon: r.factors.Strong(), Intervals: r.changes.intervals(r.window),
	}
	keys := slices.SortedFunc(maps.Keys(r.groups), func(a, b key) int {
		return cmp.Or(cmp.Compare(r.groups[b].millis, r.groups[a].millis), compareKeys(a, b))
	})
	for _, k := range keys[:min(len(keys), maxGroups)] {
		response.Groups = append(response.Groups, r.groups[k].present(k))
	}
	return response
}

func compareKeys(a, b key) int {
	return cmp.Or(cmp.Compare(a.name, b.name), cmp.Compare(a.cluster, b.cluster))
}
