// Package pipeline knows the health of each part before the gateway, and so whether answers are stale.
package pipeline

import (
	"sync/atomic"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/freshness"
)

type (
	// Freshness says which of the gateway's answers are current.
	Freshness = freshness.Scopes
	// Scope is what one informer watches.
	Scope = freshness.Scope
	// Flags are what an answer says about its own age.
	Flags = freshness.Flags
)

// Monitor adds the health of NATS and of the other services to what heartbeats say.
type Monitor struct {
	*freshness.Monitor
	bus     *bus.Bus
	records atomic.Pointer[Records]
}

// NewMonitor returns a monitor that calls changed whenever the freshness changes.
func NewMonitor(b *bus.Bus, staleAfter time.Duration, changed func(Freshness)) *Monitor {
	m := &Monitor{bus: b}
	m.SetRecords(NewRecords())
	isShared := func(cluster, namespace string) bool { return m.records.Load().isShared(cluster, namespace) }
	m.Monitor = freshness.NewMonitor(b, staleAfter, isShared, changed)
	return m
}

// SetRecords takes those of the copy of the store that serves.
func (m *Monitor) SetRecords(records *Records) { m.records.Store(records) }
