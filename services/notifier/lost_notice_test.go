package notifier_test

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
)

func TestAPodThatLeavesAndComesBackIsToldUnderANewID(t *testing.T) {
	r, to := newRig(t), newHook(t)
	r.notifier(to.rule("platform", shortWait))
	s := r.stuck("team", "x")
	want := []string{noMemory}
	to.await("x", want...)
	for range 2 {
		s.pod.Leave()
		r.publish(s.Story)
		eventually(t, func(c *assert.CollectT) {
			stored, err := r.Store.Notices().Get(t.Context(), "webhook-platform", s.Key)
			require.NoError(c, err)
			assert.Empty(c, stored.Notice.GetId())
		})
		s.pod.Publish()
		r.publish(s.Story)
		want = append(want, "cleared", noMemory)
		to.await("x", want...)
	}
}

// oweForDays leaves a sandbox's blocked notice undelivered for two days, with no notifier running and the receiver failing.
func (r *rig) oweForDays(to *hook) stuck {
	to.status.Store(http.StatusServiceUnavailable)
	running, s := r.notifier(to.rule("platform", shortWait)), r.stuck("team", "x")
	eventually(r.t, func(c *assert.CollectT) { assert.NotEmpty(c, to.about("x")) })
	running.Stop()
	stored, err := r.Store.Notices().Get(r.t.Context(), "webhook-platform", s.Key)
	require.NoError(r.t, err)
	stored.Notice.DecidedAt, stored.Notice.ClaimedBy = timestamppb.New(time.Now().Add(-48*time.Hour)), ""
	_, err = r.Store.Notices().Put(r.t.Context(), "webhook-platform", s.Key, stored.Notice, stored.Revision)
	require.NoError(r.t, err)
	return s
}

func TestABlockerThatOutlastsALongOutageIsStillTold(t *testing.T) {
	r, to := newRig(t), newHook(t)
	r.oweForDays(to)
	before := len(to.about("x"))
	r.notifier(to.rule("platform", shortWait))
	eventually(t, func(c *assert.CollectT) { assert.Greater(c, len(to.about("x")), before+1) })
	to.status.Store(0)
	assert.Equal(t, to.about("x")[0].id, to.await("x", noMemory)[0].id)
}

func TestAnOldNoticeThatNoLongerHoldsIsTriedBeforeItIsGivenUp(t *testing.T) {
	r, to := newRig(t), newHook(t)
	s := r.oweForDays(to)
	s.pod.Delete()
	r.publish(s.Story)
	r.awaitFolded()
	before := len(to.about("x"))
	r.notifier(to.rule("platform", shortWait))
	eventually(t, func(c *assert.CollectT) {
		var kinds []string
		for _, call := range to.about("x")[before:] {
			kinds = append(kinds, call.kind)
		}
		// It is tried until the notifier has loaded the statuses.
		assert.Equal(c, []string{"blocked", "cleared"}, slices.Compact(kinds))
	})
}
