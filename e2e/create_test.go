package e2e_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const allStepsInOrder = `(?s)Sandbox requested.*Sandbox allocated.*Image pulled.*Sandbox ready`

// provisionerGrant is all that the docs say a provisioner needs.
func provisionerGrant(env *harness.Env) cluster.Grant {
	return cluster.Allow([]string{"create", "delete", "get", "list"}, "pods").In(env.Namespace)
}

// upWithProvisioner starts Sandwatch with a provisioner for the test's namespace.
func upWithProvisioner(env *harness.Env, args ...string) *harness.Server {
	kubeconfig := env.Kubeconfig(env.ReadOnly(), provisionerGrant(env))
	return env.Up(append([]string{"--provision", "--provision-namespace", env.Namespace, "--kubeconfig", kubeconfig}, args...)...)
}

// create is the command line for a sandbox that can start. A later --from wins.
func create(name string, args ...string) []string {
	return append([]string{"sandbox", "create", "--name", name, "--from", cluster.WorkloadImage}, args...)
}

func TestAnImageAloneGivesASafeRunningSandboxUnderAQuota(t *testing.T) {
	for name, quota := range map[string]cluster.Resources{
		"on requests": {"requests.cpu": "1", "requests.memory": "1Gi"},
		"on limits":   {"limits.cpu": "1", "limits.memory": "1Gi"},
	} {
		t.Run(name, func(t *testing.T) {
			env := harness.New(t)
			upWithProvisioner(env)
			env.Quota("some", quota)

			result := env.Run("sandbox", "create", "--from", cluster.WorkloadImage, "--label", "team=a", "-o", "json")

			require.Zero(t, result.Code, result.Stderr)
			assert.Regexp(t, allStepsInOrder, result.Stderr)
			assert.Equal(t, 1, strings.Count(result.Stderr, "Image pulled"))
			sandbox := env.ParseSandbox(result.Stdout)
			assert.Equal(t, []string{sandbox.GetName()}, harness.Names(env.List("--selector", "team=a")))
			require.Len(t, env.Pods(), 1)
			spec := env.Pods()[0].Spec
			assert.Empty(t, spec.Volumes, "no service-account token")
			assert.False(t, *spec.Containers[0].SecurityContext.AllowPrivilegeEscalation)
			assert.Equal(t, corev1.SeccompProfileTypeRuntimeDefault, spec.SecurityContext.SeccompProfile.Type)

			env.Output("sandbox", "delete", sandbox.GetName())
			assert.Empty(t, env.Pods())
		})
	}
}

func TestABareShellStaysUpAndACommandThatEndsGivesItsExitCode(t *testing.T) {
	env := harness.New(t)
	// The lab's images sleep by default, so the template stands in for an image whose command is a shell.
	upWithProvisioner(env, "--config", env.File("config.yaml", "templates: {shell: {workload: {containers: [{name: a, command: [sh]}]}}}"))
	env.Output(create("shell", "--template", "shell")...)
	env.Output(create("good", "--detach", "--", "sh", "-c", `test "$$" = 1`)...)
	env.Output(create("bad", "--detach", "--", "sh", "-c", "exit 7")...)

	assert.Zero(t, env.Await("good", harness.Phase(v1.Phase_PHASE_COMPLETED)).GetExitCode())
	assert.EqualValues(t, 7, env.Await("bad", harness.Phase(v1.Phase_PHASE_ERROR)).GetExitCode())
	failed := env.Run("sandbox", "wait", "bad")
	assert.Equal(t, 3, failed.Code)
	assert.Contains(t, failed.Stderr, "exit code 7")
	assert.Equal(t, v1.Phase_PHASE_READY, env.Get("shell").GetPhase())
}

func TestACommandThatFailsIsNeverCalledReady(t *testing.T) {
	// A kubelet that other tests keep busy could take longer to notice the exit than create waits.
	env := harness.Exclusive(t).Env
	upWithProvisioner(env)
	// The kubelet calls the first ready in some runs, and the second in most.
	for name, command := range map[string]string{"at-once": "exit 1", "soon": "sleep 0.3; exit 1"} {
		result := env.Run(create(name, "--", "sh", "-c", command)...)
		assert.Equal(t, 3, result.Code, result.Stderr)
		assert.Contains(t, result.Stderr, "exit code 1")
		assert.NotContains(t, result.Stderr, "Sandbox ready")
	}
	assert.Contains(t, env.Run(create("stays")...).Stderr, "checking that it stays ready for ")
	assert.Equal(t, "done has completed\n", env.Output(create("done", "--", "true")...))
}

