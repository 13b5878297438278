package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestASandboxThatCanNoLongerBeWatchedIsStale(t *testing.T) {
	env := harness.New(t)
	nats := env.NATS().AwaitReady()
	env.Serve("projector", nats.URL)
	env.Serve("gateway", nats.URL).AwaitReady()
	informer := env.Serve("informer", nats.URL, "--namespace", env.Namespace)
	stuck, stale := harness.Cause("insufficient_memory"), (*v1.Sandbox).GetStale
	current := func(s *v1.Sandbox) bool { return !s.GetStale() }
	env.AgentSandbox(cluster.Sandbox{Name: "owned", Resources: cluster.Resources{"memory": "900Gi"}})
	env.CreatePod("bare", map[string]string{"app.kubernetes.io/managed-by": "sandboxwich", "sandboxwich.dev/sandbox-id": "bare"},
		cluster.PodSpec(cluster.Container("sandbox", cluster.WorkloadImage, cluster.Resources{"memory": "900Gi"})))
	env.Await("owned", stuck, current)
	env.Await("bare", stuck, current)

	// An open watch outlives its permission, so the informer meets the change when it starts again.
	informer.Stop()
	informer = env.Serve("informer", nats.URL, "--namespace", env.Namespace, "--kubeconfig", env.Kubeconfig(cluster.Allow(cluster.Read, "pods", "events")))
	env.DeleteSandbox("owned")
	env.Await("owned", stale)
	env.Await("bare", current)
	for _, command := range [][]string{{"sandbox", "events"}, {"replay"}} {
		owned, bare := env.Run(append(command, "owned")...), env.Run(append(command, "bare")...)
		assert.Contains(t, owned.Stdout+owned.Stderr, "stale", command)
		assert.NotContains(t, bare.Stdout+bare.Stderr, "stale", command)
	}
	env.AwaitWarning("no permission to list and watch sandboxes")

	informer.Stop()
	env.Serve("informer", nats.URL, "--namespace", env.Namespace)
	env.Await("owned", current, harness.Phase(v1.Phase_PHASE_DELETED))
}
