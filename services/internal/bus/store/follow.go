package store

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const (
	generationPoll = 250 * time.Millisecond
	rollbackPoll   = time.Second
	retryDelay     = 100 * time.Millisecond
)

// Follower is what Follow reports to. Logger and NewView are required.
type Follower struct {
	Logger *slog.Logger
	// NewView is called each time that a generation is to be read from its start.
	NewView func(generation uint64) View
	// Log is for a follower that keeps a copy of the store, and needs permission to read and delete the projectors' cursor.
	// A new view then serves only once it covers all that the last one has, revisions rise even if NATS is rolled back,
	// and a view is replaced if its watch was broken for so long that it may have missed an expiry.
	Log *eventlog.Log
	// RolledBack, if set, is called whenever the view that serves is found to hold writes that NATS has lost.
	// That view gets no more writes, unless NATS turns out to have them after all.
	RolledBack func()
	// Polled gets the result of each attempt to find and load the active generation. Failures are retried.
	Polled func(error)
}

// View receives one generation: the newest write of each key, and then every new write.
type View struct {
	// Apply takes the writes in order. The last view still gets its own while this one loads.
	Apply func(Change)
	// Serve, if set, is called once the view has loaded, and the last one gets no more writes.
	// Tombstones up to the revision resumableFrom may have been removed before they were read.
	Serve func(resumableFrom uint64)
}

// Follow reports the writes of whichever generation is active, until ctx ends. It resumes after errors.
func (s *Store) Follow(ctx context.Context, follower Follower) {
	f := &following{Follower: follower, store: s, watchLog: &service.RetryLogger{Logger: follower.Logger, Action: "watch the store"}}
	defer func() { f.watching.Stop() }()
	retryLog := &service.RetryLogger{Logger: f.Logger, Action: "read the store"}
	for {
		err := f.poll(ctx)
		if f.Polled != nil {
			f.Polled(err)
		}
		if retryLog.Observe(ctx, err); !service.Sleep(ctx, generationPoll) {
			return
		}
	}
}

// FollowWhileReadable is Follow, but ends with a FormatError, which retrying cannot help. It takes over Polled.
func (s *Store) FollowWhileReadable(ctx context.Context, follower Follower) (fatal error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	follower.Polled = func(err error) {
		if format, ok := errors.AsType[*eventlog.FormatError](err); ok {
			fatal = format
			stop()
		}
	}
	s.Follow(ctx, follower)
	return fatal
}

type following struct {
	Follower
	store    *Store
	serving  *viewReader
	watching *service.Task
	watchLog *service.RetryLogger
	// checkedAt is when a working watch was last checked for a rollback.
	checkedAt time.Time
	// reconnects is the connection's count from before the last poll.
	reconnects uint64
}

// viewReader is how far a view has read its bucket.
type viewReader struct {
	View
	bucket   *Bucket
	rollback *RollbackDetector
	// position is that of the newest fact behind any record that it has read.
	revision, position uint64
	// tombstoneTTL is zero for a follower that keeps no copy, and so can miss no expiry.
	tombstoneTTL  time.Duration
	resumableFrom uint64
	// heardAt is when the view was last known to be current.
	heardAt    time.Time
	watchEnded atomic.Bool
}

func (r *viewReader) apply(change Change) {
	if r.revision = change.Revision; change.Item != nil {
		r.position = max(r.position, change.Item.Record.GetLastPosition())
	}
	r.rollback.observe(change)
	r.Apply(change)
}

func (r *viewReader) mayHaveMissedExpiry() bool {
	return r.tombstoneTTL > 0 && time.Since(r.heardAt) > r.tombstoneTTL/2
}

