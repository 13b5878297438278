package history

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"

	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// Timeline turns the facts under one name into entries. It can be fed more as they come.
type Timeline struct {
	folds    *folds
	attempts []*attempt
	// current is each key's attempt, and byUID that of each owner and each pod.
	current map[fold.Key]*attempt
	byUID   map[string]*attempt
	// adoptions is by the warm sandbox's key, and unserved by the key of a claim that has no Sandbox yet.
	adoptions map[fold.Key]adoption
	unserved  map[fold.Key]*attempt
	// departed holds the UIDs of the objects that have left and not come back.
	departed map[string]bool
	// entries is keyed so that repeats share an entry.
	entries map[digest]*entry
	// bytes is what the attempts and entries take. held is brought up to it after each fact.
	bytes   int
	held    tally
	fact    *v1.Fact
	order   int
	expired bool
}

// entry is a TimelineEntry that may still change.
type entry struct {
	*v1.TimelineEntry
	// Either attempt is set, or object will lead to it: an Event can come before its pod.
	attempt *attempt
	object  *v1.ObjectRef
	order   int
	changed bool
	// counts holds the count of each Kubernetes Event that the entry stands for.
	counts map[string]int32
}

// What an entry takes beside its text, with the copy that Take makes, and what each of its counts does.
const (
	entryBytes = 1400
	countBytes = 100
)

// NewTimeline starts a timeline with the facts so far.
func NewTimeline(facts []*v1.Fact) *Timeline {
	t, _ := ReadTimeline(Of(facts), unlimited{}) // Nothing fails for facts in memory.
	return t
}

// ReadTimeline is NewTimeline for facts that are not held in memory.
func ReadTimeline(facts Facts, memory Memory) (*Timeline, error) {
	t := &Timeline{
		folds: newFolds(memory), held: tally{memory: memory},
		current: map[fold.Key]*attempt{}, byUID: map[string]*attempt{}, entries: map[digest]*entry{},
		adoptions: map[fold.Key]adoption{}, unserved: map[fold.Key]*attempt{}, departed: map[string]bool{},
	}
	// Most histories have no claim, which saves the pass that looks for adoptions.
	claimed := false
	lost, err := expiredPrefix(Tap(facts, func(fact *v1.Fact) {
		claimed = claimed || slices.ContainsFunc(Unfold(fact), func(fact *v1.Fact) bool { return claimNamedBy(fact) != "" })
	}), memory)
	if t.expired = len(lost) > 0; err == nil {
		err = t.Add(Of(lost))
	}
	switch {
	case err != nil:
		return nil, err
	case claimed:
		return t, t.Add(facts)
	}
	return t, t.fold(facts)
}

// Add folds more facts.
func (t *Timeline) Add(facts Facts) error {
	for fact, err := range facts {
		if err != nil {
			return err
		}
		t.findAdoptions(fact)
	}
	return t.fold(facts)
}

func (t *Timeline) fold(facts Facts) error {
	defer func() { t.fact = nil }()
	for fact, err := range facts {
		if err != nil {
			return err
		}
		status, err := t.folds.statusAfter(fact)
		if err != nil {
			return err
		}
		t.fact = fact
		t.note(fact, status)
		if err := t.held.set(t.bytes); err != nil {
			return err
		}
	}
	return nil
}

func (t *Timeline) note(fact *v1.Fact, status *v1.Sandbox) {
	adoption, warm := t.adoptions[fold.KeyOf(fact.GetKey())]
	if status == nil || fact.GetPosition() < adoption.position {
		t.noteFact(fact)
		return
	}
	current := t.attemptOf(status)
	if object := fact.GetObject(); (fact.GetPod() != nil && isBarePod(object) || fact.GetClaim() != nil) && t.byUID[object.GetUid()] == nil {
		t.byUID[object.GetUid()] = current
	}
	t.noteFact(fact)
	if current.adopted = current.adopted || warm; warm || !current.adopted {
		t.bytes += statusBytes(status) - statusBytes(current.status)
		t.noteStatus(current, status)
	}
}

