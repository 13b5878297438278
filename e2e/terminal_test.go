package e2e_test

import (
	"os"
	"strings"
	"testing"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

func TestATerminalGetsASpinnerAndAListThatFits(t *testing.T) {
	env := harness.New(t)
	env.Up()
	env.OpenShell(cluster.Sandbox{Name: "big", Resources: tooMuchMemory})
	env.Await("big", harness.Cause("insufficient_memory"))

	wait := env.StartInTerminal(80, "sandbox", "wait", "big")
	for _, text := range []string{"Waiting to be scheduled", "⠋", "⠼"} {
		wait.AwaitOutput(text)
	}
	wait.Signal(os.Interrupt)
	assert.Equal(t, 130, wait.Wait().Code)

	for _, columns := range []uint16{60, 120} {
		list := env.StartInTerminal(columns, "sandbox", "list").Wait().Stdout
		assert.Contains(t, list, "\x1b[", "colour")
		assert.Regexp(t, `0/1 nodes|[Ii]nsufficient|memory`, list)
		for line := range strings.Lines(list) {
			assert.LessOrEqual(t, ansi.StringWidth(line), int(columns), line)
		}
	}

	env.Vars["NO_COLOR"] = "1"
	plain := env.StartInTerminal(80, "sandbox", "get", "big").Wait().Stdout
	assert.Contains(t, plain, "Insufficient")
	assert.NotRegexp(t, `\x1b\[[0-9;]*[349][0-9]m`, plain)
}

func TestControlCharactersInClusterTextNeverReachTheTerminal(t *testing.T) {
	env := harness.New(t)
	env.Up()
	// No scheduler answers for this pod, so the test's words are the last.
	placed := env.AgentSandbox(cluster.Sandbox{Name: "noisy", Edit: func(pod *corev1.PodSpec) { pod.SchedulerName = "absent" }})
	pod := env.AwaitPod(placed.Object)
	const controls = "\x1b\a\b\r\u009b\u202e"
	pod.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable,
		Message: "before \x1b]0;title\a \x1b[2J " + controls + " after",
	}}
	pod.ResourceVersion = ""
	_, err := env.Core.Pods(env.Namespace).UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
	require.NoError(t, err)
	sandbox := env.Await("noisy", harness.Cause("unknown"))
	require.Equal(t, pod.Status.Conditions[0].Message, sandbox.GetScheduling().GetMessage(), "JSON has it word for word, escaped")

	for _, command := range []string{
		"sandbox list", "sandbox list -o wide", "sandbox list -o json", "sandbox list -o yaml", "export noisy",
		"sandbox get noisy", "sandbox get noisy -o json", "sandbox get noisy -o yaml", "sandbox wait noisy --timeout " + briefWait,
	} {
		result := env.Run(strings.Fields(command)...)
		output := result.Stdout + result.Stderr
		assert.Contains(t, output, "before", command)
		assert.False(t, strings.ContainsAny(output, controls), "%s printed %q", command, output)
	}
	drawn := env.StartInTerminal(120, "sandbox", "wait", "noisy", "--timeout", briefWait).Wait().Stdout
	assert.Contains(t, drawn, "before")
	assert.NotContains(t, drawn, "\x1b]0;")
	assert.NotContains(t, drawn, "\x1b[2J")
}

func TestYAMLSaysWhatJSONSays(t *testing.T) {
	env := harness.New(t)
	env.Up()
	env.AgentSandbox(cluster.Sandbox{Name: "still", Suspended: true})
	env.Await("still")

	converted, err := yaml.YAMLToJSON([]byte(env.Output("sandbox", "get", "still", "-o", "yaml")))

	require.NoError(t, err)
	sandbox := env.ParseSandbox(string(converted))
	assert.Equal(t, "still", sandbox.GetName())
	assert.Equal(t, env.Get("still").GetAttempt(), sandbox.GetAttempt())
	assert.Len(t, sandbox.GetSteps(), 4)
}
