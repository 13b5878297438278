package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// briefWait is a timeout that a test sits out. The first answer must arrive within it, even on a busy machine.
const briefWait = "5s"

var tooMuchMemory = cluster.Resources{"memory": "900Ti"}

func TestASandboxThatFitsNoNodeWaitsWithTheSchedulersMessage(t *testing.T) {
	for cause, resources := range map[string]cluster.Resources{
		"insufficient_memory": tooMuchMemory,
		"insufficient_gpu":    {"nvidia.com/gpu": "1"},
	} {
		t.Run(cause, func(t *testing.T) {
			env := harness.New(t)
			env.Up()
			// The wait comes first, as it may when a script starts both.
			wait := env.Start("sandbox", "wait", "stuck")
			placed := env.OpenShell(cluster.Sandbox{Name: "stuck", Resources: resources})

			requireWaitingEverywhere(t, env, wait, "stuck", placed.Object, cause)

			timedOut := env.Run("sandbox", "wait", "stuck", "--timeout", briefWait, "-o", "json")
			assert.Equal(t, 4, timedOut.Code, timedOut.Stderr)
			assert.NotNil(t, harness.Blocker(env.ParseSandbox(timedOut.Stdout), cause))
			wait.Signal(os.Interrupt)
			assert.Equal(t, 130, wait.Wait().Code)
			assert.Len(t, env.Pods(), 2, "waiting deletes nothing")
		})
	}
}

func TestAWaitForATaintClearsWhenTheTaintIsRemoved(t *testing.T) {
	env := harness.Exclusive(t)
	env.Up()
	env.Nodes.SetTaints(cluster.RealNode, cluster.NoSchedule("dedicated", "batch"))
	placed := env.OpenShellOnePod(cluster.Sandbox{Name: "shy"})
	wait := env.Start("sandbox", "wait", "shy")
	requireWaitingEverywhere(t, env.Env, wait, "shy", placed.Object, "untolerated_taint")

	env.Nodes.SetTaints(cluster.RealNode)

	result := wait.Wait()
	require.Zero(t, result.Code)
	assert.Regexp(t, `(?s)Waiting to be scheduled.*Sandbox allocated.*Image pulled.*Sandbox ready`, result.Stderr)
	assert.NotContains(t, result.Stderr, "\x1b", "a pipe gets plain lines")
	ready := env.Get("shy")
	assert.Equal(t, v1.Phase_PHASE_READY, ready.GetPhase())
	assert.Equal(t, v1.SchedulingState_SCHEDULING_STATE_SCHEDULED, ready.GetScheduling().GetState())
	assert.Empty(t, ready.GetScheduling().GetMessage())
	assert.Empty(t, ready.GetBlockers())
}

func TestASupervisorThatFitsNoneOf27NodesBlocksItsRunningTenant(t *testing.T) {
	env := harness.Exclusive(t)
	env.Up()
	placed := env.Nodes.SandboxwichScene()
	wait := env.Start("sandbox", "wait", "canary")

	sandbox := requireWaitingEverywhere(t, env.Env, wait, "canary", placed.Supervisor, "untolerated_taint")

	blocker := harness.Blocker(sandbox, "untolerated_taint")
	assert.Equal(t, "sandboxwich", sandbox.GetPlatform())
	assert.Equal(t, "supervisor", blocker.GetRole())
	assert.EqualValues(t, 27, blocker.GetTotalNodes())
	assert.Contains(t, wait.Result().Stderr, placed.Supervisor)
	assert.Contains(t, env.Output("sandbox", "get", "canary"), placed.Supervisor)
	ready := map[string]bool{}
	for _, pod := range sandbox.GetPods() {
		ready[pod.GetName()] = pod.GetReady()
	}
	assert.Equal(t, map[string]bool{placed.Object: true, placed.Supervisor: false}, ready)
}

// requireWaitingEverywhere checks that get, list and wait all give the message that Kubernetes gave for the pod.
func requireWaitingEverywhere(t *testing.T, env *harness.Env, wait *harness.Process, name, pod, cause string) *v1.Sandbox {
	t.Helper()
	message := cluster.Condition(env.AwaitPod(pod, cluster.PodUnschedulable), corev1.PodScheduled).Message
	require.True(t, strings.HasPrefix(message, "0/"), message)
	var reported []string
	for _, event := range env.AwaitEvents(pod, "FailedScheduling") {
		reported = append(reported, event.Message)
	}
	require.Contains(t, reported, message)

	sandbox := env.Await(name, harness.Cause(cause), func(s *v1.Sandbox) bool {
		return s.GetScheduling().GetMessage() == message && harness.Blocker(s, cause).GetPod() == pod
	})
	assert.Equal(t, v1.Phase_PHASE_PROVISIONING, sandbox.GetPhase())
	assert.Equal(t, v1.SchedulingState_SCHEDULING_STATE_WAITING, sandbox.GetScheduling().GetState())
	assert.Equal(t, v1.StepState_STEP_STATE_BLOCKED, harness.Step(sandbox, "schedule"))
	assert.Equal(t, message, harness.Blocker(sandbox, cause).GetMessage())

	listed := env.List("--blocked", "--cause", cause)
	require.Equal(t, []string{name}, harness.Names(listed))
	assert.Equal(t, message, listed[0].GetScheduling().GetMessage())
	assert.Contains(t, env.Output("sandbox", "list", "-o", "wide"), message)

	wait.AwaitOutput(message)
	assert.Contains(t, wait.Result().Stderr, "Waiting to be scheduled")
	assert.True(t, wait.Running(), "waiting to be scheduled does not end a wait")
	return sandbox
}
