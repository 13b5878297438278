package e2e_test

import (
	"errors"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

// Two namespaces of the lab stand for two clusters.
func TestClustersShareALogAndGoStaleAlone(t *testing.T) {
	env := harness.New(t)
	delete(env.Vars, "SANDWATCH_NAMESPACE")
	url := env.NATS().AwaitReady().URL
	env.Serve("projector", url)
	env.Serve("gateway", url, "--stale-after", "6s").AwaitReady()
	informers := map[string]*harness.Server{}
	for name, place := range map[string]*cluster.Client{"east": env.Client, "west": env.NewNamespace("west")} {
		informers[name] = env.Serve("informer", url, "--cluster", name, "--namespace", place.Namespace)
		place.AgentSandbox(cluster.Sandbox{Name: "twin", Resources: tooMuchMemory})
	}
	awaitStale := func(want map[string]bool) {
		cluster.Eventually(t, "each cluster's own staleness", func() error {
			got := map[string]bool{}
			for _, sandbox := range env.List() {
				got[sandbox.GetCluster()] = sandbox.GetStale()
			}
			if !assert.ObjectsAreEqual(want, got) {
				return errors.New(env.Run("status").Stdout)
			}
			return nil
		})
	}
	awaitStale(map[string]bool{"east": false, "west": false})
	assert.Regexp(t, "cluster east.*cluster west", env.Run("sandbox", "get", "twin").Stderr)

	informers["west"].Kill()

	awaitStale(map[string]bool{"east": false, "west": true})
	env.AwaitSaid("✗ informer (west)", "status")
	for _, args := range [][]string{{"get", "twin"}, {"get", "twin", "-o", "yaml"}, {"list"}, {"wait", "twin", "--timeout", briefWait}, {"events", "twin"}} {
		result := env.Run(append([]string{"sandbox", "--cluster", "west"}, args...)...)
		assert.Regexp(t, "(?i)stale", result.Stdout+result.Stderr, args)
	}
}

func TestAGatewayIsReadyOnlyWithTheStoreAndDrainsOnSIGTERM(t *testing.T) {
	env := harness.New(t)
	url := env.NATS().AwaitReady().URL
	gateway := env.Serve("gateway", url, "--drain", "1h")
	gateway.AwaitOutput("cannot read the store")
	assert.True(t, gateway.Unready())
	env.Serve("projector", url)
	gateway.AwaitReady()

	gateway.Signal(syscall.SIGTERM)

	cluster.Eventually(t, "the gateway to stop being ready", func() error {
		if !gateway.Unready() {
			return errors.New("it is ready")
		}
		return nil
	})
	assert.Empty(t, env.List(), "it still answers")
}
