package notifier

import (
	"cmp"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

// subject is whom a notice is about. A name that is used again, or that moves to another workspace, is another subject.
type subject struct{ attempt, workspace string }

// condition is all that decides whether there is news. It is zero for a sandbox that has gone.
type condition struct {
	subject
	// verdict and cause are zero unless it is blocked.
	verdict v1.Verdict
	cause   string
}

func (c condition) blocked() bool { return c.cause != "" }
func (c condition) gone() bool    { return c == condition{} }

func conditionOf(status *v1.Sandbox) condition {
	if status == nil || status.GetPhase() == v1.Phase_PHASE_DELETED {
		return condition{}
	}
	c := condition{subject: subject{status.GetAttempt(), status.GetWorkspace()}}
	// One that was stopped, or is being deleted, keeps its last blockers and has no verdict.
	if blocker := receiver.WorstBlocker(status); blocker != nil && status.GetVerdict() != v1.Verdict_VERDICT_UNSPECIFIED {
		c.verdict, c.cause = status.GetVerdict(), diagnose.MainCause(blocker)
	}
	return c
}

// statusOf is nil if the record shows no sandbox.
func statusOf(item *store.Item) (*v1.Sandbox, error) {
	if item.Record.GetExpired() {
		return nil, nil
	}
	return item.Status()
}

// state is what is kept in memory of a sandbox that has not gone.
type state struct {
	condition
	kinds fold.Kinds
	// objectUID is that of its eventObject, if it is blocked, has no Sandbox, and some rule needs objects.
	objectUID string
	// unreadable means that its status could not be stored or decoded, which is as good as stale.
	unreadable bool
	// blockedAt is since when it has been blocked by anything, and changedAt since when it has had this condition.
	blockedAt, changedAt time.Time
}

// firstState is for a sandbox whose earlier states were not seen. Its status has been the same since storedAt.
func firstState(item *store.Item, storedAt time.Time, needsObject bool) state {
	status, err := statusOf(item)
	storedAt = observedBy(status, storedAt)
	s := state{
		condition: conditionOf(status), kinds: fold.Kinds(item.Record.GetObjectKinds()),
		unreadable: err != nil || status.GetStale(), blockedAt: storedAt, changedAt: storedAt,
	}
	if needsObject && s.blocked() && s.kinds&fold.KindSet(v1.ObjectKind_OBJECT_KIND_SANDBOX) == 0 {
		s.objectUID = eventObject(item, status).GetUid()
	}
	// Kubernetes rounds its times down to a second.
	since := cmp.Or(receiver.WorstBlocker(status).GetSince(), status.GetCreatedAt())
	if began := since.AsTime().Add(time.Second); since != nil && began.Before(storedAt) {
		s.blockedAt = began
	}
	return s
}

// maxPipelineLag is how long a burst can hold a fact back. A longer gap may be an informer's clock, and is not trusted.
const maxPipelineLag = 5 * time.Second

// observedBy is when the cluster was seen to have a status, so that the time on its way here is not added to a rule's `after`.
func observedBy(status *v1.Sandbox, storedAt time.Time) time.Time {
	if lag := storedAt.Sub(status.GetObservedAt().AsTime()); lag > 0 && lag <= maxPipelineLag {
		return storedAt.Add(-lag)
	}
	return storedAt
}

// following gives a state the times that go on from the one before it.
// If the change was seen as it happened, a blocker is as old as that: its own time can be much earlier, such as its pod's creation.
func (s state) following(last state, seenLive bool) state {
	switch {
	case last.subject != s.subject:
	case last.condition == s.condition:
		s.blockedAt, s.changedAt = last.blockedAt, last.changedAt
	case last.blocked():
		s.blockedAt = last.blockedAt
	case seenLive:
		s.blockedAt = s.changedAt
	}
	return s
}
