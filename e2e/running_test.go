package e2e_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func running(script string, restart corev1.RestartPolicy) func(*corev1.PodSpec) {
	return func(pod *corev1.PodSpec) {
		pod.Containers[0].Command, pod.RestartPolicy = []string{"sh", "-c", script}, restart
	}
}

func TestACrashLoopShowsItsExitCode(t *testing.T) {
	env := harness.New(t)
	env.Up()
	env.AgentSandbox(cluster.Sandbox{Name: "crashing", Edit: running("exit 7", corev1.RestartPolicyAlways)})

	sandbox := env.Await("crashing", harness.Cause("crash_loop"))

	assert.Equal(t, "agent", harness.Blocker(sandbox, "crash_loop").GetContainer())
	assert.Equal(t, v1.StepState_STEP_STATE_BLOCKED, harness.Step(sandbox, "start"))
	env.AwaitShown("crashing", `code 7\b`)
}

func TestAContainerKilledForMemorySaysSo(t *testing.T) {
	// The kernel kills for memory only where the lab may limit it, which a container often may not.
	// So the pod goes to a node with no kubelet, and the test reports what a kubelet would.
	env := harness.Exclusive(t)
	env.Up()
	env.Nodes.AddNode(cluster.Node{Name: "silent"})
	env.AgentSandbox(cluster.Sandbox{Name: "greedy", Resources: cluster.Resources{"memory": "16Mi"}, Edit: func(pod *corev1.PodSpec) {
		pod.NodeName, pod.RestartPolicy = "silent", corev1.RestartPolicyAlways
	}})
	env.AwaitPod("greedy")

	env.Kubectl("patch", "pod", "greedy", "--subresource", "status", "--patch", `{"status": {"phase": "Running", "containerStatuses": [{
		"name": "agent", "image": "`+cluster.WorkloadImage+`", "imageID": "sha256:1", "ready": false, "restartCount": 2,
		"state": {"waiting": {"reason": "CrashLoopBackOff", "message": "back-off 20s restarting failed container=agent pod=greedy"}},
		"lastState": {"terminated": {"reason": "OOMKilled", "exitCode": 137}}}]}}`)

	env.Await("greedy", needsAction, harness.Cause("out_of_memory"))
}

func TestAnEvictedSandboxHasFailedWithTheKubeletsReason(t *testing.T) {
	env := harness.New(t)
	env.Up()
	env.AgentSandbox(cluster.Sandbox{
		Name: "messy", Resources: cluster.Resources{"ephemeral-storage": "1Mi"},
		Edit: func(pod *corev1.PodSpec) {
			running("dd if=/dev/zero of=/scratch/file bs=1M count=4 && sleep 600", corev1.RestartPolicyNever)(pod)
			pod.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
			pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "scratch", MountPath: "/scratch"}}
		},
	})

	sandbox := env.Await("messy", harness.Cause("evicted"), harness.Phase(v1.Phase_PHASE_ERROR))

	assert.Contains(t, harness.Blocker(sandbox, "evicted").GetMessage(), "ephemeral")
	assert.Equal(t, 3, env.Run("sandbox", "wait", "messy").Code)
}

func TestAReadySandboxThatStopsBeingReadySaysWhyAndRecovers(t *testing.T) {
	env := harness.New(t)
	env.Up()
	env.AgentSandbox(cluster.Sandbox{Name: "moody", Edit: func(pod *corev1.PodSpec) {
		pod.Containers[0].ReadinessProbe = &corev1.Probe{
			ProbeHandler:  corev1.ProbeHandler{Exec: &corev1.ExecAction{Command: []string{"sh", "-c", "! grep -q yes /mood/ill"}}},
			PeriodSeconds: 1, FailureThreshold: 1,
		}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "mood", MountPath: "/mood"}}
		pod.Volumes = []corev1.Volume{{Name: "mood", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: env.Home}}}}
	}})
	readyAt := env.Await("moody", harness.Ready).GetReadyAt().AsTime()
	ill := filepath.Join(env.Home, "ill")

	require.NoError(t, os.WriteFile(ill, []byte("yes"), 0o600))

	sandbox := env.Await("moody", func(s *v1.Sandbox) bool {
		return !harness.Ready(s) && len(s.GetBlockers()) > 0 && strings.Contains(s.GetBlockers()[0].GetMessage(), "Readiness probe failed")
	})
	assert.False(t, sandbox.GetNeverReady())
	assert.Equal(t, readyAt, sandbox.GetReadyAt().AsTime())

	require.NoError(t, os.Remove(ill))
	assert.Empty(t, env.Await("moody", harness.Ready).GetBlockers())
}

func TestAWarningThatNobodyRecognisesIsShownUntilTheSandboxGetsPastIt(t *testing.T) {
	env := harness.New(t)
	upWithGraces(env, "grace: 1h, activityGrace: 1h")
	env.AgentSandbox(cluster.Sandbox{Name: "odd", Edit: func(pod *corev1.PodSpec) {
		withControls(env, "until [ -e /controls/go ]; do sleep 1; done", corev1.RestartPolicyNever)(pod)
		pod.Containers[0].Name = "clone"
		pod.InitContainers, pod.Containers = pod.Containers, []corev1.Container{cluster.Container("agent", cluster.WorkloadImage, nil)}
	}})
	pod := env.AwaitPod("odd", func(pod *corev1.Pod) bool { return containerStatus(pod, "clone").State.Running != nil })
	env.Await("odd", isProgressing, func(s *v1.Sandbox) bool { return strings.Contains(s.GetActivity(), "init container clone") })

	const warning = "the flux capacitor is not charged"
	env.RecordEvent(pod, "example-agent", corev1.EventTypeWarning, "FluxLow", warning)

	sandbox := env.Await("odd", func(s *v1.Sandbox) bool {
		return slices.ContainsFunc(s.GetBlockers(), func(b *v1.Blocker) bool { return b.GetMessage() == warning })
	})
	assert.False(t, needsAction(sandbox))
	assert.Contains(t, env.Output("sandbox", "get", "odd"), warning)

	require.NoError(t, os.WriteFile(filepath.Join(env.Home, "go"), nil, 0o600))
	assert.Empty(t, env.Await("odd", harness.Ready).GetBlockers())
}
