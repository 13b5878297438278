// Package predicttest gives a predictor a cluster that is written as YAML, in place of an informer's caches.
package predicttest

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/observe/fit"
	"github.com/sandwatch/sandwatch/services/internal/observe/queue"
	"github.com/sandwatch/sandwatch/services/internal/predict"
)

type cluster struct {
	forbidden []*observe.Kind
	nodes     *fit.Cluster
	queues    *queue.Index
	claims    map[string]*v1.VolumeClaim
}

// New takes one object a line. Each has a kind and no apiVersion, and is in the namespace "team" unless it has none.
// The forbidden kinds cannot be read.
func New(t *testing.T, objects string, forbidden ...*observe.Kind) predict.Predictor {
	t.Helper()
	observer, err := observe.New(observe.DefaultCluster, nil)
	require.NoError(t, err)
	c := &cluster{forbidden: forbidden, nodes: fit.NewCluster(), queues: queue.NewIndex(), claims: map[string]*v1.VolumeClaim{}}
	c.nodes.NodesUnreadable, c.queues.CohortsKnown = slices.Contains(forbidden, observe.Nodes), true
	catalog, kinds := predict.NewCatalog(), slices.Concat(observe.CheckKinds, observe.Kinds())
	for line := range strings.Lines(strings.TrimSpace(objects)) {
		var stated metav1.TypeMeta
		require.NoError(t, yaml.Unmarshal([]byte(line), &stated), line)
		kind := kinds[slices.IndexFunc(kinds, func(kind *observe.Kind) bool { return kind.Name == stated.Kind })]
		object := kind.New()
		require.NoError(t, yaml.Unmarshal([]byte(line), object), line)
		object.SetNamespace(kind.NamespaceFor("team"))
		switch {
		case slices.Contains(forbidden, kind):
		case kind == observe.Nodes:
			c.nodes.SetNode(object.(*corev1.Node))
		case kind == observe.Pods:
			c.nodes.SetPod(object.(*corev1.Pod))
		case kind == observe.NodePools:
			c.nodes.ResetClaims(false)
			c.nodes.ResetPools(false)
			c.nodes.SetPool(object.(*unstructured.Unstructured), object.GetCreationTimestamp().Time)
		case kind == observe.VolumeClaims:
			c.claims[object.GetName()] = kind.Attachment.Trim(object).(*v1.VolumeClaim)
		case slices.Contains(observe.KueueKinds, kind):
			c.queues.Of(kind).Set(object)
		default:
			catalog.Set(kind, object)
		}
	}
	return predict.Predictor{Observer: observer, Catalog: catalog, Cluster: c}
}

func (c *cluster) Watching(kind *observe.Kind, _ string) (served bool, problem string) {
	if slices.Contains(c.forbidden, kind) {
		problem = "it may not read " + kind.Resource
	}
	return true, problem
}

func (c *cluster) Nodes(pod *corev1.Pod) (*v1.NodeFit, fit.Tally) {
	demand := fit.NewDemand(pod)
	return c.nodes.Fit(demand), c.nodes.Filter(demand, pod)
}

func (c *cluster) Queue(trial queue.Trial) queue.Outlook { return c.queues.Try(trial) }

func (c *cluster) VolumeClaim(_, name string) *v1.VolumeClaim { return c.claims[name] }
