package projector

import (
	"context"
	"errors"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

// receive moves facts from the cursor to the backlog, while that has room.
func (p *projector) receive(ctx context.Context, cursor *eventlog.Cursor, backlog *backlog) {
	retryLog := &service.RetryLogger{Logger: p.Logger, Action: "read the log"}
	for more := true; more; more = service.Sleep(ctx, retryDelay) {
		retryLog.Observe(ctx, cursor.Consume(ctx, func(batch []eventlog.Delivery) {
			retryLog.Observe(ctx, nil)
			for backlog.deliver(batch, time.Now()); backlog.full() && ctx.Err() == nil; {
				select {
				case <-backlog.drained:
				case <-ctx.Done():
				}
			}
		}))
	}
}

// renewLeases keeps NATS from delivering again what the backlog holds, until this projector stops and hands it to the others.
func renewLeases(ctx context.Context, backlog *backlog) {
	for service.Sleep(ctx, renewInterval) {
		for _, lease := range backlog.expiring(time.Now()) {
			lease.Renew()
		}
	}
	for _, lease := range backlog.expiring(time.Now().Add(eventlog.AckWait)) {
		lease.Release()
	}
}

// drain writes both lanes of the backlog to the store.
func (p *projector) drain(ctx context.Context, backlog *backlog, writer *writer) {
	slow := service.Start(ctx, func(ctx context.Context) {
		p.drainLane(ctx, backlog, writer, backlog.slowFilled, func() ([]*backlogEntry, time.Duration) { return backlog.takeSlow(time.Now()), 0 })
	})
	defer slow.Stop()
	p.drainLane(ctx, backlog, writer, backlog.filled, func() ([]*backlogEntry, time.Duration) { return backlog.take(time.Now(), writer) })
}

// drainLane writes a batch at a time.
func (p *projector) drainLane(ctx context.Context, backlog *backlog, writer *writer, filled <-chan struct{}, take func() ([]*backlogEntry, time.Duration)) {
	retryLog := &service.RetryLogger{Logger: p.Logger, Action: "fold facts"}
	for ctx.Err() == nil {
		batch, wait := take()
		if len(batch) > 0 {
			err := p.writeBatch(ctx, batch, backlog, writer)
			if retryLog.Observe(ctx, err); err != nil {
				service.Sleep(ctx, retryDelay)
			}
			continue
		}
		var due <-chan time.Time
		if wait > 0 {
			due = time.After(wait)
		}
		select {
		case <-ctx.Done():
		case <-filled:
		case <-due:
		}
	}
}

func (p *projector) writeBatch(ctx context.Context, batch []*backlogEntry, backlog *backlog, writer *writer) (failure error) {
	updates, oldest := make([]*update, len(batch)), batch[0].messages[0].StoredAt
	for i, entry := range batch {
		if updates[i] = &entry.update; entry.messages[0].StoredAt.Before(oldest) {
			oldest = entry.messages[0].StoredAt
		}
	}
	writer.write(ctx, updates)
	p.metrics.lag.Observe(time.Since(oldest).Seconds())

	for _, entry := range batch {
		if errors.Is(entry.err, store.ErrConflict) {
			p.metrics.conflicts.Inc()
		} else if entry.err != nil && !errors.Is(entry.err, errSlow) {
			p.metrics.failures.Inc()
			failure = entry.err
		}
		// After AckWait of trying, the facts are left to be delivered again, perhaps to a projector that can write them.
		if entry.err != nil && time.Since(entry.triedAt) < eventlog.AckWait {
			backlog.retry(entry)
			continue
		}
		if backlog.release(entry, entry.err == nil); entry.err == nil {
			p.acknowledge(ctx, entry)
		}
	}
	return failure
}

func (p *projector) acknowledge(ctx context.Context, entry *backlogEntry) {
	for _, lease := range entry.leases {
		lease.Ack()
	}
	p.metrics.folded.Add(float64(min(len(entry.leases), entry.facts)))
	for _, message := range entry.skipped {
		if errors.Is(message.Err, eventlog.ErrUnknownType) {
			p.metrics.unknown.Inc()
			p.Logger.DebugContext(ctx, "skipping a fact from a later release", "position", message.Position)
		} else {
			p.metrics.undecodable.Inc()
			p.Logger.WarnContext(ctx, "skipping a message that cannot be decoded; it stays in the log", "position", message.Position, "error", message.Err)
		}
	}
}
