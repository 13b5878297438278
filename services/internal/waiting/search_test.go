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

func TestAWaitFollowsTheNewestClaimOfAName(t *testing.T) {
	claimed := func(id, attempt string, phase v1.Phase, createdAt int64) *v1.Sandbox {
		return &v1.Sandbox{Id: id, Claim: "big", Attempt: attempt, Phase: phase, CreatedAt: &timestamppb.Timestamp{Seconds: createdAt}}
	}
	var (
		waiting = claimed("big", "claim", v1.Phase_PHASE_PROVISIONING, 20)
		adopted = claimed("warm-2", "2", v1.Phase_PHASE_READY, 20)
	)
	for name, earlier := range map[string]*v1.Sandbox{
		"the earlier claim had a warm sandbox":      claimed("warm-1", "1", v1.Phase_PHASE_DELETED, 10),
		"which is still going":                      claimed("warm-1", "1", v1.Phase_PHASE_DELETING, 10),
		"the earlier claim had one of its own name": claimed("big", "1", v1.Phase_PHASE_DELETED, 10),
	} {
		search := NewSearch(0, func() (*v1.Sandbox, error) { return earlier, nil })
		pick := func(waited time.Duration, sandboxes ...*v1.Sandbox) *v1.Sandbox {
			view := client.View{}
			view.Apply(client.Update{Sandboxes: sandboxes})
			picked, err := search.Pick(view, waited)
			require.NoError(t, err)
			return picked
		}
		assert.Same(t, waiting, pick(0, earlier, waiting), name)
		assert.Nil(t, pick(time.Hour, earlier), "%s: the claim has left its key, and has not yet shown under the next", name)
		assert.Nil(t, pick(time.Hour, earlier, claimed("warm-2", "2", v1.Phase_PHASE_READY, 5)), "%s: it still has its pool's times", name)
		assert.Same(t, adopted, pick(time.Hour, earlier, adopted), name)
	}
}
