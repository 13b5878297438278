package provisioner

import (
	"context"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	typedcore "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// workers is how many one-pod sandboxes a namespace creates at a time, and how many sandboxes it deletes.
const workers = 8

// namespace is the work for one namespace. It shares no queue, worker or rate limiter with another,
// because an admission webhook can hold each call there for half a minute.
type namespace struct {
	*provisioner
	name        string
	pods        typedcore.PodInterface
	podMetadata metadata.ResourceInterface
	// dryRuns has a rate limiter of its own, so that checks cannot delay creates.
	dryRuns typedcore.PodInterface

	// The queues hold sandboxes' ids. singles is for creates of one pod, and groups for creates of several, which run one at a time.
	singles, groups, removals, notices queue

	createCalls, deleteCalls apiCalls
	// leaseMu keeps this provisioner's workers from conflicting with each other.
	leaseMu    sync.Mutex
	sweepError atomic.Pointer[string]
}

func (p *provisioner) newNamespace(name string, connections *http.Client) (*namespace, error) {
	core, err := typedcore.NewForConfigAndClient(p.Kube, connections)
	if err != nil {
		return nil, err
	}
	checks, err := typedcore.NewForConfigAndClient(p.Kube, connections)
	if err != nil {
		return nil, err
	}
	meta, err := metadata.NewForConfigAndClient(p.Kube, connections)
	if err != nil {
		return nil, err
	}
	return &namespace{
		provisioner: p, name: name, dryRuns: checks.Pods(name),
		pods: core.Pods(name), podMetadata: meta.Resource(corev1.SchemeGroupVersion.WithResource("pods")).Namespace(name),
		singles: newQueue(), groups: newQueue(), removals: newQueue(), notices: newQueue(),
	}, nil
}

func (n *namespace) run(ctx context.Context) {
	where := " in namespace " + n.name
	var queues sync.WaitGroup
	queues.Go(func() { n.work(ctx, n.singles, workers, "create sandboxes"+where, n.createPass(false)) })
	queues.Go(func() { n.work(ctx, n.groups, 1, "create sandboxes of several pods"+where, n.createPass(true)) })
	queues.Go(func() { n.work(ctx, n.removals, workers, "delete sandboxes"+where, n.removePass) })
	queues.Go(func() { n.work(ctx, n.notices, 1, "say why sandboxes wait"+where, n.noticePass) })
	queues.Wait()
}

// queueCreates queues a sandbox if any of its requests lacks a pod.
func (n *namespace) queueCreates(id string, requests []fold.Request, delay time.Duration) {
	for _, r := range requests {
		if len(missingRoles(r)) == 0 {
			continue
		}
		if isGroup(r) {
			n.groups.AddAfter(id, delay)
		} else {
			n.singles.AddAfter(id, delay)
		}
		n.notices.AddAfter(id, noticeDelay)
	}
}

func (n *namespace) key(id string) *v1.SandboxKey {
	return &v1.SandboxKey{Cluster: n.Cluster, Namespace: n.name, Id: id}
}
