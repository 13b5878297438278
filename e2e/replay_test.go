package e2e_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// differenceBetween leaves out revisions, which belong to one generation of the store, and estimates, which only a gateway gives.
func differenceBetween(want, got []*v1.Sandbox) error {
	if !slices.Equal(harness.Names(want), harness.Names(got)) {
		return fmt.Errorf("want %v, got %v", harness.Names(want), harness.Names(got))
	}
	for i := range want {
		want[i].Revision, got[i].Revision = 0, 0
		if !harness.EqualButForEstimates(want[i], got[i]) {
			return fmt.Errorf("want %v\ngot  %v", want[i], got[i])
		}
	}
	return nil
}

func TestLiveRebuiltAndReplayedStatusesAreEqualForEveryScene(t *testing.T) {
	env := harness.Exclusive(t)
	nats := env.NATS().AwaitReady()
	env.Serve("projector", nats.URL).AwaitReady()
	informer := env.Serve("informer", nats.URL).AwaitReady()
	env.Serve("gateway", nats.URL, "--stale-after", "1h").AwaitReady()
	env.Nodes.PastScene()
	env.OpenShellScene()
	env.Await("healthy", harness.Ready)
	env.Await("typo", harness.Cause("image_library_namespace"))
	env.Await("local-only", harness.Cause("image_localhost_registry"))
	env.Nodes.SandboxwichScene()
	env.AgentSandboxScene()
	env.Await("canary", harness.Cause("insufficient_cpu"))
	env.Await("over-quota", harness.Cause("quota_exceeded"))
	env.Await("suspended", harness.Phase(v1.Phase_PHASE_STOPPED))
	// The cluster goes on retrying, and the comparison needs a log that stands still.
	informer.Signal(os.Interrupt)
	informer.Wait()

	export := env.File("export.jsonl", env.Output("export"))
	offline := env.ParseSandboxes(env.Output("replay", "--file", export, "--gateway", "http://127.0.0.1:1", "-o", "json"))
	require.Len(t, offline, 10)
	cluster.Eventually(t, "the live statuses", func() error { return differenceBetween(offline, env.List("--deleted")) })
	assert.NoError(t, differenceBetween(offline, env.ParseSandboxes(env.Output("replay", "-o", "json"))))
	for _, sandbox := range offline {
		alone := env.File("one.jsonl", env.Output("export", sandbox.GetName()))
		assert.NoError(t, differenceBetween([]*v1.Sandbox{sandbox}, env.ParseSandboxes(env.Output("replay", "--file", alone, "-o", "json"))))
	}

	before := env.Get("canary").GetRevision()
	env.Output("rebuild", "--nats", nats.URL)
	env.Await("canary", func(s *v1.Sandbox) bool { return s.GetRevision() > before })
	assert.NoError(t, differenceBetween(offline, env.List("--deleted")))
}

func TestARolledBackSupervisorsWaitOutlivesItsPodsAndEvents(t *testing.T) {
	env := harness.New(t)
	upWithProvisioner(env, "--config", env.File("config.yaml", fmt.Sprintf(`
templates:
  default:
    workload: {containers: [{name: agent}]}
    supervisor: {containers: [{name: supervisor, image: %q, resources: {requests: {memory: 900Gi}}}]}
`, cluster.BootstrapImage)))
	startedAt := time.Now()
	creating := env.Start(create("canary", "--timeout", "20s", "--rollback")...)
	blocked := env.Await("canary", harness.Cause("insufficient_memory"))
	following := env.Start("sandbox", "events", "canary", "--follow")
	require.Equal(t, 4, creating.Wait().Code)
	env.Await("canary", harness.Phase(v1.Phase_PHASE_DELETED))
	env.Kubectl("delete", "events", "--all", "--namespace", env.Namespace)
	require.Empty(t, env.Pods())

	text := env.Output("sandbox", "events", "canary")
	assert.Regexp(t, `(?s)\[supervisor\] Blocked at schedule.*rolled back.*\[supervisor\] Still blocked at the end, after \d+s \(insufficient_memory\)`, text)
	assert.Contains(t, text, "Insufficient memory")
	timeline := &v1.StreamTimelineResponse{}
	require.NoError(t, protojson.Unmarshal([]byte(env.Output("sandbox", "events", "canary", "-o", "json")), timeline))
	end := slices.IndexFunc(timeline.GetEntries(), func(e *v1.TimelineEntry) bool { return e.GetKind() == v1.EntryKind_ENTRY_KIND_NEVER_CLEARED })
	require.GreaterOrEqual(t, end, 0)
	took := timeline.GetEntries()[end].GetTook().AsDuration()
	assert.Positive(t, took)
	assert.Less(t, took, time.Since(startedAt)+time.Second, "Kubernetes cuts its times to the second")
	following.AwaitOutput("Now deleted")
	assert.Equal(t, 1, strings.Count(following.Result().Stdout, "Still blocked at the end"))

	whileBlocked := blocked.GetObservedAt().AsTime().Format(time.RFC3339Nano)
	then := env.ParseSandboxes(env.Output("replay", "canary", "--until", whileBlocked, "-o", "json"))
	require.Len(t, then, 1)
	assert.Equal(t, v1.Phase_PHASE_PROVISIONING, then[0].GetPhase())
	assert.Equal(t, "supervisor", harness.Blocker(then[0], "insufficient_memory").GetRole())
	assert.Regexp(t, `Waiting to be scheduled \(\d+s\)`, env.Output("replay", "canary", "--until", whileBlocked))
	t.Log(text)
}

func TestARecordingPlaysIntoAnOutsideNATSAndACopyOfItsDataRestoresEverything(t *testing.T) {
	env := harness.New(t)
	delete(env.Vars, "SANDWATCH_NAMESPACE")
	nats := env.NATS().AwaitReady()
	// The player comes first, as it may under Compose, and waits for the projector.
	player := env.Serve("informer", nats.URL, "--recording")
	projector, gateway := env.Serve("projector", nats.URL), env.Serve("gateway", nats.URL)
	player.AwaitReady()
	gateway.AwaitReady()
	env.Await("canary", (*v1.Sandbox).GetRecording)
	awaitCurrentList(t, env)
	statuses, export := env.List("--deleted"), env.Output("export")
	for _, server := range []*harness.Server{player, gateway, projector, nats} {
		server.Signal(os.Interrupt)
		server.Wait()
	}

	backup := t.TempDir()
	require.NoError(t, os.CopyFS(backup, os.DirFS(nats.Data)))
	require.NoError(t, os.RemoveAll(nats.Data))
	require.NoError(t, os.CopyFS(nats.Data, os.DirFS(backup)))
	for _, server := range []*harness.Server{nats, projector, gateway, player} {
		server.Restart()
	}

	env.Await("canary", (*v1.Sandbox).GetRecording)
	awaitCurrentList(t, env)
	assert.NoError(t, differenceBetween(statuses, env.List("--deleted")))
	assert.Equal(t, export, env.Output("export"), "playing again adds nothing")
	assert.Contains(t, env.Output("rebuild", "--verify", "--nats", nats.URL), "No differences")
}

// awaitCurrentList waits until no namespace is stale. One that is behind may have no sandbox yet to show it.
func awaitCurrentList(t *testing.T, env *harness.Env) {
	t.Helper()
	cluster.Eventually(t, "a list that is not stale", func() error {
		if result := env.Run("sandbox", "list"); result.Code != 0 || strings.Contains(result.Stderr, "stale") {
			return errors.New(result.Stderr)
		}
		return nil
	})
}
