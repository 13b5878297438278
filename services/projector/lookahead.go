package projector

import (
	"context"
	"maps"
	"slices"
	"time"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const (
	// The look-ahead starts when the cursor has not reached where the log ended lagPolls ago, when its floor has not
	// reached where the log ended stallPolls ago, or when a fact has waited in the backlog for overdueAfter.
	// It stops once none of that has been so for calmPolls.
	lagPoll      = 100 * time.Millisecond
	lagPolls     = 2
	stallPolls   = 6
	calmPolls    = 10
	overdueAfter = maxHold * 3 / 2
	// If the floor is stuck and nothing in the backlog is older than this, another projector holds the facts, and it may be dead.
	youngBacklog = stallPolls * lagPoll / 2

	// maxAheadBytes is the backlog's room for facts from the look-ahead.
	maxAheadBytes = 16 << 20
	// A namespace gets no more once it has this part of the free room in the backlog: 256 KiB at most.
	namespaceShare = 64
)

// lookAhead keeps quiet tenants current while the cursor is behind with a noisy one's facts, or a dead projector holds theirs.
// It reads on from the cursor to the log's end, which costs little, and adds to the backlog only the facts of namespaces
// that have little there. The cursor brings them again later, which changes nothing.
func (p *projector) lookAhead(ctx context.Context, cursor *eventlog.Cursor, backlog *backlog) {
	var reading *service.Task
	defer func() { reading.Stop() }()
	// ends has where the log ended at the last polls, the latest first.
	var ends [stallPolls]uint64
	for calm := 0; ctx.Err() == nil; {
		// The supervisor reports a cursor that cannot be read.
		if progress, err := cursor.RoughProgress(ctx); err == nil {
			backlog.observeProgress(progress)
			if calm++; progress.Behind > 0 && backlog.lags(ends[lagPolls-1], ends[stallPolls-1], time.Now()) {
				calm = 0
			}
			copy(ends[1:], ends[:])
			ends[0] = progress.End
			if calm == 0 && reading == nil {
				reading = service.Start(ctx, func(ctx context.Context) { p.readAhead(ctx, backlog) })
			} else if calm == calmPolls {
				reading.Stop()
				reading = nil
			}
		}
		service.Sleep(ctx, lagPoll)
	}
}

func (p *projector) readAhead(ctx context.Context, backlog *backlog) {
	retryLog := &service.RetryLogger{Logger: p.Logger, Action: "read ahead of the cursor"}
	for more := true; more; more = service.Sleep(ctx, retryDelay) {
		after := backlog.startAhead()
		backfilling := service.Start(ctx, func(ctx context.Context) { p.backfill(ctx, backlog, after) })
		for message, err := range p.Bus.Log.Tail(ctx, after) {
			if retryLog.Observe(ctx, err); err == nil && backlog.offer(message, time.Now()) {
				p.metrics.foldedAhead.Inc()
			}
		}
		backfilling.Stop()
		backlog.stopAhead()
	}
}

// backfill reads from the cursor's floor to where the look-ahead began. Until then the look-ahead cannot cover a heartbeat.
// While it is this projector's own backlog that holds the floor back, it waits, because the floor usually gets there by itself.
func (p *projector) backfill(ctx context.Context, backlog *backlog, through uint64) {
	for began, failed := time.Now(), true; failed && service.Sleep(ctx, lagPoll); {
		floor, oldest := backlog.floorAndOldest(time.Now())
		if oldest >= youngBacklog && time.Since(began) < maxHold {
			continue
		}
		failed = false
		for message, err := range p.Bus.Log.Messages(ctx, floor, through) {
			if failed = err != nil; !failed {
				backlog.offer(message, time.Now())
			}
		}
		if !failed {
			backlog.backfilled(floor)
		}
	}
}

// span is a range of positions, which is empty when last is zero.
type span struct{ first, last uint64 }

func (s span) union(other span) span {
	if s.last == 0 {
		return other
	}
	return span{min(s.first, other.first), max(s.last, other.last)}
}

// aheadState is what the look-ahead has read, and what became of it. The backlog's lock guards it.
type aheadState struct {
	// Each fact in (after, through] is written, or is in the backlog, or is within skipped.
	after, through uint64
	// skipped has the facts of each namespace that are left to the cursor, until its floor passes them.
	skipped map[eventlog.Tenant]span
	floor   uint64

	bytes        int
	clusterBytes map[string]int
}

func (b *backlog) observeProgress(progress eventlog.Progress) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.maxLeases, b.ahead.floor = progress.MaxUnacknowledged/4, progress.Floor
	maps.DeleteFunc(b.ahead.skipped, func(_ eventlog.Tenant, s span) bool { return s.last <= progress.Floor })
}

