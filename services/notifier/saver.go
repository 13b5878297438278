package notifier

import (
	"context"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const (
	// saveDelay is how long the record of a delivery may wait while other notices do. A crash meanwhile only sends that notice again.
	saveDelay = 4 * time.Second
	savers    = 8
)

// saveLater writes the records that deliver has put off. It has its own queue, because a slow receiver would hold them up past their claims.
func (r *rule) saveLater(ctx context.Context) {
	for {
		key, shutDown := r.saves.Get()
		if shutDown {
			return
		}
		r.save(ctx, key)
		r.saves.Done(key)
		r.queue.Add(key)
	}
}

// saveAll is for a shutdown.
func (r *rule) saveAll(ctx context.Context) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*shutdownGrace)
	defer cancel()
	for _, key := range r.ledger.keys() {
		r.save(ctx, key)
	}
}

// save leaves a failure to reconcile, or else to the replica that takes over.
func (r *rule) save(ctx context.Context, key fold.Key) {
	if e := r.ledger.get(key); e.unsaved && ctx.Err() == nil {
		_, _ = r.ledger.write(ctx, key, e, proto.CloneOf(e.notice))
	}
}
