package e2e_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const supervised = `
templates:
  default: {supervisor: {containers: [{name: supervisor, command: [sleep, "3600"]}]}}
  alone: {}
`

func TestDefaultRequestsGiveWayToALimitRange(t *testing.T) {
	for name, bounds := range map[string]cluster.Object{
		"with a higher minimum":      {"min": cluster.Resources{"cpu": "100m", "memory": "200Mi"}},
		"with a lower default limit": {"default": cluster.Resources{"memory": "64Mi"}},
	} {
		t.Run(name, func(t *testing.T) {
			env := harness.New(t)
			bounds["type"], bounds["max"] = "Container", cluster.Resources{"memory": "1Gi"}
			env.Create("v1", "LimitRange", env.Meta("range", nil), cluster.Object{"spec": cluster.Object{"limits": []cluster.Object{bounds}}})
			upWithProvisioner(env)

			asked := env.Run(create("asked", "--memory", "2Gi")...)
			assert.Equal(t, 3, asked.Code, "what the user asks for does not give way")
			assert.Contains(t, asked.Stderr, "maximum memory usage per Container is 1Gi")
			assert.NotContains(t, asked.Stderr, "50m")

			plain := env.Run(create("plain")...)
			assert.Zero(t, plain.Code, plain.Stderr)
		})
	}
}

func TestPodsThatTogetherExceedTheWholeQuotaDoNotWaitForEachOther(t *testing.T) {
	for name, quota := range map[string]cluster.Resources{"of pods": {"pods": "1"}, "of memory": {"requests.memory": "200Mi"}} {
		t.Run(name, func(t *testing.T) {
			env := harness.New(t)
			upWithProvisioner(env, "--config", env.File("config.yaml", supervised))
			env.Quota("small", quota)

			result := env.Run(create("pair")...)

			assert.Equal(t, 3, result.Code)
			assert.Contains(t, result.Stderr, "together ask for more than the whole quota")
			assert.Empty(t, env.Pods())
		})
	}
}

func TestTwoSupervisedSandboxesDoNotSplitTheRoomForOne(t *testing.T) {
	env := harness.New(t)
	upWithProvisioner(env, "--config", env.File("config.yaml", supervised))
	env.Quota("two", cluster.Resources{"pods": "2"})
	env.Output(create("first", "--template", "alone")...)
	env.Output(create("second", "--template", "alone")...)
	env.Output(create("a", "--detach")...)
	env.Output(create("b", "--detach")...)
	env.Await("a", harness.Cause("quota_exceeded"))
	env.Await("b", harness.Cause("quota_exceeded"))

	env.Output("sandbox", "delete", "first")
	var ahead string
	cluster.Eventually(t, "one of them to get a pod", func() error {
		for _, sandbox := range env.List() {
			if name := sandbox.GetName(); (name == "a" || name == "b") && len(sandbox.GetPods()) > 0 {
				ahead = sandbox.GetName()
				return nil
			}
		}
		return assert.AnError
	})
	env.Output("sandbox", "delete", "second")

	env.Await(ahead, harness.Phase(v1.Phase_PHASE_READY))
	assert.Len(t, env.List("--blocked"), 1)
}

func TestACreateEndsWhenItsPodIsDeletedInTheCluster(t *testing.T) {
	env := harness.New(t)
	upWithProvisioner(env)
	waiting := env.Start(create("big", "--memory", "900Gi")...)
	waiting.AwaitOutput("Waiting to be scheduled")
	require.Len(t, env.Pods(), 1)

	env.DeletePod(env.Pods()[0].Name)

	result := waiting.Wait()
	assert.Equal(t, 3, result.Code)
	assert.Contains(t, result.Stderr, "was deleted in the cluster")
	assert.Equal(t, v1.Phase_PHASE_ERROR, env.Get("big").GetPhase())
}
