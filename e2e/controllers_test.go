package e2e_test

import (
	"fmt"
	"maps"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

var isStopped = harness.Phase(v1.Phase_PHASE_STOPPED)

// controllersConfig keeps to the test's namespace, as other tests make controllers too.
func controllersConfig(t *testing.T, env *harness.Env) string {
	t.Helper()
	t.Cleanup(func() { env.Kubectl("delete", "jobs,statefulsets,deployments,replicasets", "--all", "--wait=false") })
	return env.File("config.yaml", fmt.Sprintf("{namespaces: [%s], profiles: [{name: boxes, selector: box, controllers: [Job, StatefulSet, Deployment]}]}", env.Namespace))
}

func boxSpec(command ...string) corev1.PodSpec {
	return cluster.PodSpec(cluster.Container("agent", cluster.BootstrapImage, nil, command...))
}

// createController gives the controller and its pods the same labels, which are box=NAME unless others are given.
func createController(env *harness.Env, kind, name string, labels map[string]string, pod corev1.PodSpec, more cluster.Object) {
	if labels == nil {
		labels = map[string]string{"box": name}
	}
	apiVersion, spec := "batch/v1", cluster.Object{}
	if kind != "Job" {
		apiVersion, spec["selector"], pod.RestartPolicy = "apps/v1", cluster.Object{"matchLabels": labels}, corev1.RestartPolicyAlways
	}
	spec["template"] = cluster.Object{"metadata": cluster.Object{"labels": labels}, "spec": pod}
	maps.Copy(spec, more)
	env.Create(apiVersion, kind, env.Meta(name, labels), cluster.Object{"spec": spec})
}

func detailHas(text string) harness.Condition {
	return func(s *v1.Sandbox) bool { return strings.Contains(s.GetDetail(), text) }
}

func TestAControllersRefusalIsItsBlocker(t *testing.T) {
	env := harness.New(t)
	config := controllersConfig(t, env)
	env.Up("--config", config)
	env.Quota("none", cluster.Resources{"pods": "0"})
	kinds, pod := []string{"Job", "StatefulSet", "Deployment"}, boxSpec()
	pod.ServiceAccountName = "later"
	for _, kind := range kinds {
		createController(env, kind, strings.ToLower(kind), nil, pod, nil)
	}
	awaitAll := func(conditions ...harness.Condition) {
		t.Helper()
		for _, kind := range kinds {
			env.Await(strings.ToLower(kind), conditions...)
		}
	}
	// A change makes each controller try again at once.
	retry := func(why string) { env.Kubectl("annotate", "jobs,statefulsets,replicasets", "--all", why+"=true") }

	awaitAll(needsAction, harness.Cause("service_account_missing"))
	saved := env.File("saved.json", env.Kubectl("get", "pods,events,jobs,statefulsets,deployments,replicasets", "-o", "json"))
	explained := env.ParseSandboxes(env.Output("explain", saved, "--config", config, "-o", "json"))
	assert.Equal(t, []string{"deployment", "job", "statefulset"}, harness.Names(explained))
	for _, sandbox := range explained {
		assert.NotNil(t, harness.Blocker(sandbox, "service_account_missing"), sandbox.GetName())
	}

	env.Create("v1", "ServiceAccount", env.Meta("later", nil), nil)
	retry("has-account")
	awaitAll(harness.Cause("quota_exceeded"))

	env.Kubectl("delete", "resourcequota", "none")
	retry("has-room")
	awaitAll(harness.Ready)
	assert.Len(t, env.List(), len(kinds))
	assert.Contains(t, env.Output("sandbox", "events", "deployment"), "Deployment deployment created")
}

func TestAJobFailsOnlyWhenItGivesUp(t *testing.T) {
	env := harness.New(t)
	env.Up("--config", controllersConfig(t, env))
	statuses := env.Watch()
	fails, stuck := boxSpec("sh", "-c", "exit 3"), boxSpec()
	stuck.NodeSelector = map[string]string{"no-such": "node"}
	createController(env, "Job", "retries", nil, fails, cluster.Object{"backoffLimit": 100})
	createController(env, "Job", "once", nil, fails, cluster.Object{"backoffLimit": 0})
	createController(env, "Job", "policy", nil, fails, cluster.Object{"podFailurePolicy": cluster.Object{"rules": []cluster.Object{
		{"action": "FailJob", "onExitCodes": cluster.Object{"operator": "In", "values": []int{3}}},
	}}})
	createController(env, "Job", "late", nil, stuck, cluster.Object{"activeDeadlineSeconds": 5})
	createController(env, "Job", "twice", nil, boxSpec("true"), cluster.Object{"completions": 2})
	createController(env, "Job", "held", nil, boxSpec(), cluster.Object{"suspend": true})
	createController(env, "Job", "queued", map[string]string{"box": "queued", "kueue.x-k8s.io/queue-name": "gpus"}, boxSpec(), cluster.Object{"suspend": true})

	env.Await("held", isStopped, detailHas("suspended"))
	assert.Equal(t, "waiting in queue gpus", env.Await("queued", harness.Cause("queued")).GetActivity())
	for _, name := range []string{"held", "queued"} {
		env.Kubectl("patch", "job", name, "--patch", `{"spec": {"suspend": false}}`)
	}
	env.Await("held", harness.Ready)
	env.Await("queued", harness.Ready)

	exitedWith3 := func(s *v1.Sandbox) bool { return s.GetExitCode() == 3 }
	env.Await("once", hasFailed, exitedWith3, harness.Cause("job_failed"), detailHas("BackoffLimitExceeded"))
	env.Await("policy", hasFailed, exitedWith3, harness.Cause("job_failed"), detailHas("PodFailurePolicy"))
	env.Await("late", hasFailed, harness.Cause("deadline_exceeded"))
	env.Await("twice", harness.Phase(v1.Phase_PHASE_COMPLETED))
	assert.Equal(t, "2", env.Kubectl("get", "job", "twice", "-o", "jsonpath={.status.succeeded}"))
	env.Await("retries", interruptedBy("crash_loop"))
	for _, name := range []string{"retries", "twice", "held", "queued"} {
		assert.False(t, statuses.History(name).Ever(needsAction), "%s\n%s", name, statuses.History(name))
	}
}

func TestARolloutOrAReplacedPodIsNoFailure(t *testing.T) {
	for _, kind := range []string{"Deployment", "StatefulSet"} {
		t.Run(kind, func(t *testing.T) {
			env := harness.New(t)
			env.Up("--config", controllersConfig(t, env))
			statuses := env.Watch()
			createController(env, kind, "box", nil, boxSpec(), nil)
			first := env.Await("box", harness.Ready)

			env.Kubectl("set", "image", kind+"/box", "agent="+cluster.WorkloadImage)
			env.Kubectl("rollout", "status", kind+"/box")
			rolled := env.Await("box", harness.Ready, func(s *v1.Sandbox) bool { return s.GetImage() == cluster.WorkloadImage && s.GetInterruption() == nil })
			assert.Equal(t, first.GetAttempt(), rolled.GetAttempt())

			env.DeletePod(rolled.GetPods()[0].GetName())
			env.Await("box", harness.Ready, interruptedBy("pod_missing"))

			env.Kubectl("scale", kind+"/box", "--replicas=0")
			env.Await("box", isStopped, detailHas("scaled to zero"))
			env.Kubectl("scale", kind+"/box", "--replicas=2")
			env.Await("box", harness.Ready, func(s *v1.Sandbox) bool { return len(s.GetPods()) == 2 })

			history := statuses.History("box")
			assert.False(t, history.Ever(needsAction) || history.Ever(harness.Phase(v1.Phase_PHASE_DELETED)), "%s", history)
			env.Kubectl("delete", kind+"/box")
			env.Await("box", harness.Phase(v1.Phase_PHASE_DELETED))
		})
	}
}

func TestAProfileThatLacksARightIsNamed(t *testing.T) {
	env := harness.New(t)
	released := cluster.Allow(cluster.Read, "pods", "events", "persistentvolumeclaims", "nodes", "sandboxes.agents.x-k8s.io", "sandboxclaims.extensions.agents.x-k8s.io")
	env.Up("--config", controllersConfig(t, env), "--kubeconfig", env.Kubeconfig(released))
	statuses := env.Watch()
	createController(env, "Deployment", "runs", nil, boxSpec(), nil)
	createController(env, "Job", "fails", nil, boxSpec("false"), nil)

	assert.False(t, env.Await("runs", harness.Ready).GetStale())
	env.Await("fails", harness.Verdict(v1.Verdict_VERDICT_UNKNOWN), harness.Cause("crash_loop"))
	assert.False(t, statuses.History("fails").Ever(needsAction), "%s", statuses.History("fails"))
	assert.Regexp(t, `no permission to list and watch jobs.batch [^(]*\(for profile boxes\)`, env.AwaitHealthy())
}

func TestJupyterHubAndCoderShowOnceTheyAreNamed(t *testing.T) {
	env := harness.New(t)
	t.Cleanup(func() { env.Kubectl("delete", "deployments,replicasets", "--all", "--wait=false") })
	env.Up("--config", env.File("config.yaml", fmt.Sprintf(
		"{namespaces: [%[1]s], profiles: [{name: jupyterhub, trustedNamespaces: [%[1]s]}, {name: coder, trustedNamespaces: [%[1]s]}]}", env.Namespace)))
	refused := boxSpec()
	refused.PriorityClassName = "absent"

	env.CreatePod("jupyter-ada", map[string]string{"component": "singleuser-server", "hub.jupyter.org/username": "ada"}, boxSpec())
	createController(env, "Deployment", "coder-0f3a", map[string]string{
		"app.kubernetes.io/name": "coder-workspace", "com.coder.workspace.name": "api", "com.coder.user.username": "grace",
	}, refused, nil)

	assert.Equal(t, "ada", env.Await("jupyter-ada", harness.Ready).GetWorkspace())
	assert.Equal(t, "grace", env.Await("api", needsAction, harness.Cause("pod_invalid")).GetWorkspace())
}

func TestAClaimSaysWhyItsWarmPoolIsEmpty(t *testing.T) {
	env := harness.New(t)
	env.Up("--config", env.File("config.yaml", "profiles: [{name: agent-sandbox, warmPools: true}]"))
	removePools(t, env)
	createWarmPool(env, "none", 0, tooMuchMemory)
	createWarmPool(env, "huge", 1, tooMuchMemory)
	createSandboxClaim(env, "first", "none")
	createSandboxClaim(env, "second", "huge")

	env.Await("first", detailHas("Warm pool none is empty, because its size is 0."))
	env.Await("second", harness.Cause("insufficient_memory"), detailHas("Warm pool huge is empty, because none of its sandboxes has become ready."))
}

func TestTheChartGrantsOnlyWhatProfilesAskFor(t *testing.T) {
	t.Parallel()
	for profiles, want := range map[string][]string{
		`[]`:                                nil,
		`[{name: jupyterhub}]`:              nil,
		`[{name: coder, selector: my-own}]`: nil,
		`[{name: coder, controllers: []}]`:  nil,
		`[{name: coder}]`:                   {"deployments", "replicasets"},
		`[{name: a, idLabel: a, controllers: [Job, StatefulSet]}]`: {"jobs", "statefulsets"},
	} {
		values, err := yaml.YAMLToJSON([]byte(profiles))
		require.NoError(t, err)
		rendered := runInRepo(t, "scripts/program.sh", "helm", "template", "deploy/helm/sandwatch", "--show-only", "templates/rbac.yaml",
			"--set", "gateway.allowUnauthenticated=true", "--set-json", "config.profiles="+string(values))
		granted := regexp.MustCompile(`deployments|replicasets|jobs|statefulsets`).FindAllString(rendered, -1)
		assert.ElementsMatch(t, want, granted, profiles)
	}
}
