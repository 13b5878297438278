package informer

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/kube"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

const (
	probeTimeout = 5 * time.Second
	// The first heartbeats come quickly, for a projector that starts at the same time and misses one.
	firstHeartbeatInterval = 125 * time.Millisecond
	// maxNamed bounds the namespaces that one warning lists.
	maxNamed = 5
)

var errNotRepaired = errors.New("the informer is still comparing the store with the cluster")

// health is what the informer knows of its own state, beside that of its watches and its outbox.
type health struct {
	changed signal

	mu sync.Mutex
	// unrepaired is nil once the first repair has succeeded.
	unrepaired error
	probed     bool
}

func newHealth() *health { return &health{changed: newSignal(), unrepaired: errNotRepaired} }

// clusterAnswers reports whether the last probe worked.
func (h *health) clusterAnswers() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.probed
}

// repaired records how a repair ended.
func (h *health) repaired(err error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.unrepaired == nil:
	case err != nil:
		h.unrepaired = fmt.Errorf("cannot compare the store with the cluster: %w", err)
	default:
		h.unrepaired = nil
	}
}

// heartbeats tells the rest of the pipeline, and the log of this process, how current the facts are.
func (i *informer) heartbeats(ctx context.Context) {
	defer i.Ready(false)
	defer i.checks.Listen(false)
	last, next := &storev1.Heartbeat{ClusterError: "starting"}, time.Now().Add(store.HeartbeatInterval)
	for interval := firstHeartbeatInterval; ; interval = min(2*interval, store.HeartbeatInterval) {
		i.health.changed.waitAtMost(ctx, time.Until(next))
		next = time.Now().Add(interval)
		heartbeat := i.heartbeat(ctx)
		if ctx.Err() != nil {
			return
		}
		// A replica that is not following the cluster leaves checks to the others.
		i.checks.Listen(heartbeat.GetClusterError() == "")
		if err := i.Bus.Store.SendHeartbeat(heartbeat); err != nil {
			heartbeat.LogError = "NATS is not reachable"
		}
		i.reportChanges(last, heartbeat)
		last = heartbeat
	}
}

func (i *informer) heartbeat(ctx context.Context) *storev1.Heartbeat {
	heartbeat := &storev1.Heartbeat{Cluster: i.Cluster, Namespaces: i.Namespaces, SentAt: timestamppb.Now(), Warnings: i.warnings()}
	err := i.probe(ctx, probeTimeout, i.scope()[0])
	i.health.mu.Lock()
	i.health.probed = err == nil
	unrepaired := i.health.unrepaired
	i.health.mu.Unlock()
	if err == nil {
		err = i.watchError()
	}
	if err != nil {
		heartbeat.ClusterError = text(err)
		unrepaired = nil // that is the cause
	}

	// Taken before the flush, which then covers what the last repair published.
	vouch, missing := i.claimCoverage(), i.outbox.losses.namespaces()
	missing = append(missing, i.longEvents.behind(time.Now().Add(-store.HeartbeatInterval))...)
	flushCtx, cancel := context.WithTimeout(ctx, store.HeartbeatInterval)
	defer cancel()
	flushedAt := time.Now()
	heartbeat.Position, err = i.outbox.flush(flushCtx)
	switch behind, isBehind := errors.AsType[*behindError](err); {
	case err == nil:
		i.receipts.add(flushedAt, heartbeat.GetPosition())
	case isBehind:
		missing = append(missing, behind.namespaces...)
	default:
		heartbeat.LogError = text(err)
		return heartbeat
	}
	if unrepaired != nil {
		heartbeat.LogError = text(unrepaired)
	}
	vouch(ctx, heartbeat)
	excludeNamespaces(heartbeat, append(missing, i.outbox.losses.namespaces()...))
	return heartbeat
}

// probe asks for a pod that need not exist, which goes through authentication, RBAC and etcd.
func (i *informer) probe(ctx context.Context, timeout time.Duration, namespace string) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	action := "get pods " + where(observe.Pods, namespace)
	if namespace == "" {
		namespace = "default"
	}
	if _, err := i.api.find(ctx, observe.Pods, namespace, probeName); err != nil {
		return kube.Explain(i.Kube, action, err)
	}
	return nil
}