// poll resumes a watch that has ended, or loads a new view if that one cannot go on or another generation is active.
func (f *following) poll(ctx context.Context) error {
	last := f.serving
	f.reconnects = f.store.js.Conn().Stats().Reconnects
	bucket, err := f.store.Active(ctx)
	switch {
	case err != nil && (last == nil || !errors.Is(err, ErrNoStore)):
		return err
	case last == nil:
		return f.replace(ctx, bucket, nil)
	case err == nil && bucket.Generation == last.bucket.Generation && !last.watchEnded.Load():
		if f.Log != nil && time.Since(f.checkedAt) > rollbackPoll {
			// This marks how far the log has come. If it finds a rollback, the new generation that follows shows that.
			_, f.checkedAt = last.rollback.Check(ctx), time.Now()
		}
		return nil
	}

	lastErr := last.rollback.Check(ctx)
	if bucket != nil {
		lastErr = cmp.Or(last.rollback.CheckSuccessor(ctx, bucket.Generation), lastErr)
	}
	rolledBack := errors.Is(lastErr, ErrRolledBack)
	if rolledBack {
		if f.watching.Stop(); f.RolledBack != nil {
			f.RolledBack()
		}
	}
	succeeded := bucket != nil && bucket.Generation > last.bucket.Generation
	switch {
	case bucket == nil:
		return err
	case rolledBack && (succeeded || f.Log == nil):
		return f.replace(ctx, bucket, nil)
	case lastErr != nil && !errors.Is(lastErr, ErrNoStore):
		return lastErr
	case succeeded || last.mayHaveMissedExpiry():
		return f.replace(ctx, bucket, last)
	}
	f.watch(ctx)
	return nil
}

// replace loads a bucket into a new view, which serves once it covers the last view, if that is given.
func (f *following) replace(ctx context.Context, bucket *Bucket, last *viewReader) error {
	r := &viewReader{bucket: bucket, rollback: NewRollbackDetector(bucket, f.Log), revision: bucket.Generation - 1, resumableFrom: bucket.Generation - 1}
	if f.Log != nil {
		log, err := f.Log.State(ctx)
		if err != nil {
			return err
		}
		r.tombstoneTTL = TombstoneTTL(log.MaxAge)
	}
	r.View = f.NewView(bucket.Generation)
	if err := f.load(ctx, r, last); err != nil {
		return err
	}
	if f.serving, r.heardAt = r, time.Now(); r.Serve != nil {
		r.Serve(r.resumableFrom)
	}
	f.watch(ctx)
	return nil
}

// load reads a bucket while the last view goes on serving, and then stops that view's watch.
func (f *following) load(ctx context.Context, r, last *viewReader) error {
	// Tombstones written before this may be gone already.
	intactFrom := time.Now().Add(-r.tombstoneTTL)
	incomplete := time.UnixMicro(int64(r.bucket.Generation)).Before(intactFrom)
	catchUp := func() error {
		for change, err := range r.bucket.Changes(ctx, r.revision) {
			if err != nil {
				return err
			}
			if incomplete {
				r.resumableFrom, incomplete = change.Revision, change.StoredAt.Before(intactFrom)
			}
			r.apply(change)
		}
		return nil
	}
	if err := catchUp(); err != nil {
		return err
	}
	if f.watching.Stop(); last == nil || f.Log == nil {
		return nil
	}
	for {
		progress, err := f.Log.Cursor(r.bucket.Generation).Progress(ctx)
		if err != nil {
			return err
		}
		if err := catchUp(); err != nil || progress.Covers(last.position) && r.revision >= last.revision {
			return err
		}
		if active, err := f.store.Active(ctx); err != nil || active.Generation != r.bucket.Generation {
			return errors.Join(err, errors.New("the generation was replaced while it was being loaded"))
		}
		if !service.Sleep(ctx, retryDelay) {
			return ctx.Err()
		}
	}
}

// watch gives the view that serves each new write, until the first error.
func (f *following) watch(ctx context.Context) {
	r, reconnects := f.serving, f.reconnects
	r.watchEnded.Store(false)
	f.watching = service.Start(ctx, func(ctx context.Context) {
		defer r.watchEnded.Store(true)
		first := true
		for change, err := range r.bucket.Watch(ctx, r.revision) {
			if f.watchLog.Observe(ctx, err); err != nil {
				return
			}
			// A watch that opened across a reconnect has had no break, and its writes would hide a rollback. The next poll checks for one.
			if first && f.store.js.Conn().Stats().Reconnects != reconnects {
				return
			}
			first = false
			r.apply(change)
			r.heardAt = change.StoredAt
		}
	})
}
