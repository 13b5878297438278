package e2e_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// upWithCrashOutput starts Sandwatch for the test's namespace alone, so that its counts are the test's own.
func upWithCrashOutput(env *harness.Env, args ...string) *harness.Server {
	kubeconfig := env.Kubeconfig(env.ReadOnly(), cluster.Allow([]string{"get"}, "pods/log").In(env.Namespace))
	return env.Up(append(args, "--crash-output", "--namespace", env.Namespace, "--kubeconfig", kubeconfig)...)
}

// failsAfter is a sandbox whose container runs a script and exits with 9.
func failsAfter(name, script string, policy corev1.RestartPolicy) cluster.Sandbox {
	return cluster.Sandbox{Name: name, Edit: func(spec *corev1.PodSpec) {
		spec.RestartPolicy, spec.Containers[0].Command = policy, []string{"sh", "-c", script + "; exit 9"}
	}}
}

// awaitOutput returns the blocker's output that ends with those words.
func awaitOutput(env *harness.Env, name, lastWords string) (output string) {
	env.Await(name, func(s *v1.Sandbox) bool {
		return slices.ContainsFunc(s.GetBlockers(), func(b *v1.Blocker) bool {
			output = b.GetOutput()
			return strings.HasSuffix(output, lastWords)
		})
	})
	return output
}

func TestAFailedContainersLastLinesAreShown(t *testing.T) {
	env := harness.New(t)
	upWithCrashOutput(env)
	env.AgentSandbox(failsAfter("loop", "echo no such model >&2", corev1.RestartPolicyAlways))
	env.AgentSandbox(failsAfter("once", "seq 1000", corev1.RestartPolicyNever))
	env.AgentSandbox(cluster.Sandbox{Name: "init", Edit: func(spec *corev1.PodSpec) {
		spec.InitContainers = []corev1.Container{cluster.Container("clone", cluster.WorkloadImage, nil, "sh", "-c", "echo no such branch; exit 1")}
	}})
	// The last 2 KiB begin inside the first secret, and all that the informer holds of the second line is inside its secret.
	const repeat = `r() { head -c $1 /dev/zero | tr '\0' $2; }; `
	env.AgentSandbox(failsAfter("cut", repeat+`printf token=; r 100 Z; echo; r 1990 x; echo " the end"`, corev1.RestartPolicyNever))
	env.AgentSandbox(failsAfter("huge", repeat+`printf token=; r 1000000 Z; echo " the end"`, corev1.RestartPolicyNever))

	assert.Equal(t, "no such model", awaitOutput(env, "loop", "model"))
	lines := strings.Split(awaitOutput(env, "once", "1000"), "\n")
	assert.Len(t, lines, 20)
	assert.Equal(t, "981", lines[0])
	assert.Equal(t, "no such branch", awaitOutput(env, "init", "branch"))
	assert.Contains(t, awaitOutput(env, "cut", " the end"), "token=***")
	awaitOutput(env, "huge", " the end")
	assert.NotContains(t, env.Output("export"), "ZZZ")
	cluster.Eventually(t, "no warning of a read that was too slow at first", func() error {
		if status := env.AwaitHealthy(); strings.Contains(status, "output does not show") {
			return errors.New(status)
		}
		return nil
	})
}

func TestARestartReadsOnlyTheOutputThatIsMissing(t *testing.T) {
	env := harness.New(t)
	up := upWithCrashOutput(env)
	env.AgentSandbox(failsAfter("before", "echo first", corev1.RestartPolicyNever))
	awaitOutput(env, "before", "first")
	up.Stop()
	env.AgentSandbox(failsAfter("meanwhile", "echo second", corev1.RestartPolicyNever))
	env.AwaitPod("meanwhile", func(pod *corev1.Pod) bool { return pod.Status.Phase == corev1.PodFailed })

	up.Restart()

	awaitOutput(env, "meanwhile", "second")
	awaitOutput(env, "before", "first")
	assert.Contains(t, up.Get("/metrics"), "\nsandwatch_informer_output_reads_total{result=\"read\"} 1\n")
}

