// Package report says what waiting cost: it keeps each record's waits in a small index, and adds them up over a window.
package report

import (
	"math"
	"unique"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// None is the key of waits that have no image, or no node.
const None = "(none)"

var steps = [...]string{v1.StepRequest, v1.StepSchedule, v1.StepPull, v1.StepStart}

// Entry is what a report needs of one record. It never changes. With its place in an Index it takes 72 bytes,
// and 24 more for each wait, so 248 at most. Entries share their names.
type Entry struct {
	// image, node and stepMillis are those of its first start. node is the zero handle if it has had none.
	image, node unique.Handle[string]
	stepMillis  [len(steps)]uint32
	waits       []wait
}

// unknownMillis is in the first step of a start whose steps are not known.
const unknownMillis = math.MaxUint32

type wait struct {
	kind unique.Handle[waitKind]
	node unique.Handle[string]
	// In Unix seconds. until is never while the wait goes on.
	since, until uint32
}

const never = math.MaxUint32

// waitKind is what many waits have in common. Only a merged wait has a pause.
type waitKind struct {
	cause, image  string
	outcome       storev1.WaitOutcome
	pausedSeconds int64
}

// NewEntry returns nil for a sandbox that has neither waited nor started.
func NewEntry(record *storev1.Record, status *v1.Sandbox) *Entry {
	start := record.GetFirstStart()
	if start == nil && len(record.GetWaits()) == 0 {
		return nil
	}
	e := &Entry{image: name(status.GetImage()), waits: make([]wait, len(record.GetWaits()))}
	if start != nil {
		e.node, e.stepMillis[0] = name(start.GetNode()), unknownMillis
		copy(e.stepMillis[:], start.GetStepMillis())
	}
	for i, w := range record.GetWaits() {
		kind := waitKind{w.GetCause(), name(w.GetImage()).Value(), w.GetOutcome(), w.GetPausedSeconds()}
		e.waits[i] = wait{unique.Make(kind), name(w.GetNode()), unixSeconds(w.GetSince()), never}
		if w.GetUntil() != 0 {
			e.waits[i].until = unixSeconds(w.GetUntil())
		}
	}
	return e
}

func name(text string) unique.Handle[string] {
	if text == "" {
		text = None
	}
	return unique.Make(text)
}

func unixSeconds(seconds int64) uint32 { return uint32(min(max(seconds, 0), never-1)) }

func (e *Entry) started() bool { return e != nil && e.node != unique.Handle[string]{} }

const blockEntries = 1024

// Index holds entries by their sandboxes' slots in the cache. It is not safe for concurrent use.
type Index struct {
	blocks []*[blockEntries]*Entry
}

// Set replaces a slot's entry. It may be nil.
func (x *Index) Set(slot int, e *Entry) {
	for e != nil && slot/blockEntries >= len(x.blocks) {
		x.blocks = append(x.blocks, new([blockEntries]*Entry))
	}
	if slot/blockEntries < len(x.blocks) {
		x.blocks[slot/blockEntries][slot%blockEntries] = e
	}
}

// At returns a slot's entry, or nil.
func (x *Index) At(slot int) *Entry {
	if slot/blockEntries >= len(x.blocks) {
		return nil
	}
	return x.blocks[slot/blockEntries][slot%blockEntries]
}
