package report_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/report"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

var hour = report.Window{Since: epoch, Until: epoch + 3600}

func started(node, image string, at int64, stepMillis ...uint32) report.Sandbox {
	entry := report.NewEntry(&storev1.Record{FirstStart: &storev1.FirstStart{Node: node, StepMillis: stepMillis}}, &v1.Sandbox{Image: image})
	return report.Sandbox{Entry: entry, Workspace: "team", CreatedAt: time.Unix(at-10, 0).UnixNano(), ReadyAt: time.Unix(at, 0).UnixNano()}
}

func waited(waits ...*storev1.Wait) report.Sandbox {
	return report.Sandbox{Entry: report.NewEntry(&storev1.Record{Waits: waits}, nil), Workspace: "team"}
}

func reportOf(window report.Window, by string, sandboxes ...report.Sandbox) *v1.GetReportResponse {
	r := report.New(window, time.Now(), by, true)
	for _, sandbox := range sandboxes {
		r.Add(sandbox)
	}
	return r.Response()
}

func TestOnlyStrongEvidenceIsNamed(t *testing.T) {
	// A part is sandboxes on a node, with an image, that fail for a cause or else start.
	type part struct {
		count              int
		node, image, cause string
	}
	const network = "network_setup"
	for name, test := range map[string]struct {
		parts []part
		want  []string
	}{
		"a faulty node": {[]part{{31, "gpu-7", "a", network}, {2, "gpu-1", "a", network}, {40, "gpu-1", "a", ""}, {40, "gpu-2", "a", ""}},
			[]string{"31 of 33 network_setup failures were on node gpu-7, where nothing else started"}},
		"a node that fails now and then": {[]part{{9, "gpu-7", "a", network}, {4, "gpu-7", "a", ""}, {40, "gpu-1", "a", ""}},
			[]string{"9 of 9 network_setup failures were on node gpu-7, where 4 others started"}},
		"a wrong image, which the scheduler packs on one node": {[]part{{8, "n1", "typo", "image_not_found"}, {20, "n2", "a", ""}},
			[]string{"8 of 8 image_not_found failures had the image typo, with which nothing else started"}},
		"not the image that they happen to share": {[]part{{8, "n1", "a", network}, {4, "n2", "a", ""}, {30, "n2", "b", ""}},
			[]string{"8 of 8 network_setup failures were on node n1, where nothing else started"}},
		"an even spread":              {[]part{{10, "n1", "a", network}, {10, "n2", "a", network}, {10, "n3", "a", network}, {30, "n4", "a", ""}}, nil},
		"the only node":               {[]part{{30, "n1", "a", network}, {30, "n1", "a", ""}}, nil},
		"the node that runs the most": {[]part{{900, "big", "a", network}, {8000, "big", "a", ""}, {100, "small", "a", network}, {2000, "small", "a", ""}}, nil},
		"too few to tell":             {[]part{{3, "n1", "a", network}, {2, "n2", "a", ""}}, nil},
		"two failures":                {[]part{{2, "n1", "a", network}, {500, "n2", "a", ""}}, nil},
	} {
		var sandboxes []report.Sandbox
		now := report.NewFactors(true)
		withoutNodes := report.NewFactors(false)
		for _, p := range test.parts {
			for range p.count {
				sandbox := started(p.node, p.image, epoch)
				if p.cause != "" {
					sandbox = waited(&storev1.Wait{Cause: p.cause, Since: epoch, Node: p.node, Image: p.image})
				}
				sandboxes = append(sandboxes, sandbox)
				now.AddAsItIs(sandbox)
				withoutNodes.AddAsItIs(sandbox)
			}
		}
		for _, factors := range [][]*v1.CommonFactor{reportOf(hour, "cause", sandboxes...).GetInCommon(), now.Strong()} {
			var texts []string
			for _, factor := range factors {
				texts = append(texts, factor.GetText())
			}
			assert.Equal(t, test.want, texts, name)
		}
		for _, factor := range withoutNodes.Strong() {
			assert.NotEqual(t, "node", factor.GetBy(), name)
		}
	}
}

