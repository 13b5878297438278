package e2e_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// awaitPrediction runs `sandbox check` until it has the verdict and, unless that is empty, the cause. The informer's caches lag a moment.
func awaitPrediction(t *testing.T, env *harness.Env, verdict v1.Verdict, cause string, args ...string) (sandbox *v1.Sandbox) {
	t.Helper()
	cluster.Eventually(t, fmt.Sprint("a check of ", args), func() error {
		result := env.Run(append([]string{"sandbox", "check", "-o", "json"}, args...)...)
		if result.Stdout == "" {
			return errors.New(result.Stderr)
		}
		if sandbox = env.ParseSandbox(result.Stdout); sandbox.GetVerdict() != verdict || cause != "" && harness.Blocker(sandbox, cause) == nil {
			return fmt.Errorf("%s", result.Stdout)
		}
		assert.Equal(t, map[bool]int{true: 3}[verdict == v1.Verdict_VERDICT_NEEDS_ACTION], result.Code)
		return nil
	})
	return sandbox
}

func TestACheckTriesTheProvisionersPodsAndMakesNothing(t *testing.T) {
	env := harness.New(t)
	upWithProvisioner(env, "--config", env.File("config.yaml", `templates:
  host: {workload: {hostNetwork: true}}
  pair: {supervisor: {containers: [{name: s, resources: {requests: {memory: 600Mi}}}]}}`))
	from := func(args ...string) []string { return append([]string{"--from", cluster.WorkloadImage}, args...) }

	env.AwaitSaid("It would start.", append([]string{"sandbox", "check"}, from()...)...)
	big := awaitPrediction(t, env, v1.Verdict_VERDICT_NEEDS_ACTION, "insufficient_memory", from("--memory", "900Gi")...)
	assert.Empty(t, big.GetBlockers()[0].GetMessage(), "the scheduler has said nothing")
	assert.Contains(t, env.Run(append([]string{"sandbox", "check"}, from("--template", "nope")...)...).Stderr, "choose one of default, host, pair")

	env.Kubectl("label", "namespace", env.Namespace, "pod-security.kubernetes.io/enforce=baseline")
	refused := awaitPrediction(t, env, v1.Verdict_VERDICT_NEEDS_ACTION, "pod_security", from("--template", "host")...)
	assert.Contains(t, refused.GetBlockers()[0].GetMessage(), "violates PodSecurity", "the API server did say that")

	env.Quota("some", cluster.Resources{"requests.memory": "1Gi"})
	pair := awaitPrediction(t, env, v1.Verdict_VERDICT_NEEDS_ACTION, "quota_exceeded", from("--template", "pair", "--memory", "600Mi")...)
	assert.Contains(t, pair.GetBlockers()[0].GetExplanation(), "together")
	assert.Empty(t, env.Pods())
	assert.Empty(t, env.List("--deleted"))

	// A create waits only a second for its check, so on a busy machine one may give no warning.
	env.Kubectl("delete", "quota", "some")
	tries := 0
	cluster.Eventually(t, "a create to warn", func() error {
		tries++
		warned := env.Run(create(fmt.Sprint("gpu-", tries), "--gpu", "3", "--detach")...)
		require.Zero(t, warned.Code, warned.Stderr)
		if !strings.Contains(warned.Stderr, "It asks for 3 nvidia.com/gpu; no node it may use has any.") {
			return fmt.Errorf("it said %q", warned.Stderr)
		}
		return nil
	})
}

func TestACheckKnowsHowAnImageHasFared(t *testing.T) {
	env := harness.New(t)
	env.Up()
	awaitPrediction(t, env, v1.Verdict_VERDICT_PROGRESSING, "", "--from", cluster.MissingImage)
	placed := env.AgentSandbox(cluster.Sandbox{Name: "typo", Image: cluster.MissingImage})
	awaitPrediction(t, env, v1.Verdict_VERDICT_NEEDS_ACTION, "image_not_found", "--from", cluster.MissingImage)
	awaitPrediction(t, env, v1.Verdict_VERDICT_PROGRESSING, "", "--from", cluster.MissingImage, "--namespace", "default")
	env.DeleteSandbox(placed.Object)
	awaitPrediction(t, env, v1.Verdict_VERDICT_UNKNOWN, "image_not_found", "--from", cluster.MissingImage)
}

