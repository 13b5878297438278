package e2e_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

var (
	isProgressing = harness.Verdict(v1.Verdict_VERDICT_PROGRESSING)
	isWaiting     = harness.Verdict(v1.Verdict_VERDICT_WAITING)
	isUnknown     = harness.Verdict(v1.Verdict_VERDICT_UNKNOWN)
	needsAction   = harness.Verdict(v1.Verdict_VERDICT_NEEDS_ACTION)
)

// explains holds once a blocker's explanation has the given text.
func explains(text string) harness.Condition {
	return func(s *v1.Sandbox) bool {
		for _, blocker := range s.GetBlockers() {
			if strings.Contains(blocker.GetExplanation(), text) {
				return true
			}
		}
		return false
	}
}

func TestThe27NodeSceneIsWaitingWhateverTheAutoscalerSays(t *testing.T) {
	env := harness.Exclusive(t)
	env.Up()
	supervisor := env.AwaitPod(env.Nodes.SandboxwichScene().Supervisor, cluster.PodUnschedulable)

	// requireWaiting checks the live answer, and that of explain on a dump of the cluster.
	requireWaiting := func(cause, message string) {
		t.Helper()
		live := env.Await("canary", harness.Cause(cause), explains("no single node"))
		dump := env.File("dump.json", env.Kubectl("get", "nodes,pods,events", "--all-namespaces", "-o", "json"))
		var offline *v1.Sandbox
		for _, sandbox := range env.ParseSandboxes(env.Run("explain", dump, "-o", "json").Stdout) {
			if sandbox.GetName() == "canary" && sandbox.GetNamespace() == env.Namespace {
				offline = sandbox
			}
		}
		for _, sandbox := range []*v1.Sandbox{live, offline} {
			require.Equal(t, v1.Verdict_VERDICT_WAITING, sandbox.GetVerdict(), sandbox)
			assert.Contains(t, harness.Blocker(sandbox, cause).GetMessage(), message)
			assert.Equal(t, harness.Blocker(live, cause).GetExplanation(), harness.Blocker(sandbox, cause).GetExplanation())
			assert.Equal(t, "The pool sandboxwich-gvisor (18 nodes) has room, but is tainted. Tolerate sandbox.gke.io/runtime=gvisor:NoSchedule to use it.",
				harness.Advice(harness.Blocker(sandbox, "untolerated_taint"), "tolerate_taint").GetText())
		}
		shown := strings.Join(strings.Fields(env.Output("sandbox", "get", "canary")), " ")
		assert.Contains(t, shown, "sandbox.gke.io/runtime=gvisor:NoSchedule")
		assert.Contains(t, shown, message)
	}

	requireWaiting("untolerated_taint", "0/27 nodes are available")

	const triggered = "pod triggered scale-up: [{primary 9->10 (max: 10)}]"
	env.RecordEvent(supervisor, "cluster-autoscaler", corev1.EventTypeNormal, "TriggeredScaleUp", triggered)
	requireWaiting("scale_up_triggered", triggered)
	assert.True(t, explains("from 9 to 10 nodes")(env.Get("canary")))

	const refused = "pod didn't trigger scale-up: 1 max node group size reached, 1 node(s) had untolerated taint(s)"
	env.RecordEvent(supervisor, "cluster-autoscaler", corev1.EventTypeNormal, "NotTriggerScaleUp", refused)
	requireWaiting("scale_up_refused", refused)
	assert.Nil(t, harness.Blocker(env.Get("canary"), "scale_up_triggered"), "the refusal is newer")
}

func TestTheVerdictFollowsTheNodes(t *testing.T) {
	env := harness.Exclusive(t)
	env.Up()
	env.AgentSandbox(cluster.Sandbox{Name: "big", Resources: cluster.Resources{"memory": "900Ti"}})
	env.Await("big", needsAction, explains("the largest node it may use offers"))
	// The node is full from the start, so the pod stays unscheduled and only node fit can change the verdict.
	filler := cluster.PodSpec(cluster.Container("app", cluster.WorkloadImage, cluster.Resources{"memory": "999Ti"}))
	filler.NodeName = "huge"
	env.CreatePod("filler", nil, filler)

	added := time.Now()
	env.Nodes.AddNode(cluster.Node{Name: "huge", Size: cluster.Resources{"memory": "1000Ti"}})

	// Sandwatch's own stamp leaves out the time that this test takes to ask.
	changed := env.Await("big", isWaiting)
	t.Logf("the new node was observed after %s, and this test saw the verdict change after %s",
		changed.GetObservedAt().AsTime().Sub(added), time.Since(added))
	env.Await("big", explains("all busy"))

	env.Nodes.EditNode("huge", func(n *corev1.Node) { n.Spec.Unschedulable = true })
	env.Await("big", isWaiting, explains("cordoned"))
	env.Kubectl("delete", "node", "huge")
	env.Await("big", needsAction)
}

func TestWhereThereIsAnAutoscalerOnlyItsRefusalNeedsAction(t *testing.T) {
	env := harness.New(t)
	env.Up("--autoscaler")
	pod := env.AwaitPod(env.AgentSandbox(cluster.Sandbox{Name: "big", Resources: tooMuchMemory}).Object)
	env.Await("big", isUnknown, explains("has not yet said"))

	env.RecordEvent(pod, "cluster-autoscaler", corev1.EventTypeNormal, "TriggeredScaleUp", "pod triggered scale-up: [{large 0->1 (max: 1)}]")
	env.Await("big", isWaiting, harness.Cause("scale_up_triggered"))

	env.RecordEvent(pod, "cluster-autoscaler", corev1.EventTypeNormal, "NotTriggerScaleUp", "pod didn't trigger scale-up: 2 Insufficient memory")
	env.Await("big", needsAction, harness.Cause("scale_up_refused"))
	assert.Equal(t, 3, env.Run("sandbox", "wait", "big", "--fail-fast").Code)

	env.RecordEvent(pod, "karpenter", corev1.EventTypeNormal, "Nominated", "Pod should schedule on: nodeclaim/large-1")
	env.Await("big", isWaiting, harness.Cause("scale_up_triggered"))
}

