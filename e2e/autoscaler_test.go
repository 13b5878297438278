package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

// Karpenter does not run here, so the test writes its objects. e2e/karpenter has the real one.
func TestAutoscalersObjectsAreWatchedWithTheChartsRights(t *testing.T) {
	env := harness.Exclusive(t).Env
	chart := env.Kubeconfig(informerGrants(t, env)...)
	released := env.Kubeconfig(releasedGrant)
	without, with := env.For(t), env.For(t)
	without.Up("--namespace", env.Namespace, "--kubeconfig", released)
	with.Up("--namespace", env.Namespace, "--kubeconfig", chart)
	pod := env.AwaitPod(env.AgentSandbox(cluster.Sandbox{Name: "big", Resources: tooMuchMemory}).Object)
	for _, e := range []*harness.Env{without, with} {
		e.Await("big", needsAction)
	}
	assert.NotContains(t, without.AwaitHealthy(), "no permission", "nothing is lost where there is no autoscaler")

	serveKinds(t, env, "karpenter.sh/v1", map[string]string{"NodePool": "Cluster", "NodeClaim": "Cluster"})
	const api = "karpenter.sh/v1"
	env.Create(api, "NodePool", clusterScoped("memory"), cluster.Object{
		"spec":   cluster.Object{"limits": cluster.Resources{"memory": "2Pi"}},
		"status": cluster.Object{"resources": cluster.Resources{"memory": "2Pi"}, "conditions": []cluster.Object{{"type": "Ready", "status": "True"}}},
	})
	limit := harness.Blocker(with.Await("big", isWaiting, harness.Cause("pool_limit")), "pool_limit")
	assert.Equal(t, "memory", harness.Advice(limit, "raise_pool_limit").GetPool())
	without.Await("big", isUnknown, explains("has not yet said"))
	without.AwaitWarning("no permission to list and watch nodepools.karpenter.sh")
	dump := env.File("dump.json", env.Kubectl("get", "nodes,pods,nodepools,nodeclaims", "-o", "json"))
	assert.Contains(t, env.Run("explain", dump, "-o", "json").Stdout, "pool_limit")

	env.Create(api, "NodeClaim", metav1.ObjectMeta{Name: "memory-1", Labels: map[string]string{"karpenter.sh/nodepool": "memory"}}, cluster.Object{
		"status": cluster.Object{"allocatable": cluster.Resources{"memory": "1Pi", "pods": "110"}, "conditions": []cluster.Object{{"type": "Launched", "status": "True"}}},
	})
	with.Await("big", isWaiting, explains("has not yet joined the cluster"))

	env.Kubectl("delete", "nodeclaims,nodepools", "--all")
	env.RecordEvent(pod, "cluster-autoscaler", corev1.EventTypeNormal, "TriggeredScaleUp", "pod triggered scale-up: [{large 0->1 (max: 1)}]")
	env.Create("v1", "ConfigMap", metav1.ObjectMeta{Name: "cluster-autoscaler-status", Namespace: metav1.NamespaceSystem}, cluster.Object{"data": cluster.Object{
		"status": "nodeGroups: [{name: large, scaleUp: {status: Backoff, backoffInfo: {errorMessage: the zone is sold out}}}]",
	}})
	t.Cleanup(func() {
		env.Kubectl("delete", "configmap", "cluster-autoscaler-status", "--namespace", metav1.NamespaceSystem)
	})
	failure := harness.Blocker(with.Await("big", isUnknown, harness.Cause("scale_up_failed")), "scale_up_failed")
	assert.Contains(t, harness.Advice(failure, "check_launch").GetText(), "the zone is sold out")
}
