package informer

import (
	"context"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/observe/queue"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const (
	queuesPause = 100 * time.Millisecond
	// A position is published once a second at most. A small move waits for positionRefresh, which is less than `wait` allows with no change.
	positionPause   = time.Second
	positionRefresh = 3 * time.Minute
)

// queues publishes where each pod or Job that Kueue holds back stands in its queue.
type queues struct {
	publish func(*v1.Fact)
	wake    signal

	// indexMu is held for a whole pass, so the watch on pods must not need it.
	indexMu sync.Mutex
	index   *queue.Index
	sinks   []*queueSink

	mu     sync.Mutex
	queued map[string]*queuedSubject // by UID
}

type queuedSubject struct {
	subject *v1.Fact
	queue   types.NamespacedName
	version uint64

	lastSent   *v1.Queue
	lastSentAt time.Time
	// outOfLineSince is when an answer that is not simply a place in line was first kept back.
	outOfLineSince time.Time
	// resentAfter goes on its next answer, which repairing says is due whatever it is.
	resentAfter uint64
	repairing   bool
}

func newQueues(publish func(*v1.Fact)) *queues {
	return &queues{publish: publish, wake: newSignal(), index: queue.NewIndex(), queued: map[string]*queuedSubject{}}
}

// setSubject notes whether a part of a sandbox waits in a queue.
func (q *queues) setSubject(object metav1.Object, state *v1.Fact) {
	uid := string(object.GetUID())
	name, held := observe.AwaitedQueue(object)
	q.mu.Lock()
	defer q.mu.Unlock()
	switch s := q.queued[uid]; {
	case !held:
		delete(q.queued, uid)
		// A Job can be queued again, and an old refusal must not speak for it then.
		if s != nil && s.lastSent.GetHasWorkload() && s.lastSent.GetPosition() == 0 && object.GetDeletionTimestamp() == nil {
			fact := observe.About(s.subject, object.GetResourceVersion(), time.Now())
			fact.Body = &v1.Fact_Queue{Queue: &v1.Queue{Name: s.queue.Name, HasWorkload: true, QuotaReserved: true}}
			q.publish(fact)
		}
	case s == nil || s.queue.Name != name || placeOf(s.subject) != placeOf(state):
		q.queued[uid] = &queuedSubject{
			subject: subjectOf(state), queue: types.NamespacedName{Namespace: object.GetNamespace(), Name: name}, version: number(object.GetResourceVersion()),
		}
		q.wake.raise()
	}
}

func (q *queues) drop(uid string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.queued, uid)
}

func (q *queues) subjects() []*queuedSubject {
	q.mu.Lock()
	defer q.mu.Unlock()
	return slices.Collect(maps.Values(q.queued))
}

// withLines returns the LocalQueues in which a subject has a position.
func (q *queues) withLines() map[types.NamespacedName]bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	found := map[types.NamespacedName]bool{}
	for _, s := range q.queued {
		if s.lastSent.GetPosition() > 0 && s.queue.Name != "" {
			found[s.queue] = true
		}
	}
	return found
}

// change runs apply on the index, and has the answers looked at again.
func (q *queues) change(apply func()) {
	q.indexMu.Lock()
	defer q.indexMu.Unlock()
	apply()
	q.wake.raise()
}

// precompute works out the answers at start without publishing them. The first repair publishes those that the store lacks.
func (q *queues) precompute() { q.answer(func(*v1.Fact) {}, time.Now()) }

func (q *queues) run(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		keptBack := q.answer(q.publish, began)
		service.Sleep(ctx, max(queuesPause, 4*time.Since(began)))
		if keptBack {
			q.wake.waitAtMost(ctx, positionPause/2)
		} else {
			q.wake.wait(ctx)
		}
	}
}

// answer publishes the answers that are due, and reports whether it kept any back.
func (q *queues) answer(publish func(*v1.Fact), now time.Time) (keptBack bool) {
	subjects := q.subjects()
	answers, newest, sum := q.look(subjects)
	for i, answer := range answers {
		q.mu.Lock()
		switch s := subjects[i]; {
		case q.queued[s.subject.GetObject().GetUid()] != s:
		case !s.repairing && proto.Equal(answer, s.lastSent):
			s.outOfLineSince = time.Time{}
		case s.isDue(answer, now):
			// The position is a part of the version, because the visibility API has none.
			fact := observe.About(s.subject, summaryVersion(max(newest, s.version), sum, positionVersion(answer)), now)
			fact.Body, fact.ResentAfter = &v1.Fact_Queue{Queue: answer}, s.resentAfter
			publish(fact)
			s.lastSent, s.lastSentAt, s.outOfLineSince, s.resentAfter, s.repairing = answer, time.Now(), time.Time{}, 0, false
		default:
			keptBack = true
		}
		q.mu.Unlock()
	}
	return keptBack
}

// positionVersion rises as a position becomes exact, and as it improves.
func positionVersion(answer *v1.Queue) uint64 {
	version := uint64(math.MaxInt32 - answer.GetPosition())
	if !answer.GetApproximate() {
		version += math.MaxInt32
	}
	return version
}

// look returns no answers while any kind is being listed. The sum of the watches' versions rises even with one that lags.
func (q *queues) look(subjects []*queuedSubject) (answers []*v1.Queue, newest, sum uint64) {
	q.indexMu.Lock()
	defer q.indexMu.Unlock()
	if len(subjects) == 0 || slices.ContainsFunc(q.sinks, func(s *queueSink) bool { return s.isListing }) {
		return nil, 0, 0
	}
	q.index.CohortsKnown = q.cohortsKnown()
	view := q.index.View()
	for _, s := range subjects {
		answers = append(answers, view.Answer(s.queue, types.UID(s.subject.GetObject().GetUid())))
	}
	for _, s := range q.sinks {
		newest, sum = max(newest, s.version), sum+s.version
	}
	return answers, newest, sum
}

func (q *queues) cohortsKnown() bool {
	return !slices.ContainsFunc(q.sinks, func(s *queueSink) bool {
		return !s.readable && (s.kind == observe.ClusterQueues || s.kind == observe.Cohorts)
	})
}

func (s *queuedSubject) isDue(answer *v1.Queue, now time.Time) bool {
	inLine := answer.GetPosition() > 0 && answer.GetMisfit() == nil
	if inLine {
		s.outOfLineSince = time.Time{}
	}
	switch since := now.Sub(s.lastSentAt); {
	case s.lastSent != nil && queue.SameGist(answer, s.lastSent):
		return s.repairing || since >= positionRefresh || since >= positionPause && queue.HasMoved(s.lastSent, answer)
	case inLine:
		return true
	case s.outOfLineSince.IsZero():
		s.outOfLineSince = now
	}
	// A queue is often applied together with its first pods, and Kueue admits a Workload a moment before it lets the pod go.
	return now.Sub(s.outOfLineSince) >= missingGrace
}

// republish has a subject answered again if the store holds another answer than its last one.
func (q *queues) republish(uid string, stored *v1.Queue, folded folded) {
	q.mu.Lock()
	defer q.mu.Unlock()
	s := q.queued[uid]
	switch {
	case s == nil || s.lastSent == nil:
	case stored != nil && queue.SameGist(stored, s.lastSent):
		// Replicas pace positions each by itself.
		s.lastSent = stored
		q.wake.raise()
	default:
		s.repairing, s.resentAfter = true, folded.resentAfter(s.lastSentAt.UnixNano())
		q.wake.raise()
	}
}
