package notifier

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"

	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

const (
	// resyncInterval is how often every sandbox is looked at. So the queue need hold no timer for much longer.
	resyncInterval  = time.Minute
	behindDelay     = 200 * time.Millisecond
	natsRetryDelay  = time.Second
	readmitInterval = 500 * time.Millisecond
)

// rule serves one receiver. It shares no queue, worker or connection with another, so that none delays another.
type rule struct {
	config.NotifyRule
	receiver receiver.Receiver
	traits   receiver.Traits
	// cluster is the only one that the rule tells of, if it is set.
	cluster string
	replica string

	index   *index
	ledger  *ledger
	tenants *tenantQueue
	queue   workqueue.TypedDelayingInterface[fold.Key]
	saves   workqueue.TypedDelayingInterface[fold.Key]
	resyncs chan struct{}
	pacer   *pacer
	room    *room
	drafts  drafts
	// unclaimed has, by fold.Key, the *storev1.Notice that was last repeated without a claim.
	unclaimed sync.Map

	logger           *slog.Logger
	natsLog, sendLog *service.RetryLogger
	metrics          ruleMetrics
}

func newRule(n *notifier, settings config.NotifyRule, to receiver.Receiver, metrics *metrics) *rule {
	logger := n.Logger.With("rule", settings.Name)
	r := &rule{
		NotifyRule: settings, receiver: to, traits: to.Traits(), replica: n.replica,
		index: n.index, tenants: newTenantQueue(n.index.workspace), resyncs: make(chan struct{}, 1), pacer: newPacer(to.Traits().SandboxBurst),
		room: newRoom(len(n.Rules)), drafts: drafts{bytes: &n.draftBytes}, logger: logger, metrics: metrics.forRule(settings.Name),
		natsLog: &service.RetryLogger{Logger: logger, Action: "keep notices in NATS"},
		sendLog: &service.RetryLogger{Logger: logger, Action: "deliver notices"},
	}
	if settings.KubernetesEvents {
		r.cluster = n.Cluster
	}
	r.queue = workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[fold.Key]{
		Queue: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[fold.Key]{Queue: r.tenants}),
	})
	r.saves = workqueue.NewTypedDelayingQueue[fold.Key]()
	r.ledger = &ledger{
		// A name that is given to another kind of receiver is a new rule.
		bucket: n.Bus.Store.Notices(), rule: r.traits.Kind + "-" + settings.Name, replica: n.replica,
		covers: r.covers, changed: r.queue.Add, room: r.room, entries: map[fold.Key]entry{},
	}
	return r
}

func (r *rule) covers(key fold.Key, workspace string) bool {
	return r.Covers(workspace) && (r.cluster == "" || r.cluster == key.Cluster)
}

func (r *rule) requestResync() {
	select {
	case r.resyncs <- struct{}{}:
	default:
	}
}

// run calls loaded once it knows what the rule has told, and then serves the receiver until ctx ends.
func (r *rule) run(ctx context.Context, loaded func()) {
	var tasks sync.WaitGroup
	defer r.saveAll(ctx)
	defer tasks.Wait()
	defer r.saves.ShutDown()
	defer r.queue.ShutDown()
	start := sync.OnceFunc(func() {
		for range r.traits.Concurrency {
			tasks.Go(func() { r.work(ctx) })
		}
		for range savers {
			tasks.Go(func() { r.saveLater(ctx) })
		}
		loaded()
	})
	tasks.Go(func() {
		r.ledger.follow(ctx, r.natsLog, func() {
			start()
			r.requestResync()
		})
	})
	tasks.Go(func() {
		for service.Sleep(ctx, readmitInterval) {
			for _, key := range r.room.readmit() {
				r.queue.Add(key)
			}
		}
	})
	for ticks := time.Tick(resyncInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
		case <-r.resyncs:
		}
		for _, key := range append(r.ledger.keys(), r.index.blocked(r.covers)...) {
			r.queue.Add(key)
		}
	}
}

func (r *rule) work(ctx context.Context) {
	for ctx.Err() == nil {
		key, shutDown := r.queue.Get()
		if shutDown {
			return
		}
		next, err := r.reconcile(ctx, key)
		_, undelivered := errors.AsType[*sendError](err)
		switch {
		case errors.Is(err, errBehind):
			next = time.Now().Add(behindDelay)
		case err != nil && !undelivered:
			r.natsLog.Observe(ctx, err)
			next = time.Now().Add(natsRetryDelay)
		}
		if wait := time.Until(next); !next.IsZero() && wait < 2*resyncInterval {
			r.queue.AddAfter(key, wait)
		}
		if r.queue.Done(key); undelivered {
			r.pacer.rest(ctx)
		}
	}
}
