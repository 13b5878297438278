package exportfile

import (
	"bufio"
	"bytes"
	"cmp"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/text/textfile"
)

// Withheld says what a tenant's export lacks. It follows the export's name.
const Withheld = "has no summaries of the nodes, which only operators may export, so a verdict on scheduling can differ from the gateway's, or be unknown"

// Read yields the facts of an export, gzipped or not. Its errors name the file and the line.
// What it can read past, such as a cut last line or a later release's facts, it tells warn.
func Read(name string, file io.Reader, warn func(string)) iter.Seq2[*v1.Fact, error] {
	return func(yield func(*v1.Fact, error) bool) {
		text, err := decompress(file)
		if err != nil {
			yield(nil, fmt.Errorf("cannot read %s: %w", name, withoutPath(err)))
			return
		}
		objects := &splitter{text: bufio.NewReaderSize(textfile.NewReader(text), MaxLineBytes), line: 1}
		var position uint64
		var withheld bool
		for facts, unknown := 0, 0; ; {
			var event savedEvent
			line, err := objects.next(&event)
			var fact *v1.Fact
			if err == nil {
				fact, err = decode(&event)
			}
			if event.Withheld && !withheld {
				withheld = true
				warn(name + " " + Withheld)
			}
			switch {
			case err == nil:
				// An event that has lost its position still follows the one before it.
				position = cmp.Or(fact.GetPosition(), position+1)
				fact.Position, facts = position, facts+1
				if !yield(fact, nil) {
					return
				}
			case errors.Is(err, eventlog.ErrUnknownType):
				unknown++
			case errors.Is(err, io.EOF), errors.Is(err, errCut):
				if errors.Is(err, errCut) {
					warn(fmt.Sprintf("%s is cut short at line %d; it is read up to there", name, line))
				}
				if unknown > 0 {
					warn(fmt.Sprintf("%s: ignored events of types that this release does not know: %d", name, unknown))
				} else if facts == 0 {
					warn(name + " holds no facts")
				}
				return
			default:
				yield(nil, fmt.Errorf("%s, line %d: %w", name, line, withoutPath(err)))
				return
			}
		}
	}
}

func withoutPath(err error) error {
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		return failed.Err
	}
	return err
}

func decompress(file io.Reader) (io.Reader, error) {
	buffered := bufio.NewReader(file)
	switch magic, err := buffered.Peek(4); {
	case err != nil && err != io.EOF:
		return nil, err
	case bytes.HasPrefix(magic, []byte("\x1f\x8b")):
		return gzip.NewReader(buffered)
	case bytes.HasPrefix(magic, []byte("PK\x03\x04")):
		return nil, errors.New("it is a zip archive; unpack it first")
	}
	return buffered, nil
}

// protoPlace is how protojson begins an error. Its line is not the file's.
var protoPlace = regexp.MustCompile(`^proto:[\s\pZ]*(\(line \d+:\d+\): )?`)

// savedEvent is what is read of a line.
type savedEvent struct {
	SpecVersion string          `json:"specversion"`
	Type        string          `json:"type"`
	Source      string          `json:"source"`
	Subject     string          `json:"subject"`
	Position    json.Number     `json:"sandwatchposition"`
	Format      json.Number     `json:"sandwatchformat"`
	Withheld    bool            `json:"sandwatchwithheld"`
	Data        json.RawMessage `json:"data"`
	// Binary is how a CloudEvents tool writes what it took straight from the log.
	Binary []byte `json:"data_base64"`
}

func decode(event *savedEvent) (*v1.Fact, error) {
	if format, _ := event.Format.Int64(); format > Format {
		return nil, &eventlog.FormatError{What: "export", Found: int(format), Known: Format}
	}
	if event.SpecVersion == "" || event.Type == "" {
		return nil, errors.New("it is not a CloudEvent; give a file that `sandwatch export` wrote, or give kubectl's output to `sandwatch explain`")
	}
	kind, ours := strings.CutPrefix(event.Type, eventlog.TypePrefix)
	if !ours || kind != "deleted" && !isBody(kind) {
		return nil, eventlog.ErrUnknownType
	}

	fact := &v1.Fact{}
	var err error
	if event.Data != nil {
		err = protojson.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(event.Data, fact)
	} else {
		err = proto.Unmarshal(event.Binary, fact)
	}
	if err == nil && eventlog.Kind(fact) != kind {
		err = fmt.Errorf("its type says %s", kind)
	}
	if err == nil {
		err = eventlog.Validate(fact)
	}
	if envelope := eventlog.Envelope(fact); err == nil && event.Source+event.Subject != envelope.Source()+envelope.Subject() {
		err = errors.New("its source and subject name another sandbox than its key does")
	}
	if err == nil && event.Position != "" {
		fact.Position, err = strconv.ParseUint(event.Position.String(), 10, 64)
	}
	if err != nil {
		return nil, fmt.Errorf("its data is damaged (%s); mend or remove that line", protoPlace.ReplaceAllString(err.Error(), ""))
	}
	return fact, nil
}

// isBody reports whether a fact's body can be of this kind, since each kind is named after its field.
func isBody(kind string) bool {
	field := new(v1.Fact).ProtoReflect().Descriptor().Fields().ByTextName(kind)
	return field != nil && field.ContainingOneof() != nil
}
