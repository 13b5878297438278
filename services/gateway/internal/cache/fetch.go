package cache

import (
	"context"
	"errors"
	"slices"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/sync/errgroup"

	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const (
	// readBytes stays well under the 64 MiB at which NATS drops a connection as a slow consumer.
	readBytes          = 16 << 20
	readBytesPerCaller = 4 << 20
	// parallelReads is for one caller: each read counts as at least that part of the caller's bytes.
	parallelReads = 16

	readTimeout = 3 * time.Second
	// maxAttempts is how often a query is run when its sandbox changes between the index and the store.
	maxAttempts = 3
)

var (
	errStoreBehind   = errors.New("the store has an older record than this gateway has seen")
	errGatewayBehind = errors.New("this gateway is behind the store")
)

// fetch reads the statuses that items lack from the store. It must be called with no lock held.
// A sandbox that has changed since is returned as it is now if that is still wanted, and is otherwise left out.
func (c *Cache) fetch(ctx context.Context, caller *access.Caller, items []*item, wanted func(*item) bool) ([]*item, error) {
	if !slices.ContainsFunc(items, func(it *item) bool { return it.status == nil }) {
		return items, nil
	}
	fetched := slices.Clone(items)
	group, reading := errgroup.WithContext(ctx)
	group.SetLimit(parallelReads)
	for i, it := range items {
		if it.status != nil {
			continue
		}
		group.Go(func() error {
			release, err := c.reads.Acquire(reading, caller, max(1<<it.recordBits, readBytesPerCaller/parallelReads), budgetTimeout)
			if err != nil {
				return err
			}
			defer release()
			if fetched[i], err = c.fetchOne(reading, it); err != nil {
				return rpcerror.Newf(connect.CodeUnavailable,
					"the status of sandbox %q is kept in NATS, and cannot be read now (%v); see `sandwatch status`", it.name, err)
			}
			return nil
		})
	}
	if err := group.Wait(); ctx.Err() != nil {
		return nil, context.Cause(ctx)
	} else if err != nil {
		return nil, err
	}
	return slices.DeleteFunc(fetched, func(it *item) bool { return it.hidden || !wanted(it) }), nil
}

// fetchOne returns a sandbox at the item's revision or a later one.
func (c *Cache) fetchOne(ctx context.Context, it *item) (*item, error) {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	for behind := false; ; {
		stored, err := it.bucket.Get(ctx, it.key.Proto())
		if err == nil && stored.Revision >= it.revision {
			found, _ := newItem(stored)
			// Until the index has that write, the next answer could be older than this one.
			return found, c.awaitRevision(ctx, stored.Revision)
		}
		// A replica that lags may have answered, or a new generation may have replaced the bucket.
		if found := c.fetchFromSuccessor(ctx, it); found != nil {
			return found, nil
		}
		if behind = behind || err == nil || errors.Is(err, store.ErrNotFound); behind {
			err = errStoreBehind
		}
		if !service.Sleep(ctx, behindPoll) {
			return nil, err
		}
	}
}

// fetchFromSuccessor serves while a new generation is being loaded, which can take longer than the old bucket is kept.
// It returns nil unless the active generation is another, and has the sandbox in the same state.
func (c *Cache) fetchFromSuccessor(ctx context.Context, it *item) *item {
	bucket, err := c.store.Active(ctx)
	if err != nil || bucket.Generation == it.bucket.Generation {
		return nil
	}
	stored, err := bucket.Get(ctx, it.key.Proto())
	if err != nil {
		return nil
	}
	found, _ := newItem(stored)
	if found.identity != it.identity || found.times != it.times || found.phase != it.phase || found.verdict != it.verdict {
		return nil
	}
	found.revision = it.revision
	return found
}

func (c *Cache) awaitRevision(ctx context.Context, revision uint64) error {
	for {
		var reached bool
		if _, err := c.read(func(x *index) { reached = x.revision >= revision }); err != nil || reached {
			return err
		}
		if !service.Sleep(ctx, behindPoll) {
			return errGatewayBehind
		}
	}
}

func errKeepsChanging() error {
	return rpcerror.Newf(connect.CodeUnavailable, "a sandbox kept changing while it was being read; try again")
}
