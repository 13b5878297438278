package fold

import (
	"slices"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

// MaxEvidenceBytes is the encoded size to which Merge shrinks evidence.
const MaxEvidenceBytes = 40 << 10

// use is what a fact is good for.
type use uint8

const (
	// earlierAttempt is about a deleted object that the status does not read.
	earlierAttempt use = iota
	// replacedPod is about a deleted pod of the current attempt, whose role another has taken.
	replacedPod
	// remark is an Event whose reason decides nothing.
	remark
	// pastRun is a state that only tells how long a container once ran.
	pastRun
	// cause says why an object is blocked, or when it was ready. latestState says whether it is.
	cause
	latestState
	// mainCause and mainState are the same, for the pod that gives the verdict and for the owner.
	mainCause
	mainState
	// untouchable is about a request that provisioners act on, or says only that an object is gone.
	untouchable
)

const (
	dropped  = -1
	smallest = 0
)

// shrinkSteps are taken in order, each from the oldest fact to the newest, until the evidence is small enough.
var shrinkSteps = []struct {
	use use
	// limit is the size of body that such a fact is cut to.
	limit int
}{
	{earlierAttempt, dropped},
	{remark, 384}, {pastRun, 1024}, {replacedPod, 1024},
	{remark, dropped}, {cause, 1024}, {latestState, 2048}, {mainCause, 2048},
	{pastRun, dropped}, {replacedPod, dropped}, {cause, dropped},
	{latestState, smallest}, {mainCause, 512}, {mainCause, dropped},
	{mainState, 10 << 10}, {mainState, 4096}, {mainState, 1024}, {mainState, smallest},
}

// Shrink cuts and drops the least useful facts until the evidence takes at most limit bytes. It keeps each present object's
// newest state, so it can fail to get that far. What it takes does not come back when a later fact makes room.
func Shrink(evidence *v1.Evidence, limit int) {
	size := evidence.SizeVT()
	if size <= limit {
		return
	}
	ShedOnsets(evidence, limit)
	if size = evidence.SizeVT(); size <= limit {
		return
	}
	uses := usesOf(evidence)
	for _, step := range shrinkSteps {
		for _, entry := range slices.Backward(evidence.GetEntries()) {
			for i, fact := range entry.GetFacts() {
				if use, known := uses[fact]; !known || use != step.use || size <= limit {
					continue
				}
				smaller := shrinkFact(fact, step.limit)
				if smaller == fact {
					continue
				}
				if smaller != nil && step.limit != dropped {
					uses[smaller] = step.use
				}
				entry.Facts[i] = smaller
				evidence.Cut = evidence.GetCut() || step.use != earlierAttempt
				size += smaller.SizeVT() - fact.SizeVT()
			}
		}
	}
	evidence.Entries = slices.DeleteFunc(evidence.Entries, func(entry *v1.Entry) bool {
		entry.Facts = slices.DeleteFunc(entry.Facts, func(fact *v1.Fact) bool { return fact == nil })
		slices.SortFunc(entry.Facts, compareFacts) // A tombstone has lost its version.
		return len(entry.Facts) == 0
	})
}

func shrinkFact(fact *v1.Fact, limit int) *v1.Fact {
	switch {
	case limit != dropped:
		return observe.Shrink(fact, limit)
	case fact.GetDeleted():
		return tombstone(fact)
	}
	return nil
}

// tombstone is a deletion without the last state. It stays, or a late repeat would bring the object back.
func tombstone(deletion *v1.Fact) *v1.Fact {
	return &v1.Fact{Deleted: true, ObservedAt: deletion.GetObservedAt(), Position: deletion.GetPosition()}
}

func usesOf(evidence *v1.Evidence) map[*v1.Fact]use {
	var (
		ofAttempt, current []*object
		main               *v1.Blocker
		mainPod            string
	)
	if attempt := currentAttempt(nil, evidence); attempt != nil {
		ofAttempt, current = attempt.pods, attempt.currentPods()
		if len(current) > 0 {
			mainPod = current[0].GetName()
		}
		if status, _ := Status(nil, evidence); len(status.GetBlockers()) > 0 {
			main = status.GetBlockers()[0]
			mainPod = main.GetPod()
		}
		current = append(current, attempt.owner, attempt.claim)
	}
	uses := map[*v1.Fact]use{}
	for _, entry := range evidence.GetEntries() {
		o := readEntry(entry)
		is := func(other *object) bool { return other != nil && other.ObjectRef == o.ObjectRef }
		isCurrent := slices.ContainsFunc(current, is)
		isMain := isCurrent && (o.GetKind() != v1.ObjectKind_OBJECT_KIND_POD || o.GetName() == mainPod)
		for _, fact := range entry.GetFacts() {
			switch past := o.deleted() && !isCurrent; {
			case fact.GetBody() == nil, o.GetKind() == v1.ObjectKind_OBJECT_KIND_REQUEST && !past:
				uses[fact] = untouchable
			case past && slices.ContainsFunc(ofAttempt, is):
				uses[fact] = replacedPod
			case past:
				uses[fact] = earlierAttempt
			case isMain && isQuoted(fact, o, main):
				uses[fact] = mainState
			default:
				uses[fact] = o.useOf(fact, isMain)
			}
		}
	}
	return uses
}

// useOf is for a fact about an object that is present.
func (o *object) useOf(fact *v1.Fact, isMain bool) use {
	asCause, asState := cause, latestState
	if isMain {
		asCause, asState = mainCause, mainState
	}
	switch {
	case fact.GetEvent() != nil && !observe.IsTelling(fact.GetEvent()):
		return remark
	case fact == o.newest, fact == o.lastActive, fact == o.deletion, fact == o.nodeHealth, fact == o.volumes, fact.GetFit() != nil, fact.GetReplicaSet() != nil:
		return asState
	case slices.Contains(o.stableRuns, fact) && !slices.Contains(o.failures, fact) && fact != o.firstReady && fact != o.lastReady:
		return pastRun
	}
	return asCause
}

// isQuoted reports whether a fact is the newest of its kind that holds the blocker's message.
func isQuoted(fact *v1.Fact, o *object, blocker *v1.Blocker) bool {
	message := blocker.GetMessage()
	if message == "" {
		return false
	}
	if event := fact.GetEvent(); event != nil {
		return strings.Contains(event.GetMessage(), message) &&
			event == o.newestEvent(func(other *v1.Event) bool { return strings.Contains(other.GetMessage(), message) })
	}
	for _, failure := range slices.Backward(o.failures) {
		if containerIn(failure, blocker.GetContainer()).GetState().GetMessage() == message {
			return failure == fact
		}
	}
	return false
}
