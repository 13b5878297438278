package jet

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// PullExpiry is short because the server sends to a paused reader until its pull expires.
	PullExpiry = 2 * time.Second

	// defaultPullBytes is far below the 64 MiB pending at which NATS drops a connection, which many feeds may share.
	defaultPullBytes = 1 << 20
	pullMessages     = 2048
	// statusRoom is for the heartbeats and the closing status that come beside a pull's messages.
	statusRoom = 16

	// In a cluster, the reply that a consumer was created can overtake its subscription to pulls, which takes another route.
	// So a feed's first pulls may find nobody, and are repeated.
	maxUnheardPulls = 200
	unheardDelay    = 10 * time.Millisecond
)

// Delivered is a stored message as a consumer delivers it.
type Delivered struct {
	Message
	// Number counts the consumer's deliveries.
	Number uint64
	// Reply is the subject for its acknowledgement.
	Reply string
}

// Feed is a running series of pulls from a consumer.
type Feed[T any] struct {
	// Batches gives whatever has arrived since it was last read.
	Batches <-chan []T
	// Failed reports that the feed has broken. The caller stops it and starts another.
	Failed <-chan error
	Stop   func()
}

// Pull starts a feed that requests maxBytes at a time (1 MiB if zero), and stops requesting while as many wait for its reader.
// A larger message comes alone. decode runs on the feed's own goroutine, in parallel with the reader.
// nats.go's Consume would not do: given a limit in bytes, it never gets past a message that is larger.
func Pull[T any](conn *nats.Conn, consumer jetstream.Consumer, maxBytes int, decode func(Delivered) T) (*Feed[T], error) {
	info := consumer.CachedInfo()
	p := &puller{
		conn: conn, subject: jetstream.DefaultAPIPrefix + "CONSUMER.MSG.NEXT." + info.Stream + "." + info.Name, inbox: conn.NewInbox(),
		maxMessages: min(pullMessages, cmp.Or(info.Config.MaxRequestBatch, pullMessages)), maxBytes: cmp.Or(maxBytes, defaultPullBytes),
		incoming: make(chan *nats.Msg, pullMessages+statusRoom), stopped: make(chan struct{}),
	}
	subscription, err := conn.ChanSubscribe(p.inbox+".*", p.incoming)
	if err != nil {
		return nil, err
	}
	batches, failed := make(chan []T), make(chan error, 1)
	go func() { failed <- feed(p, batches, decode) }()
	return &Feed[T]{batches, failed, func() {
		close(p.stopped)
		_ = subscription.Unsubscribe() // It fails only if the connection is closed.
	}}, nil
}

func feed[T any](p *puller, batches chan<- []T, decode func(Delivered) T) error {
	disconnected := p.conn.StatusChanged(nats.RECONNECTING, nats.CLOSED)
	defer p.conn.RemoveStatusListener(disconnected)
	silence := time.NewTimer(PullExpiry)
	defer silence.Stop()

	var ready []T
	var readyBytes int
	for {
		if !p.pulling() && readyBytes < p.maxBytes {
			if err := p.pull(); err != nil {
				return Explain(err)
			}
			silence.Reset(PullExpiry)
		}
		var offer chan<- []T
		if len(ready) > 0 {
			offer = batches
		}
		select {
		case <-p.stopped:
			return nil
		case <-disconnected:
			return nats.ErrDisconnected
		case offer <- ready:
			ready, readyBytes = nil, 0
		case <-silence.C:
			if p.pulling() && len(p.incoming) == 0 {
				return jetstream.ErrNoHeartbeat
			}
		case msg := <-p.incoming:
			for waiting := len(p.incoming); ; waiting, msg = waiting-1, <-p.incoming {
				delivered, isMessage, err := p.receive(msg)
				if err != nil {
					return err
				}
				if isMessage {
					ready, readyBytes = append(ready, decode(delivered)), readyBytes+delivered.Size
				}
				if waiting == 0 {
					break
				}
			}
			silence.Reset(PullExpiry)
		}
	}
}

// puller keeps one pull request open at a time, and knows when the server has sent all that it will for it.
type puller struct {
	conn                  *nats.Conn
	subject, inbox        string
	maxMessages, maxBytes int
	incoming              chan *nats.Msg
	stopped               chan struct{}

	// Each pull has its own reply subject, so that a late status of one does not end the next.
	pulls int
	reply string
	// messagesLeft and bytesLeft are what the open pull may still bring.
	messagesLeft, bytesLeft int
	// oversize means that the next message is larger than maxBytes.
	oversize bool
	// unheard counts the pulls that found no consumer.
	unheard int
}

func (p *puller) pulling() bool { return p.messagesLeft > 0 }

func (p *puller) pull() error {
	p.pulls++
	p.reply, p.messagesLeft, p.bytesLeft = p.inbox+"."+strconv.Itoa(p.pulls), p.maxMessages, p.maxBytes
	if p.oversize {
		p.messagesLeft, p.bytesLeft, p.oversize = 1, 0, false
	}
	request, err := json.Marshal(map[string]any{
		"batch": p.messagesLeft, "max_bytes": p.bytesLeft, "expires": PullExpiry, "idle_heartbeat": PullExpiry / 2,
	})
	if err != nil {
		return err
	}
	return p.conn.PublishRequest(p.subject, p.reply, request)
}

func (p *puller) receive(msg *nats.Msg) (_ Delivered, isMessage bool, err error) {
	if msg.Reply == "" {
		if msg.Subject == p.reply {
			err = p.status(msg.Header)
		}
		return Delivered{}, false, err
	}
	meta, err := msg.Metadata()
	if err != nil {
		return Delivered{}, false, err
	}
	p.messagesLeft--
	if p.bytesLeft -= msg.Size(); p.bytesLeft == 0 {
		// The server sends no status for a pull whose bytes are used up exactly.
		p.messagesLeft = 0
	}
	return Delivered{
		Message: Message{
			Subject: msg.Subject, Header: msg.Header, Data: msg.Data, Sequence: meta.Sequence.Stream, StoredAt: meta.Timestamp,
			Size: msg.Size(), Pending: meta.NumPending,
		},
		Number: meta.Sequence.Consumer, Reply: msg.Reply,
	}, true, nil
}

func (p *puller) status(header nats.Header) error {
	code, description := header.Get("Status"), header.Get("Description")
	full := strings.Contains(description, "Exceeds MaxBytes")
	switch {
	case code == "100", description == "Batch Completed":
		return nil
	case code == "408", full:
		// A replicated consumer's status can overtake its messages, so those that it has sent are still awaited.
		unsent, err := strconv.Atoi(header.Get("Nats-Pending-Messages"))
		if err != nil {
			return fmt.Errorf("NATS ended a pull: %s", description)
		}
		p.messagesLeft -= unsent
		p.oversize = full && unsent == p.maxMessages
		return nil
	case code == "503" && p.unheard == p.pulls-1 && p.unheard < maxUnheardPulls:
		time.Sleep(unheardDelay)
		p.unheard, p.messagesLeft = p.unheard+1, 0
		return nil
	case code == "503":
		return nats.ErrNoResponders
	case description == "Consumer Deleted":
		return jetstream.ErrConsumerDeleted
	}
	return errors.New("NATS refused a pull: " + description)
}
