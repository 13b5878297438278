package gateway_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
	"github.com/sandwatch/sandwatch/services/projector"
)

// refusedSince is the story of a pod that the scheduler refused when it was made.
func refusedSince(ago time.Duration, name string, shape uint64) (*facttest.Story, *facttest.Pod) {
	story := facttest.New("team", name)
	story.Now = time.Now().Add(-ago).Truncate(time.Second)
	pod := story.Pod("workload", nil, func(pod *v1.PodState) { pod.Shape = shape })
	story.Add(&v1.Fact{Object: pod.Ref, Body: &v1.Fact_Fit{Fit: &v1.NodeFit{
		Requests: map[string]int64{"memory": 1}, TotalNodes: 3, Groups: []*v1.NodeGroup{{Nodes: 3, Allocatable: map[string]int64{"memory": 2}}},
	}}})
	return story, pod.Unschedulable(facttest.NoMemory).Event("FailedScheduling", "", facttest.NoMemory)
}

// startWithHistory has ten starts of shape 1 that took ten minutes, and ten of shape 2 that took 20 seconds.
func startWithHistory(t *testing.T) *replicas {
	r := startReplicas(t)
	var stories []*facttest.Story
	for i := range 20 {
		story, pod := refusedSince(time.Hour, fmt.Sprint("earlier-", i), uint64(1+i%2))
		story.Wait([]time.Duration{10 * time.Minute, 20 * time.Second}[i%2])
		pod.Ready().Delete()
		stories = append(stories, story)
	}
	r.tell(stories...)
	t.Cleanup(service.Start(t.Context(), func(ctx context.Context) {
		for service.Sleep(ctx, 50*time.Millisecond) {
			_ = r.bus.Store.SendHeartbeat(&storev1.Heartbeat{Cluster: "default", SentAt: timestamppb.Now()})
		}
	}).Stop)
	r.eventually(func(c *assert.CollectT) {
		for _, gateway := range r.clients {
			list, err := gateway.List(t.Context(), &v1.Filter{})
			require.NoError(c, err)
			require.False(c, list.GetStale())
		}
	})
	return r
}

func TestEveryReplicaGivesTheSameEstimateBeforeAndAfterARebuild(t *testing.T) {
	r := startWithHistory(t)
	slow, _ := refusedSince(time.Minute, "slow", 1)
	late, _ := refusedSince(time.Minute, "late", 2)
	r.tell(slow, late)

	requireEstimates := func(from uint64) {
		for _, gateway := range r.clients {
			r.eventually(func(c *assert.CollectT) {
				list, err := gateway.List(t.Context(), &v1.Filter{})
				require.NoError(c, err)
				require.GreaterOrEqual(c, list.GetRevision(), from)
				require.Equal(c, []string{"team/late", "team/slow"}, places(list.GetSandboxes()))
				assert.True(c, list.GetSandboxes()[0].GetUnusuallyLong())
				assert.Nil(c, list.GetSandboxes()[0].GetEstimate())
				estimate := list.GetSandboxes()[1].GetEstimate()
				assert.InDelta(c, time.Until(slow.Now.Add(10*time.Minute)).Seconds(), estimate.GetMedianSeconds(), 2)
				assert.EqualValues(c, 10, estimate.GetSamples())
			})
		}
	}
	requireEstimates(0)
	_, err := projector.Rebuild(t.Context(), r.bus, func(string, uint64, uint64) {})
	require.NoError(t, err)
	rebuilt, err := r.bus.Store.Active(t.Context())
	require.NoError(t, err)
	requireEstimates(rebuilt.Generation)
}

func TestAWatchOfOneNameIsToldWhenTimeAloneChangesItsEstimate(t *testing.T) {
	r := startWithHistory(t)
	slow, _ := refusedSince(time.Minute, "slow", 1)
	soon, _ := refusedSince(17*time.Second, "soon", 2)
	r.tell(slow, soon)

	next := r.watchOn(0, &v1.Filter{Name: "soon"}, 0)
	first := next()
	for seen := first.GetSandboxes(); len(seen) == 0 || !seen[0].GetUnusuallyLong(); {
		require.Less(t, time.Since(soon.Now), time.Minute, "it was last sent as %v", first)
		if seen = next().GetSandboxes(); len(seen) > 0 {
			assert.Equal(t, first.GetSandboxes()[0].GetRevision(), seen[0].GetRevision())
		}
	}

	// A client that resumes has an old estimate of a sandbox that has not changed.
	resumed := r.watchOn(1, &v1.Filter{Name: "slow"}, first.GetRevision())()
	require.Len(t, resumed.GetSandboxes(), 1)
	assert.NotNil(t, resumed.GetSandboxes()[0].GetEstimate())
	assert.Empty(t, r.watchOn(1, &v1.Filter{Name: "slow", Workspace: "other"}, first.GetRevision())().GetSandboxes())
}

func TestAStaleSandboxHasNoEstimate(t *testing.T) {
	r := startReplicas(t)
	for i := range 10 {
		story, pod := refusedSince(time.Hour, fmt.Sprint("earlier-", i), 1)
		story.Wait(10 * time.Minute)
		pod.Ready()
		r.tell(story)
	}
	story, _ := refusedSince(time.Minute, "unheard", 1)
	r.tell(story)

	list, err := r.clients[0].List(t.Context(), &v1.Filter{Name: "unheard"})
	require.NoError(t, err)
	assert.True(t, list.GetSandboxes()[0].GetStale())
	assert.Nil(t, list.GetSandboxes()[0].GetEstimate())
}
