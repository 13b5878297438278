package projector

import (
	"time"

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
	largest := 0
	for _, message := range u.messages {
		largest = max(largest, message.Size)
	}
	return w.recent.size(u.subject())+largest > slowFromBytes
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
