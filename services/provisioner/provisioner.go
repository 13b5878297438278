// Package provisioner creates and deletes the pods of requested sandboxes. Any number may run:
// each compares current requests with the cluster, and none replays messages.
package provisioner

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	authorization "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	typedauthorization "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/kube"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/podtemplate"
	"github.com/sandwatch/sandwatch/services/internal/request"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

// apiTimeout is longer than the slowest admission webhook that Kubernetes allows.
const apiTimeout = 35 * time.Second

// Config configures a provisioner. Bus and Kube are required.
type Config struct {
	Bus  *bus.Bus
	Kube *rest.Config
	// Cluster is the name that the cluster's informers use. It is "default" when empty.
	Cluster string
	// Namespaces are the only ones that it touches: "default" when there are none.
	Namespaces []string
	// Templates get an empty "default" if they have none.
	Templates map[string]podtemplate.Template
	Logger    *slog.Logger
	Metrics   prometheus.Registerer
	Ready     func(bool)
}

type provisioner struct {
	Config
	// id tells this provisioner from its replicas.
	id         string
	metrics    *metrics
	namespaces map[string]*namespace
	checks     store.CheckListener
}

// Run provisions until ctx ends. It fails at once if a template is invalid or a permission is missing.
func Run(ctx context.Context, config Config) error {
	p, err := newProvisioner(config)
	if err != nil {
		return err
	}
	defer p.shutDown()
	if err := p.checkPermissions(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	p.checks.Serve = func() (func(), error) {
		return p.Bus.Store.ServeDryRuns(p.Cluster, slices.Collect(maps.Keys(p.namespaces)), func(candidate *storev1.Candidate) (*storev1.DryRun, error) {
			return p.tryPods(ctx, candidate)
		})
	}
	p.checks.Listen(true)
	defer p.checks.Listen(false)
	stopAnswering, err := p.Bus.Store.ServeDiscovery(p.info)
	if err != nil {
		return err
	}

	var work sync.WaitGroup
	work.Go(func() { p.watchRequests(ctx) })
	work.Go(func() { p.keepListening(ctx) })
	work.Go(func() { p.sweepPeriodically(ctx) })
	for _, n := range p.namespaces {
		work.Go(func() { n.run(ctx) })
	}
	<-ctx.Done()
	stopAnswering()
	work.Wait()
	return nil
}

func newProvisioner(config Config) (*provisioner, error) {
	if err := podtemplate.Check(config.Templates); err != nil {
		return nil, err
	}
	config.Logger = service.Logger(config.Logger)
	config.Cluster = cmp.Or(config.Cluster, observe.DefaultCluster)
	if len(config.Namespaces) == 0 {
		config.Namespaces = []string{request.Default}
	}
	for _, namespace := range config.Namespaces {
		if len(validation.IsDNS1123Label(namespace)) > 0 {
			return nil, fmt.Errorf("%q is not a namespace's name; name each one that the provisioner may use", namespace)
		}
	}
	templates := map[string]podtemplate.Template{request.Default: {}}
	maps.Copy(templates, config.Templates)
	config.Templates = templates
	config.Kube = rest.CopyConfig(config.Kube)
	config.Kube.Timeout = apiTimeout
	connections, err := rest.HTTPClientFor(config.Kube)
	if err != nil {
		return nil, kube.Explain(config.Kube, "connect", err)
	}
	p := &provisioner{Config: config, id: rand.Text(), metrics: newMetrics(config.Metrics), namespaces: map[string]*namespace{}}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(config.Namespaces))) {
		n, err := p.newNamespace(name, connections)
		if err != nil {
			p.shutDown()
			return nil, kube.Explain(config.Kube, "connect", err)
		}
		p.namespaces[name] = n
	}
	return p, nil
}

func (p *provisioner) shutDown() {
	for _, n := range p.namespaces {
		for _, q := range []queue{n.singles, n.groups, n.removals, n.notices} {
			q.ShutDown()
		}
	}
}

// checkPermissions reports a missing permission at startup, before it shows up as a user's stuck sandbox.
func (p *provisioner) checkPermissions(ctx context.Context) error {
	client, err := typedauthorization.NewForConfig(p.Kube)
	if err != nil {
		return kube.Explain(p.Kube, "connect", err)
	}
	for _, namespace := range p.Namespaces {
		for _, verb := range []string{"create", "delete", "get", "list"} {
			review, err := client.SelfSubjectAccessReviews().Create(ctx, &authorization.SelfSubjectAccessReview{
				Spec: authorization.SelfSubjectAccessReviewSpec{
					ResourceAttributes: &authorization.ResourceAttributes{Namespace: namespace, Verb: verb, Resource: "pods"},
				},
			}, metav1.CreateOptions{})
			if err != nil {
				return kube.Explain(p.Kube, "check the provisioner's permissions", err)
			}
			if !review.Status.Allowed {
				return fmt.Errorf("the provisioner may not %s pods in namespace %s: grant it create, delete, get and list on pods there, or choose other namespaces", verb, namespace)
			}
		}
	}
	return nil
}

func (p *provisioner) info() *storev1.Offer {
	info := &storev1.Offer{Cluster: p.Cluster, Namespaces: p.Namespaces, Warnings: append(p.warnings(), p.checks.Warnings()...)}
	for _, name := range slices.Sorted(maps.Keys(p.Templates)) {
		info.Templates = append(info.Templates, &storev1.Template{Name: name, Roles: p.Templates[name].Roles()})
	}
	for _, name := range p.Namespaces {
		if problem := p.namespaces[name].sweepError.Load(); problem != nil {
			info.ClusterError = *problem
		}
	}
	return info
}
