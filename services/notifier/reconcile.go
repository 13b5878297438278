package notifier

import (
	"context"
	"errors"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

const (
	sendTimeout = 10 * time.Second
	// claimTime outlasts an attempt, so that a sandbox's notices arrive in order. Another replica takes over after it.
	claimTime = sendTimeout + 2*time.Second
	// shutdownGrace lets a notice that is on its way be marked as delivered, so that a restart does not send it again.
	shutdownGrace = 2 * time.Second
	giveUpAfter   = 24 * time.Hour
	rewriteAfter  = store.NoticeMaxAge / 7
)

// sendError is a receiver's failure, as opposed to one of NATS.
type sendError struct{ error }

// reconcile takes one step towards having told a sandbox's state. It returns when to come back, or zero if only a change can give it work.
func (r *rule) reconcile(ctx context.Context, key fold.Key) (time.Time, error) {
	e, now := r.ledger.get(key), time.Now()
	told := e.notice
	s := r.index.get(key, fold.Kinds(told.GetObjectKinds()))
	drafted := r.drafts.take(key, told, s)
	if e.unsaved && !r.repeatIsDue(told) {
		return r.rewrite(ctx, key, e, proto.CloneOf(told))
	}
	if claimEnds := e.storedAt.Add(claimTime); told.GetClaimedBy() != "" && told.GetClaimedBy() != r.replica && now.Before(claimEnds) {
		return claimEnds, nil
	}
	outdated := r.outdatedRepeat(key, told)
	if !isOwed(told) && !r.repeatIsDue(told) && outdated == nil {
		r.pacer.settled(key)
	}
	if retryAt := r.pacer.retryAt(key); now.Before(retryAt) {
		return retryAt, nil
	}
	if isOwed(told) {
		return r.retry(ctx, key, e)
	}
	if outdated != nil {
		return r.retract(ctx, key, told, outdated)
	}

	what, next := nextNews(told, s.state, r.Wait())
	switch {
	case s.flags.Stale, what == newsBlocked && !r.covers(key, s.workspace):
		next = time.Time{}
	case s.revision < told.GetStoreRevision():
		return now, errBehind
	case what == noNews && s.gone() && told.GetId() != "":
		// A pod that has only left its sandbox can come back, as the same attempt with the same blocker.
		return r.rewrite(ctx, key, e, &storev1.Notice{Attempt: told.GetAttempt(), EarlierIds: told.GetEarlierIds()})
	case what == noNews:
	case now.Before(next):
		next = r.prepare(ctx, key, told, s, drafted, next)
	case !r.room.reserve(key, workspaceOf(told, what, s), 0):
		// This spares composing it. It is told once there is room, if it still holds.
		next = time.Time{}
	default:
		return r.tell(ctx, key, e, what, s, drafted)
	}

	if moved := r.moved(ctx, key, told, s); moved != nil {
		if at := r.pacer.allowedAt(key); now.Before(at) {
			return at, nil
		}
		r.pacer.spend(key)
		return r.deliver(ctx, key, e, moved, r.present(moved, nil))
	}

	switch repeatAt := r.repeatAt(told); {
	case told.GetId() == "":
		// While it is blocked, the revision of a tombstone saves a conflict.
		if !s.blocked() || !r.covers(key, s.workspace) {
			r.ledger.forget(key)
			r.pacer.forget(key)
			r.room.forget(key)
		}
	case r.repeatIsDue(told):
		repeat := r.refreshed(ctx, key, told, s)
		return r.deliver(ctx, key, e, repeat, r.present(repeat, nil))
	case !repeatAt.IsZero() && (next.IsZero() || repeatAt.Before(next)):
		next = repeatAt
	case now.Sub(e.storedAt) > rewriteAfter:
		return r.rewrite(ctx, key, e, proto.CloneOf(told))
	}
	return next, nil
}

// repeatAt is zero unless the receiver has a blocked notice that it would forget.
func (r *rule) repeatAt(told *storev1.Notice) time.Time {
	if !isOpen(told) || isOwed(told) || r.traits.RepeatEvery == 0 {
		return time.Time{}
	}
	return told.GetDeliveredAt().AsTime().Add(r.traits.RepeatEvery)
}

func (r *rule) repeatIsDue(told *storev1.Notice) bool {
	at := r.repeatAt(told)
	return !at.IsZero() && !time.Now().Before(at)
}

func (r *rule) rewrite(ctx context.Context, key fold.Key, e entry, notice *storev1.Notice) (time.Time, error) {
	_, err := r.ledger.write(ctx, key, e, notice)
	return time.Now(), err
}

func (r *rule) tell(ctx context.Context, key fold.Key, e entry, what news, s snapshot, drafted draft) (time.Time, error) {
	if at := r.pacer.allowedAt(key); time.Now().Before(at) {
		return at, nil
	}
	notice, presented, err := r.finish(ctx, key, e.notice, what, s, drafted)
	if err != nil {
		return time.Time{}, err
	}
	workspace, cost := notice.GetWorkspace(), min(costOf(notice), r.room.largest())
	if !r.room.reserve(key, workspace, cost) {
		return time.Now(), nil
	}
	defer r.room.add(workspace, -cost)
	return r.deliver(ctx, key, e, notice, presented)
}

// workspaceOf is the workspace that the next notice would be about.
func workspaceOf(told *storev1.Notice, what news, s snapshot) string {
	if what == newsCleared {
		return told.GetWorkspace()
	}
	return s.workspace
}

// retry sends an owed notice as it was, whatever has happened since: the receiver may have had it, and not said so.
func (r *rule) retry(ctx context.Context, key fold.Key, e entry) (time.Time, error) {
	if r.givesUp(key, e.notice) {
		next, err := r.rewrite(ctx, key, e, asDelivered(e.notice))
		if err == nil {
			r.metrics.dropped.Inc()
			r.logger.WarnContext(ctx, "gave up on a notice after a day", "id", e.notice.GetId(), "namespace", key.Namespace, "sandbox", key.ID)
		}
		return next, err
	}
	notice, err := r.ledger.withStatus(ctx, key, e.notice)
	if err != nil {
		return time.Time{}, err
	}
	return r.deliver(ctx, key, e, notice, r.present(notice, nil))
}

// givesUp holds for an old notice that this replica has tried, unless the sandbox is still blocked as it says.
func (r *rule) givesUp(key fold.Key, owed *storev1.Notice) bool {
	if time.Since(owed.GetDecidedAt().AsTime()) <= giveUpAfter || r.pacer.retryAt(key).IsZero() {
		return false
	}
	s := r.index.get(key, fold.Kinds(owed.GetObjectKinds()))
	return !isOpen(owed) || !s.flags.Stale && s.condition != toldCondition(owed)
}

// deliver claims a notice, sends it, and marks it as delivered.
func (r *rule) deliver(running context.Context, key fold.Key, e entry, notice *storev1.Notice, presented receiver.Notice) (time.Time, error) {
	ctx, cancel := service.WithGrace(running, shutdownGrace)
	defer cancel()

	isNew := notice.GetId() != e.notice.GetId()
	notice.ClaimedBy = r.replica
	claimed, claimErr := r.ledger.write(ctx, key, e, notice)
	// A repeat goes out even while NATS is away, or its alert would end as if the sandbox had recovered.
	if claimErr != nil && (isOwed(notice) || errors.Is(claimErr, errBehind)) {
		return time.Time{}, claimErr
	}
	if claimErr != nil {
		r.unclaimed.Store(key, notice)
	} else if r.outdatedRepeat(key, e.notice) == nil {
		r.unclaimed.Delete(key)
	}
	if isNew {
		r.pacer.spend(key)
	}
	if err := r.send(ctx, key, presented); err != nil {
		return r.pacer.retryAt(key), &sendError{err}
	}
	delivered := asDelivered(notice)
	if claimErr == nil && r.queue.Len() > r.traits.Concurrency {
		r.ledger.keepUnsaved(key, claimed, delivered)
		r.saves.AddAfter(key, time.Until(claimed.storedAt.Add(saveDelay)))
		return time.Time{}, nil
	}
	_, err := r.ledger.write(ctx, key, claimed, delivered)
	if err != nil {
		r.ledger.keepUnsaved(key, claimed, delivered)
	}
	return time.Now(), err
}

func (r *rule) send(ctx context.Context, key fold.Key, notice receiver.Notice) error {
	attempt, cancel := context.WithTimeout(ctx, sendTimeout)
	defer cancel()
	began := time.Now()
	err := r.receiver.Send(attempt, notice)
	r.pacer.observe(key, time.Since(began), err)
	r.metrics.observe(notice, time.Since(began), err)
	if err != nil || r.pacer.health().failure == nil {
		r.sendLog.Observe(ctx, err)
	}
	return err
}

func asDelivered(notice *storev1.Notice) *storev1.Notice {
	notice = proto.CloneOf(notice)
	notice.DeliveredAt, notice.ClaimedBy, notice.Status, notice.PreviousSummary = timestamppb.Now(), "", nil, nil
	return notice
}
