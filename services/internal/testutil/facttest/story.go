// Package facttest writes the facts of a sandbox's life, as an informer would publish them, for tests.
package facttest

import (
	"strconv"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Images and messages as a real cluster has them.
const (
	Image          = "registry.test/workload:1"
	BootstrapImage = "registry.test/bootstrap:1"
	NoMemory       = "0/3 nodes are available: 3 Insufficient memory."
)

// Story is one sandbox's facts, in the order in which they happened.
type Story struct {
	Key   *v1.SandboxKey
	Facts []*v1.Fact
	Now   time.Time
	// Pause, if it is set, says how much time passes after each fact.
	Pause func() time.Duration

	objects int
}

// New starts the story of a sandbox in the cluster "default".
func New(namespace, id string) *Story {
	return &Story{Key: &v1.SandboxKey{Cluster: "default", Namespace: namespace, Id: id}, Now: time.Date(2026, 1, 1, 3, 0, 0, 0, time.UTC)}
}

// Wait lets time pass, and has an informer observe that it has.
func (s *Story) Wait(d time.Duration) {
	s.Now = s.Now.Add(d)
	s.Add(&v1.Fact{Body: &v1.Fact_Deadline{Deadline: &v1.Deadline{At: s.now()}}})
}

// Add appends a copy of a fact, as the newest.
func (s *Story) Add(fact *v1.Fact) {
	fact = proto.CloneOf(fact)
	fact.Key, fact.ObservedAt, fact.Position = s.Key, s.now(), uint64(len(s.Facts)+1)
	if fact.GetObject().GetKind() != v1.ObjectKind_OBJECT_KIND_REQUEST {
		fact.Version = strconv.Itoa(95 + len(s.Facts))
	}
	s.Facts = append(s.Facts, fact)
	if s.Pause != nil {
		s.Now = s.Now.Add(s.Pause())
	}
}

// Object returns a reference to a new object.
func (s *Story) Object(kind v1.ObjectKind, name string) *v1.ObjectRef {
	s.objects++
	uid := s.Key.GetNamespace() + "-" + s.Key.GetId() + "-" + strconv.Itoa(s.objects)
	return &v1.ObjectRef{Kind: kind, Name: name, Uid: uid, CreatedAt: timestamppb.New(s.Now.Truncate(time.Second))}
}

func (s *Story) now() *timestamppb.Timestamp { return timestamppb.New(s.Now) }

func (s *Story) set(conditions *[]*v1.Condition, conditionType, status, reason, message string) {
	next := &v1.Condition{Type: conditionType, Status: status, Reason: reason, Message: message, ChangedAt: s.now()}
	for i, condition := range *conditions {
		if condition.GetType() == conditionType {
			if condition.GetStatus() == status {
				next.ChangedAt = condition.GetChangedAt()
			}
			(*conditions)[i] = next
			return
		}
	}
	*conditions = append(*conditions, next)
}

// Sandbox is a Sandbox object. Each of its methods publishes a change.
type Sandbox struct {
	story *Story
	Ref   *v1.ObjectRef
	State *v1.SandboxState
}

// Sandbox creates a Sandbox object.
func (s *Story) Sandbox(identity *v1.Identity) *Sandbox {
	sandbox := &Sandbox{s, s.Object(v1.ObjectKind_OBJECT_KIND_SANDBOX, s.Key.GetId()), &v1.SandboxState{Identity: identity, Image: Image}}
	return sandbox.Publish()
}

// Publish adds the current state.
func (s *Sandbox) Publish() *Sandbox {
	s.story.Add(&v1.Fact{Object: s.Ref, Body: &v1.Fact_Sandbox{Sandbox: s.State}})
	return s
}

// NotReady sets its Ready condition.
func (s *Sandbox) NotReady(reason, message string) *Sandbox {
	s.story.set(&s.State.Conditions, "Ready", "False", reason, message)
	return s.Publish()
}

// Suspend scales it to zero or back, which overwrites its Ready condition.
func (s *Sandbox) Suspend(suspended bool) *Sandbox {
	s.State.Suspended = suspended
	return s.NotReady("SandboxSuspended", "")
}

// Delete deletes it.
func (s *Sandbox) Delete() {
	s.story.Add(&v1.Fact{Object: s.Ref, Deleted: true, Body: &v1.Fact_Sandbox{Sandbox: s.State}})
}
