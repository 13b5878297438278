package report_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/report"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/seeded"
	"github.com/sandwatch/sandwatch/services/internal/testutil/waittest"
)

var epoch = facttest.New("", "").Now.Unix()

// indexed folds facts as projectors may get them: in any order, some twice, and the first ones only as a checkpoint.
func indexed(t *rapid.T, story *facttest.Story) report.Sandbox {
	facts := rapid.Permutation(story.Facts).Draw(t, "order")
	covered, checkpoint, evidence := rapid.IntRange(0, len(facts)).Draw(t, "covered"), &v1.Evidence{}, &v1.Evidence{}
	for _, fact := range facts[:covered] {
		fold.Merge(checkpoint, fact)
	}
	for _, fact := range append(facts[covered/2:], &v1.Fact{Body: &v1.Fact_Checkpoint{Checkpoint: checkpoint}}) {
		fold.Merge(evidence, fact)
	}
	status, _ := fold.Status(story.Key, evidence)
	record := &storev1.Record{Waits: fold.Waits(story.Key, evidence, status, 4096), FirstStart: fold.FirstStart(story.Key, evidence, status)}
	return report.Sandbox{
		Entry: report.NewEntry(record, status), Cluster: "default", Workspace: status.GetWorkspace(),
		CreatedAt: status.GetCreatedAt().AsTime().UnixNano(), ReadyAt: status.GetReadyAt().AsTime().UnixNano(),
	}
}

func keyOf(by string, status *v1.Sandbox) string {
	node := ""
	for _, pod := range status.GetPods() {
		node = pod.GetNode()
	}
	return map[string]string{"cause": waittest.Cause(status), "workspace": status.GetWorkspace(), "image": status.GetImage(), "node": cmp.Or(node, report.None)}[by]
}

type row struct {
	sandboxes, recovered, abandoned, waiting int32
	seconds                                  float64
}

// replayedRows goes through the statuses, and knows nothing of waits.
func replayedRows(replays []waittest.Replay, window report.Window, by string) map[string]row {
	rows := map[string]row{}
	for _, replay := range replays {
		replay = slices.DeleteFunc(slices.Clone(replay), func(f waittest.Frame) bool { return f.Second > window.Until })
		lastBlocked := map[string]int{}
		for i, frame := range replay {
			until := window.Until
			if i+1 < len(replay) {
				until = replay[i+1].Second
			}
			if key := keyOf(by, frame.Status); waittest.Cause(frame.Status) != "" && until > window.Since {
				r := rows[key]
				r.seconds += float64(until - max(frame.Second, window.Since))
				rows[key], lastBlocked[key] = r, i
			}
		}
		for key, i := range lastBlocked {
			r, step := rows[key], waittest.Blocker(replay[i].Status).GetStep()
			switch cleared := slices.IndexFunc(replay[i:], func(f waittest.Frame) bool { return waittest.Blocker(f.Status).GetStep() != step }); {
			case cleared < 0:
				r.waiting++
			case replay[i+cleared].Status.GetEndedAt() != nil:
				r.abandoned++
			default:
				r.recovered++
			}
			r.sandboxes++
			rows[key] = r
		}
	}
	return rows
}

// withinBounds reports whether a record has room for every wait and deadline of a story.
func withinBounds(story *facttest.Story, replay waittest.Replay) bool {
	waits, deadlines, last := 0, 0, ""
	for _, frame := range replay {
		if cause := waittest.Cause(frame.Status); cause != last {
			waits, last = waits+min(len(cause), 1), cause
		}
	}
	for _, fact := range story.Facts {
		if fact.GetDeadline() != nil {
			deadlines++
		}
	}
	return waits <= fold.MaxWaits && deadlines <= 8
}

func TestTheReportAgreesWithAReplayOfTheSameFacts(t *testing.T) {
	t.Parallel()
	causes := map[string]bool{}
	seeded.Check(t, func(t *rapid.T) {
		since := epoch + int64(rapid.IntRange(-100, 3000).Draw(t, "since"))
		window := report.Window{Since: since, Until: since + int64(rapid.SampledFrom([]int{50, 600, 3000, 20000}).Draw(t, "length"))}
		by := rapid.SampledFrom([]string{"cause", "workspace", "image", "node"}).Draw(t, "by")
		r := report.New(window, time.Now(), by, true)
		var replays []waittest.Replay
		var sandboxes []report.Sandbox
		var readyAfter []float64
		for _, story := range waittest.Fleet(t, 1, 6) {
			replay := waittest.ReplayOf(story.Facts)
			if !withinBounds(story, replay) {
				continue
			}
			replays, sandboxes = append(replays, replay), append(sandboxes, indexed(t, story))
			r.Add(sandboxes[len(sandboxes)-1])
			if last := replay[len(replay)-1].Status; window.Since <= last.GetReadyAt().GetSeconds() && last.GetReadyAt().GetSeconds() <= window.Until {
				readyAfter = append(readyAfter, float64(last.GetReadyAt().GetSeconds()-last.GetCreatedAt().GetSeconds()))
			}
		}

		response := r.Response()

		rows := map[string]row{}
		for _, g := range response.GetGroups() {
			rows[g.GetKey()] = row{g.GetSandboxes(), g.GetRecovered(), g.GetAbandoned(), g.GetWaiting(), g.GetWaitedSeconds()}
		}
		require.Equal(t, replayedRows(replays, window, by), rows)
		for _, interval := range response.GetIntervals() {
			at := cmp.Or(interval.GetPeakAt(), interval.GetSince()).GetSeconds()
			var blocked map[string]int32
			for i, replay := range replays {
				cause, then := waittest.Cause(replay.At(at)), &timestamppb.Timestamp{Seconds: at}
				require.Equal(t, cause != "", sandboxes[i].Matches(&v1.Waited{Since: then, Until: then}))
				if cause != "" {
					if blocked == nil {
						blocked = map[string]int32{}
					}
					blocked[cause]++
					causes[cause] = true
				}
			}
			require.Equal(t, blocked, interval.GetBlocked(), "at %d", at-epoch)
		}
		if slices.Sort(readyAfter); len(readyAfter) > 0 {
			total := response.GetTimeToReady()[0].GetWindow()
			require.Equal(t, []float64{readyAfter[(len(readyAfter)-1)/2], readyAfter[len(readyAfter)-1]}, []float64{total.GetMedianSeconds(), total.GetP95Seconds()})
		}
	})
	assert.GreaterOrEqual(t, len(causes), 7, "the stories must have many causes: %v", causes)
}
