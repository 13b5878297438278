package history

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

type timestamp = timestamppb.Timestamp

// attempt is one use of a name, as far as a timeline has followed it.
type attempt struct {
	number int32
	// ids are the values that its status's Attempt has had.
	ids []string
	// owned is set once its id is that of a Sandbox or a request, and so will not change.
	owned bool
	// adopted is set once its claim has been given a warm sandbox, whose key holds the later facts.
	adopted bool
	status  *v1.Sandbox
	changed bool
	waits   map[blockerLocation]*wait
	// waited holds the locations where a wait has ended.
	waited []blockerLocation
}

// wait is an unbroken time for which one location has been blocked.
type wait struct {
	since   *timestamp
	blocker *v1.Blocker
}

// noteStatus records how an attempt's status has changed.
func (t *Timeline) noteStatus(a *attempt, now *v1.Sandbox) {
	was := a.status
	a.status, a.changed = now, a.changed || !sameButForTime(was, now)
	for _, location := range slices.SortedFunc(maps.Keys(a.waits), compareLocations) {
		if hasEnded(now) || !slices.ContainsFunc(now.GetBlockers(), func(b *v1.Blocker) bool { return fold.Blocks(b) && locationOf(b) == location }) {
			t.noteWaitOver(a, location)
		}
	}
	for _, step := range now.GetSteps() {
		if step.GetState() == v1.StepState_STEP_STATE_DONE && stepOf(was, step.GetId()).GetState() != step.GetState() {
			t.noteChange(a, "step/"+step.GetId(), &v1.TimelineEntry{
				Kind: v1.EntryKind_ENTRY_KIND_STEP, At: step.GetFinishedAt(), Step: step.GetId(), Text: step.GetId() + " done",
				Took: between(step.GetStartedAt(), step.GetFinishedAt()),
			})
		}
	}
	phase := now.GetPhase()
	wentDown := phase == v1.Phase_PHASE_PROVISIONING && now.GetReadyAt() != nil && (was == nil || was.GetPhase() == v1.Phase_PHASE_READY)
	if wentDown || interrupted(was, now) && !hasEnded(now) && phaseOf(was) != "recovering" {
		t.noteInterruption(a, was, wentDown)
	}
	for _, blocker := range now.GetBlockers() {
		if fold.Blocks(blocker) {
			t.noteBlocker(a, was, blocker)
		}
	}
	if !wentDown && phase != was.GetPhase() && (was != nil || phase != v1.Phase_PHASE_PROVISIONING) {
		t.notePhase(a, was)
	}
}

// noteInterruption is a change of phase if the sandbox was ready until then.
func (t *Timeline) noteInterruption(a *attempt, was *v1.Sandbox, wentDown bool) {
	interruption := a.status.GetInterruption()
	fields := &v1.TimelineEntry{Kind: v1.EntryKind_ENTRY_KIND_OBJECT, Warning: true, Text: "interrupted by " + describeInterruption(interruption)}
	if wentDown {
		fields.Kind, fields.Phase, fields.Text = v1.EntryKind_ENTRY_KIND_PHASE, v1.Phase_PHASE_PROVISIONING, ""
	}
	if interrupted(was, a.status) {
		fields.At, fields.Causes = interruption.GetAt(), []*v1.Cause{{Code: interruption.GetCause()}}
		fields.Text = cmp.Or(fields.GetText(), interruption.GetMessage())
	}
	t.noteChange(a, fmt.Sprint("interrupted/", wentDown, "/", interruption.GetCause()), fields)
}

func (t *Timeline) noteBlocker(a *attempt, was *v1.Sandbox, blocker *v1.Blocker) {
	location, at := locationOf(blocker), t.fact.GetObservedAt()
	waiting := a.waits[location]
	known := slices.ContainsFunc(was.GetBlockers(), func(other *v1.Blocker) bool {
		return sameBlocker(other, blocker) && (other.GetVerdict() == blocker.GetVerdict() || hasEnded(a.status))
	})
	if waiting == nil && !known && !slices.Contains(a.waited, location) {
		// The informer may have started long after the wait did.
		at = cmp.Or(blocker.GetSince(), at)
	}
	if waiting == nil && !hasEnded(a.status) {
		waiting, known = &wait{since: at}, false
		a.waits[location] = waiting
	}
	// Of several blockers in one location, the worst comes first and names the wait.
	if waiting != nil && !slices.Contains(a.status.GetBlockers(), waiting.blocker) {
		waiting.blocker = blocker
	}
	if !known {
		fields := blockerEntry(v1.EntryKind_ENTRY_KIND_BLOCKED, blocker)
		fields.At, fields.Warning = at, true
		t.noteChange(a, fmt.Sprintf("blocked/%q/%d/%s", location, blocker.GetVerdict(), normalizeMessage(messageOf(blocker))), fields)
	}
}

