package faults_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// publisher stands in for the informer of a cluster that is busier than the lab can be.
type publisher struct {
	t       *testing.T
	conn    *nats.Conn
	version int
}

func newPublisher(t *testing.T, url string) *publisher {
	conn, err := nats.Connect(url, nats.Timeout(cluster.Patience))
	require.NoError(t, err)
	t.Cleanup(conn.Close)
	return &publisher{t: t, conn: conn}
}

// keepFor changes the log's retention.
func (p *publisher) keepFor(maxAge time.Duration) {
	js, err := jetstream.New(p.conn, jetstream.WithDefaultTimeout(cluster.Patience))
	require.NoError(p.t, err)
	log, err := js.Stream(p.t.Context(), "SANDWATCH")
	require.NoError(p.t, err)
	config := log.CachedInfo().Config
	config.MaxAge = maxAge
	_, err = js.UpdateStream(p.t.Context(), config)
	require.NoError(p.t, err)
}

func (p *publisher) pod(name, message string, deleted bool) {
	p.version++
	data, err := proto.Marshal(&v1.Fact{
		Key:     &v1.SandboxKey{Cluster: "busy", Namespace: "team", Id: name},
		Object:  &v1.ObjectRef{Kind: v1.ObjectKind_OBJECT_KIND_POD, Name: name, Uid: name, Role: "workload"},
		Version: fmt.Sprint(p.version), ObservedAt: timestamppb.Now(), Deleted: deleted,
		Body: &v1.Fact_Pod{Pod: &v1.PodState{Conditions: []*v1.Condition{{Type: "PodScheduled", Status: "False", Message: message}}}},
	})
	assert.NoError(p.t, err)
	msg := &nats.Msg{Subject: "sandwatch.facts.busy.team." + name, Header: nats.Header{"ce-type": {"dev.sandwatch.v1.pod"}}, Data: data}
	_, err = p.conn.RequestMsg(msg, cluster.Patience)
	assert.NoError(p.t, err)
}

func TestARebuildUnderLoadDropsNothing(t *testing.T) {
	const sandboxes, facts = 200, 8000
	env := harness.New(t)
	url := env.NATS().AwaitReady().URL
	env.Serve("projector", url)
	env.Serve("projector", url)
	var clients []*client.Client
	var watchers []*watcher
	for range 2 {
		c := connect(t, &member{Server: env.Serve("gateway", url).AwaitReady()})
		clients, watchers = append(clients, c), append(watchers, watch(t, c, nil))
	}
	writer := newPublisher(t, url)
	write := func() {
		writer.pod(fmt.Sprint("box-", writer.version%sandboxes), fmt.Sprintf("0/%d nodes are available: 1 Insufficient cpu.", writer.version), false)
	}
	for range facts {
		write()
	}
	settled := func() error {
		for i, c := range clients {
			listed, err := c.List(t.Context(), nil)
			watched, _, _ := watchers[i].state()
			newest := fmt.Sprintf("0/%d nodes", writer.version-1)
			if err != nil || len(watched) != sandboxes || !slices.EqualFunc(watched, listed.GetSandboxes(), harness.EqualButForEstimates) ||
				!slices.ContainsFunc(watched, func(s *v1.Sandbox) bool { return strings.HasPrefix(s.GetScheduling().GetMessage(), newest) }) {
				return errors.Join(fmt.Errorf("gateway %d has not settled", i), err)
			}
		}
		return nil
	}
	cluster.Eventually(t, "the first facts", settled)

	ctx, cancel := context.WithCancel(t.Context())
	var traffic sync.WaitGroup
	stopTraffic := func() { cancel(); traffic.Wait() }
	defer stopTraffic()
	repeat := func(call func()) {
		traffic.Go(func() {
			for tick := time.Tick(5 * time.Millisecond); ctx.Err() == nil; <-tick {
				call()
			}
		})
	}
	repeat(write)
	for _, c := range clients {
		seen := 0
		repeat(func() {
			sandbox, err := c.Get(t.Context(), &v1.GetSandboxRequest{Name: "box-0"})
			var version int
			_, _ = fmt.Sscanf(sandbox.GetScheduling().GetMessage(), "0/%d", &version)
			assert.NoError(t, err)
			assert.GreaterOrEqual(t, version, seen, "an answer older than the last")
			seen = version
		})
	}

	// This one cannot finish: its connection falls silent partway through the log.
	link := env.Proxy(strings.TrimPrefix(url, "nats://"))
	link.StallAfter(facts * 150)
	killed := env.Start("rebuild", "--nats", "nats://"+link.Address)
	killed.AwaitOutput("Folding the log")
	killed.Kill()
	require.NotContains(t, killed.Result().Stdout, "now serves")
	for range 2 {
		var generation uint64
		_, after, _ := strings.Cut(env.Output("rebuild", "--nats", url), "Generation ")
		_, err := fmt.Sscan(after, &generation)
		require.NoError(t, err)
		cluster.Eventually(t, "both gateways on the new generation", func() error {
			for i, w := range watchers {
				if watched, _, _ := w.state(); watched[0].GetRevision() < generation {
					return fmt.Errorf("watcher %d is not", i)
				}
			}
			return nil
		})
		assert.Contains(t, env.Output("rebuild", "--verify", "--nats", url), "No differences in 200 sandboxes")
	}
	stopTraffic()

	cluster.Eventually(t, "the last facts", settled)
	for _, w := range watchers {
		_, _, disconnections := w.state()
		assert.Zero(t, disconnections)
	}
}

