package eventlog_test

import (
	"context"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
)

// laggingReplicas gives each of the first consumers only one subject, as if its replica had nothing later.
type laggingReplicas struct {
	jetstream.JetStream
	subjects []string
}

func (l *laggingReplicas) CreateConsumer(ctx context.Context, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	if len(l.subjects) > 0 {
		config.FilterSubject, config.FilterSubjects, l.subjects = l.subjects[0], nil, l.subjects[1:]
	}
	return l.JetStream.CreateConsumer(ctx, stream, config)
}

func positionsOf(t *testing.T, log *eventlog.Log, through uint64) (positions []uint64) {
	t.Helper()
	for message, err := range log.Messages(t.Context(), 0, through) {
		require.NoError(t, err)
		positions = append(positions, message.Position)
	}
	return positions
}

func TestMessagesGoOnPastTheEndOfAReplicaThatIsBehind(t *testing.T) {
	b := bustest.Start(t)
	_, facts := interleave(t, b.Log, 4, 1, 10)
	js, err := jetstream.New(b.Conn)
	require.NoError(t, err)
	first := eventlog.SubjectOf(facts[0].GetKey())

	assert.Equal(t, []uint64{1, 2, 3}, positionsOf(t, eventlog.New(&laggingReplicas{js, []string{first, first}}), 3))
}

func TestMessagesEndWhenTheLastOnesAreGone(t *testing.T) {
	b := bustest.Start(t)
	interleave(t, b.Log, 3, 1, 10)
	js, err := jetstream.New(b.Conn)
	require.NoError(t, err)
	stream, err := js.Stream(t.Context(), "SANDWATCH")
	require.NoError(t, err)
	require.NoError(t, stream.Purge(t.Context()))

	assert.Empty(t, positionsOf(t, b.Log, 3))
}
