// Package notifier tells receivers of the sandboxes that stay blocked, and of their recovery.
//
// It is level-triggered: for each rule and sandbox it compares the store with the last notice, which it keeps in a bucket.
// A notice is written there with compare-and-set before it is sent, so any number of replicas may run.
package notifier

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"
	"k8s.io/client-go/rest"

	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/freshness"
	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

// Config configures a notifier. Bus and Rules are required.
type Config struct {
	Bus   *bus.Bus
	Rules []config.NotifyRule
	// Kube and Cluster are for rules that write Kubernetes Events, which tell only of that cluster's sandboxes.
	Kube    *rest.Config
	Cluster string
	// StaleAfter is freshness.DefaultStaleAfter when zero.
	StaleAfter time.Duration

	Logger  *slog.Logger
	Metrics prometheus.Registerer
	Ready   func(bool)
}

// Check reads the files that the rules name, as Run does.
func (c Config) Check() error {
	_, err := c.receivers()
	return err
}

func (c Config) receivers() (receivers []receiver.Receiver, err error) {
	for _, rule := range c.Rules {
		var to receiver.Receiver
		switch {
		case rule.Webhook != "":
			to, err = receiver.NewWebhook(rule)
		case rule.Alertmanager != "":
			to, err = receiver.NewAlertmanager(rule)
		case c.Kube == nil:
			err = errors.New("kubernetesEvents needs a kubeconfig")
		default:
			to, err = receiver.NewEvents(c.Kube)
		}
		if err != nil {
			return nil, fmt.Errorf("notify rule %s: %w", rule.Name, err)
		}
		receivers = append(receivers, to)
	}
	return receivers, nil
}

type notifier struct {
	Config
	// replica names this process in claims and reports.
	replica string
	index   *index
	rules   []*rule
	// draftBytes is what all rules' drafts take.
	draftBytes atomic.Int64
}

// Run tells receivers until ctx ends.
func Run(ctx context.Context, config Config) error {
	receivers, err := config.receivers()
	if err != nil {
		return err
	}
	return run(ctx, config, receivers)
}

// run takes a receiver for each rule.
func run(ctx context.Context, config Config, receivers []receiver.Receiver) error {
	config.Logger = service.Logger(config.Logger)
	n := &notifier{Config: config, replica: rand.Text()}
	n.index = &index{serving: newGeneration(nil), changed: n.sandboxChanged, allChanged: n.resync}
	metrics := newMetrics(config.Metrics)
	for i, settings := range config.Rules {
		n.rules = append(n.rules, newRule(n, settings, receivers[i], metrics))
		n.index.needsObjects = n.index.needsObjects || receivers[i].Traits().NeedsObject
	}

	// It is ready once it has read the store, and what each rule has told.
	var loading atomic.Int32
	loading.Store(int32(1 + len(n.rules)))
	loaded := func() {
		if loading.Add(-1) == 0 && config.Ready != nil {
			config.Ready(true)
		}
	}
	monitor := freshness.NewMonitor(n.Bus, cmp.Or(n.StaleAfter, freshness.DefaultStaleAfter), nil, n.index.setFreshness)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return monitor.Run(ctx) })
	group.Go(func() error { return n.index.follow(ctx, n.Bus, monitor, n.Logger, loaded) })
	group.Go(func() error { n.report(ctx); return nil })
	for _, rule := range n.rules {
		group.Go(func() error { rule.run(ctx, loaded); return nil })
	}
	return group.Wait()
}

func (n *notifier) sandboxChanged(key fold.Key, s state) {
	for _, rule := range n.rules {
		if s.blocked() && rule.covers(key, s.workspace) || rule.ledger.has(key) {
			rule.queue.Add(key)
		}
	}
}

func (n *notifier) resync() {
	for _, rule := range n.rules {
		rule.requestResync()
	}
}
