package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Kueue does not run here, so the test writes its objects. e2e/kueue has the real one.
func TestKueuesObjectsAreWatchedWithTheChartsRights(t *testing.T) {
	const api = "kueue.x-k8s.io/v1beta2"
	env := harness.Exclusive(t).Env
	serveKinds(t, env, api, map[string]string{
		"Workload": "Namespaced", "LocalQueue": "Namespaced", "ClusterQueue": "Cluster", "Cohort": "Cluster", "ResourceFlavor": "Cluster",
	})
	without, with := env.For(t), env.For(t)
	without.Up("--namespace", env.Namespace, "--kubeconfig", env.Kubeconfig(releasedGrant), "--config", env.File("short.yaml", "profiles: [{name: sandboxwich, grace: 1s}]"))
	server := with.Up("--namespace", env.Namespace, "--kubeconfig", env.Kubeconfig(informerGrants(t, env)...))

	quota := func(cpu string) []cluster.Object {
		return []cluster.Object{{"coveredResources": []string{"cpu"}, "flavors": []cluster.Object{{"name": "spot", "resources": []cluster.Object{{"name": "cpu", "nominalQuota": cpu}}}}}}
	}
	env.Create(api, "ClusterQueue", clusterScoped("shared"), cluster.Object{"spec": cluster.Object{"cohortName": "all", "namespaceSelector": cluster.Object{}, "resourceGroups": quota("1")}})
	env.Create(api, "LocalQueue", metav1.ObjectMeta{Name: "team", Namespace: env.Namespace}, cluster.Object{"spec": cluster.Object{"clusterQueue": "shared"}})
	spec := cluster.PodSpec(cluster.Container("sandbox", cluster.WorkloadImage, cluster.Resources{"cpu": "2"}))
	spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "kueue.x-k8s.io/admission"}}
	env.CreatePod("queued", map[string]string{"app.kubernetes.io/managed-by": "sandboxwich", "sandboxwich.dev/sandbox-id": "queued", "kueue.x-k8s.io/queue-name": "team"}, spec)
	owner := metav1.OwnerReference{APIVersion: "v1", Kind: "Pod", Name: "queued", UID: env.AwaitPod("queued").UID}
	env.Create(api, "Workload", metav1.ObjectMeta{Name: "queued", Namespace: env.Namespace, OwnerReferences: []metav1.OwnerReference{owner}}, cluster.Object{
		"spec": cluster.Object{"queueName": "team", "podSets": []cluster.Object{{"count": 1, "template": cluster.Object{"spec": spec}}}},
	})
	with.Await("queued", needsAction, harness.Cause("queue_refused"), explains("can give at most 1 CPU"))
	check := []string{"--from", cluster.WorkloadImage, "--cpu", "2", "--label", "kueue.x-k8s.io/queue-name=team"}
	assert.True(t, explains("can give at most 1 CPU")(awaitPrediction(t, with, v1.Verdict_VERDICT_NEEDS_ACTION, "queue_refused", check...)))

	env.Create(api, "Cohort", clusterScoped("all"), cluster.Object{"spec": cluster.Object{"resourceGroups": quota("1")}})
	with.Await("queued", isWaiting, harness.Cause("queued"))
	assert.Regexp(t, `Waiting in queue team \(\w+\) · about 1st in line`, with.Output("sandbox", "get", "queued"))

	server.Stop()
	env.Create(api, "ResourceFlavor", clusterScoped("spot"), cluster.Object{"spec": cluster.Object{"nodeTaints": []cluster.Object{{"key": "spot", "effect": "NoSchedule"}}}})
	server.Launch()
	server.AwaitReady()
	refusal := harness.Blocker(with.Await("queued", needsAction), "queue_refused")
	assert.Equal(t, "spot", harness.Advice(refusal, "tolerate_taint_and_wait").GetTaints()[0].GetKey())
	assert.NotContains(t, with.AwaitHealthy(), "kueue")

	without.Await("queued", isUnknown, explains("no Workload of Kueue's can be seen"))
	without.AwaitWarning("no permission to list and watch workloads.kueue.x-k8s.io")
}