func TestATerminationMessageNeedsNeitherTheFlagNorTheRightToLogs(t *testing.T) {
	for name, flags := range map[string][]string{"no flag": nil, "no right": {"--crash-output"}} {
		t.Run(name, func(t *testing.T) {
			env := harness.New(t)
			grants := []cluster.Grant{env.ReadOnly()}
			if flags == nil {
				grants = append(grants, cluster.Allow([]string{"get"}, "pods/log").In(env.Namespace))
			}
			up := env.Up(append(flags, "--namespace", env.Namespace, "--kubeconfig", env.Kubeconfig(grants...))...)
			env.AgentSandbox(failsAfter("told", "echo only in the log; printf 'bad config' >/dev/termination-log", corev1.RestartPolicyNever))

			assert.Equal(t, "bad config", awaitOutput(env, "told", "config"))
			assert.NotContains(t, env.Output("export"), "only in the log")
			if flags == nil {
				assert.NotContains(t, up.Get("/metrics"), "output_reads_total")
				assert.NotContains(t, env.AwaitHealthy(), "pods/log")
				return
			}
			env.AwaitWarning("pods/log")
		})
	}
}

func TestATenantSeesOnlyTheOutputOfTheirOwnContainers(t *testing.T) {
	operator := harness.New(t)
	tokens := operator.File("tokens.yaml", "")
	newToken := func(subject string) string {
		return strings.TrimSpace(operator.Output("token", "new", subject, "--file", tokens))
	}
	anaToken, opsToken := newToken("ana"), newToken("ops")
	up := upWithCrashOutput(operator, "--config", operator.File("config.yaml", fmt.Sprintf(
		"access: {tokenFile: %q, bindings: [{subject: ana, role: viewer, workspace: %s}, {subject: ops, role: operator}]}", tokens, operator.Namespace)))
	tenant := operator.For(t)
	tenant.Home = t.TempDir()
	operator.Output("login", up.URL, "--token", opsToken)
	tenant.Output("login", up.URL, "--token", anaToken)
	watch := tenant.Start("sandbox", "list", "--watch", "-o", "json")

	// Each platform container leaves its words both in its log and as its termination message.
	fail := func(words string) []string {
		return []string{"sh", "-c", "echo " + words + " | tee /dev/termination-log; echo " + words + "-logged; exit 1"}
	}
	operator.OpenShell(cluster.Sandbox{Name: "platform", Edit: func(spec *corev1.PodSpec) {
		spec.InitContainers[0].Command = fail("private-bootstrap")
	}})
	labels := func(component string) map[string]string {
		return map[string]string{"sandboxwich.dev/sandbox-id": "supervised", "sandboxwich.dev/component": component}
	}
	operator.CreatePod("workload", labels("runtime"), cluster.PodSpec(cluster.Container("sandbox", cluster.WorkloadImage, nil)))
	operator.CreatePod("supervisor", labels("supervisor"),
		cluster.PodSpec(cluster.Container("supervisor", cluster.WorkloadImage, nil, fail("private-supervisor")...)))
	awaitOutput(operator, "platform", "private-bootstrap-logged")
	awaitOutput(operator, "supervised", "private-supervisor-logged")
	operator.OpenShell(failsAfter("own", "echo my-own-words", corev1.RestartPolicyNever))
	awaitOutput(tenant, "own", "my-own-words")

	watch.AwaitOutput("my-own-words")
	assert.NotContains(t, watch.Result().Stdout, "private-")
	seenBy := func(env *harness.Env, args []string) (seen string) {
		if !slices.Contains(args, "NAME") {
			return env.Output(args...)
		}
		for _, name := range []string{"own", "platform", "supervised"} {
			seen += env.Output(strings.Fields(strings.Replace(strings.Join(args, " "), "NAME", name, 1))...)
		}
		return seen
	}
	for _, command := range []string{
		"sandbox get NAME", "sandbox get NAME -o json", "sandbox list -o json",
		"sandbox events NAME", "sandbox events NAME -o json", "replay NAME", "replay NAME -o json", "replay -o json", "export",
	} {
		seen := seenBy(tenant, strings.Fields(command))
		assert.Contains(t, seen, "my-own-words", command)
		assert.NotContains(t, seen, "private-", command)
		seen = seenBy(operator, strings.Fields(command))
		assert.Contains(t, seen, "private-bootstrap", command)
		assert.Contains(t, seen, "private-supervisor", command)
	}
}
