package eventlog_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

// interleave appends Events of each sandbox by turns, and returns the keys and the whole log.
func interleave(t *testing.T, log *eventlog.Log, sandboxes, each, bytes int) (keys []*v1.SandboxKey, facts []*v1.Fact) {
	var stories []*facttest.Story
	for n := range sandboxes {
		story := facttest.New(fmt.Sprint("team.", n%2), fmt.Sprint("box-", n))
		for pod := story.Pod(v1.RoleWorkload, nil); len(story.Facts) < each; {
			pod.Event("Note", "", strings.Repeat("z", bytes))
		}
		stories, keys = append(stories, story), append(keys, story.Key)
	}
	for i := range each * sandboxes {
		facts = append(facts, stories[i%sandboxes].Facts[i/sandboxes])
	}
	_, errs := log.AppendAll(t.Context(), facts)
	require.Empty(t, errs)
	return keys, facts
}

func TestASelectionComesInTheLogsOrderHoweverItIsRead(t *testing.T) {
	log := bustest.Start(t).Log
	keys, facts := interleave(t, log, 40, 40, 10)
	const after, through = 11, 1500
	for name, c := range map[string]struct {
		namespaces []string
		keys       []*v1.SandboxKey
	}{
		"nothing":                          {},
		"by gets":                          {keys: keys[:2]},
		"by gets and then a consumer":      {keys: keys[:8]},
		"by a consumer":                    {keys: keys[:36]},
		"a namespace, and keys in and out": {namespaces: []string{"team.1"}, keys: keys[:2]},
	} {
		selection, selected := eventlog.Select("default", c.namespaces...), map[string]bool{}
		for _, key := range c.keys {
			selection.Add(key)
			selected[key.GetId()] = true
		}
		var want, got []uint64
		for position := uint64(after + 1); position <= through; position++ {
			if key := facts[position-1].GetKey(); selected[key.GetId()] || len(c.namespaces) > 0 && key.GetNamespace() == c.namespaces[0] {
				want = append(want, position)
			}
		}
		for fact, err := range log.Read(t.Context(), selection, after, through) {
			require.NoError(t, err, name)
			got = append(got, fact.GetPosition())
		}
		assert.Equal(t, want, got, name)
	}
}

func TestAReadGoesOnWhenNATSHasRemovedItsConsumer(t *testing.T) {
	b := bustest.Start(t)
	_, facts := interleave(t, b.Log, 1, 100, 30<<10)
	js, err := jetstream.New(b.Conn)
	require.NoError(t, err)
	stream, err := js.Stream(t.Context(), "SANDWATCH")
	require.NoError(t, err)

	var read uint64
	for fact, err := range b.Log.Read(t.Context(), eventlog.Select("", ""), 0, uint64(len(facts))) {
		require.NoError(t, err)
		read++
		require.Equal(t, read, fact.GetPosition())
		if read == 1 {
			for name := range stream.ConsumerNames(t.Context()).Name() {
				require.NoError(t, stream.DeleteConsumer(t.Context(), name))
			}
		}
	}
	assert.EqualValues(t, len(facts), read)
}

func TestASelectionGoesOnPastTheEndOfAReplicaThatIsBehind(t *testing.T) {
	b := bustest.Start(t)
	keys, _ := interleave(t, b.Log, 6, 1, 10)
	js, err := jetstream.New(b.Conn)
	require.NoError(t, err)
	first := eventlog.SubjectOf(keys[0])
	withASandbox := eventlog.Select("default", "team.0")
	withASandbox.Add(keys[5])

	for selection, want := range map[*eventlog.Selection][]uint64{
		eventlog.Select("", ""):              {1, 2, 3, 4, 5, 6},
		eventlog.Select("default", "team.0"): {1, 3, 5},
		withASandbox:                         {1, 3, 5, 6},
	} {
		var got []uint64
		for fact, err := range eventlog.New(&laggingReplicas{js, []string{first, first}}).Read(t.Context(), selection, 0, 6) {
			require.NoError(t, err)
			got = append(got, fact.GetPosition())
		}
		assert.Equal(t, want, got)
	}
}