func TestAnInterruptedCreateLeavesItsReasonForOthersToRead(t *testing.T) {
	env := harness.New(t)
	upWithProvisioner(env)
	creating := env.Start(create("big", "--memory", "900Gi", "--rollback")...)
	creating.AwaitOutput("Insufficient memory")
	// The scheduler's Event can come before the pod's condition.
	env.AwaitPod(podNames(env)[0], cluster.PodUnschedulable)

	creating.Signal(os.Interrupt)

	result := creating.Wait()
	assert.Equal(t, 130, result.Code)
	require.Len(t, env.Pods(), 1, "not even --rollback deletes after Ctrl-C")
	message := cluster.Condition(&env.Pods()[0], corev1.PodScheduled).Message
	assert.Contains(t, result.Stderr, "Waiting to be scheduled")
	assert.Contains(t, result.Stderr, message)
	assert.Contains(t, env.Output("sandbox", "list", "-o", "wide"), message)
	assert.Equal(t, message, env.Get("big").GetScheduling().GetMessage())
}

func TestACreateBlockedByAFullNodeGoesOnOnceThereIsRoom(t *testing.T) {
	env := harness.Exclusive(t)
	upWithProvisioner(env.Env)
	node, err := env.Core.Nodes().Get(t.Context(), cluster.RealNode, metav1.GetOptions{})
	require.NoError(t, err)
	overHalf := fmt.Sprint(node.Status.Allocatable.Cpu().MilliValue()*6/10, "m")
	env.Output(create("first", "--cpu", overHalf)...)

	requireGoesOnAfterFirstIsDeleted(t, env.Env, env.Start(create("second", "--cpu", overHalf, "--fail-fast")...), "Insufficient cpu")
}

func TestACreateBlockedByAFullQuotaGoesOnOnceThereIsRoom(t *testing.T) {
	env := harness.New(t)
	upWithProvisioner(env)
	env.Quota("one", cluster.Resources{"pods": "1"})
	env.Output(create("first")...)

	requireGoesOnAfterFirstIsDeleted(t, env, env.Start(create("second", "--fail-fast")...), "exceeded quota")
}

func requireGoesOnAfterFirstIsDeleted(t *testing.T, env *harness.Env, second *harness.Process, blocker string) {
	t.Helper()
	second.AwaitOutput(blocker)
	env.Await("second", harness.Verdict(v1.Verdict_VERDICT_WAITING))
	require.NotContains(t, second.Result().Stderr, "Sandbox allocated")

	env.Output("sandbox", "delete", "first", "--detach")

	result := second.Wait()
	require.Zero(t, result.Code, result.Stderr)
	assert.Regexp(t, allStepsInOrder, result.Stderr)
}

func TestAnImageMistakeRollsBackSoThatTheCorrectedCommandWorks(t *testing.T) {
	for image, hint := range map[string]string{cluster.DeniedImage: "library/openshell-demo", cluster.LocalImage: "push"} {
		t.Run(image, func(t *testing.T) {
			env := harness.New(t)
			upWithProvisioner(env)

			mistake := env.Run(create("demo", "--from", image)...)
			assert.Equal(t, 3, mistake.Code)
			assert.Contains(t, strings.ToLower(mistake.Stderr), hint)
			assert.Contains(t, mistake.Stderr, "rolled back")
			assert.NotContains(t, mistake.Stderr, "Image pulled")
			assert.NotEmpty(t, env.Get("demo").GetBlockers(), "the failure stays readable")

			corrected := env.Run(create("demo")...)
			require.Zero(t, corrected.Code, corrected.Stderr)
			assert.NotContains(t, corrected.Stderr, image, "nothing of the failed attempt is shown as the new one's")
			assert.Len(t, env.Pods(), 1)

			assert.Equal(t, 3, env.Run(create("kept", "--from", image, "--keep")...).Code)
			assert.Len(t, env.Pods(), 2)
		})
	}
}

