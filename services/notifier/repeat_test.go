package notifier_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
	"github.com/sandwatch/sandwatch/services/notifier"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

// forgetful is a receiver that must be reminded, as Alertmanager must, but far more often.
type forgetful chan receiver.Notice

func (forgetful) Traits() receiver.Traits {
	return receiver.Traits{Kind: "forgetful", Concurrency: 2, RepeatEvery: shortWait}
}

func (f forgetful) Send(ctx context.Context, notice receiver.Notice) error {
	select {
	case f <- notice:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func next[T any](t *testing.T, from <-chan T) (item T) {
	t.Helper()
	select {
	case item = <-from:
	case <-time.After(time.Minute):
		require.FailNow(t, "nothing was sent")
	}
	return item
}

func TestAnAlertIsRepeatedWithItsNewestWordsEvenWhileNATSIsAway(t *testing.T) {
	t.Parallel()
	server, to := bustest.StartRestorable(t), make(forgetful)
	r := rigOn(t, server.Bus)
	r.sendingTo(to, r.Bus)
	s := r.stuck("team", "x")
	first := next(t, to)
	require.False(t, first.Repeat)
	repeat := func() receiver.Notice {
		notice := next(t, to)
		require.Equal(t, first.ID, notice.ID)
		require.True(t, notice.Repeat)
		return notice
	}

	const newer = "0/4 nodes are available: 4 Insufficient memory."
	s.pod.Unschedulable(newer)
	r.publish(s.Story)
	for repeat().Sandbox.GetBlockers()[0].GetMessage() != newer {
	}
	server.WhileStopped(func(string) {
		for range 3 {
			repeat()
		}
	})

	s.pod.Ready()
	r.publish(s.Story)
	last := next(t, to)
	for ; !last.Cleared; last = next(t, to) {
		require.Equal(t, first.ID, last.ID)
	}
	assert.Equal(t, newer, last.Previous.GetBlockers()[0].GetMessage())
}

func TestEventsGoOnlyToTheNotifiersOwnCluster(t *testing.T) {
	r, to := newRig(t), newHook(t)
	eventsIn := func(cluster string) chan corev1.Event {
		written := make(chan corev1.Event, 10)
		apiServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
			var event corev1.Event
			assert.NoError(t, json.NewDecoder(request.Body).Decode(&event))
			written <- event
			w.Header().Set("Content-Type", "application/json")
			assert.NoError(t, json.NewEncoder(w).Encode(event))
		}))
		t.Cleanup(apiServer.Close)
		r.notifierWith(notifier.Config{
			Bus: r.Bus, Cluster: cluster, Kube: &rest.Config{Host: apiServer.URL, ContentConfig: rest.ContentConfig{ContentType: "application/json"}},
			Rules: []config.NotifyRule{{Name: "events", KubernetesEvents: true, After: new(duration.Value(shortWait))}, to.rule("hook", shortWait)},
		})
		return written
	}
	own, other := eventsIn("default"), eventsIn("edge")
	story := facttest.New("team", "x")
	sandbox := story.Sandbox(&v1.Identity{Platform: "test"})
	story.Pod(v1.RoleWorkload, sandbox.Ref).Unschedulable(facttest.NoMemory)
	r.publish(story)

	about := next(t, own).InvolvedObject
	assert.Equal(t, []string{"Sandbox", "team", "x", sandbox.Ref.GetUid()}, []string{about.Kind, about.Namespace, about.Name, string(about.UID)})
	r.settle(to)
	assert.Empty(t, other)
}

// eventful is a receiver that is served as Kubernetes Events are.
type eventful struct{ forgetful }

func (eventful) Traits() receiver.Traits { return (*receiver.Events)(nil).Traits() }

func TestAnEventFollowsABlockedPodThatIsReplaced(t *testing.T) {
	r, to := newRig(t), make(forgetful)
	story := facttest.New("team", "x")
	set := story.Object(v1.ObjectKind_OBJECT_KIND_STATEFUL_SET, "x")
	story.Add(&v1.Fact{Object: set, Body: &v1.Fact_Sandbox{Sandbox: &v1.SandboxState{
		Identity: &v1.Identity{Platform: "test"}, RecreatesFailedPod: true, Controller: &v1.ControllerState{WantedPods: 1, Pods: 1},
	}}})
	blockedPod := func() *facttest.Pod {
		return story.Pod(v1.RoleWorkload, set, func(pod *v1.PodState) {
			pod.Controller = &v1.PodController{Kind: set.GetKind(), Name: set.GetName()}
		}).Unschedulable(facttest.NoMemory)
	}
	old := blockedPod()
	r.publish(story)
	running := r.sendingTo(eventful{to}, r.Bus)
	first := next(t, to)
	require.Equal(t, old.Ref.GetUid(), first.Object.GetUid())

	// A notifier that saw the moment without a pod would clear it, and tell it anew.
	running.Stop()
	story.Wait(time.Second)
	old.Delete()
	replacement := blockedPod()
	r.publish(story)
	r.awaitFolded()
	r.sendingTo(eventful{to}, r.Bus)

	moved := next(t, to)
	assert.Equal(t, []string{first.ID, replacement.Ref.GetUid()}, []string{moved.ID, moved.Object.GetUid()})
	assert.True(t, moved.Repeat, "an Event of that name is patched")
}
