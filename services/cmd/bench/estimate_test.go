package main

import (
	"math"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAReplayKnowsNothingOfTheFuture(t *testing.T) {
	trace := func(lastWait int64) (waits []*tracedWait) {
		for i := range int64(30) {
			waits = append(waits, &tracedWait{name: strconv.Itoa(int(i)), created: 10 * i, seconds: 40, scheduled: true})
		}
		// The last few overlap, so each is estimated before any of them has ended.
		for _, w := range waits[27:] {
			w.seconds = lastWait
		}
		return waits
	}
	short, long := replayTrace(trace(30), earlyInWait), replayTrace(trace(3000), earlyInWait)
	require.Len(t, long, len(short))
	for i := range short {
		assert.Equal(t, []any{short[i].estimated, short[i].allHistory}, []any{long[i].estimated, long[i].allHistory})
	}
	assert.InDelta(t, 40, short[len(short)-1].estimated[0], 1)
}

func TestPinballLossWeighsAWaitThatOutlastsThe90thPercentileMost(t *testing.T) {
	assert.InDelta(t, (0.5+0.9)*math.Ln2, pinballLoss(quantiles{10, 10}, 20), 1e-9)
	assert.InDelta(t, (0.5+0.1)*math.Ln2, pinballLoss(quantiles{10, 10}, 5), 1e-9)
}

func TestTheEstimateRowSaysWhyItHasNoFigures(t *testing.T) {
	r := &run{trace: filepath.Join(t.TempDir(), "waits.csv")}
	figures, err := estimates(t.Context(), r)
	require.NoError(t, err)
	var table strings.Builder
	require.NoError(t, (&report{Figures: figures}).print(&table))
	assert.Contains(t, table.String(), "no data: "+r.trace)

	for text, want := range map[string]string{"a,b\n": "no column cpu_milli", strings.Join(traceColumns, ",") + "\n1,1,1,1,9,8,\n": "line 2"} {
		require.NoError(t, os.WriteFile(r.trace, []byte(text), 0o600))
		_, err = estimates(t.Context(), r)
		assert.ErrorContains(t, err, want)
	}
}
