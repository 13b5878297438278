package notifier

import (
	"sync/atomic"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// tenant is a workspace in a namespace, since workspaces can share one.
type tenant struct{ cluster, namespace, workspace string }

type queued struct {
	key fold.Key
	at  time.Time
}

// tenantQueue is the order of a workqueue: tenants take turns, so that one's burst delays no other. The workqueue locks it.
type tenantQueue struct {
	workspaceOf func(fold.Key) string
	turns       []tenant
	waiting     map[tenant][]queued
	length      int
	// longestWait is the longest that a key has waited, since it was last read.
	longestWait atomic.Int64
}

func newTenantQueue(workspaceOf func(fold.Key) string) *tenantQueue {
	return &tenantQueue{workspaceOf: workspaceOf, waiting: map[tenant][]queued{}}
}

func (*tenantQueue) Touch(fold.Key) {}

func (q *tenantQueue) Len() int { return q.length }

func (q *tenantQueue) Push(key fold.Key) {
	t := tenant{key.Cluster, key.Namespace, q.workspaceOf(key)}
	if len(q.waiting[t]) == 0 {
		q.turns = append(q.turns, t)
	}
	q.waiting[t] = append(q.waiting[t], queued{key, time.Now()})
	q.length++
}

func (q *tenantQueue) Pop() fold.Key {
	t := q.turns[0]
	first, rest := q.waiting[t][0], q.waiting[t][1:]
	if q.turns = q.turns[1:]; len(rest) == 0 {
		delete(q.waiting, t)
	} else {
		q.waiting[t], q.turns = rest, append(q.turns, t)
	}
	q.length--
	q.longestWait.Store(max(q.longestWait.Load(), int64(time.Since(first.at))))
	return first.key
}

// takeLongestWait may be called without the workqueue's lock.
func (q *tenantQueue) takeLongestWait() time.Duration { return time.Duration(q.longestWait.Swap(0)) }
