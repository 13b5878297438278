package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

func TestATenantsEventsBearOnlyOnItsOwnNamespace(t *testing.T) {
	env := harness.New(t)
	env.Up()
	other := env.NewNamespace("other")
	victim := env.AwaitPod(env.AgentSandbox(cluster.Sandbox{Name: "big", Resources: tooMuchMemory}).Object)
	other.AgentSandbox(cluster.Sandbox{Name: "big", Resources: tooMuchMemory})
	env.Await("big", needsAction)
	watch := env.Watch()

	// The API server lets an Event with an eventTime name an object in any namespace.
	_, err := other.Core.Events(other.Namespace).Create(t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "forged"},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: victim.Namespace, Name: victim.Name, UID: victim.UID},
		EventTime:      metav1.NowMicro(), ReportingController: "cluster-autoscaler", ReportingInstance: "a", Action: "ScaleUp",
		Type: corev1.EventTypeNormal, Reason: "TriggeredScaleUp", Message: "pod triggered scale-up: [{forged 1->2 (max: 3)}]",
	}, metav1.CreateOptions{})
	require.NoError(t, err)

	// Both pods have one shape, so they are answered together.
	theirs := env.For(t)
	theirs.Vars["SANDWATCH_NAMESPACE"] = other.Namespace
	theirs.Await("big", isUnknown, explains("has not yet said"))
	env.RecordEvent(victim, "test", corev1.EventTypeWarning, "Marker", "this comes after the forgery")
	env.Await("big", needsAction, harness.Cause("unknown"))

	assert.False(t, watch.History("big").Ever(isUnknown) || watch.History("big").Ever(isWaiting), watch.History("big"))
	assert.NotContains(t, env.Output("sandbox", "events", "big"), "forged")
	dump := env.File("dump.json", env.Kubectl("get", "nodes,pods,events", "--all-namespaces", "-o", "json"))
	verdicts := map[string]string{}
	for _, sandbox := range env.ParseSandboxes(env.Run("explain", dump, "-o", "json").Stdout) {
		verdicts[sandbox.GetNamespace()] = sandbox.GetVerdict().String()
	}
	assert.Equal(t, "VERDICT_NEEDS_ACTION", verdicts[env.Namespace])
	assert.Equal(t, "VERDICT_UNKNOWN", verdicts[other.Namespace])
}

func TestLargeEventsHarmNobodyWhereNATSTakesOnly64KB(t *testing.T) {
	env := harness.New(t)
	nats := env.NATS("--config", env.File("nats.conf", "max_payload: 64KB")).AwaitReady()
	env.Serve("projector", nats.URL)
	gateway, informer := env.Serve("gateway", nats.URL), env.Serve("informer", nats.URL, "--namespace", env.Namespace)
	informer.AwaitReady()
	gateway.AwaitReady()
	pod := env.AwaitPod(env.AgentSandbox(cluster.Sandbox{Name: "noisy", Resources: tooMuchMemory}).Object)

	// Together these are more than one page of a list may hold.
	for n := range 30 {
		env.RecordEvent(pod, "test", corev1.EventTypeWarning, fmt.Sprint("Reason", n), strings.Repeat("x", 300<<10))
	}
	informer.Stop()
	informer.Restart()
	env.AgentSandbox(cluster.Sandbox{Name: "quiet", Resources: tooMuchMemory})

	env.Await("quiet", needsAction)
	noisy := env.Await("noisy", needsAction, harness.Cause("insufficient_memory"), harness.Cause("unknown"))
	assert.Contains(t, harness.Blocker(noisy, "unknown").GetMessage(), "[…cut…]")
	assert.False(t, noisy.GetStale())
	env.AwaitHealthy()
	env.Output("rebuild", "--nats", nats.URL, "--verify")
	env.Output("rebuild", "--nats", nats.URL)
}
