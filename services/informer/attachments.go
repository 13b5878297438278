package informer

import (
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const (
	// A pod often comes a moment before what it names, always so for an ephemeral volume's claim. Calling that
	// missing then would tell someone to act on a sandbox that is about to start.
	missingGrace     = 2 * time.Second
	attachmentsPause = 50 * time.Millisecond

	rememberAttachedEventsFor = time.Hour
	maxAttachedEventBytes     = 8 << 20

	manyLinksBytes = 16 << 20
	// fewLinks is how many a subject has followed when its namespace has no allowance left.
	fewLinks = 4
)

// attachments is the sink of one watch on a kind that has an observe.Attachment. It publishes
// a fact about each subject, a pod or a Sandbox, whenever the objects that it links to say something new.
type attachments struct {
	*observe.Attachment
	kind    *observe.Kind
	publish func(*v1.Fact)
	wake    signal
	// empty is the answer when nothing is attached. It is published only to replace another.
	empty *v1.Fact

	mu            sync.Mutex
	progress      watchProgress
	eventsVersion uint64
	objects       map[link][]attachedObject // ordered by UID
	links         map[string]link           // by UID, and only if an object's link can change
	events        *expiringMap[*v1.Event]   // the most informative one of each object
	subjects      map[string]*linkedSubject // by UID
	manyLinks     *allowance
}

type link struct{ namespace, name string }

type attachedObject struct {
	uid   string
	state proto.Message
}

type linkedSubject struct {
	subject *v1.Fact
	links   []string
	charge  int
	since   time.Time
	// relinked is the subject's version when its links last changed, or zero.
	relinked uint64
	// lastSent is its last answer, or nil if the next must be published whatever it says.
	lastSent   *v1.Fact
	lastSentAt int64
	// resentAfter goes on its next answer.
	resentAfter uint64
}

func newAttachments(kind *observe.Kind, publish func(*v1.Fact)) *attachments {
	return &attachments{
		Attachment: kind.Attachment, kind: kind, publish: publish, wake: newSignal(), empty: kind.Attachment.Fact(nil),
		objects: map[link][]attachedObject{}, links: map[string]link{}, subjects: map[string]*linkedSubject{},
		events: newExpiringMap[*v1.Event](rememberAttachedEventsFor, maxAttachedEventBytes), manyLinks: newAllowance(manyLinksBytes),
	}
}

// change runs apply under the lock, and has the answers looked at again.
func (a *attachments) change(apply func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	apply()
	a.wake.raise()
}

// setSubject notes the links that a part of a sandbox asks for.
func (a *attachments) setSubject(object metav1.Object, state *v1.Fact) {
	uid, links := string(object.GetUID()), a.LinksFrom(object)
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.forget(uid)
	if len(links) == 0 {
		return
	}
	size := 0
	for _, link := range links {
		size += len(link) + entryOverhead
	}
	charge, granted := a.manyLinks.take(state.GetKey().GetNamespace(), size)
	if !granted {
		links = links[:min(len(links), fewLinks)]
	}
	switch {
	case s == nil || placeOf(s.subject) != placeOf(state):
		s = &linkedSubject{subject: subjectOf(state), links: slices.Clone(links), since: time.Now(), lastSent: a.empty}
		a.wake.raise()
	case !slices.Equal(s.links, links):
		s.links, s.since, s.relinked = slices.Clone(links), time.Now(), number(object.GetResourceVersion())
		a.wake.raise()
	}
	a.subjects[uid], s.charge = s, charge
}

func (a *attachments) dropSubject(uid string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.forget(uid)
}

// forget removes a subject and returns it, or nil.
func (a *attachments) forget(uid string) *linkedSubject {
	s := a.subjects[uid]
	if s != nil {
		a.manyLinks.giveBack(s.subject.GetKey().GetNamespace(), s.charge)
		delete(a.subjects, uid)
	}
	return s
}

func (a *attachments) setEvent(about objectID, version string, event *v1.Event, now time.Time) {
	a.change(func() {
		if best := a.events.get(about, now); best == nil || best.GetUid() == event.GetUid() || a.CompareEvents(event, best) > 0 {
			a.events.put(about, event, proto.Size(event)+entryOverhead, now)
			a.eventsVersion = max(a.eventsVersion, number(version))
		}
	})
}

func (a *attachments) set(object metav1.Object, _ bool) { a.replace(object, a.Trim(object)) }

func (a *attachments) remove(object metav1.Object) { a.replace(object, nil) }

// replace forgets an object's old state, and keeps the new one unless it is nil.
func (a *attachments) replace(object metav1.Object, state proto.Message) {
	uid, at := string(object.GetUID()), link{object.GetNamespace(), a.LinkOf(object)}
	a.change(func() {
		a.progress.version = max(a.progress.version, number(object.GetResourceVersion()))
		old, known := a.links[uid]
		if !known {
			old = at
		}
		delete(a.links, uid)
		if a.objects[old] = slices.DeleteFunc(a.objects[old], func(o attachedObject) bool { return o.uid == uid }); len(a.objects[old]) == 0 {
			delete(a.objects, old)
		}
		if state == nil {
			return
		}
		n, _ := slices.BinarySearchFunc(a.objects[at], uid, func(o attachedObject, uid string) int { return strings.Compare(o.uid, uid) })
		a.objects[at] = slices.Insert(a.objects[at], n, attachedObject{uid, state})
		if a.Link != nil {
			a.links[uid] = at
		}
	})
}

func (a *attachments) listing() {
	a.change(func() {
		a.progress.synced = false
		clear(a.objects)
		clear(a.links)
	})
}

func (a *attachments) listed(version string, _ map[string]struct{}) {
	a.change(func() { a.progress = watchProgress{version: number(version), synced: true} })
}

func (a *attachments) unavailable() { a.listing() }

// precompute works out the answers at start without publishing them. The first repair publishes those
// that the store lacks.
func (a *attachments) precompute() { a.answer(func(*v1.Fact) {}, time.Now()) }

func (a *attachments) run(ctx context.Context) {
	for ctx.Err() == nil {
		began := time.Now()
		undecided := a.answer(a.publish, began)
		// A kind may link every pod of a large cluster.
		pause := max(attachmentsPause, 4*time.Since(began))
		if undecided {
			a.wake.waitAtMost(ctx, missingGrace/4)
		} else {
			a.wake.wait(ctx)
		}
		service.Sleep(ctx, pause)
	}
}

// answer publishes the answers that have changed, and reports whether any still waits for an object to appear.
func (a *attachments) answer(publish func(*v1.Fact), now time.Time) (undecided bool) {
	a.mu.Lock()
	uids := slices.Collect(maps.Keys(a.subjects))
	a.mu.Unlock()
	for _, uid := range uids {
		undecided = a.answerOne(uid, publish, now) || undecided
	}
	return undecided
}

// answerOne takes the lock for one subject, because the watch on pods needs it too.
func (a *attachments) answerOne(uid string, publish func(*v1.Fact), now time.Time) (undecided bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.subjects[uid]
	if s == nil || !a.progress.synced {
		return false
	}
	namespace, missing := a.kind.NamespaceFor(s.subject.GetKey().GetNamespace()), false
	answer := a.Summarize(s.links, func(name string) []observe.Attached {
		found := a.find(namespace, name, now)
		missing = missing || found == nil
		return found
	})
	switch {
	case s.lastSent != nil && a.Equal(answer, s.lastSent):
	case missing && now.Sub(s.since) < missingGrace:
		return true
	default:
		fact := observe.About(s.subject, summaryVersion(max(a.progress.version, a.eventsVersion, s.relinked), a.progress.version, a.eventsVersion), now)
		fact.Body, fact.Cut, fact.ResentAfter = answer.GetBody(), answer.GetCut(), s.resentAfter
		publish(fact)
		s.lastSent, s.lastSentAt, s.resentAfter = answer, time.Now().UnixNano(), 0
	}
	return false
}

// find returns the objects that a link leads to. The caller holds the lock.
func (a *attachments) find(namespace, name string, now time.Time) (found []observe.Attached) {
	for _, object := range a.objects[link{namespace, name}] {
		found = append(found, observe.Attached{Link: name, State: object.state, Event: a.events.get(objectID{namespace, object.uid}, now)})
	}
	return found
}

// republish has a subject answered again if the store holds another answer than its last one.
func (a *attachments) republish(uid string, stored *v1.Entry, folded folded) {
	a.mu.Lock()
	defer a.mu.Unlock()
	s := a.subjects[uid]
	if s == nil || s.lastSent == nil {
		return
	}
	answer := a.empty
	if fact := newestFact(stored, func(f *v1.Fact) bool { return eventlog.Kind(f) == eventlog.Kind(a.empty) }); fact != nil {
		answer = &v1.Fact{Body: fact.GetBody(), Cut: fact.GetCut()}
	}
	if !a.Equal(answer, s.lastSent) {
		s.lastSent, s.resentAfter = nil, folded.resentAfter(s.lastSentAt)
		a.wake.raise()
	}
}
