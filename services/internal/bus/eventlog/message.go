package eventlog

import (
	"context"
	"errors"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sandwatch/sandwatch/services/internal/bus/jet"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

// Message is a message of the log, still encoded. It takes less than half the memory of its fact,
// and gives the garbage collector almost nothing to scan, so it is the form in which facts wait.
type Message struct {
	// Subject is the same for all of a sandbox's facts.
	Subject  string
	Position uint64
	StoredAt time.Time
	// Size is its bytes, headers included.
	Size int

	data    []byte
	typeErr error
}

func messageOf(msg jet.Message) Message {
	return Message{Subject: msg.Subject, Position: msg.Sequence, StoredAt: msg.StoredAt, Size: msg.Size, data: msg.Data, typeErr: checkType(msg.Header)}
}

// Decode returns a new copy of the fact each time.
func (m Message) Decode() Stored {
	fact, err := m.fact()
	return Stored{Fact: fact, Err: err, Position: m.Position, StoredAt: m.StoredAt}
}

// Tenant is a namespace of a cluster. Both are encoded, as by Token.
type Tenant struct{ Cluster, Namespace string }

// Tenant returns the namespace that the message's subject names.
func (m Message) Tenant() Tenant {
	cluster, rest, _ := strings.Cut(strings.TrimPrefix(m.Subject, subjectPrefix), ".")
	namespace, _, _ := strings.Cut(rest, ".")
	return Tenant{cluster, namespace}
}

// Messages yields all the messages after one position, up to and including another, or else an error.
func (l *Log) Messages(ctx context.Context, after, through uint64) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for last := after; last < through; {
			for msg, err := range jet.Read(ctx, l.js, jet.Query{Stream: streamName, After: last}, messageOf) {
				if msg.Position > through || !yield(msg, explain(err)) || err != nil || msg.Position == through {
					return
				}
				last = msg.Position
			}
			more, err := l.endedEarly(ctx, nil, last, through)
			if err != nil {
				yield(Message{}, err)
			}
			if !more {
				return
			}
		}
	}
}

// tailBytes is twice what a publisher has in flight, so that Tail keeps up with one whose facts are large.
const tailBytes = 8 << 20

// Tail yields the messages after a position, and then each new one, until an error.
func (l *Log) Tail(ctx context.Context, after uint64) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for msg, err := range jet.Read(ctx, l.js, jet.Query{Stream: streamName, After: after, Follow: true, BufferBytes: tailBytes}, messageOf) {
			if !yield(msg, explain(err)) {
				return
			}
		}
	}
}

// FirstPosition returns the position of the oldest message on a subject, or zero if the log has none.
func (l *Log) FirstPosition(ctx context.Context, subject string) (uint64, error) {
	return l.nextPosition(ctx, subject, 0)
}

const (
	// replicaLagDelay is the pause before a read goes on, after it has met a replica that is behind.
	replicaLagDelay = 50 * time.Millisecond
	parallelGets    = 8
)

// endedEarly reports whether the leader has more for a consumer, which ends with the last message of its own replica.
// If so, it gives that replica a moment to catch up. No filters stand for the whole log.
func (l *Log) endedEarly(ctx context.Context, filters []string, last, through uint64) (bool, error) {
	if len(filters) == 0 {
		filters = []string{subjectPrefix + ">"}
	}
	var more atomic.Bool
	gets, asking := errgroup.WithContext(ctx)
	gets.SetLimit(parallelGets)
	for _, filter := range filters {
		gets.Go(func() error {
			next, err := l.nextPosition(asking, filter, last)
			if next != 0 && next <= through {
				more.Store(true)
			}
			return err
		})
	}
	if err := gets.Wait(); err != nil || !more.Load() {
		return false, err
	}
	if !service.Sleep(ctx, replicaLagDelay) {
		return false, ctx.Err()
	}
	return true, nil
}

// nextPosition asks the stream's leader, and returns zero if no message follows.
func (l *Log) nextPosition(ctx context.Context, subject string, after uint64) (uint64, error) {
	stream, err := l.stream.Handle(ctx)
	if err != nil {
		return 0, explain(err)
	}
	msg, err := stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(subject))
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, explain(err)
	}
	return msg.Sequence, nil
}
