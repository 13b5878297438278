package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

var hasFailed = harness.Phase(v1.Phase_PHASE_ERROR)

func interruptedBy(cause string) harness.Condition {
	return func(s *v1.Sandbox) bool { return s.GetInterruption().GetCause() == cause }
}

func notReady(s *v1.Sandbox) bool { return !harness.Ready(s) }

// awaitFirstLife waits until a sandbox is ready, and then until Kubernetes' clock, which has whole seconds, can
// tell what follows from its start. It returns the status and that time.
func awaitFirstLife(t *testing.T, env *harness.Env, name string) (*v1.Sandbox, time.Time) {
	t.Helper()
	sandbox := env.Await(name, harness.Ready)
	assert.Nil(t, sandbox.GetInterruption())
	later := time.Now().Truncate(time.Second).Add(2 * time.Second)
	time.Sleep(time.Until(later))
	return sandbox, later
}

// assertRecovered checks a sandbox that is ready again: it remembers its first life, and the given steps are of its second.
func assertRecovered(t *testing.T, first, second *v1.Sandbox, interrupted time.Time, cause string, steps ...string) {
	t.Helper()
	assert.Equal(t, cause, second.GetInterruption().GetCause())
	assert.NotEmpty(t, second.GetInterruption().GetMessage())
	assert.WithinRange(t, second.GetInterruption().GetAt().AsTime(), interrupted, time.Now())
	assert.Equal(t, first.GetReadyAt().AsTime(), second.GetReadyAt().AsTime(), "ready_at is when it first became ready")
	assert.Empty(t, second.GetBlockers())
	for _, step := range second.GetSteps() {
		if slices.Contains(steps, step.GetId()) {
			assert.WithinRange(t, step.GetStartedAt().AsTime(), interrupted, time.Now(), "the start of the step %s", step.GetId())
			assert.WithinRange(t, step.GetFinishedAt().AsTime(), step.GetStartedAt().AsTime(), time.Now(), "the end of the step %s", step.GetId())
		}
	}
}

// assertNoAlarm is for a sandbox that recovered with nobody's help.
func assertNoAlarm(t *testing.T, history harness.History) {
	t.Helper()
	assert.False(t, history.Ever(needsAction) || history.Ever(hasFailed), "it was called failed, or in need of action:\n%s", history)
}

// withControls mounts the test's home at /controls, where the test's files tell the container what to do.
func withControls(env *harness.Env, script string, restart corev1.RestartPolicy) func(*corev1.PodSpec) {
	return func(pod *corev1.PodSpec) {
		running(script, restart)(pod)
		pod.Volumes = []corev1.Volume{{Name: "controls", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: env.Home}}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "controls", MountPath: "/controls"}}
	}
}

func TestAPreemptedSandboxSaysSoAndStillDoesOnceItIsBack(t *testing.T) {
	// With no time to stop, a pod is gone at once. With some, the kubelet first reports it as failed.
	for _, secondsToStop := range []int64{0, 2} {
		t.Run(fmt.Sprint(secondsToStop, " seconds to stop"), func(t *testing.T) {
			env := harness.New(t)
			env.Up()
			statuses := env.Watch()
			// The two pods compete for a host port, so the scheduler has no reason to preempt any other test's.
			compete := func(pod *corev1.PodSpec) {
				pod.NodeSelector = map[string]string{corev1.LabelHostname: cluster.RealNode}
				pod.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: 19000 + int32(secondsToStop)}}
			}
			env.AgentSandbox(cluster.Sandbox{Name: "victim", Edit: func(pod *corev1.PodSpec) {
				compete(pod)
				pod.TerminationGracePeriodSeconds = &secondsToStop
			}})
			first, interrupted := awaitFirstLife(t, env, "victim")

			urgent := cluster.PodSpec(cluster.Container("app", cluster.WorkloadImage, nil))
			compete(&urgent)
			urgent.PriorityClassName = env.Create("scheduling.k8s.io/v1", "PriorityClass", clusterScoped(env.Namespace), cluster.Object{"value": 1000}).GetName()
			env.CreatePod("urgent", nil, urgent)

			waiting := env.Await("victim", interruptedBy("preempted"), harness.Cause("host_port"))
			assert.False(t, waiting.GetNeverReady())
			assert.Regexp(t, `(?i)preempt`, env.Output("sandbox", "get", "victim"))

			env.DeletePod("urgent")
			assertRecovered(t, first, env.Await("victim", harness.Ready), interrupted, "preempted", "schedule", "start")
			assertNoAlarm(t, statuses.History("victim"))
		})
	}
}