// attemptOf finds or begins a status's attempt. An attempt's id can change as its parts come into view:
// from a claim's to its Sandbox's, or from a helper pod's to the workload's.
func (t *Timeline) attemptOf(status *v1.Sandbox) *attempt {
	key := keyOfStatus(status)
	found, last := t.byUID[status.GetAttempt()], t.current[key]
	if adoption, warm := t.adoptions[key]; warm && last == nil {
		last = t.unserved[adoption.claim]
		delete(t.unserved, adoption.claim)
	}
	if found == nil && last != nil && !last.owned && !hasEnded(last.status) {
		found = last
	}
	if found == nil {
		found = &attempt{number: int32(len(t.attempts) + 1), waits: map[blockerLocation]*wait{}}
		t.attempts = append(t.attempts, found)
	}
	object := t.fact.GetObject()
	if object.GetOwnerUid() == status.GetAttempt() || object.GetUid() == status.GetAttempt() && !isBarePod(object) && object.GetKind() != v1.ObjectKind_OBJECT_KIND_CLAIM {
		found.owned = true
	}
	if status.GetClaim() == key.ID && !found.owned && !found.adopted {
		t.unserved[key] = found
	}
	if !slices.Contains(found.ids, status.GetAttempt()) {
		found.ids = append(found.ids, status.GetAttempt())
	}
	t.byUID[status.GetAttempt()], t.current[key] = found, found
	return found
}

// noteFact records the entry that a fact makes, apart from any change of status.
func (t *Timeline) noteFact(fact *v1.Fact) {
	object := fact.GetObject()
	note := func(what, text string) {
		if id := object.GetUid() + "/" + what; t.entry(id) == nil {
			added := t.add(id, &v1.TimelineEntry{Kind: v1.EntryKind_ENTRY_KIND_OBJECT, Text: text})
			if added.about(object); what == "created" {
				added.At = cmp.Or(object.GetCreatedAt(), added.GetAt())
			}
		}
	}
	switch fact.GetBody().(type) {
	case *v1.Fact_Event:
		t.noteRepeated(v1.EntryKind_ENTRY_KIND_EVENT, object, fact.GetEvent())
	case *v1.Fact_Pod, *v1.Fact_Sandbox, *v1.Fact_Claim:
		note("created", nameOf(object)+" created")
		if given := fact.GetClaim().GetSandbox(); given != "" && given != object.GetName() {
			note("given/"+given, nameOf(object)+" was given Sandbox "+given)
		}
		if t.departed[object.GetUid()] && !fact.GetDeleted() {
			delete(t.departed, object.GetUid())
			note("back/"+fact.GetVersion(), nameOf(object)+" is back in this sandbox")
		}
	case *v1.Fact_Output:
		t.noteOutput(object, fact.GetOutput())
	case *v1.Fact_NodeHealth:
		note("node/"+fact.GetVersion()+describe(fact), describeNode(fact.GetNodeHealth()))
	case *v1.Fact_Request:
		note("created", describe(fact))
	case *v1.Fact_Withdrawal:
		note("withdrawn", describe(fact))
	}
	switch kind, left := object.GetKind(), "left/"+fact.GetVersion(); {
	case !fact.GetDeleted() || kind == v1.ObjectKind_OBJECT_KIND_REQUEST:
	case !v1.IsDeparture(fact):
		note("deleted", nameOf(object)+" deleted")
	// A claim leaves only for the Sandbox that it was given, which has its own entry.
	case kind != v1.ObjectKind_OBJECT_KIND_CLAIM && t.entry(object.GetUid()+"/"+left) == nil:
		t.departed[object.GetUid()] = true
		note(left, nameOf(object)+" "+departure)
	}
}

// ReasonOutput marks an entry of the kind OBJECT whose text is a failed container's last lines.
const ReasonOutput = "Output"

// noteOutput counts the runs that wrote the same lines, as an Event's repeats are counted.
func (t *Timeline) noteOutput(object *v1.ObjectRef, output *v1.ContainerOutput) {
	if output.GetText() == "" {
		return
	}
	t.noteRepeated(v1.EntryKind_ENTRY_KIND_OBJECT, object, &v1.Event{
		Uid: output.GetFinishedAt().AsTime().String(), Reason: ReasonOutput, Container: output.GetContainer(), Message: output.GetText(), LastAt: output.GetFinishedAt(),
	})
}

