package history_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/history"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

func TestACheckpointsOnsetsAreFilteredAsItsOtherFactsAre(t *testing.T) {
	s := facttest.New("team", "x")
	pod := s.Pod("workload", nil).Unschedulable(facttest.NoMemory)
	s.Wait(time.Minute)
	pod.Ready()
	evidence := &v1.Evidence{}
	for _, fact := range s.Facts {
		fold.Merge(evidence, fact)
	}
	require.Contains(t, evidence.String(), "Insufficient memory")
	filtered := func(keep func(*v1.Fact) bool) *v1.Evidence {
		facts, err := history.Collect(history.Filter(history.Of([]*v1.Fact{{Key: s.Key, Body: &v1.Fact_Checkpoint{Checkpoint: evidence}}}), keep))
		require.NoError(t, err)
		return facts[0].GetCheckpoint()
	}

	assert.True(t, proto.Equal(evidence, filtered(func(*v1.Fact) bool { return true })))
	assert.NotContains(t, filtered(func(fact *v1.Fact) bool { return fact.GetPod().GetNode() != "" }).String(), "Insufficient memory")
}
