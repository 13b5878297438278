package e2e_test

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/engine"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/schemas/sandwatch/v1/sandwatchv1connect"
)

func TestCompose(t *testing.T) {
	env, docker := harness.New(t), engine.Start(t)
	docker.StandIns()
	address := harness.FreeAddress()
	docker.Publish("127.0.0.1:7700", address)
	docker.Admit("127.0.0.1:6443", engine.HostAddress+":6443")
	env.Vars = map[string]string{"SANDWATCH_GATEWAY": "http://" + address}
	notify := filepath.Dir(env.File("sandwatch.yaml", "notify: [{name: events, kubernetesEvents: true, after: 0}]"))
	compose := func(kubeconfig string, args ...string) *exec.Cmd {
		command := docker.Command("docker-compose", args...)
		command.Env = append(command.Env, "SANDWATCH_KUBECONFIG="+kubeconfig, "SANDWATCH_PROVISION_NAMESPACE="+env.Namespace, "SANDWATCH_NOTIFY="+notify)
		return command
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(docker.Output(compose("", "--profile", "provision", "--profile", "notify", "logs", "--tail", "20")))
		}
	})

	docker.Output(compose("", "up", "--wait"))

	t.Run("with no cluster it plays the recording, over HTTP and gRPC", func(t *testing.T) {
		env := env.For(t)
		env.AwaitHealthy()
		listed := env.List()
		require.NotEmpty(t, listed)
		assert.True(t, listed[0].GetRecording())

		protocols := new(http.Protocols)
		protocols.SetUnencryptedHTTP2(true)
		grpc := sandwatchv1connect.NewSandboxServiceClient(&http.Client{Transport: &http.Transport{Protocols: protocols}}, "http://"+address, connect.WithGRPC())
		stream, err := grpc.WatchSandboxes(t.Context(), connect.NewRequest(&v1.WatchSandboxesRequest{}))
		require.NoError(t, err)
		require.True(t, stream.Receive(), stream.Err())
		assert.ElementsMatch(t, harness.Names(listed), harness.Names(stream.Msg().GetSandboxes()))
	})

	t.Run("the image runs under any UID", func(t *testing.T) {
		assert.Equal(t, "65532:65532", docker.Run("docker", "inspect", "--format", "{{.Config.User}}", "sandwatch:local"))
		t.Log("the image's bytes:", docker.Run("docker", "inspect", "--format", "{{.Size}}", "sandwatch:local"))
		demo := env.For(t).Spawn(docker.Command("docker", "run", "--rm", "--user", "1000770000:0", "--network", "none", "sandwatch:local", "demo"))
		demo.AwaitOutput("This is a recording")
		demo.Stop()
	})

	t.Run("the image carries its licences", func(t *testing.T) {
		container := docker.Run("docker", "create", "sandwatch:local")
		defer docker.Run("docker", "rm", container)
		assert.Contains(t, docker.Run("docker", "cp", container+":/LICENSE", "-"), "Apache License")
		assert.Contains(t, docker.Run("docker", "cp", container+":/NOTICES", "-"), "==== github.com/nats-io/nats.go@")
	})

	hostKubeconfig := env.Kubeconfig(env.ReadOnly(), provisionerGrant(env), cluster.Allow([]string{"create"}, "events").In(env.Namespace))
	edited := func(change func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo)) string {
		config, err := clientcmd.LoadFromFile(hostKubeconfig)
		require.NoError(t, err)
		require.NoError(t, clientcmdapi.FlattenConfig(config))
		context := config.Contexts[config.CurrentContext]
		change(config.Clusters[context.Cluster], config.AuthInfos[context.AuthInfo])
		text, err := clientcmd.Write(*config)
		require.NoError(t, err)
		// It belongs to a person, and only they may read it.
		path := env.File("kubeconfig", string(text))
		require.NoError(t, os.Chown(path, 1000, 1000))
		return path
	}
	const reachable = "https://" + engine.HostAddress + ":6443"

	t.Run("a kubeconfig that cannot work in a container is explained", func(t *testing.T) {
		for want, kubeconfig := range map[string]string{
			"--flatten":                            hostKubeconfig,
			"that address is the container itself": edited(func(*clientcmdapi.Cluster, *clientcmdapi.AuthInfo) {}),
			"needs the credential plugin cloud-auth": edited(func(server *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
				server.Server, user.Token = reachable, ""
				user.Exec = &clientcmdapi.ExecConfig{APIVersion: "client.authentication.k8s.io/v1", Command: "cloud-auth", InteractiveMode: "Never"}
			}),
		} {
			result := env.For(t).Spawn(compose(kubeconfig, "run", "--rm", "--no-deps", "informer")).Wait()
			assert.Equal(t, 1, result.Code)
			assert.Contains(t, result.Stderr, want)
		}
	})

	// The change to a cluster replaces NATS. On a busy machine, that takes long enough for the others to fail their checks.
	docker.Output(compose("", "stop", "nats"))
	cluster.Eventually(t, "the projector to miss NATS", func() error {
		if health := docker.Output(compose("", "ps", "--format", "{{.Health}}", "projector")); health != "unhealthy" {
			return fmt.Errorf("it is %s", health)
		}
		return nil
	})
	kubeconfig := edited(func(server *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { server.Server = reachable })
	docker.Output(compose(kubeconfig, "--profile", "provision", "--profile", "notify", "up", "--wait"))

	t.Run("on a cluster, the notifier explains a stuck sandbox", func(t *testing.T) {
		env := env.For(t)
		stuck := env.AgentSandbox(cluster.Sandbox{Name: "stuck", Resources: tooMuchMemory})
		env.AwaitEvents(stuck.Object, "SandboxBlocked")
		env.DeleteSandbox(stuck.Object)
	})

	t.Run("on a cluster, a wait survives the kill of its gateway", func(t *testing.T) {
		env := env.For(t)
		env.AwaitHealthy()
		assert.False(t, slices.ContainsFunc(env.List(), (*v1.Sandbox).GetRecording), "the recording is gone")
		awaitCurrentList(t, env)
		env.Vars["SANDWATCH_NAMESPACE"] = env.Namespace
		env.Quota("one", cluster.Resources{"pods": "1"})
		env.Output(create("first", "-w", env.Namespace)...)
		env.Output(create("second", "-w", env.Namespace, "--detach")...)
		wait := env.Start("sandbox", "wait", "second")
		wait.AwaitOutput("exceeded quota")

		var watched []string
		cluster.Eventually(t, "one gateway to hold the watch", func() error {
			watched = slices.DeleteFunc([]string{"gateway-1", "gateway-2"}, func(gateway string) bool {
				metrics := docker.Output(compose(kubeconfig, "exec", "proxy", "wget", "-qO-", "--header", "Host: localhost", "http://"+gateway+":7700/metrics"))
				return !strings.Contains(metrics, `sandwatch_gateway_open_streams{method="WatchSandboxes"} 1`)
			})
			if len(watched) != 1 {
				return fmt.Errorf("these do: %v", watched)
			}
			return nil
		})
		docker.Output(compose(kubeconfig, "kill", watched[0]))
		require.True(t, wait.Running())
		env.Output("sandbox", "delete", "first")

		result := wait.Wait()
		assert.Zero(t, result.Code, result.Stderr)
		assert.Contains(t, result.Stderr, "Sandbox ready")
		assert.Empty(t, docker.Output(compose(kubeconfig, "ps", "--quiet", "--status", "running", watched[0])), "the other gateway served it")
	})
}
