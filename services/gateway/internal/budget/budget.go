// Package budget shares something scarce among callers, so that no tenant can starve another.
package budget

import (
	"context"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
)

// Budget shares out units, such as bytes, first come first served. One caller can hold, or queue for, only a part of them,
// and all the callers of one tenant half as much again, so a caller who stops reading leaves room for its team too.
type Budget struct {
	total            *semaphore.Weighted
	callers, tenants shares
	errBusy          func() error
}

// New takes the error for a caller whose turn does not come in time.
func New(total, perCaller int64, errBusy func() error) *Budget {
	return &Budget{
		errBusy: errBusy,
		total:   semaphore.NewWeighted(total),
		callers: shares{size: perCaller, byKey: map[string]*share{}},
		tenants: shares{size: perCaller * 3 / 2, byKey: map[string]*share{}},
	}
}

// Acquire waits up to timeout. A request for more than a caller's part takes all of that.
func (b *Budget) Acquire(ctx context.Context, caller *access.Caller, units int, timeout time.Duration) (release func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	weight, tenant := min(int64(units), b.callers.size), caller.Tenant()
	needed := []*semaphore.Weighted{b.callers.join(caller.Subject), b.tenants.join(tenant), b.total}
	acquired := 0
	for acquired < len(needed) && needed[acquired].Acquire(waiting, weight) == nil {
		acquired++
	}
	release = func() {
		for _, held := range needed[:acquired] {
			held.Release(weight)
		}
		b.callers.leave(caller.Subject)
		b.tenants.leave(tenant)
	}
	if acquired == len(needed) {
		return release, nil
	}
	release()
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, b.errBusy()
}

// shares is a semaphore for each key that is in use.
type shares struct {
	size int64

	mu    sync.Mutex
	byKey map[string]*share
}

type share struct {
	units *semaphore.Weighted
	// users counts the calls that hold some of it, or wait for it.
	users int
}

func (s *shares) join(key string) *semaphore.Weighted {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[key] == nil {
		s.byKey[key] = &share{units: semaphore.NewWeighted(s.size)}
	}
	s.byKey[key].users++
	return s.byKey[key].units
}

func (s *shares) leave(key string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.byKey[key].users--; s.byKey[key].users == 0 {
		delete(s.byKey, key)
	}
}
