package notifier

import (
	"context"
	"log/slog"
	"sync"
	"time"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/freshness"
)

// index follows the store, and keeps the state of each sandbox.
type index struct {
	// changed is called for a sandbox whose state has changed, and allChanged when any may have. No lock is held.
	changed    func(fold.Key, state)
	allChanged func()
	// needsObjects means that some rule does, which costs decoding the evidence.
	needsObjects bool

	mu      sync.RWMutex
	serving *generation
	fresh   freshness.Scopes
}

// generation is the states in one generation of the store.
type generation struct {
	bucket   *store.Bucket
	revision uint64
	states   map[fold.Key]state
	statuses *statusCache
}

func newGeneration(bucket *store.Bucket) *generation {
	return &generation{bucket: bucket, states: map[fold.Key]state{}, statuses: newStatusCache()}
}

// snapshot is what is known of one sandbox at one revision of the store.
type snapshot struct {
	state
	bucket   *store.Bucket
	revision uint64
	flags    freshness.Flags
	// cached is its record without the evidence, or nil.
	cached *store.Item
}

// get counts toldKinds for a sandbox that has gone: it may only be missing because one of those kinds cannot be watched.
func (x *index) get(key fold.Key, toldKinds fold.Kinds) snapshot {
	x.mu.RLock()
	defer x.mu.RUnlock()
	s, live := x.serving.states[key]
	if !live {
		s.kinds = toldKinds
	}
	flags := x.fresh.ForSandbox(key, s.kinds)
	flags.Stale = flags.Stale || s.unreadable
	return snapshot{s, x.serving.bucket, x.serving.revision, flags, x.serving.statuses.peek(key)}
}

func (x *index) workspace(key fold.Key) string {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.serving.states[key].workspace
}

// blocked lists the blocked sandboxes that match.
func (x *index) blocked(matches func(fold.Key, string) bool) (keys []fold.Key) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for key, s := range x.serving.states {
		if s.blocked() && matches(key, s.workspace) {
			keys = append(keys, key)
		}
	}
	return keys
}

func (x *index) setFreshness(fresh freshness.Scopes) {
	x.mu.Lock()
	x.fresh = fresh
	x.mu.Unlock()
	x.allChanged()
}

// follow calls loaded once. It returns when ctx ends, or with an error that retrying cannot help.
func (x *index) follow(ctx context.Context, b *bus.Bus, monitor *freshness.Monitor, logger *slog.Logger, loaded func()) error {
	loaded = sync.OnceFunc(loaded)

	newView := func(id uint64) store.View {
		g := newGeneration(b.Store.Bucket(id))
		var early []*storev1.Heartbeat
		serving := false
		return store.View{
			Apply: func(change store.Change) {
				switch x.apply(g, change); {
				case change.Heartbeat == nil:
				case serving:
					monitor.Stored(change.Heartbeat)
				default:
					early = append(early, change.Heartbeat)
				}
			},
			Serve: func(uint64) {
				// Another replica may have acted on more of the last generation than this one covers yet.
				// So its heartbeats are dropped as after a rollback, and all is stale until this one has its own.
				monitor.RolledBack()
				x.serve(g)
				monitor.Stored(early...)
				serving, early = true, nil
				loaded()
			},
		}
	}
	return b.Store.FollowWhileReadable(ctx, store.Follower{Logger: logger, Log: b.Log, NewView: newView, RolledBack: monitor.RolledBack})
}

func (x *index) apply(g *generation, change store.Change) {
	x.mu.Lock()
	if g.revision = change.Revision; change.Item == nil {
		x.mu.Unlock()
		return
	}
	key, at, serving := fold.KeyOf(change.Item.Key), time.Now(), g == x.serving
	if !serving && change.StoredAt.Before(at) {
		at = change.StoredAt
	}
	last, next := g.states[key], firstState(change.Item, at, x.needsObjects)
	next = next.following(last, serving && !x.fresh.ForSandbox(key, next.kinds).Stale)
	if g.states[key] = next; next.gone() && !next.unreadable {
		delete(g.states, key)
	}
	g.statuses.observe(key, change.Item, next.blocked())
	x.mu.Unlock()
	if serving && next != last {
		x.changed(key, next)
	}
}

// serve keeps the times of the last generation, so that a rebuild restarts no wait.
func (x *index) serve(g *generation) {
	x.mu.Lock()
	for key, s := range g.states {
		g.states[key] = s.following(x.serving.states[key], false)
	}
	x.serving = g
	x.mu.Unlock()
	x.allChanged()
}
