package report

import (
	"cmp"
	"encoding/binary"
	"math"
	"slices"
	"unique"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

// None is the key of waits that have no image, or no node.
const None = "(none)"

var steps = [...]string{v1.StepRequest, v1.StepSchedule, v1.StepPull, v1.StepStart}

// history is what a report needs of one record.
type history struct {
	started bool
	// image, node and stepMillis are those of its first start.
	image, node string
	stepsKnown  bool
	stepMillis  [len(steps)]uint32
	waits       []wait
}

type wait struct {
	cause, image, node string
	outcome            storev1.WaitOutcome
	// In Unix seconds. until is never while the wait goes on.
	since, until uint32
	// Only a merged wait has a pause.
	pausedSeconds uint32
}

const never = math.MaxUint32

// Entry is a history, packed into 40 bytes and about 10 more for each wait. It never changes.
// The zero Entry is that of a sandbox that has neither waited nor started.
type Entry struct {
	// Most sandboxes have one image and one node. Entries share their names.
	names     [2]unique.Handle[string]
	moreNames *[]unique.Handle[string]
	// packed is varints. Among them a name is its place in commonNames, followed by the entry's own.
	packed string
}

var commonNames = func() []string {
	names := []string{None}
	for _, cause := range diagnose.Causes() {
		names = append(names, cause.Code)
	}
	slices.Sort(names)
	return slices.Compact(names)
}()

// How much is known of the first start.
const (
	notStarted = iota
	startedSomehow
	startedInSteps
)

// NewEntry packs a record's first start and its waits.
func NewEntry(record *storev1.Record, status *v1.Sandbox) (e Entry) {
	start := record.GetFirstStart()
	if start == nil && len(record.GetWaits()) == 0 {
		return e
	}
	p := packer{data: make([]byte, 0, 128)}
	switch {
	case start == nil:
		p.add(notStarted)
	case len(start.GetStepMillis()) < len(steps):
		p.add(startedSomehow, p.name(status.GetImage()), p.name(start.GetNode()))
	default:
		p.add(startedInSteps, p.name(status.GetImage()), p.name(start.GetNode()))
		p.add(start.GetStepMillis()[:len(steps)]...)
	}
	// A wait begins so many seconds after the one before, and has a length of 0 while it goes on.
	var last uint32
	for _, w := range record.GetWaits() {
		since, length := unixSeconds(w.GetSince()), uint32(0)
		if w.GetUntil() != 0 {
			length = max(unixSeconds(w.GetUntil()), since) - since + 1
		}
		p.add(p.name(w.GetCause()), p.name(w.GetImage()), p.name(w.GetNode()), uint32(w.GetOutcome()), since-last, length, unixSeconds(w.GetPausedSeconds()))
		last = since
	}
	if e.packed = string(p.data); copy(e.names[:], p.names) < len(p.names) {
		e.moreNames = new(slices.Clone(p.names[len(e.names):]))
	}
	return e
}

func unixSeconds(seconds int64) uint32 { return uint32(min(max(seconds, 0), never-1)) }

type packer struct {
	data  []byte
	names []unique.Handle[string]
}

func (p *packer) add(numbers ...uint32) {
	for _, number := range numbers {
		p.data = binary.AppendUvarint(p.data, uint64(number))
	}
}

func (p *packer) name(text string) uint32 {
	place, common := slices.BinarySearch(commonNames, cmp.Or(text, None))
	if common {
		return uint32(place)
	}
	handle := unique.Make(text)
	if !slices.Contains(p.names, handle) {
		p.names = append(p.names, handle)
	}
	return uint32(len(commonNames) + slices.Index(p.names, handle))
}

func (e *Entry) empty() bool { return e.packed == "" }

// unpack puts the waits in buffer, if they fit.
func (e *Entry) unpack(buffer []wait) (h history) {
	rest := e.packed
	number := func() uint32 {
		value, read := binary.Uvarint([]byte(rest))
		rest = rest[read:]
		return uint32(value)
	}
	name := func() string { return e.name(int(number())) }
	known := number()
	if h.started = known != notStarted; h.started {
		h.image, h.node = name(), name()
	}
	if h.stepsKnown = known == startedInSteps; h.stepsKnown {
		for i := range h.stepMillis {
			h.stepMillis[i] = number()
		}
	}
	h.waits = buffer[:0]
	for last := uint32(0); rest != ""; {
		w := wait{cause: name(), image: name(), node: name(), outcome: storev1.WaitOutcome(number()), since: last + number(), until: never}
		if length := number(); length > 0 {
			w.until = w.since + length - 1
		}
		w.pausedSeconds, last = number(), w.since
		h.waits = append(h.waits, w)
	}
	return h
}

func (e *Entry) name(place int) string {
	own := place - len(commonNames)
	switch {
	case own < 0:
		return commonNames[place]
	case own < len(e.names):
		return e.names[own].Value()
	}
	return (*e.moreNames)[own-len(e.names)].Value()
}
