package jet_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/bus/jet"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
)

// streamOf starts a server whose stream "S" has a message of each size, on "s.0", "s.1" and so on.
func streamOf(t *testing.T, config string, sizes []int) jetstream.JetStream {
	t.Helper()
	t.Parallel()
	js, err := jetstream.New(bustest.Dial(t, bustest.Serve(t, config)).Conn)
	require.NoError(t, err)
	_, err = js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Subjects: []string{"s.*"}})
	require.NoError(t, err)
	data := make([]byte, slices.Max(sizes))
	for _, result := range jet.PublishAll(t.Context(), js, len(sizes), func(i int) (*nats.Msg, error) {
		return &nats.Msg{Subject: fmt.Sprint("s.", i), Data: data[:sizes[i]]}, nil
	}) {
		require.NoError(t, result.Err)
	}
	return js
}

func readSizes(t *testing.T, js jetstream.JetStream, query jet.Query) (sizes []int) {
	t.Helper()
	query.Stream = "S"
	for size, err := range jet.Read(t.Context(), js, query, func(msg jet.Message) int { return len(msg.Data) }) {
		require.NoError(t, err)
		sizes = append(sizes, size)
	}
	return sizes
}

func TestAReadRunsOnlyAFewBuffersAheadOfItsReader(t *testing.T) {
	const buffer, size = 64 << 10, 16 << 10
	js := streamOf(t, "", slices.Repeat([]int{size}, 200))
	before, read := js.Conn().Stats().InBytes, uint64(0)

	for _, err := range jet.Read(t.Context(), js, jet.Query{Stream: "S", BufferBytes: buffer}, func(jet.Message) any { return nil }) {
		require.NoError(t, err)
		require.NoError(t, js.Conn().Flush())
		read += size
		require.Less(t, js.Conn().Stats().InBytes-before, read+5*buffer)
	}

	assert.EqualValues(t, 200*size, read)
}

func TestAMessageLargerThanThePullArrives(t *testing.T) {
	sizes := []int{3 << 20, 0, 10, 2 << 20, 2 << 20, 900 << 10, 900 << 10, 10, 3 << 20}
	assert.Equal(t, sizes, readSizes(t, streamOf(t, "max_payload: 4MB", sizes), jet.Query{}))
}

func TestAPullThatIsFilledExactlyIsFollowedByTheNext(t *testing.T) {
	sizes := []int{100, 100, 100}
	js := streamOf(t, "", sizes)
	for size, err := range jet.Read(t.Context(), js, jet.Query{Stream: "S"}, func(msg jet.Message) int { return msg.Size }) {
		require.NoError(t, err)
		assert.Equal(t, sizes, readSizes(t, js, jet.Query{BufferBytes: size}))
	}
}

func TestAReadKeepsToTheServersLimitOnBatches(t *testing.T) {
	sizes := slices.Repeat([]int{1}, 25)
	assert.Equal(t, sizes, readSizes(t, streamOf(t, "jetstream {limits {max_request_batch: 10}}", sizes), jet.Query{}))
}

func TestAReadSelectsBySeveralSubjects(t *testing.T) {
	assert.Equal(t, []int{1, 3}, readSizes(t, streamOf(t, "", []int{1, 2, 3, 4}), jet.Query{Subjects: []string{"s.0", "s.2"}}))
}

// deletedConsumer stands for one whose subscription to pulls has yet to reach the reader's server.
func deletedConsumer(t *testing.T, js jetstream.JetStream) jetstream.Consumer {
	t.Helper()
	consumer, err := js.CreateConsumer(t.Context(), "S", jetstream.ConsumerConfig{Name: "late"})
	require.NoError(t, err)
	require.NoError(t, js.DeleteConsumer(t.Context(), "S", "late"))
	return consumer
}

func TestAFeedWaitsForANewConsumerToBeReachable(t *testing.T) {
	js := streamOf(t, "", []int{7})
	consumer := deletedConsumer(t, js)
	sent := js.Conn().Stats().OutMsgs

	feed, err := jet.Pull(js.Conn(), consumer, 0, func(msg jet.Delivered) int { return len(msg.Data) })
	require.NoError(t, err)
	defer feed.Stop()
	require.Eventually(t, func() bool { return js.Conn().Stats().OutMsgs >= sent+2 }, time.Minute, time.Millisecond, "a second pull")
	_, err = js.CreateConsumer(t.Context(), "S", consumer.CachedInfo().Config)
	require.NoError(t, err)

	select {
	case sizes := <-feed.Batches:
		assert.Equal(t, []int{7}, sizes)
	case err := <-feed.Failed:
		require.NoError(t, err)
	}
}

func TestAFeedGivesUpOnAConsumerThatIsGone(t *testing.T) {
	js := streamOf(t, "", []int{7})

	feed, err := jet.Pull(js.Conn(), deletedConsumer(t, js), 0, func(jet.Delivered) int { return 0 })

	require.NoError(t, err)
	defer feed.Stop()
	assert.ErrorIs(t, <-feed.Failed, nats.ErrNoResponders)
}
