package projector

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
)

func describe(batch []*backlogEntry) (updates []string) {
	for _, entry := range batch {
		updates = append(updates, fmt.Sprint(entry.subject(), " ", len(entry.messages)))
	}
	return updates
}

func TestNoBatchWaitsForAnUpdateThatIsSlowToFold(t *testing.T) {
	a := newArrivals()
	a.arrive("c.noisy.1slow", slowBatchFacts)
	a.arrive("c.noisy.2slow", 1)
	a.arrive("c.other.slow", 1)
	a.arrive("c.quiet.1", 1)
	assert.Equal(t, []string{"c.quiet.1 1"}, describe(a.next()))
	assert.Len(t, a.slowFilled, 1)

	a.arrive("c.noisy.2slow", 1)
	first := a.takeSlow(a.now)
	require.Equal(t, []string{fmt.Sprint("c.noisy.1slow ", slowBatchFacts)}, describe(first))
	assert.Equal(t, []string{"c.other.slow 1", "c.noisy.2slow 2"}, describe(a.takeSlow(a.now)), "tenants take turns, and an update takes facts until then")

	a.retry(first[0])
	assert.Empty(t, a.next())
	assert.Equal(t, first, a.takeSlow(a.now))
}

func TestAnUpdateIsSlowIfOneFactMayFillItsEvidence(t *testing.T) {
	w := newWriter(nil)
	w.recent.add("large", &store.Item{Record: &storev1.Record{Evidence: make([]byte, slowFromBytes)}})
	slow := func(subject string, facts, size int) bool {
		u := &update{}
		for i := range facts {
			u.add(eventlog.Message{Subject: subject, Position: uint64(i + 1), Size: size})
		}
		return w.isSlow(u)
	}
	assert.False(t, slow("new", 100, 1000))
	assert.True(t, slow("new", 1, 32<<10))
	assert.True(t, slow("large", 1, 1000))
}
