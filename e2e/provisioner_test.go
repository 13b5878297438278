package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestASupervisorFollowsTheSandboxPoolAndCanFallBack(t *testing.T) {
	const runtimeLabel = "sandbox.gke.io/runtime"
	env := harness.Exclusive(t)
	env.Create("node.k8s.io/v1", "RuntimeClass", metav1.ObjectMeta{Name: "pooled"}, cluster.Object{
		"handler": "runsc",
		"scheduling": cluster.Object{
			"nodeSelector": map[string]string{runtimeLabel: "pooled"},
			"tolerations":  []corev1.Toleration{{Key: runtimeLabel, Operator: corev1.TolerationOpExists}},
		},
	})
	env.Nodes.SetTaints(cluster.RealNode, cluster.NoSchedule("dedicated", "other"))
	env.Nodes.AddNode(cluster.Node{Name: "general"})
	filler := cluster.PodSpec(cluster.Container("filler", cluster.WorkloadImage, cluster.Resources{"cpu": "4"}))
	filler.NodeName = "general"
	env.CreatePod("filler", nil, filler)
	env.Nodes.AddNode(cluster.Node{
		Name: "pool", Labels: map[string]string{runtimeLabel: "pooled"}, Taints: []corev1.Taint{cluster.NoSchedule(runtimeLabel, "pooled")},
	})
	upWithProvisioner(env.Env, "--config", env.File("config.yaml", `
templates:
  paired: {workload: {runtimeClassName: pooled}, supervisor: &supervisor {containers: [{name: supervisor}]}}
  alone: {workload: {runtimeClassName: pooled}}
  classless: {supervisor: *supervisor}
`))
	scheduled := func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" }
	workloadOf := func(name, template string) string {
		return name + "-" + env.ParseSandbox(env.Output(create(name, "--template", template, "--detach", "-o", "json")...)).GetAttempt()
	}

	paired := workloadOf("full", "paired")
	assert.Equal(t, "pool", env.AwaitPod(paired+"-supervisor", scheduled).Spec.NodeName, "the general pool is full")
	assert.Equal(t, env.AwaitPod(workloadOf("alone", "alone"), scheduled).Spec, env.AwaitPod(paired, scheduled).Spec)

	env.DeletePod("filler")
	assert.Equal(t, "pool", env.AwaitPod(workloadOf("roomy", "paired")+"-supervisor", scheduled).Spec.NodeName, "it prefers the pool")

	env.Nodes.EditNode("pool", func(node *corev1.Node) { node.Spec.Unschedulable = true })
	// A pod that only the pool can take shows when the scheduler has seen the cordon.
	env.AwaitPod(workloadOf("probe", "alone"), cluster.PodUnschedulable)
	assert.Equal(t, "general", env.AwaitPod(workloadOf("cordoned", "paired")+"-supervisor", scheduled).Spec.NodeName)

	plain := env.AwaitPod(workloadOf("plain", "classless") + "-supervisor").Spec
	assert.Nil(t, plain.Affinity)
	for _, toleration := range plain.Tolerations {
		assert.True(t, strings.HasPrefix(toleration.Key, "node.kubernetes.io/"), "only Kubernetes' own: %s", toleration.Key)
	}
}

// separateServices runs each service in a process of its own, and returns a function that starts a provisioner.
func separateServices(env *harness.Env, config string) func() *harness.Server {
	nats := env.NATS().AwaitReady()
	servers := []*harness.Server{env.Serve("projector", nats.URL), env.Serve("informer", nats.URL), env.Serve("gateway", nats.URL)}
	for _, server := range servers {
		server.AwaitReady()
	}
	args := []string{"--provision-namespace", env.Namespace, "--kubeconfig", env.Kubeconfig(provisionerGrant(env)), "--config", env.File("config.yaml", config)}
	return func() *harness.Server { return env.Serve("provisioner", nats.URL, args...).AwaitReady() }
}

