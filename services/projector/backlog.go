package projector

import (
	"cmp"
	"container/list"
	"slices"
	"sync"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
)

const (
	// A full backlog takes no more deliveries. From seven eighths on, it is written as fast as the store allows.
	maxBacklogBytes     = 64 << 20
	maxBacklogSandboxes = 1 << 14

	// A burst is more than burstFacts waiting on the log, or arriving in excess of a steady 2,000 a second.
	burstFacts     = 1000
	steadyInterval = time.Second / 2000
	// In a burst, one batch is written each burstInterval, until a sandbox has waited for maxHold.
	burstInterval = 100 * time.Millisecond
	maxHold       = 5 * time.Second

	// Leases are checked each renewInterval, which renews them with a quarter of AckWait to spare.
	renewInterval = eventlog.AckWait / 16
	renewAfter    = eventlog.AckWait*3/4 - renewInterval
)

// backlog holds facts by sandbox until they are written, and hands them out with tenants taking turns.
// In a burst it slows the writes down, so that each covers several facts: a write costs far more than a fact,
// here and in every gateway. Only tenants with more to write than their turns allow have to wait.
// It is safe for concurrent use, with one caller of take and one of takeSlow.
type backlog struct {
	// Each holds a signal for a goroutine that waits for facts, for slow ones, or for room.
	filled, slowFilled, drained chan struct{}

	mu sync.Mutex
	// untried has, by subject, the updates that may still take facts: those that have not been tried.
	untried map[string]*backlogEntry
	// An update moves to slowQueue when its turn in queue comes, if it is slow to fold.
	queue, slowQueue fairQueue
	// slowUpdates counts, by subject, those in the slow lane until they are released.
	slowUpdates map[string]int
	// all has every *backlogEntry, the oldest first, including those that are being written.
	all            list.List
	bytes, leases  int
	namespaceBytes map[eventlog.Tenant]int
	// maxLeases leaves other projectors their share of what the cursor hands out.
	maxLeases int
	// received is the highest position that the cursor has delivered here.
	received uint64
	ahead    aheadState

	// steadyAt is when the facts so far would have arrived at the steady rate, as in a leaky bucket.
	steadyAt time.Time
	burst    bool
	takenAt  time.Time
}

// backlogEntry is an update in a backlog.
type backlogEntry struct {
	update
	tenant eventlog.Tenant
	// since is when its first fact arrived, and triedAt when it was first taken.
	since, triedAt time.Time
	element        *list.Element
	leases         []lease
	// ahead and aheadBytes are of the facts that came from the look-ahead, and so have no lease.
	ahead      span
	aheadBytes int
}

type lease struct {
	eventlog.DeliveryLease
	position uint64
}

func newBacklog() *backlog {
	return &backlog{
		filled: make(chan struct{}, 1), slowFilled: make(chan struct{}, 1), drained: make(chan struct{}, 1),
		untried: map[string]*backlogEntry{}, slowUpdates: map[string]int{}, namespaceBytes: map[eventlog.Tenant]int{}, maxLeases: burstFacts,
		ahead: aheadState{skipped: map[eventlog.Tenant]span{}, clusterBytes: map[string]int{}},
	}
}

func signal(to chan struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}

// deliver adds a batch from the cursor. An empty one means that facts have stopped coming.
func (b *backlog) deliver(batch []eventlog.Delivery, now time.Time) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer signal(b.filled)
	for _, delivery := range batch {
		entry, _ := b.add(delivery.Message, now)
		// NATS redelivers facts that a projector still holds if it was too slow to renew them. One acknowledgement covers both deliveries.
		i, repeat := slices.BinarySearchFunc(entry.leases, delivery.Position, func(l lease, position uint64) int { return cmp.Compare(l.position, position) })
		if !repeat {
			entry.leases, b.leases = slices.Insert(entry.leases, i, lease{delivery.DeliveryLease, delivery.Position}), b.leases+1
		}
		b.received = max(b.received, delivery.Position)
	}

	const allowance = burstFacts * steadyInterval
	// The cap lets a burst end soon after the rate has dropped, however long it lasted.
	early := min(max(b.steadyAt.Sub(now), 0)+time.Duration(len(batch))*steadyInterval, allowance+allowance/2)
	b.steadyAt = now.Add(early)
	b.burst = len(batch) > 0 && (early > allowance || batch[len(batch)-1].Waiting > burstFacts)
}

