package projector

import (
	"errors"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const (
	// A fact that fills its evidence takes a hundred times as long to fold, because fold.Shrink reads all of that for what to cut.
	slowFromBytes = fold.MaxEvidenceBytes / 2
	// slowBatchFacts ends a batch of the slow lane.
	slowBatchFacts = 16
)

// isSlow reports whether an update is for the slow lane, which is written beside the others so that they never wait for it.
func (w *writer) isSlow(u *update) bool {
	record, largest := w.recent.size(u.subject()), 0
	for _, message := range u.messages {
		largest = max(largest, message.Size)
	}
	return record+largest > slowFromBytes || record+u.bytes > fold.MaxEvidenceBytes
}

// errSlow says that an update of the first lane has turned out to be slow, once its record was read.
var errSlow = errors.New("the sandbox's record is large")

// leaveIfSlow is for a record that was not cached. With it cached, the update's next turn takes it to the slow lane.
func (w *writer) leaveIfSlow(u *update, record *store.Item) {
	if w.recent.add(u.subject(), record); w.isSlow(u) {
		u.err, u.conflicts = errSlow, 0
	}
}

// moveIfSlow keeps all of a sandbox's updates in one lane: quick ones would win every compare-and-set. The caller holds the lock.
func (b *backlog) moveIfSlow(entry *backlogEntry, by scales) bool {
	entry.inFirstLane = b.slowUpdates[entry.subject()] == 0 && !by.isSlow(&entry.update)
	if !entry.inFirstLane {
		b.slowUpdates[entry.subject()]++
		b.slowQueue.pushBack(entry)
		signal(b.slowFilled)
	}
	return !entry.inFirstLane
}

// takeSlow removes the slow lane's next batch. Tenants take turns there too.
func (b *backlog) takeSlow(now time.Time) (batch []*backlogEntry) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for facts := 0; !b.slowQueue.empty() && facts < slowBatchFacts; {
		entry := b.slowQueue.pop()
		b.markTried(entry, now)
		batch, facts = append(batch, entry), facts+len(entry.messages)
	}
	return batch
}