func diskUse(t *testing.T, dir string) (bytes int64) {
	// Files come and go during the walk.
	require.NoError(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err == nil {
			if info, err := entry.Info(); err == nil {
				bytes += info.Size()
			}
		}
		return nil
	}))
	return bytes
}

func TestWithRetentionInSecondsASandboxSurvivesAndTheDiskStopsGrowing(t *testing.T) {
	const rounds, perRound, messageBytes = 6, 100, 30 << 10
	env := harness.New(t)
	address := harness.FreeAddress()
	_, port, _ := strings.Cut(address, ":")
	up := env.Up("--namespace", env.Namespace, "--retention", "4s", "--nats-port", port)
	env.AgentSandbox(cluster.Sandbox{Name: "old", Resources: cluster.Resources{"memory": tooMuchMemory}})
	before := env.Await("old", harness.Verdict(v1.Verdict_VERDICT_NEEDS_ACTION))
	writer, c := newPublisher(t, "nats://"+address), connect(t, &member{Server: up})

	var used []int64
	for round := range rounds {
		for i := range perRound {
			writer.pod(fmt.Sprint("churn-", round, "-", i), strings.Repeat("x", messageBytes), true)
		}
		last := &v1.GetSandboxRequest{Name: fmt.Sprint("last-", round)}
		for _, wanted := range []bool{true, false} {
			cluster.Eventually(t, "a deleted sandbox to come and expire", func() error {
				// Sent with each try, because a stall could outlast the retention and miss it.
				if wanted {
					writer.pod(last.GetName(), "", true)
				}
				if _, err := c.Get(t.Context(), last); (err == nil) != wanted {
					return errors.Join(fmt.Errorf("found is not %v", wanted), err)
				}
				return nil
			})
		}
		used = append(used, diskUse(t, up.Data))
	}

	// A round writes its text once to the log and at least twice to the store. NATS frees whole blocks, of up to 8 MiB.
	t.Log("bytes on disk after each round:", used)
	assert.Less(t, used[rounds-1], int64(rounds*perRound*messageBytes*3/2))
	// Its own facts expired long ago, so only a checkpoint can bring the sandbox into the new generation.
	// The retention grows first, or a stall of two seconds would let that expire too.
	writer.keepFor(2 * time.Minute)
	cluster.Eventually(t, "a checkpoint", func() error {
		if export := env.Output("export", "old"); !strings.Contains(export, "dev.sandwatch.v1.checkpoint") {
			return fmt.Errorf("the export is %q", export)
		}
		return nil
	})
	assert.Contains(t, env.Output("rebuild", "--nats", "nats://"+address), "into 1 sandboxes")
	assert.Contains(t, env.Output("rebuild", "--verify", "--nats", "nats://"+address), "No differences in 1 sandboxes")
	after := env.Get("old")
	assert.Equal(t, before.GetVerdict(), after.GetVerdict())
	assert.Equal(t, before.GetScheduling().GetMessage(), after.GetScheduling().GetMessage())
}
