// Package recording plays an export into a log in place of an informer, with its times moved to the present.
package recording

import (
	"bytes"
	"embed"
	"fmt"
	"io"
	"os"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protopath"
	"google.golang.org/protobuf/reflect/protorange"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/history"
	"github.com/sandwatch/sandwatch/services/internal/history/exportfile"
)

// BuiltIn names the recording that is part of the binary. `make recording` makes it anew.
const BuiltIn = "built-in"

// The built-in recording has parts, because an autoscaler or a second node would change the answers in the first.
var (
	//go:embed demo.jsonl.gz
	fixedNodes []byte
	//go:embed demo-*.jsonl.gz
	laterParts embed.FS
)

// Recording is the facts of an export. Playing does not change it.
type Recording struct {
	// facts holds no checkpoints: the positions inside one would mean nothing in another log.
	facts []*v1.Fact
	endAt time.Time
}

// Load reads an export file, or BuiltIn. It must hold at least one fact.
func Load(path string, warn func(string)) (*Recording, error) {
	if path == BuiltIn {
		return loadBuiltIn(warn)
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return read(path, file, warn)
}

// loadBuiltIn moves the later parts' times, so that all end together.
func loadBuiltIn(warn func(string)) (*Recording, error) {
	const name = "the built-in recording"
	whole, err := read(name, bytes.NewReader(fixedNodes), warn)
	if err != nil {
		return nil, err
	}
	files, _ := laterParts.ReadDir(".") // They are embedded.
	for _, file := range files {
		data, _ := laterParts.ReadFile(file.Name())
		part, err := read(name, bytes.NewReader(data), warn)
		if err != nil {
			return nil, err
		}
		whole.join(part)
	}
	return whole, nil
}

func (r *Recording) join(part *Recording) {
	for _, fact := range part.facts {
		fact = shifted(fact, r.endAt.Sub(part.endAt))
		earlier := func(other *v1.Fact) bool { return !other.GetObservedAt().AsTime().After(fact.GetObservedAt().AsTime()) }
		at := len(r.facts)
		for at > 0 && !earlier(r.facts[at-1]) {
			at--
		}
		r.facts = slices.Insert(r.facts, at, fact)
	}
}

func read(name string, file io.Reader, warn func(string)) (*Recording, error) {
	r, seen := &Recording{}, map[string]bool{}
	for fact, err := range exportfile.Read(name, file, warn) {
		if err != nil {
			return nil, err
		}
		for _, fact := range history.Unfold(fact) {
			if id := eventlog.ID(fact); !seen[id] && eventlog.Validate(fact) == nil {
				seen[id], r.facts = true, append(r.facts, fact)
				if at := fact.GetObservedAt().AsTime(); at.After(r.endAt) {
					r.endAt = at
				}
			}
		}
	}
	if len(r.facts) == 0 {
		return nil, fmt.Errorf("there is nothing to play in %s; give a file that `sandwatch export` wrote", name)
	}
	return r, nil
}

// shifted returns a copy of a fact with every time in it later by shift.
func shifted(fact *v1.Fact, shift time.Duration) *v1.Fact {
	fact = proto.CloneOf(fact)
	fact.Position = 0
	shiftTimes(fact, shift)
	return fact
}

func shiftTimes(message proto.Message, shift time.Duration) {
	// Range fails only if the function does.
	_ = protorange.Range(message.ProtoReflect(), func(path protopath.Values) error {
		if part, ok := path.Index(-1).Value.Interface().(protoreflect.Message); ok {
			if at, ok := part.Interface().(*timestamppb.Timestamp); ok {
				later := timestamppb.New(at.AsTime().Add(shift))
				at.Seconds, at.Nanos = later.GetSeconds(), later.GetNanos()
			}
		}
		return nil
	})
}

// Facts returns the recorded facts in order. They must not be modified.
func (r *Recording) Facts() []*v1.Fact { return r.facts }