func (i *informer) watchError() error {
	var pending error
	for _, w := range i.watchers {
		switch state, err := w.status(); state {
		case failing:
			return kube.Explain(i.Kube, watchAction(w.kind, w.namespace), err)
		case starting:
			pending = errors.New("the informer is still reading the cluster")
		}
	}
	return pending
}

// watching reports whether a change in the cluster would have been seen.
func (i *informer) watching() bool { return i.health.clusterAnswers() && i.watchError() == nil }

// warnings says what the informer does without, and what to change for that.
func (i *informer) warnings() []string {
	warnings := slices.Concat(i.watchWarnings(), i.positions.warnings(), i.checks.warnings(), i.outputs.warnings(time.Now()), i.outbox.losses.warnings(time.Now()))
	if namespaces := i.cache.untrustedNamespaces(); len(namespaces) > 0 {
		warnings = append(warnings, "sandboxes in namespace "+joinFirstFew(namespaces)+" name a workspace, which is ignored, so its users do not see them;"+
			" if only the platform can create sandboxes there, add the namespace to its profile's trustedNamespaces")
	}
	return warnings
}

func joinFirstFew(namespaces []string) string {
	names := strings.Join(namespaces[:min(len(namespaces), maxNamed)], ", ")
	if more := len(namespaces) - maxNamed; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	return names
}

// watchWarnings has one line for each optional kind that is forbidden, and one for each that is broken.
func (i *informer) watchWarnings() (warnings []string) {
	type fault struct {
		kind    *observe.Kind
		without string
		state   watchState
	}
	var faults []fault
	namespaces, causes := map[fault][]string{}, map[fault]error{}
	for _, w := range i.watchers {
		if state, err := w.status(); state == broken || state == forbidden && (w.worthWarning == nil || w.worthWarning()) {
			f := fault{w.kind, w.without, state}
			if namespaces[f] == nil {
				faults, causes[f] = append(faults, f), err
			}
			namespaces[f] = append(namespaces[f], w.namespace)
		}
	}
	for _, f := range faults {
		action := watchAction(f.kind, joinFirstFew(namespaces[f]))
		warning := "no permission to " + action + ", so " + f.without
		if f.state == broken {
			warning = fmt.Sprintf("cannot %s (%.200s), so %s", action, text(causes[f]), f.without)
			if f.kind.State != nil && f.kind.Optional() {
				warning += "; what was seen of each " + f.kind.Name + " is stale"
			}
		}
		warnings = append(warnings, warning)
	}
	return warnings
}

// reportChanges logs what has changed since the last heartbeat, and sets readiness and the gauges.
func (i *informer) reportChanges(last, heartbeat *storev1.Heartbeat) {
	for _, warning := range heartbeat.GetWarnings() {
		if !slices.Contains(last.GetWarnings(), warning) {
			i.logger.Warn(warning)
		}
	}
	healthy := store.Healthy(heartbeat)
	switch {
	case healthy && !store.Healthy(last):
		i.logger.Info("following the cluster", "cluster", i.Cluster, "objects", i.cache.size())
	case heartbeat.GetClusterError() != "" && heartbeat.GetClusterError() != last.GetClusterError():
		i.logger.Warn("not following the cluster", "error", heartbeat.GetClusterError())
	case heartbeat.GetLogError() != "" && heartbeat.GetLogError() != last.GetLogError():
		i.logger.Warn("the log is not up to date", "error", heartbeat.GetLogError())
	}

	i.Ready(healthy)
	if healthy {
		i.metrics.healthy.Set(1)
	} else {
		i.metrics.healthy.Set(0)
	}
	i.metrics.objects.Set(float64(i.cache.size()))
	i.metrics.eventsCut.Add(float64(i.longEvents.cut.Swap(0)))
	states := map[watchState]float64{starting: 0, working: 0, absent: 0, forbidden: 0, failing: 0, broken: 0}
	for _, w := range i.watchers {
		state, _ := w.status()
		states[state]++
	}
	for state, count := range states {
		i.metrics.watches.WithLabelValues(string(state)).Set(count)
	}
}

// text makes an error fit to leave the process: it may quote a URL, or whatever a proxy answered.
func text(err error) string { return observe.Message(err.Error()) }
