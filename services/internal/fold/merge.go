package fold

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

// The bounds keep the newest, by fields that every fact carries, so what survives does not depend on order.
const (
	maxPodsPerRole   = 8
	maxOwnersPerKind = 4
	maxEntries       = 48
)

// Merge adds a fact to the evidence and reports whether that changed it.
// The evidence then shares the fact's parts, so neither may be modified by anything else.
func Merge(evidence *v1.Evidence, fact *v1.Fact) bool {
	changed := merge(evidence, fact)
	if changed {
		Shrink(evidence, MaxEvidenceBytes)
	}
	return changed
}

func merge(evidence *v1.Evidence, fact *v1.Fact) bool {
	if checkpoint := fact.GetCheckpoint(); checkpoint != nil {
		// A checkpoint observes nothing itself, so its own time does not count.
		changed := advance(evidence, checkpoint.GetObservedAt())
		evidence.Cut = evidence.GetCut() || checkpoint.GetCut()
		for _, entry := range checkpoint.GetEntries() {
			for _, kept := range slices.Concat(entry.GetFacts(), entry.GetOnsets()) {
				changed = mergeInto(evidence, entry.GetObject(), observe.Bound(kept)) || changed
			}
		}
		for _, at := range checkpoint.GetDeadlines() {
			changed = keepDeadline(evidence, at) || changed
		}
		return changed
	}
	changed := advance(evidence, fact.GetObservedAt())
	if at := fact.GetDeadline().GetAt(); at != nil {
		changed = advance(evidence, at) || changed
		changed = keepDeadline(evidence, latest(at, fact.GetObservedAt())) || changed
	}
	return mergeInto(evidence, fact.GetObject(), bare(fact, fact.GetPosition())) || changed
}

// Adds reports whether publishing a fact would tell the evidence anything but the time.
func Adds(evidence *v1.Evidence, fact *v1.Fact) bool {
	const newestPosition = ^uint64(0)
	added := bare(fact, newestPosition)
	if i, found := find(evidence, fact.GetObject()); found {
		entry := evidence.GetEntries()[i]
		if newest := newestOfItsSort(entry, added); newest != nil && says(newest, added) && !returns(entry, fact) {
			return false
		}
	}
	trial := &v1.Evidence{ObservedAt: evidence.GetObservedAt()}
	for _, entry := range evidence.GetEntries() {
		trial.Entries = append(trial.Entries, &v1.Entry{Object: entry.GetObject(), Facts: slices.Clone(entry.GetFacts())})
	}
	if !mergeInto(trial, fact.GetObject(), added) {
		return false
	}
	Shrink(trial, MaxEvidenceBytes)
	i, found := find(trial, fact.GetObject())
	return found && slices.ContainsFunc(trial.GetEntries()[i].GetFacts(), func(kept *v1.Fact) bool { return kept.GetPosition() == newestPosition })
}

// returns reports whether a fact is the state of an object that has come back to a place that it had left.
func returns(entry *v1.Entry, fact *v1.Fact) bool {
	if !isState(fact) || !slices.ContainsFunc(entry.GetFacts(), v1.IsDeparture) {
		return false
	}
	departure := readEntry(entry).departure
	return departure != nil && compareVersions(fact.GetVersion(), departure.GetVersion()) >= 0
}

func newestOfItsSort(entry *v1.Entry, fact *v1.Fact) *v1.Fact {
	wanted := slots(nil, fact)
	for _, kept := range slices.Backward(entry.GetFacts()) {
		if held := slots(nil, kept); len(held) > 0 && len(wanted) > 0 && held[0] == wanted[0] {
			return kept
		}
	}
	return nil
}

// says reports whether a kept fact says what another of its sort does.
func says(kept, fact *v1.Fact) bool {
	switch {
	case kept.GetDeleted() != fact.GetDeleted(), kept.GetOmitted():
		return false
	case (kept.GetCut() || fact.GetCut()) && compareVersions(kept.GetVersion(), fact.GetVersion()) >= 0:
		return true
	}
	// Versions are not compared: an informer does not publish updates that change nothing it keeps.
	return proto.Equal(&v1.Fact{Body: kept.GetBody()}, &v1.Fact{Body: fact.GetBody()})
}

