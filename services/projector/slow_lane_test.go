package projector

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

func describe(batch []*backlogEntry) (updates []string) {
	for _, entry := range batch {
		updates = append(updates, fmt.Sprint(entry.subject(), " ", len(entry.messages)))
	}
	return updates
}

func TestNoBatchWaitsForAnUpdateThatIsSlowToFold(t *testing.T) {
	a := newArrivals()
	a.arrive("c.noisy.1slow", slowBatchFacts)
	a.arrive("c.noisy.2slow", 1)
	a.arrive("c.other.slow", 1)
	a.arrive("c.quiet.1", 1)
	assert.Equal(t, []string{"c.quiet.1 1"}, describe(a.next()))
	assert.Len(t, a.slowFilled, 1)

	a.arrive("c.noisy.2slow", 1)
	first := a.takeSlow(a.now)
	require.Equal(t, []string{fmt.Sprint("c.noisy.1slow ", slowBatchFacts)}, describe(first))
	assert.Equal(t, []string{"c.other.slow 1", "c.noisy.2slow 2"}, describe(a.takeSlow(a.now)), "tenants take turns, and an update takes facts until then")

	a.retry(first[0])
	assert.Empty(t, a.next())
	assert.Equal(t, first, a.takeSlow(a.now))
}

func TestAnUpdateIsSlowIfItMayFillItsEvidence(t *testing.T) {
	w := newWriter(nil)
	w.recent.add("large", &store.Item{Record: &storev1.Record{Evidence: make([]byte, slowFromBytes)}})
	slow := func(subject string, facts, size int) bool {
		u := &update{}
		for i := range facts {
			u.add(eventlog.Message{Subject: subject, Position: uint64(i + 1), Size: size})
		}
		return w.isSlow(u)
	}
	assert.False(t, slow("new", 23, 1200), "an ordinary start")
	assert.True(t, slow("new", 24, 4<<10))
	assert.True(t, slow("new", 1, 32<<10))
	assert.True(t, slow("large", 1, 1000))
}

func TestASandboxStaysInTheSlowLaneWhileItHasAnUpdateThere(t *testing.T) {
	a, w := newArrivals(), newWriter(nil)
	arrive := func(size int) []*backlogEntry {
		a.size = size
		a.arrive("c.n.x", 1)
		batch, _ := a.take(a.now, w)
		return batch
	}
	require.Empty(t, arrive(32<<10))
	large := a.takeSlow(a.now)[0]
	require.Empty(t, arrive(1000))
	a.release(large, true)
	a.release(a.takeSlow(a.now)[0], true)
	assert.Len(t, arrive(1000), 1)
}

func TestTheFirstLaneDoesNotFoldALargeRecordThatWasNotCached(t *testing.T) {
	b, story := bustest.Start(t), facttest.New("team", "x")
	bucket, err := b.Store.Active(t.Context())
	require.NoError(t, err)
	var folded uint64
	logged := func() (last *update) {
		through, errs := b.Log.AppendAll(t.Context(), story.Facts[folded:])
		require.Nil(t, errs)
		for last, err = range bySandbox(b.Log.Messages(t.Context(), folded, through), windowBytes) {
			require.NoError(t, err)
		}
		folded = through
		return last
	}
	pod := story.Pod("workload", nil)
	for i := range 10 {
		pod.Event("Failed", fmt.Sprint("container-", i), strings.Repeat("z", 3<<10))
	}
	newWriter(bucket).write(t.Context(), []*update{logged()})

	pod.Ready()
	restarted, u := newWriter(bucket), logged()
	require.False(t, restarted.isSlow(u))
	u.inFirstLane = true
	for _, want := range []error{store.ErrConflict, errSlow} {
		restarted.write(t.Context(), []*update{u})
		require.ErrorIs(t, u.err, want)
	}
	require.True(t, restarted.isSlow(u))
	u.inFirstLane = false
	restarted.write(t.Context(), []*update{u})
	assert.NoError(t, u.err)
}
