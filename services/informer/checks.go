package informer

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/observe/fit"
	"github.com/sandwatch/sandwatch/services/internal/observe/queue"
	"github.com/sandwatch/sandwatch/services/internal/predict"
)

// firstListTimeout is how long a check waits for the catalog of an informer that has just started.
const firstListTimeout = time.Second

// checks answers `sandbox check` from the informer's caches. It is the predict.Cluster.
type checks struct {
	informer *informer
	catalog  *predict.Catalog
	// watchers feed the catalog. They are not among the informer's own, because no fact and no heartbeat depends on them.
	watchers []*watcher
	store.CheckListener
}

func newChecks(i *informer) *checks {
	c := &checks{informer: i, catalog: predict.NewCatalog()}
	c.Serve = func() (func(), error) { return i.Bus.Store.ServePredictions(i.Cluster, i.Namespaces, c.answer) }
	for _, kind := range observe.CheckKinds {
		for n, namespace := range i.scope() {
			if namespace = kind.NamespaceFor(namespace); n == 0 || !kind.ClusterScoped {
				c.watchers = append(c.watchers, &watcher{
					api: i.api, kind: kind, namespace: namespace, sink: catalogSink{c.catalog, kind, namespace}, without: kind.Without, fed: true,
					clusterAnswers: i.health.clusterAnswers, needsRepair: func() {}, settled: make(chan struct{}), state: starting,
				})
			}
		}
	}
	return c
}

func (c *checks) answer(candidate *storev1.Candidate) (*storev1.Prediction, error) {
	ctx, cancel := context.WithTimeout(context.Background(), firstListTimeout)
	defer cancel()
	awaitSettled(ctx, c.watchers)
	prediction, err := predict.Predictor{Observer: c.informer.observer, Catalog: c.catalog, Cluster: c}.Predict(candidate, time.Now())
	// Asked afterwards, this also covers a cache that was emptied for a new list meanwhile.
	if !c.informer.watching() {
		return nil, errors.New("the informer is not following its cluster")
	}
	return prediction, err
}

// warnings has one line for all the kinds that are forbidden.
func (c *checks) warnings() []string {
	var kinds []string
	for _, w := range c.watchers {
		if state, _ := w.status(); state == forbidden && !slices.Contains(kinds, w.kind.String()) {
			kinds = append(kinds, w.kind.String())
		}
	}
	if len(kinds) == 0 {
		return c.Warnings()
	}
	return append(c.Warnings(), "`sandbox check` leaves out what it may not list and watch: "+strings.Join(kinds, ", "))
}

func (c *checks) Watching(kind *observe.Kind, namespace string) (served bool, problem string) {
	for _, watchers := range [][]*watcher{c.watchers, c.informer.watchers} {
		for _, w := range watchers {
			if w.kind != kind || w.namespace != "" && w.namespace != namespace {
				continue
			}
			switch state, _ := w.status(); state {
			case working, absent:
				return state == working, ""
			case forbidden:
				return true, "Sandwatch has no permission to list and watch " + kind.String()
			}
		}
	}
	return true, "Sandwatch cannot read " + kind.String() + " at present"
}

func (c *checks) Nodes(pod *corev1.Pod) (*v1.NodeFit, fit.Tally) {
	f, demand := c.informer.fits, fit.NewDemand(pod)
	f.mu.Lock()
	defer f.mu.Unlock()
	if !f.synced() {
		return &v1.NodeFit{NodesUnreadable: true}, fit.Tally{}
	}
	offer := f.cluster.Fit(demand)
	offer.Autoscaler = f.cluster.HasAutoscaler(pod.Namespace)
	return offer, f.cluster.Filter(demand, pod)
}

func (c *checks) Queue(trial queue.Trial) queue.Outlook {
	q := c.informer.queues
	q.indexMu.Lock()
	defer q.indexMu.Unlock()
	q.index.CohortsKnown = q.cohortsKnown()
	return q.index.Try(trial)
}

func (c *checks) VolumeClaim(namespace, name string) *v1.VolumeClaim {
	for _, a := range c.informer.attachmentsIn(namespace) {
		if a.kind != observe.VolumeClaims {
			continue
		}
		a.mu.Lock()
		found := a.find(namespace, name, time.Now())
		a.mu.Unlock()
		if len(found) > 0 {
			return a.Fact(found).GetVolumes().GetClaims()[0]
		}
	}
	return nil
}

// catalogSink feeds the catalog from one watch.
type catalogSink struct {
	catalog   *predict.Catalog
	kind      *observe.Kind
	namespace string
}

func (s catalogSink) set(object metav1.Object, _ bool) { s.catalog.Set(s.kind, object) }
func (s catalogSink) remove(object metav1.Object)      { s.catalog.Delete(s.kind, object) }
func (s catalogSink) listing()                         { s.catalog.Clear(s.kind, s.namespace) }
func (catalogSink) listed(string, map[string]struct{}) {}
func (s catalogSink) unavailable()                     { s.listing() }