func TestASandboxEvictedThroughTheAPISaysSoOnceItIsBack(t *testing.T) {
	env := harness.New(t)
	env.Up()
	statuses := env.Watch()
	env.AgentSandbox(cluster.Sandbox{Name: "drained", Edit: func(pod *corev1.PodSpec) { pod.TerminationGracePeriodSeconds = new(int64(2)) }})
	first, interrupted := awaitFirstLife(t, env, "drained")
	evicted := env.AwaitPod("drained")

	require.NoError(t, env.Core.Pods(env.Namespace).EvictV1(t.Context(), &policyv1.Eviction{ObjectMeta: env.Meta("drained", nil)}))

	env.AwaitPod("drained", cluster.PodReady, func(pod *corev1.Pod) bool { return pod.UID != evicted.UID })
	assertRecovered(t, first, env.Await("drained", harness.Ready, interruptedBy("evicted")), interrupted, "evicted", "schedule", "start")
	assertNoAlarm(t, statuses.History("drained"))
}

func TestASandboxThatCrashesAfterItWasReadyCountsItsRestarts(t *testing.T) {
	env := harness.New(t)
	env.Up()
	statuses := env.Watch()
	env.AgentSandbox(cluster.Sandbox{Name: "fragile", Edit: withControls(env,
		"until [ -e /controls/always ] || busybox rm /controls/once; do sleep 1; done; exit 9", corev1.RestartPolicyAlways)})
	first, interrupted := awaitFirstLife(t, env, "fragile")

	require.NoError(t, os.WriteFile(filepath.Join(env.Home, "once"), nil, 0o600))

	second := env.Await("fragile", harness.Ready, func(s *v1.Sandbox) bool { return restartsOf(s) == 1 })
	assertRecovered(t, first, second, interrupted, "crash_loop", "start")
	assert.Regexp(t, `\b9\b`, second.GetInterruption().GetMessage())
	assertNoAlarm(t, statuses.History("fragile"))

	require.NoError(t, os.WriteFile(filepath.Join(env.Home, "always"), nil, 0o600))

	looping := env.Await("fragile", needsAction, harness.Cause("crash_loop"), interruptedBy("crash_loop"))
	assert.GreaterOrEqual(t, restartsOf(looping), 2)
	assert.Equal(t, first.GetReadyAt().AsTime(), looping.GetReadyAt().AsTime())
	shown := env.AwaitShown("fragile", `(?i)was ready`)
	assert.NotRegexp(t, `(?i)(not|cannot|fail\w* to) start`, shown)
}

func TestALivenessKillAfterReadyIsBlamedOnTheProbe(t *testing.T) {
	env := harness.New(t)
	env.Up()
	statuses := env.Watch()
	env.AgentSandbox(cluster.Sandbox{Name: "frozen", Edit: func(pod *corev1.PodSpec) {
		withControls(env, "busybox rm -f /controls/frozen; exec sleep 600", corev1.RestartPolicyAlways)(pod)
		pod.Containers[0].LivenessProbe = probe(corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: shell("[ ! -e /controls/frozen ]")}}, 2, 2)
	}})
	first, interrupted := awaitFirstLife(t, env, "frozen")

	require.NoError(t, os.WriteFile(filepath.Join(env.Home, "frozen"), nil, 0o600))

	second := env.Await("frozen", harness.Ready, interruptedBy("probe_failing"), func(s *v1.Sandbox) bool { return restartsOf(s) == 1 })
	assertRecovered(t, first, second, interrupted, "probe_failing", "start")
	assert.Regexp(t, `(?i)liveness`, second.GetInterruption().GetMessage())
	assertNoAlarm(t, statuses.History("frozen"))
}