func TestACheckOfAManifestAgreesWithTheSandboxThatItGives(t *testing.T) {
	env := harness.New(t)
	env.Up()
	removePools(t, env)
	createWarmPool(env, "huge", 0, tooMuchMemory)
	pod := cluster.PodSpec(cluster.Container("agent", cluster.WorkloadImage, nil))
	blueprint := func(edit func(*corev1.PodSpec), claims ...cluster.Object) cluster.Object {
		edited := pod.DeepCopy()
		edit(edited)
		return cluster.Object{"podTemplate": cluster.Object{"spec": edited}, "volumeClaimTemplates": claims}
	}
	pool := func(name string) cluster.Object { return cluster.Object{"warmPoolRef": cluster.Object{"name": name}} }
	cases := []struct {
		apiVersion, kind, cause string
		spec                    cluster.Object
	}{
		{sandboxAPI, "Sandbox", "pod_invalid", blueprint(func(p *corev1.PodSpec) { p.PriorityClassName = "missing" })},
		{sandboxAPI, "Sandbox", "image_invalid_name", blueprint(func(p *corev1.PodSpec) { p.Containers[0].Image = "Upper/Case" })},
		{sandboxAPI, "Sandbox", "volume_unbound", blueprint(func(*corev1.PodSpec) {}, cluster.Object{"metadata": cluster.Object{"name": "data"}, "spec": cluster.Object{
			"storageClassName": "missing", "accessModes": []string{"ReadWriteOnce"}, "resources": cluster.Object{"requests": cluster.Resources{"storage": "1Gi"}},
		}})},
		{extensionsAPI, "SandboxClaim", "pod_missing", pool("missing")},
		{extensionsAPI, "SandboxClaim", "insufficient_memory", pool("huge")},
		{extensionsAPI, "SandboxClaim", "pod_invalid", cluster.Object{"warmPoolRef": cluster.Object{"name": "huge"}, "env": []cluster.Object{{"name": "A", "value": cluster.Secret}}}},
	}
	for i, c := range cases {
		metadata := env.Meta(fmt.Sprint("case-", i), nil)
		awaitPrediction(t, env, v1.Verdict_VERDICT_NEEDS_ACTION, c.cause, "-f", env.File("manifest.json", manifestOf(c.apiVersion, c.kind, metadata, c.spec)))
		env.Create(c.apiVersion, c.kind, metadata, cluster.Object{"spec": c.spec})
	}
	for i, c := range cases {
		env.Await(fmt.Sprint("case-", i), harness.Verdict(v1.Verdict_VERDICT_NEEDS_ACTION), harness.Cause(c.cause))
	}
}

func TestATenantChecksOnlyInTheirOwnWorkspaceAndLearnsWhatWasLeftOut(t *testing.T) {
	env := harness.New(t)
	tokens := env.File("tokens.yaml", "")
	env.Vars["SANDWATCH_TOKEN"] = strings.TrimSpace(env.Output("token", "new", "ana", "--file", tokens))
	config := fmt.Sprintf("access: {tokenFile: %q, bindings: [{subject: ana, role: user, workspace: %s}]}", tokens, env.Namespace)
	env.Up("--config", env.File("config.yaml", config), "--kubeconfig", env.Kubeconfig(releasedGrant))
	job := func(namespace string, labels map[string]string) string {
		metadata := env.Meta("job", nil)
		metadata.Namespace = namespace
		return env.File("job.json", manifestOf("batch/v1", "Job", metadata, cluster.Object{"template": cluster.Object{
			"metadata": cluster.Object{"labels": labels}, "spec": cluster.PodSpec(cluster.Container("agent", cluster.WorkloadImage, tooMuchMemory)),
		}}))
	}
	delete(env.Vars, "SANDWATCH_NAMESPACE")

	own := awaitPrediction(t, env, v1.Verdict_VERDICT_NEEDS_ACTION, "insufficient_memory", "-f", job("", nil))
	assert.Equal(t, env.Namespace, own.GetWorkspace())
	assert.Nil(t, own.GetBlockers()[0].GetFit())
	assert.Contains(t, own.GetNotChecked(), "The namespace's quota: Sandwatch has no permission to list and watch resourcequotas.")

	labels := map[string]string{"openshell.ai/managed-by": "openshell", "openshell.ai/sandbox-id": "1", "openshell.ai/sandbox-workspace": env.Namespace}
	awaitPrediction(t, env, v1.Verdict_VERDICT_NEEDS_ACTION, "insufficient_memory", "-f", job("openshell", labels))
	other := env.Run("sandbox", "check", "-f", job("default", labels))
	assert.Equal(t, 1, other.Code)
	assert.Contains(t, other.Stderr, `needs the role user in workspace "default"`)
}
