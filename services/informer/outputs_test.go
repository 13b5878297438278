package informer

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

// logOf is what the kubelet answers for a run of crashed.
func logOf(run int, lines ...string) (log string) {
	for _, line := range lines {
		log += time.Unix(int64(100*run), 5).UTC().Format(time.RFC3339Nano) + " " + line + "\n"
	}
	return log
}

// kubeletThat answers for logs. Each pod's UID is its name, but for the pod named "reused".
func kubeletThat(answer func(ctx context.Context, namespace string, previous bool) (string, error)) *api {
	get := func(_ context.Context, name string) (metav1.Object, error) {
		return &metav1.ObjectMeta{UID: types.UID(strings.Replace(name, "reused", "another", 1))}, nil
	}
	return &api{
		client: func(*observe.Kind, string, string) client { return client{get: get} },
		logs: func(ctx context.Context, namespace, _ string, options *corev1.PodLogOptions) (io.ReadCloser, error) {
			log, err := answer(ctx, namespace, options.Previous)
			return io.NopCloser(strings.NewReader(log)), err
		},
	}
}

func TestTheOutputIsThatOfTheRunThatFailed(t *testing.T) {
	const gone, none = "unable to retrieve container logs for containerd://1234", "no output"
	for name, c := range map[string]struct{ pod, current, previous, want string }{
		"it is the current run":        {"a", logOf(1, "mine"), logOf(0, "older"), "mine"},
		"the next run has begun":       {"a", logOf(2, "newer"), logOf(1, "mine"), "mine"},
		"the next run is still silent": {"a", "", logOf(1, "mine"), "mine"},
		"it wrote nothing":             {"a", "", logOf(0, "older"), ""},
		"two more runs have begun":     {"a", logOf(3, "newest"), logOf(2, "newer"), none},
		"its log is gone":              {"a", gone, gone, none},
		"it quotes the kubelet":        {"a", logOf(1, gone), "", gone},
		"another pod has its name":     {"reused", logOf(1, "a stranger's"), "", none},
	} {
		cluster := kubeletThat(func(_ context.Context, _ string, previous bool) (string, error) {
			return map[bool]string{false: c.current, true: c.previous}[previous], nil
		})
		state := crashed(c.pod, 1, 1)
		output, err := cluster.readOutput(t.Context(), newFailedRun(state, observe.FailedRuns(state)[0]))
		if errors.Is(err, errLogGone) {
			output, err = none, nil
		}
		require.NoError(t, err, name)
		assert.Equal(t, c.want, output, name)
	}
}

func TestTheOutputOfAContainerThatIsNeverRestartedMayBeStampedLate(t *testing.T) {
	cluster := kubeletThat(func(context.Context, string, bool) (string, error) { return logOf(2, "mine"), nil })
	state := crashed("a", 1, 1)
	state.GetPod().RestartPolicy = "Never"

	output, err := cluster.readOutput(t.Context(), newFailedRun(state, observe.FailedRuns(state)[0]))

	require.NoError(t, err)
	assert.Equal(t, "mine", output)

	container := state.GetPod().GetContainers()[0]
	container.LastState, container.State = container.GetState(), &v1.ContainerState{Phase: v1.ContainerPhase_CONTAINER_PHASE_RUNNING}
	_, err = cluster.readOutput(t.Context(), newFailedRun(state, observe.FailedRuns(state)[0]))
	assert.ErrorIs(t, err, errLogGone, "it was given a new image, so those lines are the next run's")
}

func TestAHugeLineLosesNoLastWordsAndLeaksNoSecret(t *testing.T) {
	for _, size := range []int{observe.MaxOutputBytes, tailBytes, 2 * tailBytes, 3 << 20} {
		for _, line := range []string{"token=" + strings.Repeat("Z", size), strings.Repeat("x", size) + "Authorization: Basic ZZZZ"} {
			tail, err := readTail(strings.NewReader(logOf(0, line+" last words")))
			require.NoError(t, err)
			assert.LessOrEqual(t, len(tail.text), 2*tailBytes)
			output := observe.Output(tail.text)
			assert.True(t, strings.HasSuffix(output, " last words"), size)
			assert.NotContains(t, output, "Z", size)
		}
	}
	_, err := readTail(strings.NewReader(logOf(0, strings.Repeat("x", maxLogBytes))))
	assert.ErrorIs(t, err, errLogTooLarge)
}

func runOutputs(t *testing.T, cluster *api) (*outputs, chan *v1.Fact) {
	t.Helper()
	published := make(chan *v1.Fact, 1<<16)
	o := newOutputs(true, cluster, newMetrics(nil), func(fact *v1.Fact) { published <- fact })
	background(t, o.run)
	return o, published
}

