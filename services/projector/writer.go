package projector

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
)

const (
	// Batches are small because a quiet tenant's write may have to wait for one.
	batchSandboxes = 200
	batchBytes     = 4 << 20
	// A record's size is not known until it is read, so a batch reads this many at most.
	parallelReads = 32
)

// update is the facts of one sandbox that one write covers.
type update struct {
	messages []eventlog.Message
	bytes    int
	// inFirstLane is set when its turn in a backlog comes, unless it goes to the slow lane.
	inFirstLane bool

	// conflicts counts the tries that ended in one. The other fields are the result of the last try.
	conflicts int
	err       error
	facts     int
	// skipped has each message that should have been a fact.
	skipped []eventlog.Stored
	// created means that the store had no record of the sandbox before.
	created bool
}

// add keeps the messages in the log's order, and returns the bytes that it added: none for a repeat.
func (u *update) add(message eventlog.Message) int {
	i, repeat := slices.BinarySearchFunc(u.messages, message.Position, func(m eventlog.Message, position uint64) int {
		return cmp.Compare(m.Position, position)
	})
	if repeat {
		return 0
	}
	u.messages, u.bytes = slices.Insert(u.messages, i, message), u.bytes+message.Size
	return message.Size
}

func (u *update) subject() string { return u.messages[0].Subject }

// apply folds the facts into p, which is nil for a sandbox with no record, and reports whether that must be written.
func (u *update) apply(p *projection) (_ *projection, changed bool) {
	u.facts, u.skipped = 0, nil
	for _, message := range u.messages {
		if message.IsNamespaceLease() {
			continue
		}
		stored := message.Decode()
		if stored.Fact == nil {
			u.skipped = append(u.skipped, stored)
			continue
		}
		if p == nil {
			p = newProjection(stored.Fact.GetKey())
		}
		changed = p.apply(stored) || changed
		u.facts++
	}
	return p, changed
}

// writer folds facts into a bucket. It is safe for concurrent use.
type writer struct {
	bucket *store.Bucket
	recent *recordCache
	// rarelyReturn means that a sandbox is not worth caching until it has been written twice.
	rarelyReturn bool
}

func newWriter(bucket *store.Bucket) *writer {
	return &writer{bucket: bucket, recent: newRecordCache()}
}

// cost is what an update takes of batchBytes.
func (w *writer) cost(u *update) int {
	if u.conflicts > 0 {
		return u.bytes + batchBytes/parallelReads
	}
	return u.bytes + w.recent.size(u.subject())
}

// write tries each update once, and sets its result. Most sandboxes that are not cached are new, so a record is read only after a conflict.
func (w *writer) write(ctx context.Context, updates []*update) {
	records, limit := w.load(ctx, updates), w.bucket.RecordLimit()
	writes, writing := make([]store.Write, 0, len(updates)), make([]*update, 0, len(updates))
	for i, u := range updates {
		if u.err != nil {
			continue
		}
		var p *projection
		if records[i] != nil {
			p = loadProjection(records[i])
		}
		if p, changed := u.apply(p); changed {
			writes, writing = append(writes, p.write(limit)), append(writing, u)
		}
	}
	for i, result := range w.bucket.PutAll(ctx, writes) {
		u, item := writing[i], writes[i].Item
		if u.err = result.Err; errors.Is(u.err, store.ErrConflict) {
			u.conflicts++
		}
		u.created, item.Revision = u.err == nil && item.Revision == 0, result.Sequence
		// A deleted sandbox rarely gets more facts, and under churn would evict live ones from the cache.
		deleted := item.Record.GetGone() && len(item.Record.GetStatus()) > 0
		if u.err != nil || deleted || u.created && w.rarelyReturn {
			w.recent.remove(u.subject())
		} else {
			w.recent.add(u.subject(), &item)
		}
	}
}

// load returns the record that each update starts from, or nil for none.
func (w *writer) load(ctx context.Context, updates []*update) []*store.Item {
	records := make([]*store.Item, len(updates))
	var reads sync.WaitGroup
	for i, u := range updates {
		if u.err = nil; u.conflicts == 0 {
			records[i] = w.recent.get(u.subject())
			continue
		}
		reads.Go(func() {
			key, err := eventlog.KeyOfSubject(u.subject())
			if err == nil {
				records[i], err = w.bucket.Get(ctx, key)
			}
			if !errors.Is(err, store.ErrNotFound) {
				u.err = err
			}
			if err == nil && u.inFirstLane {
				w.leaveIfSlow(u, records[i])
			}
		})
	}
	reads.Wait()
	return records
}