func (b *backlog) add(message eventlog.Message, now time.Time) (entry *backlogEntry, added int) {
	entry = b.untried[message.Subject]
	if entry == nil {
		entry = &backlogEntry{tenant: message.Tenant(), since: now}
		b.untried[message.Subject], entry.element = entry, b.all.PushBack(entry)
		b.queue.pushBack(entry)
	}
	added = entry.add(message)
	b.bytes += added
	b.namespaceBytes[entry.tenant] += added
	return entry, added
}

// oldest is how long the oldest update has waited. The caller holds the lock.
func (b *backlog) oldest(now time.Time) time.Duration {
	if b.all.Len() == 0 {
		return 0
	}
	return now.Sub(b.all.Front().Value.(*backlogEntry).since)
}

// retry queues an update again after a conflict or a failure.
func (b *backlog) retry(entry *backlogEntry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if entry.inFirstLane {
		b.queue.pushFront(entry)
	} else {
		b.slowQueue.pushFront(entry)
	}
}

// release forgets an update. If it was not written, the cursor delivers its facts again.
func (b *backlog) release(entry *backlogEntry, written bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	defer signal(b.drained)
	b.all.Remove(entry.element)
	b.bytes, b.leases = b.bytes-entry.bytes, b.leases-len(entry.leases)
	subtract(b.namespaceBytes, entry.tenant, entry.bytes)
	if !entry.inFirstLane {
		subtract(b.slowUpdates, entry.subject(), 1)
	}
	b.ahead.release(entry, written)
}

func subtract[K comparable](counts map[K]int, key K, amount int) {
	if counts[key] -= amount; counts[key] == 0 {
		delete(counts, key)
	}
}

// expiring returns the leases that must be renewed now, and marks them as renewed.
func (b *backlog) expiring(now time.Time) (due []eventlog.DeliveryLease) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for element := b.all.Front(); element != nil; element = element.Next() {
		leases := element.Value.(*backlogEntry).leases
		for i := range leases {
			if now.Sub(leases[i].Since) >= renewAfter {
				leases[i].Since, due = now, append(due, leases[i].DeliveryLease)
			}
		}
	}
	return due
}

func (b *backlog) full() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.bytes >= maxBacklogBytes || b.all.Len() >= maxBacklogSandboxes
}

// scales tell what an update will cost a batch, and whether it is slow to fold.
type scales interface {
	cost(*update) int
	isSlow(*update) bool
}

// take removes the next batch to write.
// If there is none, wait says when to ask again, and is zero if nothing is queued.
func (b *backlog) take(now time.Time, by scales) (batch []*backlogEntry, wait time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.queue.empty() {
		return nil, 0
	}
	urgent := b.bytes > maxBacklogBytes*7/8 || b.all.Len() > maxBacklogSandboxes*7/8 || b.leases > b.maxLeases || b.oldest(now) >= maxHold
	if wait = b.takenAt.Add(burstInterval).Sub(now); b.burst && !urgent && wait > 0 {
		return nil, wait
	}
	b.takenAt = now
	for bytes := 0; !b.queue.empty() && len(batch) < batchSandboxes && bytes < batchBytes; {
		entry := b.queue.pop()
		if b.moveIfSlow(entry, by) {
			continue
		}
		b.markTried(entry, now)
		batch, bytes = append(batch, entry), bytes+by.cost(&entry.update)
	}
	return batch, 0
}

// markTried closes an update to further facts. The caller holds the lock.
func (b *backlog) markTried(entry *backlogEntry, now time.Time) {
	if entry.triedAt.IsZero() {
		entry.triedAt = now
		delete(b.untried, entry.subject())
	}
}
