package notifier

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// outdatedRepeat returns the notice that this replica repeated without a claim, if another has replaced it.
// That repeat may have arrived last, and fired an alert again that only this replica knows to resolve.
func (r *rule) outdatedRepeat(key fold.Key, told *storev1.Notice) *storev1.Notice {
	value, _ := r.unclaimed.Load(key)
	if repeated, ok := value.(*storev1.Notice); ok && repeated.GetId() != told.GetId() {
		return repeated
	}
	return nil
}

// retract sends the last notice again, as the one that replaces an outdated repeat.
func (r *rule) retract(ctx context.Context, key fold.Key, told, outdated *storev1.Notice) (time.Time, error) {
	notice := proto.CloneOf(told)
	if told.GetId() == "" {
		notice = asDelivered(outdated)
		notice.Cleared, notice.Object = true, nil
	}
	notice.PreviousSummary = outdated.GetSummary()
	if err := r.send(ctx, key, r.present(notice, nil)); err != nil {
		return r.pacer.retryAt(key), &sendError{err}
	}
	if r.unclaimed.Delete(key); isOpen(told) {
		r.unclaimed.Store(key, told) // This had no claim either.
	}
	return time.Now(), nil
}