// lags reports whether the look-ahead is needed, given positions that should have been received and folded by now.
func (b *backlog) lags(received, folded uint64, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	oldest := b.oldest(now)
	return max(b.received, b.ahead.floor) < received || b.ahead.floor < folded && oldest < youngBacklog || oldest > overdueAfter
}

func (b *backlog) floorAndOldest(now time.Time) (uint64, time.Duration) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.ahead.floor, b.oldest(now)
}

func (b *backlog) backfilled(after uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ahead.after = min(b.ahead.after, after)
}

// startAhead returns the position after which the look-ahead is to read.
func (b *backlog) startAhead() (after uint64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	after = max(b.received, b.ahead.floor)
	b.ahead.after, b.ahead.through = after, after
	return after
}

func (b *backlog) stopAhead() {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ahead.after, b.ahead.through = 0, 0
}

// offer adds a message from the look-ahead, if its namespace is within its share.
// Shares shrink as the room fills, so there is always some for a cluster that has taken none.
// A namespace that has been skipped stays so, because a status with facts missing from its middle could be false.
func (b *backlog) offer(message eventlog.Message, now time.Time) (added bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	a, tenant, at := &b.ahead, message.Tenant(), span{message.Position, message.Position}
	if a.through = max(a.through, message.Position); message.Position <= a.floor {
		return false
	}
	free := maxAheadBytes - a.bytes
	if skipped := a.skipped[tenant]; skipped.last > 0 || b.namespaceBytes[tenant] >= free/namespaceShare || a.clusterBytes[tenant.Cluster] >= free {
		a.skipped[tenant] = skipped.union(at)
		return false
	}
	entry, size := b.add(message, now)
	entry.ahead, entry.aheadBytes = entry.ahead.union(at), entry.aheadBytes+size
	a.bytes += size
	a.clusterBytes[tenant.Cluster] += size
	signal(b.filled)
	return true
}

func (a *aheadState) release(entry *backlogEntry, written bool) {
	if entry.ahead.last == 0 {
		return
	}
	a.bytes -= entry.aheadBytes
	subtract(a.clusterBytes, entry.tenant.Cluster, entry.aheadBytes)
	if !written {
		a.skipped[entry.tenant] = a.skipped[entry.tenant].union(entry.ahead)
	}
}

// aheadCoverage is what the look-ahead proves beyond the cursor's floor.
type aheadCoverage struct {
	// Every fact up to through is folded, except those in unfolded.
	through  uint64
	unfolded map[eventlog.Tenant]span
}

func (b *backlog) coverage(floor uint64) aheadCoverage {
	b.mu.Lock()
	defer b.mu.Unlock()
	// skipped has been pruned up to b.ahead.floor, so a lower floor would miss facts.
	if floor = max(floor, b.ahead.floor); floor < b.ahead.after || b.ahead.through == 0 {
		return aheadCoverage{}
	}
	c := aheadCoverage{through: b.ahead.through, unfolded: maps.Clone(b.ahead.skipped)}
	for element := b.all.Front(); element != nil; element = element.Next() {
		if entry := element.Value.(*backlogEntry); entry.ahead.last > 0 {
			c.unfolded[entry.tenant] = c.unfolded[entry.tenant].union(entry.ahead)
		}
	}
	maps.DeleteFunc(c.unfolded, func(_ eventlog.Tenant, s span) bool { return s.last <= floor })
	return c
}

// behind returns the namespaces of a heartbeat's scope that may have unfolded facts before it, if that is known.
func (c aheadCoverage) behind(heartbeat *storev1.Heartbeat) (namespaces []string, known bool) {
	if c.through < heartbeat.GetPosition() {
		return nil, false
	}
	cluster, scope := eventlog.Token(heartbeat.GetCluster()), heartbeat.GetNamespaces()
	for tenant, unfolded := range c.unfolded {
		if tenant.Cluster != cluster || unfolded.first > heartbeat.GetPosition() {
			continue
		}
		// A subject that is not well formed holds no facts.
		if namespace, err := eventlog.ParseToken(tenant.Namespace); err == nil && (len(scope) == 0 || slices.Contains(scope, namespace)) {
			namespaces = append(namespaces, namespace)
		}
	}
	slices.Sort(namespaces)
	return namespaces, true
}
