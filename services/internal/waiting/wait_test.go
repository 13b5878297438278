package waiting

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestARebuildDoesNotLetAStaleStatusEndAWait(t *testing.T) {
	wait := Wait{Pick: func(view client.View, _ time.Duration) (*v1.Sandbox, error) { return view.Sorted()[0], nil }}
	view := client.View{}
	ends := func(revision uint64, observedAt int64, stale bool) bool {
		view.Apply(client.Update{Sandboxes: []*v1.Sandbox{
			{Id: "x", Phase: v1.Phase_PHASE_READY, Revision: revision, ObservedAt: &timestamppb.Timestamp{Seconds: observedAt}, Stale: stale},
		}})
		outcome, err := wait.Check(view, revision, 0)
		require.NoError(t, err)
		return outcome != nil
	}
	assert.False(t, ends(1, 10, true), "it is from before the wait")
	assert.False(t, ends(100, 10, true), "only its revision is new")
	assert.True(t, ends(100, 10, false), "it is vouched for again")
	assert.True(t, ends(101, 11, true), "it was observed during the wait")
}