func TestFailuresThatFallAtRandomAlmostNeverNameANode(t *testing.T) {
	random, named := rand.New(rand.NewPCG(1, 1)), 0
	const fleets = 2000
	for range fleets {
		factors, nodes, failing := report.NewFactors(true), 2+random.IntN(8), random.Float64()/2
		for range 5 + random.IntN(60) {
			// Some nodes take far more than others.
			node := fmt.Sprint("n", random.IntN(1+random.IntN(nodes)))
			if random.Float64() < failing {
				factors.AddAsItIs(waited(&storev1.Wait{Cause: "network_setup", Since: epoch, Node: node}))
			} else {
				factors.AddAsItIs(started(node, "", epoch))
			}
		}
		named += len(factors.Strong())
	}
	t.Logf("%d of %d fleets name one", named, fleets)
	assert.Less(t, named, fleets/100)
}

func TestStepsAreComparedWithTheWindowBefore(t *testing.T) {
	sandboxes := []report.Sandbox{started("n", "a", epoch-3601, 9, 9, 9, 9), started("n", "a", epoch-1, 0, 500, 0, 0), started("n", "a", epoch+1)}
	for i := range uint32(20) {
		sandboxes = append(sandboxes, started("n", "a", epoch, 0, 1000*(i+1), 0, 0))
	}

	steps := reportOf(hour, "cause", sandboxes...).GetTimeToReady()

	require.Len(t, steps, 5)
	brief := func(p *v1.Percentiles) string {
		return fmt.Sprint(p.GetCount(), p.GetMedianSeconds(), p.GetP95Seconds())
	}
	assert.Equal(t, []string{"total", "21 10 10", "1 10 10"}, []string{steps[0].GetStep(), brief(steps[0].GetWindow()), brief(steps[0].GetBefore())})
	assert.Equal(t, []string{"schedule", "20 10 19", "1 0.5 0.5"}, []string{steps[2].GetStep(), brief(steps[2].GetWindow()), brief(steps[2].GetBefore())})
}

func TestAMergedWaitCountsWithoutItsPause(t *testing.T) {
	merged := waited(&storev1.Wait{Cause: "crash_loop", Since: epoch, Until: epoch + 1000, PausedSeconds: 900, Outcome: storev1.WaitOutcome_WAIT_OUTCOME_RECOVERED})

	assert.InDelta(t, 100, reportOf(hour, "cause", merged).GetTotal().GetWaitedSeconds(), 0)
	assert.InDelta(t, 50, reportOf(report.Window{Since: epoch + 500, Until: hour.Until}, "cause", merged).GetTotal().GetWaitedSeconds(), 0)
}

func TestOnlyTheCostliestGroupsAreListed(t *testing.T) {
	var sandboxes []report.Sandbox
	for n := range int64(130) {
		sandboxes = append(sandboxes, waited(&storev1.Wait{Cause: "unknown", Since: epoch + n, Image: fmt.Sprint("image-", n)}))
	}

	response := reportOf(hour, "image", sandboxes...)

	assert.Len(t, response.GetGroups(), 100)
	assert.Equal(t, "image-0", response.GetGroups()[0].GetKey())
	assert.EqualValues(t, 30, response.GetOmittedGroups())
	assert.EqualValues(t, 130, response.GetTotal().GetSandboxes())
}

func TestTheIndexKeepsItsBudgetWhenEveryRecordIsFull(t *testing.T) {
	// Each has been on several nodes with two images, in waits of hours that were merged.
	full := func(slot int) *storev1.Record {
		record := &storev1.Record{FirstStart: &storev1.FirstStart{Node: "n", StepMillis: []uint32{1e6, 1e6, 1e6, 1e6}}}
		for i := range int64(fold.MaxWaits) {
			since := epoch + i*86_400
			record.Waits = append(record.Waits, &storev1.Wait{
				Cause: "unknown", Since: since, Until: since + 80_000, PausedSeconds: int64(slot),
				Image: fmt.Sprint("image-", i%2), Node: fmt.Sprint("node-", (int64(slot)+i)%100),
			})
		}
		return record
	}
	liveHeap := func() int64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.ReadMemStats(&stats)
		return int64(stats.HeapAlloc)
	}
	const sandboxes = 50_000
	index, before := &report.Index{}, liveHeap()

	for slot := range sandboxes {
		index.Set(slot, report.NewEntry(full(slot), nil))
	}

	assert.LessOrEqual(t, (liveHeap()-before)/sandboxes, int64(256))
	assert.NotZero(t, index.At(sandboxes-1))
}
