// Package waittest finds a sandbox's waits the slow way, from its status after every fact, for tests to compare with.
package waittest

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// Replay is one sandbox's status at the end of each second in which it had a fact.
type Replay []Frame

// Frame is a status, and the Unix second from which it stood.
type Frame struct {
	Second int64
	Status *v1.Sandbox
}

// ReplayOf folds one sandbox's facts, which are in the order of their times.
func ReplayOf(facts []*v1.Fact) (replay Replay) {
	evidence := &v1.Evidence{}
	for i, fact := range facts {
		fold.Merge(evidence, fact)
		if second := evidence.GetObservedAt().GetSeconds(); i == len(facts)-1 || facts[i+1].GetObservedAt().GetSeconds() > second {
			status, _ := fold.Status(fact.GetKey(), evidence)
			replay = append(replay, Frame{second, status})
		}
	}
	return replay
}

// At returns the status at the end of a Unix second, or nil.
func (r Replay) At(second int64) (status *v1.Sandbox) {
	for _, frame := range r {
		if frame.Second <= second {
			status = frame.Status
		}
	}
	return status
}

// Blocker returns what a sandbox is stuck on, or nil.
func Blocker(status *v1.Sandbox) *v1.Blocker {
	if i := slices.IndexFunc(status.GetBlockers(), fold.Blocks); i >= 0 && status.GetPhase() == v1.Phase_PHASE_PROVISIONING {
		return status.GetBlockers()[i]
	}
	return nil
}

// Cause returns the main cause of a sandbox that is stuck, or "".
func Cause(status *v1.Sandbox) string {
	if blocker := Blocker(status); blocker != nil {
		return diagnose.MainCause(blocker)
	}
	return ""
}

// WithDeadlines adds to one sandbox's facts those that an informer would publish whenever a grace period ended, and numbers them all anew.
func WithDeadlines(facts []*v1.Fact) (all []*v1.Fact) {
	evidence := &v1.Evidence{}
	var due time.Time
	add := func(fact *v1.Fact) {
		fact.Position, all = uint64(len(all)+1), append(all, fact)
		fold.Merge(evidence, fact)
		_, due = fold.Status(fact.GetKey(), evidence)
	}
	for _, fact := range facts {
		for !due.IsZero() && !due.After(fact.GetObservedAt().AsTime()) {
			at := timestamppb.New(due)
			add(&v1.Fact{Key: fact.GetKey(), ObservedAt: at, Body: &v1.Fact_Deadline{Deadline: &v1.Deadline{At: at}}})
		}
		if fact.GetDeadline() == nil {
			add(proto.CloneOf(fact))
		}
	}
	return all
}