func TestAFailedPodIsNotTheEndOfASandboxThatRecreatesIt(t *testing.T) {
	env := harness.New(t)
	env.Up()
	statuses := env.Watch()
	pod := cluster.PodSpec(cluster.Container("agent", cluster.WorkloadImage, nil))
	withControls(env, "until busybox rm /controls/once; do sleep 1; done; exit 9", corev1.RestartPolicyNever)(&pod)
	env.Create(cluster.Sandboxes.GroupVersion().String(), "Sandbox", env.Meta("phoenix", nil), cluster.Object{"spec": cluster.Object{
		"failedPodPolicy": "Recreate", "podTemplate": cluster.Object{"spec": pod},
	}})
	first, interrupted := awaitFirstLife(t, env, "phoenix")
	failed := env.AwaitPod("phoenix")

	require.NoError(t, os.WriteFile(filepath.Join(env.Home, "once"), nil, 0o600))

	env.AwaitPod("phoenix", cluster.PodReady, func(pod *corev1.Pod) bool { return pod.UID != failed.UID })
	assertRecovered(t, first, env.Await("phoenix", harness.Ready, interruptedBy("crash_loop")), interrupted, "crash_loop", "schedule", "start")
	assertNoAlarm(t, statuses.History("phoenix"))
}

// The lab runs no node-lifecycle controller and has one kubelet, so the test writes what each of them would.
func TestANodeThatStopsReportingIsNamedUntilItIsBack(t *testing.T) {
	env := harness.Exclusive(t)
	upWithGraces(env.Env, "grace: 1h, activityGrace: 1h")
	statuses := env.Watch()
	env.Nodes.AddNode(cluster.Node{Name: "remote"})
	patchStatus := func(kind, name, status string) {
		env.Kubectl("patch", kind, name, "--subresource", "status", "--patch", `{"status": `+status+`}`)
	}
	now := func() string { return time.Now().UTC().Format(time.RFC3339) }
	reportPod := func(name, phase, ready, state string) {
		patchStatus("pod", name, fmt.Sprintf(`{"phase": %[1]q, "startTime": %[2]q, "conditions": [
			{"type": "Initialized", "status": "True", "lastTransitionTime": %[2]q},
			{"type": "ContainersReady", "status": %[3]q, "lastTransitionTime": %[2]q},
			{"type": "Ready", "status": %[3]q, "lastTransitionTime": %[2]q}],
			"containerStatuses": [{"name": "agent", "image": %[4]q, "imageID": "", "ready": %[5]t, "restartCount": 0, "state": %[6]s}]}`,
			phase, now(), ready, cluster.WorkloadImage, ready == "True", state))
	}
	setReady := func(kind, name, status, reason, message string) {
		patchStatus(kind, name, fmt.Sprintf(`{"conditions": [{"type": "Ready", "status": %q, "reason": %q, "message": %q, "lastTransitionTime": %q}]}`,
			status, reason, message, now()))
	}
	for _, name := range []string{"working", "starting"} {
		env.AgentSandbox(cluster.Sandbox{Name: name, Edit: func(pod *corev1.PodSpec) {
			pod.NodeSelector = map[string]string{corev1.LabelHostname: "remote"}
		}})
		env.AwaitPod(name, func(pod *corev1.Pod) bool { return pod.Spec.NodeName != "" })
	}
	reportPod("working", "Running", "True", fmt.Sprintf(`{"running": {"startedAt": %q}}`, now()))
	reportPod("starting", "Pending", "False", `{"waiting": {"reason": "ContainerCreating"}}`)
	first, interrupted := awaitFirstLife(t, env.Env, "working")
	env.Await("starting", isProgressing)

	setReady("node", "remote", "Unknown", "NodeStatusUnknown", "Kubelet stopped posting node status.")
	env.Nodes.SetTaints("remote", cluster.NoSchedule(corev1.TaintNodeUnreachable, ""),
		corev1.Taint{Key: corev1.TaintNodeUnreachable, Effect: corev1.TaintEffectNoExecute})
	// The controller changes only a pod that was ready, and writes an Event only about such a one.
	setReady("pod", "working", "False", "", "")
	env.RecordEvent(env.AwaitPod("working"), "node-controller", corev1.EventTypeWarning, "NodeNotReady", "Node is not ready")

	env.Await("working", notReady, harness.Cause("node_lost"), interruptedBy("node_lost"))
	env.Await("starting", harness.Cause("node_lost"))

	setReady("node", "remote", "True", "KubeletReady", "kubelet is posting ready status")
	env.Nodes.SetTaints("remote")
	setReady("pod", "working", "True", "", "")

	assertRecovered(t, first, env.Await("working", harness.Ready), interrupted, "node_lost")
	assert.Empty(t, env.Await("starting", isProgressing).GetBlockers())
	assertNoAlarm(t, statuses.History("working"))
	assertNoAlarm(t, statuses.History("starting"))
}
