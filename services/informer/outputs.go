package informer

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const (
	readsPerSecond = 10
	readsBurst     = 20
	maxQueuedReads = 4096
	// A read from a dead node lasts until its timeout, so one namespace may hold only some of the readers.
	parallelReads          = 8
	parallelReadsNamespace = 3
	readTimeout            = 5 * time.Second
	// warnOfFailureFor outlasts the pause between repairs, each of which tries a failed read again.
	warnOfFailureFor = 2 * repairInterval
)

// outputs publishes the last lines of each container's newest failed run. The watch on pods only queues reads, and never waits for one.
type outputs struct {
	enabled bool
	api     *api
	metrics *metrics
	publish func(*v1.Fact)
	wake    signal

	mu    sync.Mutex
	runs  map[string][]*failedRun // by the pod's UID, and only for pods that have any
	queue fairQueue[*failedRun]
	// reading counts the reads under way, by namespace.
	reading map[string]int
	// forbiddenIn lists the watched namespaces in which logs may not be read.
	forbiddenIn []string
	// failure is that of the last read, if it failed.
	failure  error
	failedAt time.Time
}

type failedRun struct {
	observe.FailedRun
	// subject has the pod's key and object, and the version at which the run was seen to have ended.
	subject     *v1.Fact
	startedAt   time.Time
	progress    readProgress
	item        *queueItem[*failedRun] // while it is queued
	putAt       int64
	resentAfter uint64
}

type readProgress uint8

const (
	leftToRepair readProgress = iota
	queuedToRead
	beingRead
	readAndPut
	logGone
)

func (r *failedRun) namespace() string { return r.subject.GetKey().GetNamespace() }

func newOutputs(enabled bool, api *api, metrics *metrics, publish func(*v1.Fact)) *outputs {
	return &outputs{
		enabled: enabled, api: api, metrics: metrics, publish: publish, wake: newSignal(),
		runs: map[string][]*failedRun{}, reading: map[string]int{},
	}
}

// setPod notes a sandbox pod's state. deferred leaves its runs to the first repair, which knows what the store has.
func (o *outputs) setPod(state *v1.Fact, deferred bool) {
	// A platform may delete a pod as soon as it fails. What was queued by then is still worth a try.
	if !o.enabled || state.GetPod().GetTerminating() {
		return
	}
	uid := state.GetObject().GetUid()
	o.mu.Lock()
	defer o.mu.Unlock()
	var runs []*failedRun
	old := o.runs[uid]
	for _, failed := range observe.FailedRuns(state) {
		n := slices.IndexFunc(old, func(r *failedRun) bool { return r.Container == failed.Container })
		var run *failedRun
		switch {
		case n >= 0 && old[n].FinishedAt.AsTime().Equal(failed.FinishedAt.AsTime()) && placeOf(old[n].subject) == placeOf(state):
			run, old = old[n], slices.Concat(old[:n], old[n+1:])
			run.FailedRun = failed
		case n >= 0 && old[n].progress == queuedToRead:
			// The newer run takes over the older one's turn.
			run, old = old[n], slices.Concat(old[:n], old[n+1:])
			item := run.item
			*run = *newFailedRun(state, failed)
			run.progress, run.item = queuedToRead, item
		default:
			if run = newFailedRun(state, failed); !deferred {
				o.enqueue(run)
			}
		}
		runs = append(runs, run)
	}
	o.dequeue(old)
	if o.runs[uid] = runs; len(runs) == 0 {
		delete(o.runs, uid)
	}
}

func newFailedRun(state *v1.Fact, failed observe.FailedRun) *failedRun {
	containers := state.GetPod().GetContainers()
	container := containers[slices.IndexFunc(containers, func(c *v1.Container) bool { return c.GetName() == failed.Container })]
	ended := container.GetState()
	if failed.Previous {
		ended = container.GetLastState()
	}
	return &failedRun{FailedRun: failed, subject: observe.About(state, state.GetVersion(), time.Now()), startedAt: ended.GetStartedAt().AsTime()}
}

// drop forgets a pod that has gone.
func (o *outputs) drop(uid string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.dequeue(o.runs[uid])
	delete(o.runs, uid)
}

// republish queues the reads of a pod's runs whose output the store lacks.
func (o *outputs) republish(uid string, stored *v1.Entry, folded folded) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for _, run := range o.runs[uid] {
		if slices.ContainsFunc(stored.GetFacts(), func(fact *v1.Fact) bool {
			output := fact.GetOutput()
			return output.GetContainer() == run.Container && !output.GetFinishedAt().AsTime().Before(run.FinishedAt.AsTime())
		}) {
			continue
		}
		// What was published and may still be on its way is not read again.
		if resentAfter := folded.resentAfter(run.putAt); run.progress == leftToRepair || run.progress == readAndPut && resentAfter != 0 {
			run.resentAfter = resentAfter
			o.enqueue(run)
		}
	}
}

