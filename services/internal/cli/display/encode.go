package display

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"
	"slices"

	"go.yaml.in/yaml/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

// Format is how results are written.
type Format string

const (
	Table Format = "table"
	JSON  Format = "json"
	YAML  Format = "yaml"
)

// Encode writes one message as JSON or YAML.
func (s *Screen) Encode(format Format, message proto.Message) error {
	compact, err := jsonLine(message)
	if err != nil {
		return err
	}
	return s.document(format, compact)
}

// EncodeAll writes messages as one JSON or YAML array.
func EncodeAll[M proto.Message](s *Screen, format Format, messages []M) error {
	return EncodeEach(s, format, slices.Values(messages))
}

// EncodeEach is EncodeAll that holds one message at a time.
func EncodeEach[M proto.Message](s *Screen, format Format, messages iter.Seq[M]) error {
	before, closing := "[\n  ", "[]\n"
	for message := range messages {
		compact, err := jsonLine(message)
		if err != nil {
			return err
		}
		var text bytes.Buffer
		if format == YAML {
			err, closing = writeYAML(&text, fmt.Appendf(nil, "[%s]", compact)), ""
		} else {
			text.WriteString(before)
			err, before, closing = json.Indent(&text, compact, "  ", "  "), ",\n  ", "\n]\n"
		}
		if err != nil {
			return err
		}
		if _, err := s.out.Write(EscapeControls(text.Bytes())); err != nil {
			return err
		}
	}
	_, err := io.WriteString(s.out, closing)
	return err
}

// EncodeNext writes one message of a stream: a line of JSON, or a YAML document.
func (s *Screen) EncodeNext(format Format, message proto.Message) error {
	compact, err := jsonLine(message)
	if err != nil {
		return err
	}
	if format == JSON {
		return s.Print(string(compact))
	}
	if err := s.Print("---"); err != nil {
		return err
	}
	return s.document(format, compact)
}

// jsonLine is a message's canonical JSON with the .proto field names, on one line with no line break.
func jsonLine(message proto.Message) ([]byte, error) {
	loose, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(message)
	if err != nil {
		return nil, err
	}
	// protojson varies its spacing from build to build on purpose.
	var compact bytes.Buffer
	if err := json.Compact(&compact, loose); err != nil {
		return nil, err
	}
	return EscapeControls(compact.Bytes()), nil
}

// EscapeControls escapes the control characters that JSON encoders leave as they are. The value does not change.
func EscapeControls(document []byte) []byte {
	unsafe := func(r rune) bool { return r != '\n' && isControl(r) }
	if !bytes.ContainsFunc(document, unsafe) {
		return document
	}
	var safe bytes.Buffer
	for _, r := range string(document) {
		if unsafe(r) {
			fmt.Fprintf(&safe, `\u%04x`, r)
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.Bytes()
}

func (s *Screen) document(format Format, compact []byte) error {
	var text bytes.Buffer
	if format == YAML {
		if err := writeYAML(&text, compact); err != nil {
			return err
		}
	} else if err := json.Indent(&text, append(compact, '\n'), "", "  "); err != nil {
		return err
	}
	_, err := s.out.Write(EscapeControls(text.Bytes()))
	return err
}

// writeYAML goes through a node tree, which keeps the fields in the order of the .proto file.
func writeYAML(out *bytes.Buffer, compact []byte) error {
	// JSON may hold these two as they are; YAML may not.
	compact = bytes.ReplaceAll(compact, []byte("\uFFFE"), []byte(`\ufffe`))
	compact = bytes.ReplaceAll(compact, []byte("\uFFFF"), []byte(`\uffff`))
	var root yaml.Node
	if err := yaml.Unmarshal(compact, &root); err != nil {
		return err
	}
	unquote(&root)
	encoder := yaml.NewEncoder(out)
	encoder.SetIndent(2)
	return errors.Join(encoder.Encode(&root), encoder.Close())
}

var (
	plainWord = regexp.MustCompile(`^[A-Za-z][\w./-]*$`)
	// Readers of YAML 1.1 take these for booleans.
	oldBoolean = regexp.MustCompile(`^(?i:y|n|yes|no|on|off)$`)
)

// unquote gives block style to all but free text, which stays in double quotes, where escapes work.
func unquote(node *yaml.Node) {
	if node.Kind != yaml.ScalarNode || plainWord.MatchString(node.Value) && !oldBoolean.MatchString(node.Value) {
		node.Style = 0
	}
	for _, child := range node.Content {
		unquote(child)
	}
}
