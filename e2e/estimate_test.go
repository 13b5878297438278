package e2e_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestADozenSandboxesThatWaitTheirTurnGiveTheNextOneItsEstimate(t *testing.T) {
	const lanes, rounds, turn, firstPort = 4, 3, 8 * time.Second, 18650
	// Kubernetes' times are whole seconds, in each of the steps.
	const rounding = 3
	env := harness.New(t)
	// An estimate falls back on the whole cluster, where other tests start sandboxes too.
	server := env.Up("--namespace", env.Namespace)
	name := func(round, lane int) string { return fmt.Sprintf("turn-%d-%d", round, lane) }
	// A host port holds one sandbox at a time, as a full node would, and leaves the node to other tests.
	create := func(round, lane int) {
		env.AgentSandbox(cluster.Sandbox{Name: name(round, lane), Edit: func(pod *corev1.PodSpec) {
			pod.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 80, HostPort: int32(firstPort + lane)}}
		}})
	}
	isWaiting := harness.Verdict(v1.Verdict_VERDICT_WAITING)
	for lane := range lanes {
		create(0, lane)
		env.Await(name(0, lane), harness.Ready)
	}
	var took []float64
	for round := 1; round <= rounds; round++ {
		for lane := range lanes {
			create(round, lane)
		}
		if round == 1 {
			assert.Nil(t, env.Await(name(round, 0), isWaiting).GetEstimate(), "fewer than 10 have started")
		}
		time.Sleep(turn) // It is the wait that they are to learn.
		for lane := range lanes {
			env.DeleteSandbox(name(round-1, lane))
		}
		for lane := range lanes {
			ready := env.Await(name(round, lane), harness.Ready)
			took = append(took, ready.GetReadyAt().AsTime().Sub(ready.GetCreatedAt().AsTime()).Seconds())
		}
	}

	next := name(rounds+1, 0)
	predicted := awaitPrediction(t, env, v1.Verdict_VERDICT_WAITING, "host_port", "-f", env.File("next.yaml", fmt.Sprintf(
		`{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: %q, ports: [{containerPort: 80, hostPort: %d}]}]}}`, cluster.WorkloadImage, firstPort)))
	assert.GreaterOrEqual(t, float64(predicted.GetEstimate().GetMedianSeconds()), slices.Min(took)-rounding)
	assert.LessOrEqual(t, float64(predicted.GetEstimate().GetMedianSeconds()), slices.Max(took)+rounding)
	wait := env.Start("sandbox", "wait", next)
	create(rounds+1, 0)
	env.Await(next, isWaiting)
	asked := time.Now()
	sandbox := env.Get(next)
	estimate, created := sandbox.GetEstimate(), sandbox.GetCreatedAt().AsTime()
	require.NotNil(t, estimate, "after %s", time.Since(created))
	t.Logf("they took %v; after %s: %v", took, asked.Sub(created), estimate)
	assert.GreaterOrEqual(t, time.Since(created).Seconds()+float64(estimate.GetMedianSeconds()), slices.Min(took)-rounding)
	assert.LessOrEqual(t, asked.Sub(created).Seconds()+float64(estimate.GetMedianSeconds()), slices.Max(took)+rounding)
	assert.GreaterOrEqual(t, estimate.GetP90Seconds(), estimate.GetMedianSeconds())
	assert.GreaterOrEqual(t, int(estimate.GetSamples()), lanes*rounds)

	// Its turn never comes, and nothing about it changes.
	wait.AwaitOutput("unusually long")
	assert.Regexp(t, `usually \d+s more; 9 in 10 within \w+ \(from \d+ like it\)`, wait.Result().Stderr)
	server.Stop()
	server.Restart()
	assert.Nil(t, env.Await(next, (*v1.Sandbox).GetUnusuallyLong).GetEstimate())
	assert.Contains(t, env.Output("sandbox", "get", next), "unusually long")
}
