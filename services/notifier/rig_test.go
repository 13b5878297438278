package notifier_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
	"github.com/sandwatch/sandwatch/services/notifier"
	"github.com/sandwatch/sandwatch/services/projector"
)

const noCPU = "0/3 nodes are available: 3 Insufficient cpu."

// rig is a NATS with a projector, and stands in for the informer.
type rig struct {
	*bus.Bus
	t *testing.T
	// vouched is the last position that heartbeats vouch for, and behind a namespace that they leave out.
	vouched   atomic.Uint64
	behind    atomic.Value
	comparing atomic.Bool
	published map[*facttest.Story]int
}

func newRig(t *testing.T) *rig {
	t.Parallel()
	return rigOn(t, bustest.Start(t))
}

func rigOn(t *testing.T, b *bus.Bus) *rig { return rigWith(t, b, projector.Config{Bus: b}) }

func rigWith(t *testing.T, b *bus.Bus, projecting projector.Config) *rig {
	r := &rig{Bus: b, t: t, published: map[*facttest.Story]int{}}
	r.behind.Store("")
	r.run(func(ctx context.Context) { assert.NoError(t, projector.Run(ctx, projecting)) })
	r.run(func(ctx context.Context) {
		for service.Sleep(ctx, 200*time.Millisecond) {
			heartbeat := &storev1.Heartbeat{Cluster: "default", SentAt: timestamppb.Now(), Position: r.vouched.Load()}
			if namespace := r.behind.Load().(string); namespace != "" {
				heartbeat.Gaps = []*storev1.Gap{{Namespace: namespace}}
			}
			if !r.comparing.Load() {
				_ = b.Store.SendHeartbeat(heartbeat) // The next one follows.
			}
		}
	})
	return r
}

func (r *rig) run(work func(context.Context)) *service.Task {
	task := service.Start(r.t.Context(), work)
	r.t.Cleanup(task.Stop)
	return task
}

type replica struct {
	*service.Task
	metrics *prometheus.Registry
}

func (r *rig) notifier(rules ...config.NotifyRule) replica {
	return r.notifierWith(notifier.Config{Bus: r.Bus, Rules: rules})
}

func (r *rig) notifierWith(settings notifier.Config) replica {
	var ready atomic.Bool
	metrics := prometheus.NewRegistry()
	settings.Ready, settings.Metrics = ready.Store, metrics
	task := r.run(func(ctx context.Context) { assert.NoError(r.t, notifier.Run(ctx, settings)) })
	require.Eventually(r.t, ready.Load, time.Minute, 10*time.Millisecond)
	return replica{task, metrics}
}

// metric sums the series of one rule.
func (r replica) metric(name, rule string) (sum float64) {
	families, _ := r.metrics.Gather()
	for _, family := range families {
		for _, series := range family.GetMetric() {
			if family.GetName() == "sandwatch_notifier_"+name && series.GetLabel()[0].GetValue() == rule {
				sum += series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	return sum
}

// publish appends what is new in each story.
func (r *rig) publish(stories ...*facttest.Story) {
	var facts []*v1.Fact
	for _, story := range stories {
		facts, r.published[story] = append(facts, story.Facts[r.published[story]:]...), len(story.Facts)
	}
	eventually(r.t, func(c *assert.CollectT) {
		last, errs := r.Log.AppendAll(r.t.Context(), facts)
		require.NoError(c, errors.Join(errs...))
		r.vouched.Store(last)
	})
}

func (r *rig) awaitFolded() {
	eventually(r.t, func(c *assert.CollectT) {
		bucket, err := r.Store.Active(r.t.Context())
		require.NoError(c, err)
		progress, err := r.Log.Cursor(bucket.Generation).Progress(r.t.Context())
		require.NoError(c, err)
		assert.True(c, progress.Covers(r.vouched.Load()))
	})
}

// stuck is a sandbox of one pod.
type stuck struct {
	*facttest.Story
	pod *facttest.Pod
}

func (r *rig) stuck(namespace, name string) stuck {
	story := facttest.New(namespace, name)
	s := stuck{story, story.Pod(v1.RoleWorkload, nil).Unschedulable(facttest.NoMemory)}
	r.publish(story)
	return s
}

// settle has one more sandbox of the namespace "team" told of and cleared, by when anything that was due before has been sent.
func (r *rig) settle(to *hook) {
	marker := r.stuck("team", fmt.Sprint("marker-", len(r.published)))
	to.await(marker.Key.GetId(), "blocked insufficient_memory")
	marker.pod.Delete()
	r.publish(marker.Story)
	to.await(marker.Key.GetId(), "blocked insufficient_memory", "cleared")
}

func eventually(t *testing.T, check func(*assert.CollectT)) {
	t.Helper()
	require.EventuallyWithT(t, check, time.Minute, 20*time.Millisecond)
}

// hook is a webhook's receiver.
type hook struct {
	*httptest.Server
	t *testing.T
	// status is what it answers with, if it is set.
	status atomic.Int32

	mu    sync.Mutex
	calls []call
}

type call struct {
	id, kind, body string
	sandbox        *v1.Sandbox
	taken          bool
}

func (c call) String() string {
	if c.kind == "blocked" {
		return "blocked " + c.sandbox.GetBlockers()[0].GetCauses()[0].GetCode()
	}
	return c.kind
}

func newHook(t *testing.T) *hook {
	h := &hook{t: t}
	h.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err != nil {
			return
		}
		status := int(h.status.Load())
		c := call{
			id: request.Header.Get("ce-id"), kind: strings.TrimPrefix(request.Header.Get("ce-type"), "dev.sandwatch.v1.notice."),
			body: string(body), sandbox: &v1.Sandbox{}, taken: status == 0,
		}
		assert.NoError(t, protojson.Unmarshal(body, c.sandbox))
		h.mu.Lock()
		h.calls = append(h.calls, c)
		h.mu.Unlock()
		w.WriteHeader(max(status, http.StatusNoContent))
	}))
	t.Cleanup(h.Close)
	return h
}

func (h *hook) rule(name string, after time.Duration, workspaces ...string) config.NotifyRule {
	return config.NotifyRule{Name: name, Webhook: h.URL, After: new(duration.Value(after)), Workspaces: workspaces}
}

// about returns every attempt about one sandbox, or about all.
func (h *hook) about(name string) []call {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(h.calls), func(c call) bool { return name != "" && c.sandbox.GetName() != name })
}

// await waits until the notices that it has taken about a sandbox are these, counting each id once, and returns them.
func (h *hook) await(name string, want ...string) (notices []call) {
	h.t.Helper()
	eventually(h.t, func(c *assert.CollectT) {
		var got []string
		notices = nil
		for _, next := range h.about(name) {
			if next.taken && !slices.ContainsFunc(notices, func(earlier call) bool { return earlier.id == next.id }) {
				notices, got = append(notices, next), append(got, next.String())
			}
		}
		assert.Equal(c, want, got)
	})
	return notices
}
