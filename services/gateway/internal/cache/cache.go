// Package cache is the gateway's in-memory index of the store, and the queries, watches and metrics that it answers.
package cache

import (
	"bytes"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/budget"
	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/estimate"
)

// Cache is the index that serves, and the watchers that hear of its changes.
type Cache struct {
	store *store.Store
	// reads bounds the records that are being read from the store, and answers the statuses that are being sent to clients.
	reads, answers *budget.Budget
	reports        *budget.Budget
	// starts is that of the index that serves. It has a lock of its own.
	starts atomic.Pointer[estimate.Index]

	mu    sync.RWMutex
	index *index
	fresh pipeline.Freshness
	// freshChanges counts the changes to fresh.
	freshChanges int
	labels       *labelHistory
	watchers     *watchers
	outcomes     *outcomeMetrics
}

// New returns an empty cache. Its metrics count what happens from start on. registerer may be nil.
func New(s *store.Store, registerer prometheus.Registerer, start time.Time) *Cache {
	c := &Cache{
		store: s, reads: budget.New(readBytes, readBytesPerCaller, errBusy), answers: budget.New(answerBytes, answerBytesPerCaller, errBusy),
		reports: budget.New(maxReports, 1, errBusy), labels: new(labelHistory), watchers: newWatchers(), outcomes: newOutcomeMetrics(registerer, start),
	}
	c.starts.Store(estimate.NewIndex())
	if registerer != nil {
		registerer.MustRegister(fleetCollector{c})
	}
	return c
}

// Freshness is empty until the store is loaded, which makes everything stale.
func (c *Cache) Freshness() pipeline.Freshness {
	fresh, _ := c.read(func(*index) {})
	return fresh
}

// Loaded reports whether the store has been read.
func (c *Cache) Loaded() bool {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.index != nil
}

// read calls look with the index, which it must not keep.
func (c *Cache) read(look func(*index)) (pipeline.Freshness, error) {
	c.mu.RLock()
	defer c.mu.RUnlock()
	if c.index == nil {
		return nil, errNotLoaded()
	}
	look(c.index)
	return c.fresh, nil
}

// apply takes one write to an index, which is the one that serves or one being loaded.
func (c *Cache) apply(x *index, change store.Change) {
	var old, it, served *item
	var status *v1.Sandbox
	if change.Item != nil {
		it, status = newItem(change.Item)
		served = c.shareStatus(x, it, status)
		x.starts.Put(it.key, change.Item.Record, status)
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if it != nil {
		x.otherWorkspaces.note(change.Item, status.GetWorkspace())
		old = x.get(it.key)
		if x == c.index {
			c.outcomes.count(old, it, status)
			c.watchers.notify(old, it)
		} else if c.index != nil {
			c.outcomes.postpone(x, served, it, status)
		}
		it.labels = c.labels.split(it.workspace, it.labels)
		x.put(old, it)
		// The journal keeps the item.
		it.status = nil
		if served != nil && !it.hidden {
			sharePacked(x.row(it.slot), c.index.row(served.slot))
		}
	}
	x.resume.record(x.revision, change, old, it)
	x.revision = change.Revision
}

// shareStatus lets an index that is being loaded use the serving one's copy of a status, if that says the same,
// so that a new generation needs far less than twice the memory. It returns the serving index's item, if there is one.
func (c *Cache) shareStatus(x *index, it *item, status *v1.Sandbox) (served *item) {
	c.mu.RLock()
	if c.index != nil && c.index != x {
		if served = c.index.get(it.key); served != nil {
			served = c.index.forAnswer(served)
		}
	}
	c.mu.RUnlock()
	if served == nil || it.hidden || len(served.status) != len(it.status) {
		return served
	}
	same := bytes.Equal(served.status, it.status)
	if !same {
		// Labels are encoded in any order.
		other := served.decode()
		other.Revision = status.GetRevision()
		same = proto.Equal(other, status)
	}
	if same {
		it.status = served.status
	}
	return served
}

func sharePacked(r, served *row) {
	if r.packed == served.packed {
		r.packed = served.packed
	}
}

// serve replaces the index. Watchers get a snapshot, and their streams stay open.
func (c *Cache) serve(x *index) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.outcomes.countSwitch(c.index, x)
	x.resume.settle(x.revision)
	c.index = x
	c.starts.Store(x.starts)
	c.watchers.wakeAll(func(w *watcher) { w.needsSnapshot = true })
}

// SetFreshness has watchers look for the sandboxes that turn stale or current, whose revisions do not move.
func (c *Cache) SetFreshness(fresh pipeline.Freshness) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fresh = fresh
	c.freshChanges++
	if c.index != nil {
		// Freshness has no revision, so a client that resumes from before this change needs a snapshot.
		c.index.resume.from = c.index.revision + 1
		c.watchers.wakeAll(func(*watcher) {})
	}
}

func (c *Cache) watch(f *filter, after uint64) (w *watcher, stop func(), err error) {
	if !c.Loaded() {
		return nil, nil, errNotLoaded()
	}
	w = c.watchers.add(f, after)
	return w, func() { c.watchers.remove(w) }, nil
}

func errNotLoaded() error {
	return rpcerror.Newf(connect.CodeUnavailable, "the gateway has not loaded the store yet; if this lasts, see `sandwatch status`")
}
