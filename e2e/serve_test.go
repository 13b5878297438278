package e2e_test

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

func TestEachServiceRunsAloneAgainstAnOutsideNATS(t *testing.T) {
	env := harness.New(t)
	url := env.NATS().AwaitReady().URL
	// Against the flow of data, so that none can rely on another having started.
	services := []*harness.Server{env.Serve("gateway", url), env.Serve("projector", url), env.Serve("informer", url)}
	env.OpenShell(cluster.Sandbox{Name: "big", Resources: tooMuchMemory})

	for _, service := range services {
		service.AwaitReady()
		service.Get("/healthz")
		assert.Contains(t, service.Get("/metrics"), "go_goroutines")
	}
	env.Await("big", harness.Cause("insufficient_memory"))
	env.AwaitHealthy()
	assert.False(t, env.Get("big").GetStale())
	for _, service := range services {
		service.Stop()
	}
}

func TestAnUndecodableMessageIsCountedLoggedSkippedAndKept(t *testing.T) {
	env := harness.New(t)
	url := env.NATS().AwaitReady().URL
	projector := env.Serve("projector", url).AwaitReady()
	env.Serve("informer", url)
	env.Serve("gateway", url).AwaitReady()
	conn, err := nats.Connect(url)
	require.NoError(t, err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	require.NoError(t, err)

	ack, err := js.Publish(t.Context(), "sandwatch.facts.default."+env.Namespace+".after", []byte("not a fact"))
	require.NoError(t, err)
	env.AgentSandbox(cluster.Sandbox{Name: "after", Resources: tooMuchMemory})

	env.Await("after", harness.Cause("insufficient_memory"))
	// A slow projector is given the message again, and counts it again.
	assert.Regexp(t, `(?m)^sandwatch_\w*undecodable\w* [1-9]`, projector.Get("/metrics"))
	assert.Regexp(t, regexp.MustCompile(fmt.Sprintf(`decode.*position\W+%d\b`, ack.Sequence)), projector.Result().Stderr)
	assert.Contains(t, env.Output("export", "after"), "Insufficient memory")
	stream, err := js.Stream(t.Context(), ack.Stream)
	require.NoError(t, err)
	kept, err := stream.GetMsg(t.Context(), ack.Sequence)
	require.NoError(t, err)
	assert.Equal(t, "not a fact", string(kept.Data))
}