func (t *Timeline) noteWaitOver(a *attempt, location blockerLocation) {
	waiting := a.waits[location]
	if delete(a.waits, location); !slices.Contains(a.waited, location) {
		a.waited = append(a.waited, location)
	}
	fields := blockerEntry(v1.EntryKind_ENTRY_KIND_CLEARED, waiting.blocker)
	fields.At = t.fact.GetObservedAt()
	podLives := func(pod *v1.Pod) bool { return pod.GetName() == location.pod && !pod.GetDeleted() }
	switch finishedAt := stepOf(a.status, location.step).GetFinishedAt(); {
	case hasEnded(a.status):
		fields.Kind, fields.Warning, fields.At = v1.EntryKind_ENTRY_KIND_NEVER_CLEARED, true, cmp.Or(a.status.GetEndedAt(), fields.GetAt())
	case t.fact.GetObject().GetName() == location.pod && t.fact.GetDeleted() && !slices.ContainsFunc(a.status.GetPods(), podLives):
		fields.Kind, fields.Warning = v1.EntryKind_ENTRY_KIND_NEVER_CLEARED, true
	case finishedAt != nil && finishedAt.GetSeconds() >= waiting.since.GetSeconds():
		fields.At = earlier(finishedAt, fields.GetAt())
	}
	fields.Took = between(waiting.since, fields.GetAt())
	t.noteChange(a, fmt.Sprintf("%d/%q", fields.GetKind(), location), fields)
}

func blockerEntry(kind v1.EntryKind, blocker *v1.Blocker) *v1.TimelineEntry {
	return &v1.TimelineEntry{
		Kind: kind, Step: blocker.GetStep(), Pod: blocker.GetPod(), Role: blocker.GetRole(), Container: blocker.GetContainer(),
		Reason: blocker.GetReason(), Text: messageOf(blocker), Verdict: blocker.GetVerdict(), Causes: blocker.GetCauses(),
	}
}

func (t *Timeline) notePhase(a *attempt, was *v1.Sandbox) {
	now := a.status
	fields := &v1.TimelineEntry{Kind: v1.EntryKind_ENTRY_KIND_PHASE, Phase: now.GetPhase(), Warning: now.GetPhase() == v1.Phase_PHASE_ERROR}
	fields.Text = when(now.GetDetail() != was.GetDetail(), now.GetDetail())
	switch {
	case now.GetPhase() == v1.Phase_PHASE_READY && was.GetReadyAt() == nil:
		fields.At = now.GetReadyAt()
	case hasEnded(now) && !hasEnded(was):
		fields.At, fields.Warning = now.GetEndedAt(), fields.GetWarning() || now.GetNeverReady()
	}
	fields.Took = between(now.GetCreatedAt(), fields.GetAt())
	t.noteChange(a, "phase/"+now.GetPhase().String(), fields)
}

// noteChange keeps the first time that a change happened, and the latest, which counts them all.
// A crash loop then takes a few lines, and the timeline still ends in the state that it is in.
func (t *Timeline) noteChange(a *attempt, what string, fields *v1.TimelineEntry) {
	if t.fact.GetCheckpoint() != nil {
		return
	}
	id := fmt.Sprint(a.number, "/", what)
	first, again := t.entry(id), t.entry(id+"/again")
	if first == nil {
		t.add(id, fields).attempt = a
		return
	}
	added := t.add(id+"/again", fields)
	added.attempt, added.At = a, later(added.GetAt(), first.GetAt())
	added.Count, added.FirstAt, added.LastAt = 2, first.GetAt(), added.GetAt()
	if again != nil {
		added.Id, added.Count = again.GetId(), again.GetCount()+1
	}
}

func compareLocations(a, b blockerLocation) int {
	return cmp.Or(cmp.Compare(a.pod, b.pod), cmp.Compare(a.step, b.step), cmp.Compare(a.container, b.container))
}

func between(from, to *timestamp) *durationpb.Duration {
	if from == nil || to == nil {
		return nil
	}
	return durationpb.New(max(to.AsTime().Sub(from.AsTime()), 0))
}

func earlier(a, b *timestamp) *timestamp {
	if b.AsTime().Before(a.AsTime()) {
		return b
	}
	return a
}

func later(a, b *timestamp) *timestamp {
	if b.AsTime().After(a.AsTime()) {
		return b
	}
	return a
}
