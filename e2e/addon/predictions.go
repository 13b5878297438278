package addon

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Fate is what became of a pod that nobody changed.
type Fate string

// A pod starts later if it does so once others have ended.
const (
	StartsAtOnce Fate = "starts at once"
	StartsLater  Fate = "starts later"
	NeverStarts  Fate = "never starts"
)

// FateOf takes whether a pod had started before any other ended, and whether it ever did.
func FateOf(atOnce, ever bool) Fate {
	switch {
	case atOnce:
		return StartsAtOnce
	case ever:
		return StartsLater
	}
	return NeverStarts
}

// Predictions compares what CheckSandbox says of pods with their fates.
type Predictions struct {
	t       *testing.T
	env     *harness.Env
	gateway *client.Client
	byPod   map[string]*v1.Sandbox
}

// NewPredictions takes an environment that is up.
func NewPredictions(t *testing.T, env *harness.Env) *Predictions {
	t.Helper()
	gateway, err := client.New(env.Vars["SANDWATCH_GATEWAY"])
	require.NoError(t, err)
	return &Predictions{t: t, env: env, gateway: gateway, byPod: map[string]*v1.Sandbox{}}
}

func (p *Predictions) check(name string, labels map[string]string, spec corev1.PodSpec) *v1.Sandbox {
	p.t.Helper()
	manifest, err := json.Marshal(cluster.Object{"apiVersion": "v1", "kind": "Pod", "metadata": p.env.Meta(name, labels), "spec": spec})
	require.NoError(p.t, err)
	predicted, err := p.gateway.Check(p.t.Context(), &v1.CheckSandboxRequest{Manifest: string(manifest)})
	require.NoError(p.t, err)
	return predicted
}

// Await returns once a pod's prediction meets the condition. If that takes the newest objects of their kinds, the informer has all.
func (p *Predictions) Await(labels map[string]string, spec corev1.PodSpec, holds harness.Condition) {
	p.t.Helper()
	cluster.Eventually(p.t, "the informer to catch up", func() error {
		if predicted := p.check("marker", labels, spec); !holds(predicted) {
			return fmt.Errorf("%v", predicted)
		}
		return nil
	})
}

// Ask keeps the prediction for a pod that is about to be created.
func (p *Predictions) Ask(name string, labels map[string]string, spec corev1.PodSpec) {
	p.t.Helper()
	p.byPod[name] = p.check(name, labels, spec)
}

// Judge fails for the two answers that mislead, and logs how the rest agree.
func (p *Predictions) Judge(fates map[string]Fate, statuses *harness.Watch) {
	p.t.Helper()
	require.Len(p.t, fates, len(p.byPod))
	counts := map[string]int{}
	for _, name := range slices.Sorted(maps.Keys(p.byPod)) {
		predicted, fate := p.byPod[name], fates[name]
		counts[fmt.Sprint(predicted.GetVerdict(), ", and it ", fate)]++
		misleading := v1.Verdict_VERDICT_NEEDS_ACTION
		if fate == NeverStarts {
			misleading = v1.Verdict_VERDICT_PROGRESSING
		}
		assert.NotEqual(p.t, misleading, predicted.GetVerdict(), "%s %s, and check said %v\n%s", name, fate, predicted, statuses.History(name))
		if fate == NeverStarts && predicted.GetVerdict() != v1.Verdict_VERDICT_NEEDS_ACTION {
			p.t.Logf("%s %s, and check said %v\n%s", name, fate, predicted.GetBlockers(), statuses.History(name))
		}
	}
	for _, outcome := range slices.Sorted(maps.Keys(counts)) {
		p.t.Logf("check said %s: %d", outcome, counts[outcome])
	}
}
