package notifier

import (
	"context"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const (
	// saveDelay is how long the record of a delivery may wait while other notices do. A crash meanwhile only sends that notice again.
	saveDelay = 4 * time.Second
	savers    = 8
	// shutdownSavers must get through a burst's records in the few seconds that a shutdown has.
	shutdownSavers = 64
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
	var saves errgroup.Group
	saves.SetLimit(shutdownSavers)
	for _, key := range r.ledger.keys() {
		saves.Go(func() error { r.save(ctx, key); return nil })
	}
	_ = saves.Wait()
}

// save leaves a failure to reconcile, or else to the replica that takes over.
func (r *rule) save(ctx context.Context, key fold.Key) {
	if e := r.ledger.get(key); e.unsaved && ctx.Err() == nil {
		_, _ = r.ledger.write(ctx, key, e, proto.CloneOf(e.notice))
	}
}
