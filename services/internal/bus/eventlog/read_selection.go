package eventlog

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/jet"
)

const (
	// A short history is read with a request for each message, which costs NATS less than a consumer, above all in a cluster.
	maxGetSubjects = 32
	maxGets        = 128

	selectionBufferBytes = 256 << 10
)

// Read yields the selected facts after one position, up to and including another, and skips messages that are not facts.
// It may use a consumer, of which a stream allows 1,000, so its caller must limit how many run at once.
func (l *Log) Read(ctx context.Context, selection *Selection, after, through uint64) iter.Seq2[*v1.Fact, error] {
	return func(yield func(*v1.Fact, error) bool) {
		r := &selectionReader{log: l, selection: selection, after: after, through: through, yield: yield}
		var err error
		for err == nil && !r.done() {
			if r.byGets() {
				err = r.get(ctx)
			}
			if err == nil && !r.done() {
				err = r.consume(ctx)
			}
		}
		if err != nil {
			yield(nil, explain(err))
		}
	}
}

type selectionReader struct {
	log       *Log
	selection *Selection
	// after moves on with each message that is read.
	after, through uint64
	yield          func(*v1.Fact, error) bool
}

func (r *selectionReader) done() bool { return r.after >= r.through || r.selection.empty() }

func (r *selectionReader) byGets() bool {
	return len(r.selection.namespaces) == 0 && len(r.selection.subjects) <= maxGetSubjects
}

func (r *selectionReader) finish() { r.after = r.through }

func (r *selectionReader) deliver(msg Stored) {
	if r.after = msg.Position; msg.Position <= r.through && msg.Fact != nil && !r.yield(msg.Fact, nil) {
		r.finish()
	}
}

// get reads the next maxGets messages, and merges the subjects into the log's order.
func (r *selectionReader) get(ctx context.Context) error {
	stream, err := r.log.stream.Handle(ctx)
	if err != nil {
		return err
	}
	// heads has the next message of each subject that has one.
	var heads []*jetstream.RawStreamMsg
	advance := func(subject string) error {
		msg, err := stream.GetMsg(ctx, r.after+1, jetstream.WithGetMsgSubject(subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		heads = append(heads, msg)
		return err
	}
	for subject := range r.selection.subjects {
		if err := advance(subject); err != nil {
			return err
		}
	}
	for range maxGets {
		if len(heads) == 0 {
			r.finish()
			break
		}
		slices.SortFunc(heads, func(a, b *jetstream.RawStreamMsg) int { return cmp.Compare(a.Sequence, b.Sequence) })
		msg := heads[0]
		heads = slices.Delete(heads, 0, 1)
		if r.deliver(stored(jet.Message{Subject: msg.Subject, Header: msg.Header, Data: msg.Data, Sequence: msg.Sequence})); r.done() {
			break
		}
		if err := advance(msg.Subject); err != nil {
			return err
		}
	}
	return nil
}

// consume reads through a consumer. A break after some progress is no error, and the next call goes on
// from there: NATS removes the consumer of a reader that pauses for long.
func (r *selectionReader) consume(ctx context.Context) error {
	query := jet.Query{Stream: streamName, Subjects: r.selection.filters(), After: r.after, BufferBytes: selectionBufferBytes}
	decodeSelected := func(msg jet.Message) Stored {
		if !r.selection.has(msg.Subject) {
			return Stored{Position: msg.Sequence}
		}
		return stored(msg)
	}
	for msg, err := range jet.Read(ctx, r.log.js, query, decodeSelected) {
		if err != nil && r.after == query.After {
			return err
		}
		if err != nil {
			return ctx.Err()
		}
		if r.deliver(msg); r.done() {
			return nil
		}
	}
	more, err := r.log.endedEarly(ctx, query.Subjects, r.after, r.through)
	if !more {
		r.finish()
	}
	return err
}
