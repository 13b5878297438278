package projector

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
)

// arrivals feeds a backlog on a clock of its own. Sandboxes are named as in a subject: "cluster.namespace.id".
type arrivals struct {
	*backlog
	now      time.Time
	position uint64
	size     int
	waiting  uint64
}

func newArrivals() *arrivals {
	a := &arrivals{backlog: newBacklog(), now: time.Unix(1, 0), size: 1000}
	a.observeProgress(eventlog.Progress{MaxUnacknowledged: 1 << 20})
	return a
}

// inBurst has just been written to, so that nothing more is due yet.
func inBurst() *arrivals {
	a := newArrivals()
	a.waiting = 10 * burstFacts
	a.after(0, "c.n.first", 1)
	return a
}

func (a *arrivals) message(sandbox string) eventlog.Message {
	a.position++
	return eventlog.Message{Subject: sandbox, Position: a.position, Size: a.size}
}

func (a *arrivals) arrive(sandbox string, facts int) {
	batch := make([]eventlog.Delivery, facts)
	for i := range batch {
		batch[i] = eventlog.Delivery{Message: a.message(sandbox), DeliveryLease: eventlog.DeliveryLease{Since: a.now}, Waiting: a.waiting}
	}
	a.deliver(batch, a.now)
}

func (*arrivals) cost(u *update) int    { return u.bytes }
func (*arrivals) isSlow(u *update) bool { return strings.HasSuffix(u.subject(), "slow") }

func (a *arrivals) next() []*backlogEntry {
	batch, _ := a.take(a.now, a)
	return batch
}

// after delivers that many facts of one sandbox, and returns how many of each the next batch then has.
func (a *arrivals) after(pause time.Duration, sandbox string, facts int) map[string]int {
	a.now = a.now.Add(pause)
	a.arrive(sandbox, facts)
	due := map[string]int{}
	for _, h := range a.next() {
		due[h.subject()] += len(h.messages)
		a.release(h, true)
	}
	return due
}

func TestAtASteadyRateNoFactIsHeld(t *testing.T) {
	a := newArrivals()
	for range 10_000 {
		require.Equal(t, map[string]int{"x": 1}, a.after(steadyInterval, "x", 1))
	}
	a.after(time.Second, "x", 1)
	assert.Equal(t, map[string]int{"x": burstFacts - 1}, a.after(0, "x", burstFacts-1), "nor is a short spike")
}

func TestInABurstOneWriteCoversSeveralOfASandboxsFacts(t *testing.T) {
	a := newArrivals()
	a.after(0, "x", 2*burstFacts)
	assert.Empty(t, a.after(burstInterval/2, "x", burstFacts))
	assert.Equal(t, map[string]int{"x": 2 * burstFacts}, a.after(burstInterval/2, "x", burstFacts))
}

func TestWhatIsHeldIsWrittenWhenTheBurstEnds(t *testing.T) {
	stopped, slowed := inBurst(), inBurst()
	assert.Empty(t, stopped.after(0, "x", 1))
	assert.Equal(t, map[string]int{"x": 1}, stopped.after(0, "", 0))
	assert.Empty(t, slowed.after(0, "x", 1))
	slowed.waiting = 0
	assert.Equal(t, map[string]int{"x": 2}, slowed.after(0, "x", 1))
}

func TestABurstIsNotSlowedOnceAFactHasWaitedTooLong(t *testing.T) {
	a := inBurst()
	for i := range 3 * batchSandboxes {
		a.arrive(fmt.Sprint("c.n.", i), 1)
	}
	a.now = a.now.Add(maxHold - 1)
	assert.NotEmpty(t, a.next())
	assert.Empty(t, a.next())
	a.now = a.now.Add(1)
	assert.NotEmpty(t, a.next())
}

func TestABacklogAndEachBatchAreBoundedInBytes(t *testing.T) {
	a := inBurst()
	a.size = 1 << 20
	for i := 0; !a.full(); i++ {
		require.Less(t, i*a.size, maxBacklogBytes)
		a.arrive(fmt.Sprint("c.n.", i), 1)
	}
	assert.Len(t, a.after(0, "c.n.0", 1), batchBytes/a.size-1)
	assert.False(t, a.full())
}

func TestABacklogLeavesMostOfALowMaxAckPendingFree(t *testing.T) {
	a := inBurst()
	a.observeProgress(eventlog.Progress{MaxUnacknowledged: 100})
	assert.Empty(t, a.after(0, "x", 25))
	assert.Equal(t, map[string]int{"x": 26}, a.after(0, "x", 1))
}

func TestClustersTakeTurnsAndSoDoTheirNamespaces(t *testing.T) {
	a := newArrivals()
	for _, sandbox := range []string{"a.x.1", "a.x.2", "a.x.3", "a.y.1", "a.z.1", "b.x.1", "b.x.2"} {
		a.arrive(sandbox, 1)
	}
	var order []string
	for _, h := range a.next() {
		order = append(order, h.subject())
	}
	assert.Equal(t, []string{"a.x.1", "b.x.1", "a.y.1", "b.x.2", "a.z.1", "a.x.2", "a.x.3"}, order)
}

func TestAFactThatIsDeliveredAgainIsHeldOnce(t *testing.T) {
	a := newArrivals()
	a.arrive("x", 3)
	a.position = 1
	a.arrive("x", 1)
	assert.Equal(t, []int{3 * a.size, 3}, []int{a.bytes, a.leases})
}

func TestALeaseIsRenewedBeforeItEndsUntilItsFactIsWritten(t *testing.T) {
	a := newArrivals()
	a.arrive("x", 1)
	writing, renewedAt := a.next()[0], a.now
	for range 100 {
		a.now = a.now.Add(renewInterval)
		require.Less(t, a.now.Sub(renewedAt), eventlog.AckWait)
		if len(a.expiring(a.now)) > 0 {
			require.Greater(t, a.now.Sub(renewedAt), eventlog.AckWait/2)
			renewedAt = a.now
		}
	}
	a.release(writing, true)
	assert.Empty(t, a.expiring(a.now.Add(time.Hour)))
}