// gatedPair makes pods that never reach a node, so that hundreds cost the lab little.
const gatedPair = `
templates:
  default:
    workload: {schedulingGates: &gates [{name: example.com/never}]}
    supervisor: {schedulingGates: *gates, containers: [{name: supervisor}]}
`

func TestKillingProvisionersDuring100CreatesAndDeletesLeavesExactlyTheRightPods(t *testing.T) {
	for _, replicas := range []int{1, 2} {
		t.Run(fmt.Sprint(replicas, " replicas"), func(t *testing.T) {
			env := harness.New(t)
			start := separateServices(env, gatedPair)
			var provisioners []*harness.Server
			for range replicas {
				provisioners = append(provisioners, start())
			}
			gateway, err := client.New(env.Vars["SANDWATCH_GATEWAY"])
			require.NoError(t, err)

			random := rand.New(rand.NewPCG(3, uint64(replicas)))
			attempts, kills := map[string]string{}, 0
			for creates := 0; creates < 100; {
				// Few names, so that most are deleted and used again, often while their pods are being made.
				name := fmt.Sprint("box-", random.IntN(25))
				if attempts[name] != "" {
					_, err := gateway.Delete(t.Context(), &v1.DeleteSandboxRequest{Name: name, Workspace: env.Namespace, Attempt: attempts[name]})
					require.NoError(t, err)
					delete(attempts, name)
				} else {
					created, err := gateway.Create(t.Context(), &v1.CreateSandboxRequest{
						Name: name, Workspace: env.Namespace, Spec: &v1.SandboxSpec{Image: cluster.WorkloadImage},
					})
					require.NoError(t, err)
					attempts[name] = created.GetAttempt()
					creates++
				}
				if random.IntN(15) == 0 {
					victim := provisioners[random.IntN(replicas)]
					victim.Kill()
					victim.Restart()
					kills++
				}
			}
			require.Greater(t, kills, 5)

			var pods []string
			for name, attempt := range attempts {
				pods = append(pods, name+"-"+attempt, name+"-"+attempt+"-supervisor")
			}
			awaitPodNames(t, env, pods)
			cluster.Eventually(t, "the gateway to agree", func() error {
				listed := map[string]string{}
				for _, sandbox := range env.List() {
					listed[sandbox.GetName()] = sandbox.GetAttempt()
				}
				if !assert.ObjectsAreEqual(attempts, listed) {
					return fmt.Errorf("got %v, want %v", listed, attempts)
				}
				return nil
			})
		})
	}
}

func TestARestartedProvisionerSweepsLatePodsAndRemakesNothing(t *testing.T) {
	env := harness.New(t)
	provisioner := separateServices(env, gatedPair)()
	workloadOf := func(name string) string {
		workload := name + "-" + env.ParseSandbox(env.Output(create(name, "--detach", "-o", "json")...)).GetAttempt()
		env.AwaitPod(workload + "-supervisor")
		return workload
	}
	lost, late, postponed := workloadOf("lost"), env.AwaitPod(workloadOf("late")), workloadOf("postponed")
	env.Output("sandbox", "delete", "late")
	assert.Contains(t, env.AwaitHealthy(), "provisioner")
	provisioner.Kill()

	// What a create leaves that lands after its withdrawal is finished, and what another installation would.
	env.CreatePod(late.Name, late.Labels, late.Spec)
	late.Labels["sandwatch.dev/request"] = "foreign"
	env.CreatePod("late-foreign", late.Labels, late.Spec)
	env.DeletePod(lost)
	assert.Contains(t, env.Run("sandbox", "delete", "postponed").Stderr, "no provisioner is running")
	env.AwaitPod(postponed)
	provisioner.Restart()

	// A later request's pods show that the provisioner has been through the earlier ones.
	after := workloadOf("after")
	awaitPodNames(t, env, []string{lost + "-supervisor", "late-foreign", after, after + "-supervisor"})
}