func TestATimeoutDeletesOnlyWithRollback(t *testing.T) {
	env := harness.New(t)
	upWithProvisioner(env)

	rolledBack := env.Run(create("big", "--memory", "900Gi", "--timeout", "5s", "--rollback")...)
	assert.Equal(t, 4, rolledBack.Code, rolledBack.Stderr)
	assert.Equal(t, v1.Phase_PHASE_DELETED, env.Get("big").GetPhase(), "it waited for the rollback")
	// A rollback does not wait for a create that is slow to be admitted.
	awaitPodNames(t, env, nil)

	left := env.Run(create("big", "--memory", "900Gi", "--timeout", "2s")...)
	assert.Equal(t, 4, left.Code, left.Stderr)
	assert.Contains(t, left.Stderr, "sandwatch sandbox wait big")
	// A busy provisioner may make the pod only after the timeout.
	env.Await("big", harness.Phase(v1.Phase_PHASE_PROVISIONING), harness.Cause("insufficient_memory"))
	assert.Len(t, env.Pods(), 1)
}

func TestTheRestrictedProfileRefusesThePlainTemplateAndAcceptsTheExample(t *testing.T) {
	env := harness.New(t)
	env.Kubectl("label", "namespace", env.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	example, err := os.ReadFile(cluster.RepoPath(t, "deploy/examples/config-restricted.yaml"))
	require.NoError(t, err)
	// The half template's workload is accepted, and its supervisor refused.
	config := strings.Replace(string(example), "workload:", "workload: &safe", 1) + `
  plain: {}
  classless: {workload: {runtimeClassName: absent}}
  nameless: {workload: {serviceAccountName: absent}}
  half: {workload: *safe, supervisor: {containers: [{name: supervisor}]}}
`
	upWithProvisioner(env, "--config", env.File("config.yaml", config))

	for template, message := range map[string]string{
		"plain": "violates PodSecurity", "half": "violates PodSecurity",
		"classless": `RuntimeClass "absent" not found`, "nameless": "Have the service account created",
	} {
		refused := env.Run(create(template, "--template", template, "--keep")...)
		assert.Equal(t, 3, refused.Code, refused.Stderr)
		assert.Contains(t, refused.Stderr, message)
	}
	awaitPodNames(t, env, nil)
	env.Output(create("safe", "--", "sh", "-c", "touch file && sleep 600")...)
}

func TestWhatCannotBeCreatedOrDeletedIsRefusedInOneLine(t *testing.T) {
	env := harness.New(t)
	refused := func(code int, want string, args ...string) {
		t.Helper()
		result := env.Run(args...)
		assert.Equal(t, code, result.Code, result.Stderr)
		assert.Contains(t, result.Stderr, want)
		assert.Equal(t, 1, strings.Count(result.Stderr, "\n"), result.Stderr)
	}
	refused(1, "may not create pods", "up", "--provision", "--provision-namespace", env.Namespace, "--data", t.TempDir(), "--listen", harness.FreeAddress(), "--kubeconfig", env.Kubeconfig(env.ReadOnly()))
	without := env.Up()
	refused(1, "no provisioner is running", create("a")...)
	without.Stop()

	upWithProvisioner(env)
	env.AgentSandbox(cluster.Sandbox{Name: "theirs"})
	env.Await("theirs", harness.Ready)
	refused(2, "--memory", create("a", "--memory", "512m")...)
	refused(1, "template", create("a", "--template", "absent")...)
	refused(1, "kube-system", create("a", "--namespace", "kube-system")...)
	refused(1, "agent-sandbox", create("theirs")...)
	refused(1, "agent-sandbox", "sandbox", "delete", "theirs")
	refused(1, "absent", "sandbox", "delete", "absent")
	assert.Equal(t, []string{"theirs"}, harness.Names(env.List("--deleted")), "nothing was recorded")
	assert.Len(t, env.Pods(), 1)
}

func podNames(env *harness.Env) (sorted []string) {
	for _, pod := range env.Pods() {
		sorted = append(sorted, pod.Name)
	}
	slices.Sort(sorted)
	return sorted
}

// awaitPodNames waits until the namespace has exactly these pods.
func awaitPodNames(t *testing.T, env *harness.Env, want []string) {
	t.Helper()
	cluster.Eventually(t, "exactly the right pods", func() error {
		if got := podNames(env); !slices.Equal(got, slices.Sorted(slices.Values(want))) {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}
