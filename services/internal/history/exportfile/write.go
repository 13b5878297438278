// Package exportfile writes and reads export files: facts as CloudEvents in JSON, one a line.
package exportfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cloudevents/sdk-go/v2/event"
	"google.golang.org/protobuf/encoding/protojson"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
)

const (
	// Format is the version of the file's layout. It rises only when an earlier reader would misread it.
	Format = 1
	// MaxLineBytes bounds one event.
	MaxLineBytes = 1 << 20
)

// line is the CloudEvents JSON format. sdk-go's encoder orders extensions at random,
// and two exports of the same facts should be the same file.
type line struct {
	SpecVersion  string    `json:"specversion"`
	ID           string    `json:"id"`
	Source       string    `json:"source"`
	Type         string    `json:"type"`
	Subject      string    `json:"subject"`
	Time         time.Time `json:"time"`
	RecordedTime time.Time `json:"recordedtime"`
	// Position is a string because a CloudEvents integer has 32 bits.
	Position    string          `json:"sandwatchposition"`
	Format      int             `json:"sandwatchformat"`
	Withheld    bool            `json:"sandwatchwithheld,omitempty"`
	ContentType string          `json:"datacontenttype"`
	Data        json.RawMessage `json:"data"`
}

// Append adds a fact's line to a file. A checkpoint that is too large for one line takes several.
func Append(file []byte, fact *v1.Fact) ([]byte, error) { return AppendMarked(file, fact, false) }

// AppendMarked is Append for a file from which facts may have been withheld. One marked line makes Read warn of that.
func AppendMarked(file []byte, fact *v1.Fact, withheld bool) ([]byte, error) {
	text, err := encode(fact, withheld)
	if err != nil {
		return file, fmt.Errorf("export the fact at position %d: %w", fact.GetPosition(), err)
	}
	if len(text) <= MaxLineBytes {
		return append(file, text...), nil
	}
	first, second := halve(fact)
	if first == nil {
		return file, fmt.Errorf("the fact at position %d takes more than 1 MiB as JSON", fact.GetPosition())
	}
	if file, err = AppendMarked(file, first, withheld); err != nil {
		return file, err
	}
	return AppendMarked(file, second, withheld)
}

func encode(fact *v1.Fact, withheld bool) ([]byte, error) {
	data, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(&v1.Fact{
		Key: fact.GetKey(), Object: fact.GetObject(), Version: fact.GetVersion(), ObservedAt: fact.GetObservedAt(),
		Deleted: fact.GetDeleted(), Cut: fact.GetCut(), Omitted: fact.GetOmitted(), Body: fact.GetBody(),
	})
	if err != nil {
		return nil, err
	}
	envelope := eventlog.Envelope(fact)
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	err = encoder.Encode(line{
		SpecVersion: envelope.SpecVersion(), ID: envelope.ID(), Source: envelope.Source(), Type: envelope.Type(),
		Subject: envelope.Subject(), Time: envelope.Time(), RecordedTime: fact.GetObservedAt().AsTime(),
		Position: strconv.FormatUint(fact.GetPosition(), 10), Format: Format, Withheld: withheld, ContentType: event.ApplicationJSON, Data: data,
	})
	return text.Bytes(), err
}

// halve splits a checkpoint into two that merge to the same evidence. It returns nil for anything else.
func halve(fact *v1.Fact) (first, second *v1.Fact) {
	entries := fact.GetCheckpoint().GetEntries()
	if len(entries) == 1 && len(entries[0].GetFacts())+len(entries[0].GetOnsets()) > 1 {
		// A merge sorts out which of them are onsets.
		object, facts := entries[0].GetObject(), slices.Concat(entries[0].GetOnsets(), entries[0].GetFacts())
		entries = []*v1.Entry{{Object: object, Facts: facts[:len(facts)/2]}, {Object: object, Facts: facts[len(facts)/2:]}}
	}
	if len(entries) < 2 {
		return nil, nil
	}
	part := func(suffix string, entries []*v1.Entry) *v1.Fact {
		return &v1.Fact{
			Key: fact.GetKey(), Version: fact.GetVersion() + suffix, ObservedAt: fact.GetObservedAt(), Position: fact.GetPosition(),
			Body: &v1.Fact_Checkpoint{Checkpoint: &v1.Evidence{
				Entries: entries, ObservedAt: fact.GetCheckpoint().GetObservedAt(), Cut: fact.GetCheckpoint().GetCut(), Deadlines: fact.GetCheckpoint().GetDeadlines(),
			}},
		}
	}
	return part(".1", entries[:len(entries)/2]), part(".2", entries[len(entries)/2:])
}