// Live returns the objects that the evidence does not know to be deleted.
func Live(evidence *v1.Evidence) []*v1.ObjectRef {
	var live []*v1.ObjectRef
	for _, object := range objects(evidence) {
		if !object.deleted() {
			live = append(live, object.ObjectRef)
		}
	}
	return live
}

// bare is the fact as an entry holds it.
func bare(fact *v1.Fact, position uint64) *v1.Fact {
	return observe.Bound(&v1.Fact{
		Version: fact.GetVersion(), ObservedAt: fact.GetObservedAt(), Position: position,
		Deleted: fact.GetDeleted(), Cut: fact.GetCut(), Omitted: fact.GetOmitted(), Body: fact.GetBody(),
	})
}

func advance(evidence *v1.Evidence, to *timestamppb.Timestamp) bool {
	if to == nil || compareTimes(to, evidence.GetObservedAt()) <= 0 {
		return false
	}
	evidence.ObservedAt = to
	return true
}

func mergeInto(evidence *v1.Evidence, object *v1.ObjectRef, fact *v1.Fact) bool {
	if object == nil {
		return false
	}
	i, found := find(evidence, object)
	if found {
		return keep(evidence.Entries[i], fact)
	}
	entry := &v1.Entry{Object: object}
	if !keep(entry, fact) {
		return false
	}
	evidence.Entries = bound(slices.Insert(evidence.Entries, i, entry))
	return slices.Contains(evidence.Entries, entry)
}

func find(evidence *v1.Evidence, object *v1.ObjectRef) (int, bool) {
	return slices.BinarySearchFunc(evidence.GetEntries(), object, func(entry *v1.Entry, object *v1.ObjectRef) int {
		return compareObjects(object, entry.GetObject())
	})
}

func bound(entries []*v1.Entry) []*v1.Entry {
	if len(entries) <= maxOwnersPerKind {
		return entries
	}
	type class struct {
		kind v1.ObjectKind
		role string
	}
	seen := map[class]int{}
	entries = slices.DeleteFunc(entries, func(entry *v1.Entry) bool {
		class := class{entry.GetObject().GetKind(), entry.GetObject().GetRole()}
		seen[class]++
		if class.kind == v1.ObjectKind_OBJECT_KIND_POD {
			return seen[class] > maxPodsPerRole
		}
		return seen[class] > maxOwnersPerKind
	})
	return entries[:min(len(entries), maxEntries)]
}

// compareObjects orders by age, oldest first.
func compareObjects(a, b *v1.ObjectRef) int {
	if order := compareTimes(a.GetCreatedAt(), b.GetCreatedAt()); order != 0 {
		return order
	}
	if order := strings.Compare(a.GetUid(), b.GetUid()); order != 0 {
		return order
	}
	return cmp.Or(
		cmp.Compare(a.GetKind(), b.GetKind()),
		strings.Compare(a.GetRole(), b.GetRole()),
		strings.Compare(a.GetOwnerUid(), b.GetOwnerUid()),
		strings.Compare(a.GetName(), b.GetName()),
	)
}

// compareFacts is a total order, oldest first. Between facts that compete for a slot, it goes by version.
func compareFacts(a, b *v1.Fact) int {
	if order := cmp.Or(compareVersions(a.GetVersion(), b.GetVersion()), cmp.Compare(a.GetPosition(), b.GetPosition()),
		compareTimes(a.GetObservedAt(), b.GetObservedAt())); order != 0 || a == b {
		return order
	}
	if a.GetPosition() != 0 && (a.GetCut() || b.GetCut() || a.GetOmitted() || b.GetOmitted()) {
		return 0 // a repeat of a fact that has been made smaller
	}
	// Only repeats get here, and facts that were never on a log.
	deterministic := proto.MarshalOptions{Deterministic: true}
	first, _ := deterministic.Marshal(a)
	second, _ := deterministic.Marshal(b)
	return slices.Compare(first, second)
}

// compareVersions compares lists of decimal numbers, of any size, joined by dots.
func compareVersions(a, b string) int {
	for a != b {
		var first, second string
		first, a, _ = strings.Cut(a, ".")
		second, b, _ = strings.Cut(b, ".")
		if order := cmp.Or(cmp.Compare(len(first), len(second)), strings.Compare(first, second)); order != 0 {
			return order
		}
	}
	return 0
}
