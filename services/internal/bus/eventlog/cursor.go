package eventlog

import (
	"context"
	"errors"
	"strconv"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sandwatch/sandwatch/services/internal/bus/jet"
)

const (
	// AckWait is how long NATS waits before it redelivers the facts that a dead projector held.
	// It is longer than a burst's facts are held, because renewing a lease costs as much as acknowledging it.
	AckWait = 8 * time.Second
	// maxUnacknowledged bounds the facts that all projectors hold together, unless NATS allows fewer.
	maxUnacknowledged = 1 << 18

	idleDelay = 100 * time.Millisecond
)

// ErrNoCursor means that the cursor was never made, or has been lost.
var ErrNoCursor = errors.New("the store's place in the log is lost")

// Cursor is one store generation's place in the log: a durable consumer that its projectors share.
type Cursor struct {
	js   jetstream.JetStream
	log  *Log
	name string
}

// Cursor returns a generation's cursor without contacting the server.
func (l *Log) Cursor(generation uint64) *Cursor {
	return &Cursor{js: l.js, log: l, name: "projector-" + strconv.FormatUint(generation, 10)}
}

// Create places the cursor after a position.
func (c *Cursor) Create(ctx context.Context, after uint64) error {
	// Sandwatch's NATS users may not ask for their account's max_ack_pending, so it is found by halving.
	for unacknowledged := maxUnacknowledged; ; unacknowledged /= 2 {
		_, err := c.js.CreateConsumer(ctx, streamName, jetstream.ConsumerConfig{
			Durable:       c.name,
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
			OptStartSeq:   after + 1,
			AckPolicy:     jetstream.AckExplicitPolicy,
			AckWait:       AckWait,
			MaxAckPending: unacknowledged,
		})
		if !jet.Refused(err, jet.ErrCodeMaxAckPendingExceeded) || unacknowledged == 1 {
			return explain(err)
		}
	}
}

// Delete removes the cursor, if it exists.
func (c *Cursor) Delete(ctx context.Context) error {
	if err := explainCursor(c.js.DeleteConsumer(ctx, streamName, c.name)); !errors.Is(err, ErrNoCursor) {
		return err
	}
	return nil
}

// Progress is how far projectors have come.
type Progress struct {
	// Behind counts the facts that are not yet folded.
	Behind uint64
	// Floor is a position up to which every fact is folded.
	Floor uint64
	// End is the log's last position, or less if facts expired before they were delivered.
	End uint64
	// MaxUnacknowledged is how many facts all projectors may hold together.
	MaxUnacknowledged int
}

// Covers reports whether every fact up to a position is folded.
// The position must have been in the log before the Progress was read.
func (p Progress) Covers(position uint64) bool { return p.Behind == 0 || p.Floor >= position }

// Progress returns ErrNoCursor if the cursor does not exist.
func (c *Cursor) Progress(ctx context.Context) (Progress, error) {
	progress, err := c.RoughProgress(ctx)
	if err != nil || progress.Behind > 0 {
		return progress, err
	}
	state, err := c.log.State(ctx)
	if errors.Is(err, ErrNoLog) {
		return Progress{}, ErrNoCursor
	}
	if seen := max(progress.Floor, progress.End); state.Facts > 0 && state.Last > seen {
		progress.Behind, progress.End = min(state.Facts, state.Last-seen), state.Last
	}
	return progress, err
}

// RoughProgress takes one request, and can miss the newest facts: NATS acknowledges a message before it counts it as pending
// for a consumer. So only its Floor proves anything.
func (c *Cursor) RoughProgress(ctx context.Context) (Progress, error) {
	consumer, err := c.js.Consumer(ctx, streamName, c.name)
	if err != nil {
		return Progress{}, explainCursor(err)
	}
	info := consumer.CachedInfo()
	return Progress{
		Behind: info.NumPending + uint64(info.NumAckPending), Floor: max(info.AckFloor.Stream+1, info.Config.OptStartSeq) - 1,
		End: info.Delivered.Stream + info.NumPending, MaxUnacknowledged: info.Config.MaxAckPending,
	}, nil
}

// Delivery is a message that is delivered again, to any projector, unless its lease is acknowledged or renewed within AckWait.
type Delivery struct {
	Message
	DeliveryLease
	// Waiting counts the facts that were still pending after this one.
	Waiting uint64
}

// DeliveryLease is a projector's hold on one delivery. If a call is lost, the message is only delivered again.
type DeliveryLease struct {
	// Since is when the message arrived. The holder updates it when it renews the lease.
	Since time.Time

	conn  *nats.Conn
	reply string
}

// Ack marks the message as folded.
func (l DeliveryLease) Ack() { _ = l.conn.Publish(l.reply, nil) }

// Release has the message delivered again at once.
func (l DeliveryLease) Release() { _ = l.conn.Publish(l.reply, []byte("-NAK")) }

// Renew starts AckWait again.
func (l DeliveryLease) Renew() { _ = l.conn.Publish(l.reply, []byte("+WPI")) }

// Consume calls handle with whatever has arrived since its last call, until ctx ends or the pull breaks.
// It never waits to fill a batch. After idleDelay with no facts, handle is called once with an empty batch.
func (c *Cursor) Consume(ctx context.Context, handle func([]Delivery)) error {
	consumer, err := c.js.Consumer(ctx, streamName, c.name)
	if err != nil {
		return explainCursor(err)
	}
	feed, err := jet.Pull(c.js.Conn(), consumer, 0, func(msg jet.Delivered) Delivery {
		return Delivery{messageOf(msg.Message), DeliveryLease{time.Now(), c.js.Conn(), msg.Reply}, msg.Pending}
	})
	if err != nil {
		return err
	}
	defer feed.Stop()

	idle := time.NewTimer(idleDelay)
	defer idle.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case err := <-feed.Failed:
			return explainCursor(err)
		case <-idle.C:
			handle(nil)
		case batch := <-feed.Batches:
			handle(batch)
			idle.Reset(idleDelay)
		}
	}
}

func explainCursor(err error) error {
	if errors.Is(err, jetstream.ErrConsumerNotFound) || errors.Is(err, jetstream.ErrConsumerDeleted) ||
		errors.Is(err, jetstream.ErrStreamNotFound) {
		return ErrNoCursor
	}
	return err
}