// variableParts matches the counts, delays and ids by which repeats of one message differ.
var variableParts = regexp.MustCompile(`[0-9a-f]*[0-9][0-9a-f.hms]*`)

func normalizeMessage(message string) string { return variableParts.ReplaceAllString(message, "0") }

func (t *Timeline) noteRepeated(kind v1.EntryKind, object *v1.ObjectRef, event *v1.Event) {
	id := fmt.Sprintf("%d/%s/%q/%q/%s", kind, object.GetUid(), event.GetContainer(), event.GetReason(), normalizeMessage(event.GetMessage()))
	firstAt := cmp.Or(event.GetFirstAt(), event.GetLastAt(), t.fact.GetObservedAt())
	e := t.entry(id)
	if e == nil {
		e = t.add(id, &v1.TimelineEntry{
			Kind: kind, At: firstAt, Container: event.GetContainer(), Reason: event.GetReason(), Warning: event.GetWarning(),
		})
		e.about(object)
		e.counts = map[string]int32{}
	}
	more := max(event.GetCount(), 1) - e.counts[event.GetUid()]
	if more <= 0 {
		return
	}
	if e.counts[event.GetUid()] == 0 {
		t.bytes += countBytes
	}
	t.bytes += len(event.GetMessage()) - len(e.GetText())
	e.counts[event.GetUid()] += more
	e.Text, e.changed = event.GetMessage(), true
	if len(e.counts) > 1 || e.counts[event.GetUid()] > 1 {
		e.At = earlier(e.GetAt(), firstAt)
		e.Count, e.FirstAt, e.LastAt = 0, e.GetAt(), later(e.GetLastAt(), cmp.Or(event.GetLastAt(), firstAt))
		for _, count := range e.counts {
			e.Count += count
		}
	}
}

func (t *Timeline) add(id string, fields *v1.TimelineEntry) *entry {
	t.order++
	fields.Id, fields.Position = fmt.Sprint(t.fact.GetPosition(), ".", len(t.entries)), t.fact.GetPosition()
	fields.At = cmp.Or(fields.GetAt(), t.fact.GetObservedAt())
	key, added := digestOf(id), &entry{TimelineEntry: fields, order: t.order, changed: true}
	if replaced := t.entries[key]; replaced != nil {
		t.bytes -= entryBytes + len(replaced.GetText())
	}
	t.entries[key], t.bytes = added, t.bytes+entryBytes+len(fields.GetText())
	return added
}

func (t *Timeline) entry(id string) *entry { return t.entries[digestOf(id)] }

func (e *entry) about(object *v1.ObjectRef) {
	if e.object = object; object.GetKind() == v1.ObjectKind_OBJECT_KIND_POD {
		e.Pod, e.Role = object.GetName(), object.GetRole()
	}
}

// Take returns copies of the attempts and entries that have changed since it was last called.
// An entry about an object that belongs to no attempt yet waits for one.
func (t *Timeline) Take() *v1.StreamTimelineResponse {
	taken := &v1.StreamTimelineResponse{Expired: t.expired}
	for _, attempt := range t.attempts {
		if attempt.changed {
			attempt.changed = false
			taken.Attempts = append(taken.Attempts, &v1.Attempt{Number: attempt.number, Sandbox: proto.CloneOf(attempt.status), Ids: slices.Clone(attempt.ids)})
		}
	}
	var changed []*entry
	for _, e := range t.entries {
		if e.attempt == nil {
			e.attempt = cmp.Or(t.byUID[e.object.GetOwnerUid()], t.byUID[e.object.GetUid()])
		}
		if e.changed && e.attempt != nil {
			e.Attempt, e.changed, changed = e.attempt.number, false, append(changed, e)
		}
	}
	// Kubernetes' times are whole seconds, so within a second the log's order is the better guide.
	slices.SortFunc(changed, func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.GetAttempt(), b.GetAttempt()), cmp.Compare(a.GetAt().GetSeconds(), b.GetAt().GetSeconds()), cmp.Compare(a.order, b.order))
	})
	for _, e := range changed {
		taken.Entries = append(taken.Entries, proto.CloneOf(e.TimelineEntry))
	}
	return taken
}
