package store_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

// restorable is a store on a server whose data can be copied and put back under its open connection.
type restorable struct {
	*followed
	server *bustest.Restorable
	copied string
}

func newRestorable(t *testing.T) *restorable {
	t.Parallel()
	server := bustest.StartRestorable(t)
	r := &restorable{followed: &followed{Bus: server.Bus, t: t, calls: make(chan string, 100)}, server: server, copied: t.TempDir()}
	var err error
	r.bucket, err = r.Store.Active(t.Context())
	require.NoError(t, err)
	return r
}

func (r *restorable) backUp() {
	r.server.WhileStopped(func(dir string) { require.NoError(r.t, os.CopyFS(r.copied, os.DirFS(dir))) })
}

func (r *restorable) restore() {
	r.server.WhileStopped(func(dir string) {
		require.NoError(r.t, os.RemoveAll(dir))
		require.NoError(r.t, os.CopyFS(dir, os.DirFS(r.copied)))
	})
}

func (r *restorable) log(name string) {
	story := facttest.New("n", name)
	story.Pod("workload", nil)
	_, errs := r.Log.AppendAll(r.t.Context(), story.Facts)
	require.Nil(r.t, errs)
}

func (r *restorable) discarded() bool {
	_, err := r.Log.Cursor(r.bucket.Generation).Progress(r.t.Context())
	if err != nil {
		require.ErrorIs(r.t, err, eventlog.ErrNoCursor)
	}
	return err != nil
}

func TestARollbackIsNoticedEvenAfterNewWritesHaveOvertakenIt(t *testing.T) {
	for name, write := range map[string]func(*restorable, string){
		"of the log":    (*restorable).log,
		"of the bucket": func(r *restorable, id string) { r.write(id, 0) },
	} {
		t.Run(name, func(t *testing.T) {
			r := newRestorable(t)
			detector := store.NewRollbackDetector(r.bucket, r.Log)
			write(r, "kept")
			require.NoError(t, detector.Check(t.Context()))
			r.backUp()
			write(r, "lost-1")
			write(r, "lost-2")
			require.NoError(t, detector.Check(t.Context()), "a restart loses nothing")

			r.restore()
			require.ErrorIs(t, detector.Check(t.Context()), store.ErrRolledBack)
			assert.False(t, r.discarded(), "a deposed leader would look the same")

			for i := range 5 {
				write(r, fmt.Sprint("new-", i))
			}
			require.ErrorIs(t, detector.Check(t.Context()), store.ErrRolledBack)
			assert.True(t, r.discarded())
		})
	}
}

func TestOverwrittenRecordsAreNoRollback(t *testing.T) {
	r := newRestorable(t)
	detector, beat := store.NewRollbackDetector(r.bucket, r.Log), &storev1.Heartbeat{Cluster: "c"}
	require.NoError(t, r.bucket.PutHeartbeat(t.Context(), beat, time.Hour))
	require.NoError(t, detector.Check(t.Context()))
	r.backUp()
	r.restore()
	require.NoError(t, r.bucket.PutHeartbeat(t.Context(), beat, time.Hour))
	require.NoError(t, detector.Check(t.Context()))
	assert.False(t, r.discarded())
}

func TestAnEarlierGenerationThatServesAgainIsDiscarded(t *testing.T) {
	r := newRestorable(t)
	detector := store.NewRollbackDetector(r.Store.Bucket(r.bucket.Generation+1), r.Log)
	require.NoError(t, detector.CheckSuccessor(t.Context(), r.bucket.Generation+2))
	require.ErrorIs(t, detector.CheckSuccessor(t.Context(), r.bucket.Generation), store.ErrRolledBack)
	assert.True(t, r.discarded())
}

func TestAFollowerWithACopyWaitsForANewGenerationAfterARollback(t *testing.T) {
	r := newRestorable(t)
	r.backUp()
	rolledBack := make(chan struct{}, 1)
	t.Cleanup(service.Start(t.Context(), func(ctx context.Context) {
		r.Store.Follow(ctx, store.Follower{
			Logger: slog.New(slog.DiscardHandler), Log: r.Log,
			NewView: func(uint64) store.View {
				return store.View{Apply: func(change store.Change) { r.calls <- change.Item.Key.GetId() }}
			},
			RolledBack: func() {
				select {
				case rolledBack <- struct{}{}:
				default:
				}
			},
		})
	}).Stop)
	r.write("lost", 0)
	r.expect("lost")

	r.restore()
	r.write("reuses-its-revision", 0)
	r.write("follows", 0)
	require.Eventually(t, r.discarded, time.Minute, 10*time.Millisecond)
	<-rolledBack
	r.nextGeneration("rebuilt")
	r.expect("rebuilt")
}

// heldWatch keeps the request for a follower's watch, which is its second consumer, from the server until it is released.
type heldWatch struct {
	jetstream.JetStream
	consumers      atomic.Int32
	held, released chan struct{}
}

func (h *heldWatch) CreateConsumer(ctx context.Context, stream string, config jetstream.ConsumerConfig) (jetstream.Consumer, error) {
	if h.consumers.Add(1) == 2 {
		close(h.held)
		select {
		case <-h.released:
		case <-ctx.Done():
		}
	}
	return h.JetStream.CreateConsumer(ctx, stream, config)
}

func TestAWatchThatOpensOnARestoredServerDoesNotHideTheRollback(t *testing.T) {
	r := newRestorable(t)
	r.backUp()
	r.write("lost", 0)
	js, err := jetstream.New(r.Conn)
	require.NoError(t, err)
	watch := &heldWatch{JetStream: js, held: make(chan struct{}), released: make(chan struct{})}
	r.Store = store.New(watch)
	r.follow(r.Log)
	r.expect("1 lost", "1 serves")
	<-watch.held

	r.restore()
	r.write("reuses-its-revision", 0)
	r.write("follows", 0)
	close(watch.released)
	require.Eventually(t, r.discarded, time.Minute, 10*time.Millisecond)
	r.nextGeneration("rebuilt")
	r.expect("2 rebuilt", "2 serves")
}

func TestAFollowerWithoutACopyStartsAgainAfterARollback(t *testing.T) {
	r := newRestorable(t)
	r.write("kept", 0)
	r.backUp()
	r.follow(nil)
	r.expect("1 kept", "1 serves")
	r.write("lost", 0)
	r.expect("1 lost")

	r.restore()
	r.expect("2 kept", "2 serves")
	r.write("reuses-its-revision", 0)
	r.expect("2 reuses-its-revision")
	assert.False(t, r.discarded())
}

func TestAHeartbeatVouchesOnlyForTheGenerationThatWasCompared(t *testing.T) {
	assert.True(t, store.Vouches(&storev1.Heartbeat{ComparedGeneration: new(uint64(7))}, 7))
	assert.False(t, store.Vouches(&storev1.Heartbeat{ComparedGeneration: new(uint64(7))}, 8))
	assert.False(t, store.Vouches(&storev1.Heartbeat{ComparedGeneration: new(uint64(0))}, 7))
	assert.False(t, store.Vouches(&storev1.Heartbeat{ComparedGeneration: new(uint64(7)), LogError: "full"}, 7))
	assert.True(t, store.Vouches(&storev1.Heartbeat{}, 7), "as the first release sends it")
}
