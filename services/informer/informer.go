// Package informer watches one cluster and appends what it sees of sandboxes to the log.
// It only gets, lists and watches. Any number may run: they give the same fact the same id.
package informer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/kube"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

// drainTimeout is how long facts that are still queued may delay a shutdown.
const drainTimeout = time.Second

// Config says which cluster to watch, and where its facts go.
type Config struct {
	Bus  *bus.Bus
	Kube *rest.Config
	// Cluster names the cluster in every key. It is "default" if empty.
	Cluster string
	// Namespaces is empty for the whole cluster.
	Namespaces []string
	// Profiles come before the built-in ones.
	Profiles []observe.Profile
	// Autoscaler says that the cluster has one, even if nothing has shown it yet.
	Autoscaler bool
	// CrashOutput publishes the last lines of each container that fails. It needs get on pods/log.
	CrashOutput bool

	// These may be nil.
	Logger  *slog.Logger
	Metrics prometheus.Registerer
	Ready   func(bool)
}

type informer struct {
	Config
	logger   *slog.Logger
	metrics  *metrics
	api      *api
	observer *observe.Observer

	watchers  []*watcher
	cache     *cache
	fits      *fits
	queues    *queues
	positions *queuePositions
	// attachments has, for each namespace of the scope, those of every kind that reach it.
	attachments map[string][]*attachments

	nodeHealth *nodeHealth
	outputs    *outputs
	longEvents longEvents
	checks     *checks

	outbox    *outbox
	receipts  receipts
	deadlines *deadlines
	health    *health
	coverage  coverage
	// index belongs to the goroutine that repairs.
	index     *storeIndex
	repairNow signal
}

// Run watches until ctx ends, and then returns nil. It returns an error only at the start, if the
// configuration is wrong or the cluster's pods cannot be read. Later faults show in its heartbeats.
func Run(ctx context.Context, config Config) error {
	i, err := newInformer(config)
	if err != nil {
		return err
	}
	if err := i.checkAccess(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	i.run(ctx)
	return nil
}

func newInformer(config Config) (*informer, error) {
	if config.Bus == nil || config.Kube == nil {
		return nil, errors.New("an informer needs a Bus and a Kube in its Config")
	}
	config.Cluster = cmp.Or(config.Cluster, observe.DefaultCluster)
	config.Namespaces = slices.Compact(slices.Sorted(slices.Values(config.Namespaces)))
	for _, namespace := range config.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("%q is not a namespace's name: use lower-case letters, digits and '-', or name none to watch them all", namespace)
		}
	}
	if config.Ready == nil {
		config.Ready = func(bool) {}
	}
	observer, err := observe.New(config.Cluster, config.Profiles)
	if err != nil {
		return nil, err
	}
	api, err := newAPI(config.Kube)
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig is not usable (%w): correct it until `kubectl get pods` works", err)
	}

	i := &informer{
		Config: config, api: api, observer: observer, metrics: newMetrics(config.Metrics), health: newHealth(), repairNow: newSignal(),
		logger: service.Logger(config.Logger), attachments: map[string][]*attachments{}, longEvents: longEvents{wake: newSignal()},
	}
	kube.RedirectLogs(i.logger)
	i.outbox = newOutbox(config.Bus.Log, i.logger, i.metrics)
	i.cache = newCache(config.Cluster, i.outbox.put)
	i.fits = newFits(config.Autoscaler, i.outbox.put)
	i.queues = newQueues(i.outbox.put)
	i.positions = &queuePositions{api: api, queues: i.queues}
	i.nodeHealth = newNodeHealth(i.cache, i.outbox.put)
	i.outputs = newOutputs(config.CrashOutput, api, i.metrics, i.outbox.put)
	i.addWatchers(observer.Kinds())
	i.checks = newChecks(i)
	return i, nil
}