func (o *outputs) enqueue(run *failedRun) {
	run.progress, run.item = queuedToRead, o.queue.pushBack(run.namespace(), run, entryOverhead)
	if o.queue.length > maxQueuedReads {
		o.queue.evict().progress = leftToRepair
		o.metrics.outputsDropped.Inc()
	}
	o.metrics.outputsQueued.Set(float64(o.queue.length))
	o.wake.raise()
}

func (o *outputs) dequeue(runs []*failedRun) {
	for _, run := range runs {
		if run.progress == queuedToRead {
			o.queue.remove(run.item).progress = leftToRepair
			o.metrics.outputsQueued.Set(float64(o.queue.length))
		}
	}
}

func (o *outputs) run(ctx context.Context) {
	var readers errgroup.Group
	readers.SetLimit(parallelReads)
	for limiter := rate.NewLimiter(readsPerSecond, readsBurst); limiter.Wait(ctx) == nil; {
		if run, asQueued := o.next(ctx); run != nil {
			readers.Go(func() error {
				text, err := o.api.readOutput(ctx, &asQueued)
				o.finish(run, text, err)
				return nil
			})
		}
	}
	_ = readers.Wait() // none fails
}

// next waits for a run's turn, and returns it with a copy that is safe to use without the lock. It returns nil if ctx ends.
func (o *outputs) next(ctx context.Context) (*failedRun, failedRun) {
	for ; ctx.Err() == nil; o.wake.wait(ctx) {
		o.mu.Lock()
		for item := range o.queue.fronts() {
			if o.reading[item.value.namespace()] == parallelReadsNamespace {
				continue
			}
			run := o.queue.take(item)
			run.progress = beingRead
			o.reading[run.namespace()]++
			o.metrics.outputsQueued.Set(float64(o.queue.length))
			asQueued := *run
			o.mu.Unlock()
			return run, asQueued
		}
		o.mu.Unlock()
	}
	return nil, failedRun{}
}

func (o *outputs) finish(run *failedRun, text string, err error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.reading[run.namespace()]--; o.reading[run.namespace()] == 0 {
		delete(o.reading, run.namespace())
	}
	o.wake.raise()

	result := "read"
	switch {
	case err == nil:
		fact := observe.About(run.subject, run.subject.GetVersion(), time.Now())
		fact.ResentAfter = run.resentAfter
		fact.Body = &v1.Fact_Output{Output: &v1.ContainerOutput{
			Container: run.Container, FinishedAt: run.FinishedAt, Text: text, SandboxImage: run.SandboxImage,
		}}
		o.publish(fact)
		run.progress, run.putAt, o.failure = readAndPut, time.Now().UnixNano(), nil
	case errors.Is(err, errLogGone):
		result, run.progress = "gone", logGone
	default:
		result, run.progress, o.failure, o.failedAt = "failed", leftToRepair, err, time.Now()
		if apierrors.IsForbidden(err) {
			result = "forbidden"
		}
	}
	o.metrics.outputReads.WithLabelValues(result).Inc()
}

// checkPermission keeps asking for the log of a pod that need not exist, so that a missing right shows before anything has crashed.
func (o *outputs) checkPermission(ctx context.Context, scope []string, onGranted func()) {
	for ctx.Err() == nil {
		forbiddenIn := slices.DeleteFunc(slices.Clone(scope), func(namespace string) bool {
			ctx, cancel := context.WithTimeout(ctx, readTimeout)
			defer cancel()
			log, err := o.api.logs(ctx, cmp.Or(namespace, "default"), probeName, &corev1.PodLogOptions{LimitBytes: new(int64(1))})
			if err == nil {
				_ = log.Close()
			}
			return !apierrors.IsForbidden(err)
		})
		o.mu.Lock()
		granted := len(forbiddenIn) < len(o.forbiddenIn)
		o.forbiddenIn = forbiddenIn
		if granted {
			o.failure = nil
		}
		o.mu.Unlock()
		if granted {
			onGranted()
		}
		if len(forbiddenIn) > 0 {
			service.Sleep(ctx, forbiddenRetry)
		} else {
			service.Sleep(ctx, repairInterval)
		}
	}
}

func (o *outputs) warnings(now time.Time) []string {
	const without = "a failed container's output does not show"
	o.mu.Lock()
	defer o.mu.Unlock()
	switch {
	case len(o.forbiddenIn) > 0:
		return []string{"no permission to get pods/log " + where(observe.Pods, joinFirstFew(o.forbiddenIn)) + ", so " + without}
	case o.failure != nil && now.Sub(o.failedAt) < warnOfFailureFor:
		return []string{without + ", because its log cannot be read: " + text(o.failure)}
	}
	return nil
}
