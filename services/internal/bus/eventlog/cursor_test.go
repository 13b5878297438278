package eventlog_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

// A projector flushes its backlog on that call. Without it, the last facts of a burst would wait for redelivery.
func TestAConsumerIsToldEachTimeThatFactsStopComing(t *testing.T) {
	log, story := bustest.Start(t).Log, facttest.New("team", "x")
	story.Pod("workload", nil).Ready().Delete()
	cursor := log.Cursor(1)
	require.NoError(t, cursor.Create(t.Context(), 0))
	ctx, stop := context.WithTimeout(t.Context(), time.Minute)
	defer stop()

	unsent := story.Facts
	err := cursor.Consume(ctx, func(batch []eventlog.Delivery) {
		for _, delivery := range batch {
			delivery.Ack()
		}
		switch {
		case len(batch) > 0:
		case len(unsent) == 0:
			stop()
		default:
			_, err := log.Append(ctx, unsent[0])
			require.NoError(t, err)
			unsent = unsent[1:]
		}
	})

	assert.ErrorIs(t, err, context.Canceled)
}

func TestAFactThatWasJustAppendedIsNotCovered(t *testing.T) {
	log := bustest.Start(t).Log
	var last uint64
	for generation := range uint64(300) {
		cursor := log.Cursor(generation + 1)
		require.NoError(t, cursor.Create(t.Context(), last))
		progress, err := cursor.Progress(t.Context())
		require.NoError(t, err)
		require.True(t, progress.Covers(last))

		story := facttest.New("", fmt.Sprint("s", generation))
		story.Pod("workload", nil)
		last, err = log.Append(t.Context(), story.Facts[0])
		require.NoError(t, err)

		progress, err = cursor.Progress(t.Context())
		require.NoError(t, err)
		require.False(t, progress.Covers(last), "%+v at %d", progress, last)
	}
}
