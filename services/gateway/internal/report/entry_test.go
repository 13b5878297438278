package report

import (
	"cmp"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/seeded"
)

func TestAnEntryKeepsAllOfARecordsWaitsAndItsStart(t *testing.T) {
	// A later release may write causes that this one does not know, and more waits.
	names := rapid.OneOf(rapid.SampledFrom([]string{"", "network_setup", "a", "b"}), rapid.String())
	seconds := rapid.Uint32Range(1, never-1)
	seeded.Check(t, func(t *rapid.T) {
		record, image, want := &storev1.Record{}, names.Draw(t, "image"), history{waits: []wait{}}
		if want.started = rapid.Bool().Draw(t, "started"); want.started {
			record.FirstStart = &storev1.FirstStart{Node: names.Draw(t, "node")}
			want.image, want.node = cmp.Or(image, None), cmp.Or(record.GetFirstStart().GetNode(), None)
			if want.stepsKnown = rapid.Bool().Draw(t, "steps known"); want.stepsKnown {
				record.FirstStart.StepMillis = rapid.SliceOfN(rapid.Uint32(), len(steps), len(steps)).Draw(t, "steps")
				copy(want.stepMillis[:], record.GetFirstStart().GetStepMillis())
			}
		}
		for range rapid.IntRange(1, fold.MaxWaits+2).Draw(t, "waits") {
			since, until, paused := seconds.Draw(t, "since"), uint32(never), seconds.Draw(t, "paused")
			w := &storev1.Wait{
				Cause: names.Draw(t, "cause"), Image: names.Draw(t, "image"), Node: names.Draw(t, "node"), Since: int64(since),
				PausedSeconds: int64(paused), Outcome: storev1.WaitOutcome(rapid.Int32Range(0, 3).Draw(t, "outcome")),
			}
			if rapid.Bool().Draw(t, "over") {
				until = rapid.Uint32Range(since, never-1).Draw(t, "until")
				w.Until = int64(until)
			}
			record.Waits = append(record.Waits, w)
			want.waits = append(want.waits, wait{cmp.Or(w.GetCause(), None), cmp.Or(w.GetImage(), None), cmp.Or(w.GetNode(), None), w.GetOutcome(), since, until, paused})
		}
		entry := NewEntry(record, &v1.Sandbox{Image: image})
		require.Equal(t, want, entry.unpack(nil))
	})
}
