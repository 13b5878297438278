// Package history reads a sequence of facts as a timeline, as a replay, or cut to a
// range of time. It does no I/O and has no clock, so a gateway and an export file give the same answers.
package history

import (
	"cmp"
	"iter"
	"slices"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// Facts is a sequence of facts in the log's order. An error ends it.
// The functions that take a Memory read it more than once, in place of holding it.
type Facts = iter.Seq2[*v1.Fact, error]

// Of returns facts that are already in memory as a sequence.
func Of(facts []*v1.Fact) Facts {
	return func(yield func(*v1.Fact, error) bool) {
		for _, fact := range facts {
			if !yield(fact, nil) {
				return
			}
		}
	}
}

// Collect reads a sequence into memory.
func Collect(facts Facts) ([]*v1.Fact, error) {
	var all []*v1.Fact
	for fact, err := range facts {
		if err != nil {
			return nil, err
		}
		all = append(all, fact)
	}
	return all, nil
}

// Tap shows each fact to look as it passes.
func Tap(facts Facts, look func(*v1.Fact)) Facts {
	return func(yield func(*v1.Fact, error) bool) {
		for fact, err := range facts {
			if err == nil {
				look(fact)
			}
			if !yield(fact, err) {
				return
			}
		}
	}
}

// Filter keeps the facts that pass a test. Each fact inside a checkpoint must pass too.
func Filter(facts Facts, keep func(*v1.Fact) bool) Facts { return Rewrite(facts, onlyIf(keep)) }

func onlyIf(keep func(*v1.Fact) bool) func(*v1.Fact) *v1.Fact {
	return func(fact *v1.Fact) *v1.Fact {
		if !keep(fact) {
			return nil
		}
		return fact
	}
}

// Rewrite replaces each fact, inside checkpoints too, with what edit returns: the fact itself,
// a copy with another body, or nil to drop it.
func Rewrite(facts Facts, edit func(*v1.Fact) *v1.Fact) Facts {
	return func(yield func(*v1.Fact, error) bool) {
		for fact, err := range facts {
			if err != nil {
				yield(nil, err)
				return
			}
			if fact = rewrite(fact, edit); fact != nil && !yield(fact, nil) {
				return
			}
		}
	}
}

// rewrite returns what edit leaves of a fact, or nil.
func rewrite(fact *v1.Fact, edit func(*v1.Fact) *v1.Fact) *v1.Fact {
	if fact.GetCheckpoint() == nil {
		return edit(fact)
	}
	kept := &v1.Evidence{}
	if edit(deadlineOf(fact)) != nil {
		kept.ObservedAt = fact.GetCheckpoint().GetObservedAt()
	}
	for _, at := range fact.GetCheckpoint().GetDeadlines() {
		if edit(deadlineAt(fact, at)) != nil {
			kept.Deadlines, kept.ObservedAt = append(kept.Deadlines, at), later(kept.GetObservedAt(), at)
		}
	}
	editAll := func(entry *v1.Entry, facts []*v1.Fact) (left []*v1.Fact) {
		for _, inner := range facts {
			if edited := edit(withKeyAndObject(fact, entry, inner)); edited != nil {
				edited.Key, edited.Object = inner.GetKey(), inner.GetObject()
				left, kept.ObservedAt = append(left, edited), later(kept.GetObservedAt(), inner.GetObservedAt())
			}
		}
		return left
	}
	for i, entry := range fact.GetCheckpoint().GetEntries() {
		part := &v1.Entry{Object: entry.GetObject(), Facts: editAll(entry, entry.GetFacts()), Onsets: editAll(entry, entry.GetOnsets())}
		if len(part.Facts)+len(part.Onsets) > 0 {
			kept.Entries = append(kept.Entries, part)
			// The mark is about the current attempt, whose entry comes first.
			kept.Cut = kept.GetCut() || i == 0 && fact.GetCheckpoint().GetCut()
		}
	}
	if len(kept.Entries) == 0 {
		return nil
	}
	return &v1.Fact{
		Key: fact.GetKey(), Version: fact.GetVersion(), ObservedAt: fact.GetObservedAt(), Position: fact.GetPosition(),
		Body: &v1.Fact_Checkpoint{Checkpoint: kept},
	}
}

// Unfold returns the facts that a fact stands for: itself, or those inside a checkpoint, in the log's order.
// Folding them gives what folding it does.
func Unfold(fact *v1.Fact) []*v1.Fact {
	if fact.GetCheckpoint() == nil {
		return []*v1.Fact{fact}
	}
	var facts []*v1.Fact
	for _, entry := range fact.GetCheckpoint().GetEntries() {
		for _, inner := range slices.Concat(entry.GetOnsets(), entry.GetFacts()) {
			facts = append(facts, withKeyAndObject(fact, entry, inner))
		}
	}
	slices.SortStableFunc(facts, byPosition)
	for _, at := range fact.GetCheckpoint().GetDeadlines() {
		if at.AsTime().Before(fact.GetCheckpoint().GetObservedAt().AsTime()) {
			facts = append(facts, deadlineAt(fact, at))
		}
	}
	return append(facts, deadlineOf(fact))
}

// withKeyAndObject gives a fact inside a checkpoint its key and object back.
func withKeyAndObject(checkpoint *v1.Fact, entry *v1.Entry, inner *v1.Fact) *v1.Fact {
	return &v1.Fact{
		Key: checkpoint.GetKey(), Object: entry.GetObject(), Version: inner.GetVersion(), ObservedAt: inner.GetObservedAt(),
		Position: inner.GetPosition(), Deleted: inner.GetDeleted(), ResentAfter: inner.GetResentAfter(),
		Cut: inner.GetCut(), Omitted: inner.GetOmitted(), Body: inner.GetBody(),
	}
}

// deadlineOf is a checkpoint's "now" as a fact.
func deadlineOf(checkpoint *v1.Fact) *v1.Fact {
	return deadlineAt(checkpoint, checkpoint.GetCheckpoint().GetObservedAt())
}

func deadlineAt(checkpoint *v1.Fact, now *timestamp) *v1.Fact {
	return &v1.Fact{
		Key: checkpoint.GetKey(), ObservedAt: now, Position: checkpoint.GetPosition(),
		Body: &v1.Fact_Deadline{Deadline: &v1.Deadline{At: now}},
	}
}

func byPosition(a, b *v1.Fact) int { return cmp.Compare(a.GetPosition(), b.GetPosition()) }

func keyOfStatus(status *v1.Sandbox) fold.Key {
	return fold.Key{Cluster: status.GetCluster(), Namespace: status.GetNamespace(), ID: status.GetId()}
}