func TestARunIsReadOnceUnlessTheStoreLacksIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		o, published := runOutputs(t, kubeletThat(func(context.Context, string, bool) (string, error) { return logOf(0, "boom"), nil }))
		o.setPod(crashed("a", 1, 0), true)
		assert.Empty(t, after(time.Minute, published), "the first repair decides")
		o.republish("a", nil, folded{})
		facts := after(time.Minute, published)
		require.Len(t, facts, 1)
		assert.Equal(t, "boom", facts[0].GetOutput().GetText())

		passed := folded{before: time.Now().UnixNano(), position: 7}
		o.setPod(crashed("a", 2, 0), false)
		o.republish("a", nil, folded{})
		o.republish("a", &v1.Entry{Facts: facts}, passed)
		o.setPod(crashed("b", 1, 0), true)
		o.republish("b", &v1.Entry{Facts: facts}, passed)
		assert.Empty(t, after(time.Minute, published), "it is on its way, or stored")

		o.republish("a", nil, passed)
		facts = after(time.Minute, published)
		require.Len(t, facts, 1)
		assert.Equal(t, "a/output/main/1/resent/7", shortID(facts[0]))

		moved := crashed("a", 3, 0)
		moved.Object.Role = "supervisor"
		o.setPod(moved, false)
		facts = after(time.Minute, published)
		require.Len(t, facts, 1)
		assert.False(t, facts[0].GetOutput().GetSandboxImage())

		o.drop("a")
		o.drop("b")
		assert.Empty(t, o.runs)
	})
}

// valueOf reads a counter or a gauge.
func valueOf(t *testing.T, metric prometheus.Collector) float64 {
	t.Helper()
	registry := prometheus.NewRegistry()
	registry.MustRegister(metric)
	families, err := registry.Gather()
	require.NoError(t, err)
	sample := families[0].GetMetric()[0]
	return sample.GetCounter().GetValue() + sample.GetGauge().GetValue()
}

func TestOneNamespacesCrashesStarveNoOther(t *testing.T) {
	for _, flood := range []string{"busy", "hanging"} {
		synctest.Test(t, func(t *testing.T) {
			o, published := runOutputs(t, kubeletThat(func(ctx context.Context, namespace string, _ bool) (string, error) {
				if namespace == "hanging" {
					<-ctx.Done()
				}
				return logOf(0, namespace), ctx.Err()
			}))
			crash := func(namespace, uid string) {
				fact := crashed(uid, 1, 0)
				fact.Key.Namespace = namespace
				o.setPod(fact, false)
			}
			for n := range 2 * maxQueuedReads {
				crash(flood, fmt.Sprint(n))
			}
			assert.LessOrEqual(t, len(after(10*time.Second, published)), readsBurst+10*readsPerSecond)
			assert.LessOrEqual(t, valueOf(t, o.metrics.outputsQueued), float64(maxQueuedReads))
			assert.InDelta(t, maxQueuedReads, valueOf(t, o.metrics.outputsDropped), readsBurst)

			crash("quiet", "a")
			var texts []string
			for _, fact := range after(2*time.Second/readsPerSecond, published) {
				texts = append(texts, fact.GetOutput().GetText())
			}
			assert.Contains(t, texts, "quiet", flood)
		})
	}
}

func TestLogsThatCannotBeReadAreAWarningUntilTheyCan(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			mu      sync.Mutex
			refusal error = apierrors.NewForbidden(corev1.Resource("pods/log"), "a", errors.New("no"))
		)
		answerWith := func(err error) {
			mu.Lock()
			defer mu.Unlock()
			refusal = err
		}
		o, published := runOutputs(t, kubeletThat(func(context.Context, string, bool) (string, error) {
			mu.Lock()
			defer mu.Unlock()
			return logOf(0, "boom"), refusal
		}))
		repair := func() { o.republish("a", nil, folded{}) }
		background(t, func(ctx context.Context) { o.checkPermission(ctx, []string{"ns"}, repair) })
		o.setPod(crashed("a", 1, 0), false)
		assert.Empty(t, after(time.Second, published))
		assert.Equal(t, []string{"no permission to get pods/log in namespace ns, so a failed container's output does not show"}, o.warnings(time.Now()))

		answerWith(errors.New("no route to the kubelet"))
		assert.Empty(t, after(forbiddenRetry, published))
		assert.Contains(t, strings.Join(o.warnings(time.Now()), ""), "no route to the kubelet")

		answerWith(nil)
		repair()
		assert.Len(t, after(time.Second, published), 1)
		assert.Empty(t, o.warnings(time.Now()))
	})
}
