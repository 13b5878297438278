// Package freshness follows informers' heartbeats, and so knows which statuses are stale.
package freshness

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const (
	// DefaultStaleAfter is how old the newest heartbeat may be before statuses are stale.
	DefaultStaleAfter = 30 * time.Second

	freshnessPoll = 250 * time.Millisecond
	// forgetScopeAfter is how long an informer that is silent makes lists stale.
	forgetScopeAfter = 24 * time.Hour
)

// Monitor follows heartbeats twice: as informers send them, and as projectors store them.
// Only a stored one makes answers current. Comparing the two tells which part has failed.
type Monitor struct {
	bus        *bus.Bus
	staleAfter time.Duration
	changed    func(Scopes)
	isShared   func(cluster, namespace string) bool

	mu     sync.Mutex
	scopes map[string]*heartbeats
	fresh  Scopes
	// rolledBack lasts until the next heartbeat reaches the store that serves.
	rolledBack bool
}

// heartbeats are the newest of one scope.
type heartbeats struct {
	// sent is the newest from any replica, and healthy the newest without an error.
	sent, healthy, stored *storev1.Heartbeat
	// storedWhole is the newest stored one that has no gaps.
	storedWhole *storev1.Heartbeat
}

// NewMonitor returns a monitor that calls changed whenever the freshness changes. isShared gives Gap.Shared, and may be nil.
func NewMonitor(b *bus.Bus, staleAfter time.Duration, isShared func(cluster, namespace string) bool, changed func(Scopes)) *Monitor {
	return &Monitor{bus: b, staleAfter: staleAfter, isShared: isShared, changed: changed, scopes: map[string]*heartbeats{}}
}

// Run listens to informers until ctx ends.
func (m *Monitor) Run(ctx context.Context) error {
	stop, err := m.bus.Store.OnHeartbeat(func(heartbeat *storev1.Heartbeat) { m.record(heartbeat, false) })
	if err != nil {
		return fmt.Errorf("listen for heartbeats: %w", err)
	}
	defer stop()
	for service.Sleep(ctx, freshnessPoll) {
		m.Refresh()
	}
	return nil
}

// Stored takes heartbeats that have reached the copy of the store that serves.
func (m *Monitor) Stored(heartbeats ...*storev1.Heartbeat) {
	for _, heartbeat := range heartbeats {
		m.record(heartbeat, true)
	}
	m.Refresh()
}

// RolledBack makes every answer stale at once: the stored heartbeats vouched for data that NATS has lost.
func (m *Monitor) RolledBack() {
	defer m.Refresh()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.rolledBack = true
	for _, s := range m.scopes {
		s.stored, s.storedWhole = nil, nil
	}
}

func (m *Monitor) record(heartbeat *storev1.Heartbeat, stored bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	name := store.Scope(heartbeat)
	if m.scopes[name] == nil {
		m.scopes[name] = &heartbeats{}
	}
	s := m.scopes[name]
	s.sent = newer(s.sent, heartbeat)
	if store.Healthy(heartbeat) {
		s.healthy = newer(s.healthy, heartbeat)
	}
	if stored {
		s.stored, m.rolledBack = newer(s.stored, heartbeat), false
	}
	if stored && len(heartbeat.GetGaps()) == 0 {
		s.storedWhole = newer(s.storedWhole, heartbeat)
	}
}

func newer(a, b *storev1.Heartbeat) *storev1.Heartbeat {
	if a == nil || !b.GetSentAt().AsTime().Before(a.GetSentAt().AsTime()) {
		return b
	}
	return a
}

func age(heartbeat *storev1.Heartbeat) time.Duration {
	return time.Since(heartbeat.GetSentAt().AsTime())
}

func (m *Monitor) recent(heartbeat *storev1.Heartbeat) bool { return age(heartbeat) < m.staleAfter }

// Refresh works out the freshness as of now.
func (m *Monitor) Refresh() {
	m.mu.Lock()
	defer m.mu.Unlock()
	var fresh Scopes
	for _, name := range slices.Sorted(maps.Keys(m.scopes)) {
		s := m.scopes[name]
		if age(s.sent) > forgetScopeAfter {
			delete(m.scopes, name)
			continue
		}
		fresh = append(fresh, m.state(s))
	}
	if !fresh.equal(m.fresh) {
		m.fresh = fresh
		m.changed(fresh)
	}
}

func (m *Monitor) state(s *heartbeats) Scope {
	scope := Scope{
		Cluster: s.sent.GetCluster(), Namespaces: s.sent.GetNamespaces(),
		Current: m.recent(s.stored), Recording: s.sent.GetRecording(),
	}
	if scope.Current && !m.latest(s.storedWhole) {
		for _, gap := range s.stored.GetGaps() {
			scope.Gaps = append(scope.Gaps, Gap{gap.GetNamespace(), fold.Kinds(gap.GetKinds()), m.isShared != nil && m.isShared(scope.Cluster, gap.GetNamespace())})
		}
	}
	return scope
}

// Scopes returns the freshness as of the last Refresh.
func (m *Monitor) Scopes() Scopes {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.fresh
}

// Informer is what the heartbeats of one scope say of its informer.
type Informer struct {
	Scope
	// Reported is the newest heartbeat of a replica that works, or else of any. Stored is the newest in the store.
	Reported, Stored *storev1.Heartbeat
	// Alive means that Reported is recent.
	Alive bool
}

// Informers lists those that have not been replaced, and says whether NATS has lost what they had vouched for.
func (m *Monitor) Informers() (informers []Informer, rolledBack bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, name := range slices.Sorted(maps.Keys(m.scopes)) {
		s := m.scopes[name]
		informer := Informer{Scope: m.state(s), Reported: s.sent, Stored: s.stored}
		if !m.recent(s.sent) && m.fresh.replaced(informer.Scope) {
			continue
		}
		if m.latest(s.healthy) {
			informer.Reported = s.healthy
		}
		informer.Alive = m.recent(informer.Reported)
		informers = append(informers, informer)
	}
	return informers, m.rolledBack
}

// latest reports whether a heartbeat may be its replica's last. One replica that works is enough.
func (m *Monitor) latest(heartbeat *storev1.Heartbeat) bool {
	return age(heartbeat) < min(m.staleAfter, 2*store.HeartbeatInterval)
}
