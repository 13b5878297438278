package projector_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/gateway"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/gatewaytest"
	"github.com/sandwatch/sandwatch/services/projector"
)

// smallBuffers drops a client at a sixteenth of the usual bytes pending.
const smallBuffers = "max_pending: 4MB"

// fatFleet has pods with as many Events as the fold keeps, each as large as earlier releases logged.
func fatFleet(namespace string, count int) (stories []*facttest.Story) {
	for i := range count {
		story := facttest.New(namespace, fmt.Sprint("fat", i))
		pod := story.Pod("workload", nil)
		for event := range 24 {
			pod.Event(fmt.Sprint("Reason", event), "", strings.Repeat("x", 32<<10))
		}
		stories = append(stories, story)
	}
	return stories
}

// dialWithSmallBuffers pings seldom, so that only the server ends the connection, and not a stall.
func dialWithSmallBuffers(t *testing.T) *bus.Bus {
	return bustest.Dial(t, bustest.Serve(t, smallBuffers), nats.PingInterval(time.Minute))
}

func TestALogOfLargeFactsIsRebuiltWithoutBeingDroppedAsASlowConsumer(t *testing.T) {
	t.Parallel()
	b, stories := dialWithSmallBuffers(t), fatFleet("team", 40)
	require.NoError(t, projector.Prepare(t.Context(), projector.Config{Bus: b}))
	publish(t, b, stories...)

	built, err := projector.Rebuild(t.Context(), b, nil)

	require.NoError(t, err)
	assert.Equal(t, len(stories), built.Sandboxes)
	assert.Zero(t, b.Conn.Stats().Reconnects)
}

func TestAStoreOfLargeRecordsIsLoadedWithoutBeingDroppedAsASlowConsumer(t *testing.T) {
	t.Parallel()
	b := dialWithSmallBuffers(t)
	require.NoError(t, projector.Prepare(t.Context(), projector.Config{Bus: b}))
	bucket, err := b.Store.Active(t.Context())
	require.NoError(t, err)
	record := &storev1.Record{Evidence: make([]byte, 960<<10)}
	for i := range 40 {
		write := store.Write{Item: store.Item{Key: facttest.New("team", fmt.Sprint(i)).Key, Record: record}}
		require.NoError(t, bucket.PutAll(t.Context(), []store.Write{write})[0].Err)
	}

	gatewaytest.Start(t, b, gateway.Access{})

	assert.Zero(t, b.Conn.Stats().Reconnects)
}
