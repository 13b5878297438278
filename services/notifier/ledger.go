package notifier

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const reloadDelay = 500 * time.Millisecond

// ledger is this replica's copy of what one rule has told. If NATS loses a notice, the copy is written back.
type ledger struct {
	bucket  *store.Notices
	rule    string
	replica string
	// covers says which notices are the rule's. Others are from when it had other workspaces, or another cluster's notifier.
	covers  func(key fold.Key, workspace string) bool
	changed func(fold.Key)
	room    *room

	mu      sync.Mutex
	entries map[fold.Key]entry
	owed    int
}

type entry struct {
	// notice has no whole status, so that memory does not grow with their size. It is never modified.
	notice *storev1.Notice
	// cost is what it takes of the room while it is owed, with its whole status.
	cost     int
	revision uint64
	storedAt time.Time
	// unsaved means that the bucket has something older than notice.
	unsaved bool
}

func (l *ledger) get(key fold.Key) entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[key]
}

func (l *ledger) has(key fold.Key) bool { return l.get(key) != entry{} }

func (l *ledger) keys() []fold.Key {
	l.mu.Lock()
	defer l.mu.Unlock()
	return slices.Collect(maps.Keys(l.entries))
}

// owedCount is how many notices the receiver has yet to take.
func (l *ledger) owedCount() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.owed
}

// update changes an entry. A zero one is removed.
func (l *ledger) update(key fold.Key, change func(*entry)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := l.entries[key]
	if isOwed(e.notice) {
		l.owed--
		// It is freed last, or a reservation could slip in between.
		defer l.room.add(e.notice.GetWorkspace(), -e.cost)
	}
	if change(&e); isOwed(e.notice) {
		l.owed++
		l.room.add(e.notice.GetWorkspace(), e.cost)
	}
	if l.entries[key] = e; e == (entry{}) {
		delete(l.entries, key)
	}
}

// forget drops an entry that holds no notice. The next write learns its revision from a conflict.
func (l *ledger) forget(key fold.Key) {
	l.update(key, func(e *entry) {
		if e.notice.GetId() == "" {
			*e = entry{}
		}
	})
}

// observe takes a notice from the bucket, and reports whether it is news.
// Unless it is the newest there, an older one is only this replica's own write coming back.
func (l *ledger) observe(stored store.StoredNotice, isNewest bool) (changed bool) {
	key, notice := fold.KeyOf(stored.Key), stored.Notice
	if notice.GetId() != "" && !l.covers(key, notice.GetWorkspace()) {
		notice = &storev1.Notice{Version: notice.GetVersion()}
	}
	cost := costOf(notice)
	if notice != nil {
		notice.Status = nil
	}
	// The watch brings a write as it happens. If NATS's clock were trusted and behind, replicas would take each other's claims for ever.
	storedAt := time.Now()
	if isNewest && stored.StoredAt.Before(storedAt) {
		storedAt = stored.StoredAt
	}
	l.update(key, func(e *entry) {
		switch {
		case e.unsaved && notice.GetVersion() == e.notice.GetVersion() && stored.Revision == e.revision:
		case notice.GetVersion() >= e.notice.GetVersion():
			changed = e.revision != stored.Revision
			*e = entry{notice: notice, cost: cost, revision: stored.Revision, storedAt: storedAt}
		case isNewest:
			changed, e.revision, e.unsaved = true, stored.Revision, true
		}
	})
	return changed
}

// write stores a notice in place of an entry's, and returns the new entry, which then owns it.
// If another replica wrote first, it returns errBehind.
func (l *ledger) write(ctx context.Context, key fold.Key, over entry, notice *storev1.Notice) (entry, error) {
	// A first version is the time, which puts it after all that NATS may have lost.
	if notice.Version = over.notice.GetVersion() + 1; over.notice.GetId() == "" {
		notice.Version = max(notice.GetVersion(), uint64(time.Now().UnixMicro()))
	}
	if costOf(notice) > l.room.largest() {
		notice.Status = nil
	}
	revision, err := l.bucket.Put(ctx, l.rule, key.Proto(), notice, over.revision)
	if errors.Is(err, store.ErrConflict) {
		return over, l.reread(ctx, key, over.revision)
	}
	if err != nil {
		return over, err
	}
	written := entry{notice: notice, cost: costOf(notice), revision: revision, storedAt: time.Now()}
	notice.Status = nil
	l.update(key, func(e *entry) {
		if notice.GetVersion() >= e.notice.GetVersion() {
			*e = written
		}
	})
	return written, nil
}

// reread learns what has replaced a revision, unless the watch has brought it already.
func (l *ledger) reread(ctx context.Context, key fold.Key, revision uint64) error {
	if l.get(key).revision == revision {
		stored, err := l.bucket.Get(ctx, l.rule, key.Proto())
		if err != nil {
			return err
		}
		stored.StoredAt = time.Now() // It is as new as one from the watch.
		l.observe(stored, true)
	}
	return errBehind
}

// keepUnsaved holds a notice in place of an entry's, to be written later.
// It keeps the entry's version, so that whatever another replica has written meanwhile outranks it.
func (l *ledger) keepUnsaved(key fold.Key, over entry, notice *storev1.Notice) {
	notice.Version = over.notice.GetVersion()
	l.update(key, func(e *entry) {
		if e.notice.GetVersion() == over.notice.GetVersion() {
			e.notice, e.unsaved = notice, true
		}
	})
}

// withStatus returns a copy of a notice, with the whole status that the bucket has for it, if any.
func (l *ledger) withStatus(ctx context.Context, key fold.Key, notice *storev1.Notice) (*storev1.Notice, error) {
	stored, err := l.bucket.Get(ctx, l.rule, key.Proto())
	if notice = proto.CloneOf(notice); stored.Notice.GetId() == notice.GetId() {
		notice.Status = stored.Notice.GetStatus()
	}
	return notice, err
}

// follow keeps the copy current until ctx ends, and calls loaded each time that it has read the whole bucket.
func (l *ledger) follow(ctx context.Context, retryLog *service.RetryLogger, loaded func()) {
	for more := true; more; more = service.Sleep(ctx, reloadDelay) {
		revision, err := l.load(ctx)
		if retryLog.Observe(ctx, err); err != nil {
			continue
		}
		loaded()
		for stored, err := range l.bucket.Watch(ctx, l.rule, revision) {
			// This replica's own claim can come back before its acknowledgement does. Its worker is still at it.
			if err == nil && l.observe(stored, false) && stored.Notice.GetClaimedBy() != l.replica {
				l.changed(fold.KeyOf(stored.Key))
			}
		}
	}
}

// load starts afresh after every break in the watch, because NATS may have been restored or wiped meanwhile.
func (l *ledger) load(ctx context.Context) (revision uint64, err error) {
	maxBytes, err := l.bucket.Ensure(ctx)
	if err != nil {
		return 0, err
	}
	l.room.fitBucket(maxBytes)
	missing := map[fold.Key]bool{}
	for _, key := range l.keys() {
		missing[key] = true
	}
	for stored, err := range l.bucket.Scan(ctx, l.rule) {
		if err != nil {
			return 0, err
		}
		l.observe(stored, true)
		delete(missing, fold.KeyOf(stored.Key))
		revision = stored.Revision
	}
	for key := range missing {
		l.observe(store.StoredNotice{Key: key.Proto()}, true)
	}
	return revision, nil
}
