package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestEveryServiceWorksUnderTheShippedAndTheReleasedNATSPermissions(t *testing.T) {
	t.Parallel()
	// While the two files are the same, one run covers both.
	paths := map[string]string{}
	for _, path := range []string{"services/internal/testutil/bustest/testdata/released-permissions.conf", "deploy/nats/permissions.conf"} {
		permissions, err := os.ReadFile(cluster.RepoPath(t, path))
		require.NoError(t, err)
		paths[string(permissions)] = path
	}
	for permissions, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { everyServiceWorksUnder(t, permissions) })
	}
}

func everyServiceWorksUnder(t *testing.T, permissions string) {
	env := harness.New(t)
	var config strings.Builder
	signIn := func(service string, args ...string) []string {
		fmt.Fprintf(&config, "NATS_%s_PASSWORD: secret-%s\n", strings.ToUpper(service), service)
		return append(args, "--nats-user", service, "--nats-password-file", env.File("password", "secret-"+service+"\n"))
	}
	kubeconfig := env.Kubeconfig(cluster.Allow([]string{"create", "delete", "get", "list"}, "pods").In(env.Namespace))
	flags := map[string][]string{
		"informer": signIn("informer"), "projector": signIn("projector"), "gateway": signIn("gateway"),
		"provisioner": signIn("provisioner", "--provision-namespace", env.Namespace, "--kubeconfig", kubeconfig),
	}
	// nats-server refuses a variable that is missing, and one that is not used.
	if strings.Contains(permissions, "NATS_NOTIFIER_PASSWORD") {
		signIn("notifier")
	}
	fmt.Fprintf(&config, "accounts { sandwatch { jetstream: enabled\n%s} }\n", permissions)
	nats := env.NATS("--config", env.File("nats.conf", config.String())).AwaitReady()
	serve := func(service string) *harness.Server {
		return env.Serve(service, nats.URL, flags[service]...).AwaitReady()
	}
	serve("projector")
	informer := serve("informer")
	serve("provisioner")
	serve("gateway")

	env.Output("sandbox", "create", "--name", "made", "--from", cluster.WorkloadImage)
	gone := env.OpenShell(cluster.Sandbox{Name: "gone", Resources: tooMuchMemory})
	env.Await("gone", harness.Cause("insufficient_memory"))
	// An informer that missed a deletion reads the store to repair it.
	informer.Stop()
	env.DeleteSandbox(gone.Object)
	informer.Restart()
	env.Await("gone", harness.Phase(v1.Phase_PHASE_DELETED))

	env.Output(append([]string{"rebuild", "--nats", nats.URL}, flags["projector"]...)...)
	env.Output(append([]string{"rebuild", "--verify", "--nats", nats.URL}, flags["projector"]...)...)
	assert.Contains(t, env.Output("export"), "Insufficient memory")
	assert.Contains(t, env.Output("sandbox", "events", "gone"), "Insufficient memory")
	env.Output("sandbox", "delete", "made")
	env.Await("made", harness.Phase(v1.Phase_PHASE_DELETED))
	check, mayCheck := []string{"sandbox", "check", "--from", cluster.WorkloadImage}, strings.Contains(permissions, "sandwatch.check.")
	if mayCheck {
		assert.NotContains(t, env.AwaitSaid("It would start.", check...), "no provisioner")
	} else {
		assert.Contains(t, env.Run(check...).Stderr, "NATS does not permit sandwatch.check.>")
		env.AwaitWarning("NATS does not permit sandwatch.check.>")
	}
	// Only by being refused can a service learn that it lacks a right.
	for line := range strings.Lines(nats.Result().Stderr) {
		if mayCheck || !strings.Contains(line, "sandwatch.check.") {
			assert.NotContains(t, line, "Violation")
		}
	}

	// Under another's name, a service is refused even its own inbox.
	env.Serve("projector", nats.URL, flags["informer"]...)
	nats.AwaitOutput("_INBOX_projector")
}

func TestATenantSeesWhyTheirSandboxIsStuckAndNobodyElses(t *testing.T) {
	env := harness.New(t)
	tokens := env.File("tokens.yaml", "")
	token := strings.TrimSpace(env.Output("token", "new", "ana", "--file", tokens))
	config := fmt.Sprintf("access: {tokenFile: %q, bindings: [{subject: ana, role: viewer, workspace: %s}]}", tokens, env.Namespace)
	up := env.Up("--config", env.File("config.yaml", config))
	clear(env.Vars)
	// Its label names ana's workspace, from a namespace that is not trusted for that.
	env.NewNamespace("other").OpenShell(cluster.Sandbox{Name: "planted", Workspace: env.Namespace, Resources: tooMuchMemory})
	env.OpenShell(cluster.Sandbox{Name: "mine", Resources: tooMuchMemory})

	assert.Contains(t, env.Output("login", up.URL, "--token", token), "viewer in "+env.Namespace)
	mine := env.Await("mine", harness.Verdict(v1.Verdict_VERDICT_NEEDS_ACTION))
	assert.Nil(t, harness.Blocker(mine, "insufficient_memory").GetFit())
	assert.Equal(t, []string{"mine"}, harness.Names(env.List()))
	assert.Contains(t, env.Run("sandbox", "get", "planted").Stderr, "not found")

	env.Start("sandbox", "list", "--watch", "-w", "theirs").AwaitOutput("No such workspace")
	watch := env.Start("sandbox", "list", "--watch")
	watch.AwaitOutput("mine")
	require.NoError(t, os.WriteFile(tokens, nil, 0o600))
	ended := watch.Wait()
	assert.Equal(t, 1, ended.Code)
	assert.Contains(t, ended.Stderr, "revoked")
}