func TestAPodThatPreemptsAnotherIsWaiting(t *testing.T) {
	env := harness.Exclusive(t)
	env.Up()
	size := cluster.Resources{"example.com/device": "1"}
	env.Nodes.AddNode(cluster.Node{Name: "contested", Size: size})
	// With no kubelet to stop it, the victim stays for as long as the test needs.
	victim := cluster.PodSpec(cluster.Container("app", cluster.WorkloadImage, size))
	victim.NodeName, victim.TerminationGracePeriodSeconds = "contested", new(int64(600))
	env.CreatePod("victim", nil, victim)
	class := env.Create("scheduling.k8s.io/v1", "PriorityClass", clusterScoped(env.Namespace), cluster.Object{"value": 1000})

	env.AgentSandbox(cluster.Sandbox{Name: "urgent", Resources: size, Edit: func(pod *corev1.PodSpec) { pod.PriorityClassName = class.GetName() }})

	// The pod has only a nominated node to show for it, as does one that waits for a volume.
	env.Await("urgent", isWaiting, explains("A node has been picked"))
}

func TestAMissingPermissionLeavesUnknownOnlyWhatItMust(t *testing.T) {
	own := cluster.Allow(cluster.Read, "pods", "events", "persistentvolumeclaims", "sandboxes.agents.x-k8s.io", "sandboxclaims.extensions.agents.x-k8s.io")
	for missing, c := range map[string]struct {
		more    []cluster.Grant
		verdict harness.Condition
		says    string
	}{
		"nodes": {nil, isUnknown, "may not read the nodes"},
		"pods":  {[]cluster.Grant{cluster.Allow(cluster.Read, "nodes")}, needsAction, "the largest node it may use offers"},
	} {
		t.Run(missing, func(t *testing.T) {
			env := harness.New(t)
			env.Up("--kubeconfig", env.Kubeconfig(append(c.more, own.In(env.Namespace))...), "--namespace", env.Namespace)
			env.AgentSandbox(cluster.Sandbox{Name: "big", Resources: tooMuchMemory})
			env.AgentSandbox(cluster.Sandbox{Name: "typo", Image: cluster.DeniedImage})

			big := env.Await("big", c.verdict, explains(c.says))
			assert.Nil(t, harness.Advice(big.GetBlockers()[0], "lower_request"), "free room is not known")
			env.Await("typo", needsAction, harness.Cause("image_library_namespace"))
			cluster.Eventually(t, "status to name the permission", func() error {
				result := env.Run("status")
				for line := range strings.Lines(result.Stdout) {
					if strings.Contains(line, "list") && strings.Contains(line, missing) {
						return nil
					}
				}
				return fmt.Errorf("%+v", result)
			})
		})
	}
}

func TestAQuotaThatIsInUseIsWaitingAndOneThatIsTooSmallNeedsAction(t *testing.T) {
	env := harness.New(t)
	env.Up()
	env.Quota("small", cluster.Resources{"requests.memory": "100Mi"})
	env.AgentSandbox(cluster.Sandbox{Name: "first", Resources: cluster.Resources{"memory": "64Mi"}})
	env.Await("first", harness.Ready)

	env.AgentSandbox(cluster.Sandbox{Name: "second", Resources: cluster.Resources{"memory": "64Mi"}})
	env.AgentSandbox(cluster.Sandbox{Name: "huge", Resources: cluster.Resources{"memory": "1Gi"}})

	env.Await("second", isWaiting, harness.Cause("quota_exceeded"))
	env.Await("huge", needsAction, harness.Cause("quota_exceeded"))
	env.DeleteSandbox("first")
	assert.Empty(t, env.Await("second", harness.Ready).GetBlockers())
}

func TestAPlatformsDeadlineShowsBesideWaitingAndTheCauseOutlivesIt(t *testing.T) {
	env := harness.New(t)
	env.Up()
	disk := cluster.Resources{"ephemeral-storage": "100Mi"}
	env.Quota("none-left", cluster.Resources{"requests.ephemeral-storage": "100Mi"})
	env.CreatePod("holder", nil, cluster.PodSpec(cluster.Container("app", cluster.WorkloadImage, disk)))
	placed := env.OpenShell(cluster.Sandbox{Name: "late", Resources: disk, Gated: true})
	env.OpenShellOnePod(cluster.Sandbox{Name: "patient", Resources: disk})

	assert.Nil(t, env.Await("patient", isWaiting).GetPlatformDeadline(), "before 0.1 OpenShell never gives up")
	sandbox := env.Await("late", isWaiting, func(s *v1.Sandbox) bool { return len(s.GetPods()) > 0 })
	assert.Equal(t, 5*time.Minute, sandbox.GetPlatformDeadline().AsTime().Sub(sandbox.GetCreatedAt().AsTime()))
	assert.Regexp(t, `waiting.*\b(3m|4m|5m)`, env.Output("sandbox", "get", "late"))

	env.DeleteSandbox(placed.Object)
	assert.Regexp(t, `(?i)removed while blocked: .*quota`, env.Await("late", harness.Phase(v1.Phase_PHASE_DELETED)).GetDetail())
}