func (i *informer) addWatchers(kinds []*observe.Kind) {
	add := func(kind *observe.Kind, namespace string, to sink) *watcher {
		w := &watcher{
			api: i.api, kind: kind, namespace: namespace, sink: to, without: i.observer.Without(kind), fed: true,
			clusterAnswers: i.health.clusterAnswers, needsRepair: i.repairNow.raise, settled: make(chan struct{}), state: starting,
		}
		i.watchers = append(i.watchers, w)
		return w
	}
	for _, kind := range kinds {
		if kind.Attachment == nil {
			continue
		}
		var attached *attachments
		for _, namespace := range i.scope() {
			if attached == nil || !kind.ClusterScoped {
				attached = newAttachments(kind, i.outbox.put)
				add(kind, kind.NamespaceFor(namespace), attached)
			}
			i.attachments[namespace] = append(i.attachments[namespace], attached)
		}
	}
	for _, namespace := range i.scope() {
		var parts []*watcher
		for _, kind := range kinds {
			if kind.State == nil {
				continue
			}
			var to sink = objectSink{i, kind, namespace}
			if kind == observe.Pods && namespace == "" {
				to = bothSinks{to, usageSink(i.fits)}
			}
			parts = append(parts, add(kind, namespace, to))
		}
		// Listed before their objects, a large cluster's Events would overflow what is held for those.
		add(observe.Events, namespace, eventSink{i.cache, i.fits, i.attachments[namespace], &i.longEvents, i.observer}).after = parts
	}
	add(observe.Nodes, "", bothSinks{nodeSink(i.fits), i.nodeHealth})
	add(observe.NodePools, "", poolSink(i.fits)).reported = i.fits.poolWatchIs
	add(observe.NodeClaims, "", claimSink(i.fits))
	status := add(observe.AutoscalerStatus, observe.AutoscalerStatus.Only.Namespace, autoscalerStatusSink(i.fits))
	status.fields, status.worthWarning = "metadata.name="+observe.AutoscalerStatus.Only.Name, i.fits.hasClusterAutoscaler
	for _, kind := range observe.KueueKinds {
		for n, namespace := range i.scope() {
			if namespace = kind.NamespaceFor(namespace); n == 0 || !kind.ClusterScoped {
				add(kind, namespace, i.queues.sink(kind, namespace))
			}
		}
	}
	if len(i.Namespaces) > 0 {
		usage := add(observe.Pods, "", usageSink(i.fits))
		usage.without, usage.fields = "the free room on nodes is unknown", "spec.nodeName!=,status.phase!=Succeeded,status.phase!=Failed"
	}
}

// checkAccess tries each verb on pods, without which the informer could say nothing.
func (i *informer) checkAccess(ctx context.Context) error {
	for _, namespace := range i.scope() {
		if err := i.api.tryList(ctx, observe.Pods, namespace); err != nil {
			return kube.Explain(i.Kube, watchAction(observe.Pods, namespace), err)
		}
		if err := i.probe(ctx, requestTimeout, namespace); err != nil {
			return err
		}
	}
	return nil
}

func (i *informer) run(ctx context.Context) {
	i.deadlines = newDeadlines(i.Cluster, i.Bus.Store, i.outbox.put, i.watching)
	i.outbox.onSent = i.deadlines.published
	i.outbox.onDropped = i.repairNow.raise
	var sender, tasks sync.WaitGroup
	sending, stopSending := context.WithCancel(context.WithoutCancel(ctx))
	defer sender.Wait()
	defer stopSending()
	sender.Go(func() { i.outbox.run(sending) })

	tasks.Go(func() { i.heartbeats(ctx) })
	tasks.Go(func() { i.deadlines.run(ctx) })
	tasks.Go(func() { i.longEvents.run(ctx) })
	if i.CrashOutput {
		tasks.Go(func() { i.outputs.run(ctx) })
		tasks.Go(func() { i.outputs.checkPermission(ctx, i.scope(), i.repairNow.raise) })
	}
	for _, w := range slices.Concat(i.watchers, i.checks.watchers) {
		tasks.Go(func() { w.run(ctx) })
	}
	awaitSettled(ctx, i.watchers)
	i.fits.precompute()
	tasks.Go(func() { i.fits.run(ctx) })
	i.queues.precompute()
	tasks.Go(func() { i.queues.run(ctx) })
	tasks.Go(func() { i.positions.run(ctx) })
	for _, w := range i.watchers {
		if attached, ok := w.sink.(*attachments); ok {
			attached.precompute()
			tasks.Go(func() { attached.run(ctx) })
		}
	}
	i.repairs(ctx)
	tasks.Wait()

	drain, cancel := context.WithTimeout(sending, drainTimeout)
	defer cancel()
	if _, err := i.outbox.flush(drain); err != nil {
		i.logger.Warn("stopping with facts unsent; the next start repairs the store", "error", err)
	}
}

// scope returns the namespaces to watch, where "" stands for all.
func (i *informer) scope() []string {
	if len(i.Namespaces) == 0 {
		return []string{""}
	}
	return i.Namespaces
}

func (i *informer) watches(namespace string) bool {
	return len(i.Namespaces) == 0 || slices.Contains(i.Namespaces, namespace)
}

func (i *informer) attachmentsIn(namespace string) []*attachments {
	if len(i.Namespaces) == 0 {
		namespace = ""
	}
	return i.attachments[namespace]
}
