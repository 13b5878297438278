package store

// This file has the two questions behind CheckSandbox. They go over core NATS, so nothing of them is stored.

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"runtime/debug"
	"strings"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"google.golang.org/protobuf/proto"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
)

const (
	// Each is followed by a cluster and a namespace.
	predictSubject = "sandwatch.check.predict."
	dryRunSubject  = "sandwatch.check.dryrun."

	// errorHeader is set on a reply that has no answer.
	errorHeader = "Sandwatch-Error"
)

var (
	// ErrNobodyAnswers means that no running service has the namespace.
	ErrNobodyAnswers = errors.New("nobody answers")
	// ErrCheckForbidden means that NATS has the permissions of a release without checks.
	ErrCheckForbidden = errors.New("NATS does not permit sandwatch.check.>; give it this release's permissions.conf")
)

// Predict asks one informer of the candidate's namespace what status it would have.
func (s *Store) Predict(ctx context.Context, candidate *storev1.Candidate) (*storev1.Prediction, error) {
	prediction := &storev1.Prediction{}
	return prediction, s.ask(ctx, predictSubject, candidate, prediction)
}

// DryRun asks one provisioner of the candidate's namespace to try its pods.
func (s *Store) DryRun(ctx context.Context, candidate *storev1.Candidate) (*storev1.DryRun, error) {
	tried := &storev1.DryRun{}
	return tried, s.ask(ctx, dryRunSubject, candidate, tried)
}

// ServePredictions answers Predict for these namespaces, or for all if there are none, until stop is called.
func (s *Store) ServePredictions(cluster string, namespaces []string, answer func(*storev1.Candidate) (*storev1.Prediction, error)) (stop func(), err error) {
	return serve(s.js.Conn(), predictSubject, cluster, namespaces, answer)
}

// ServeDryRuns answers DryRun for these namespaces, until stop is called.
func (s *Store) ServeDryRuns(cluster string, namespaces []string, answer func(*storev1.Candidate) (*storev1.DryRun, error)) (stop func(), err error) {
	return serve(s.js.Conn(), dryRunSubject, cluster, namespaces, answer)
}

func checkSubject(prefix string, candidate *storev1.Candidate) string {
	return prefix + eventlog.Token(candidate.GetKey().GetCluster()) + "." + eventlog.Token(candidate.GetKey().GetNamespace())
}

func (s *Store) ask(ctx context.Context, prefix string, candidate *storev1.Candidate, answer proto.Message) error {
	data, err := proto.Marshal(candidate)
	if err != nil {
		return err
	}
	conn := s.js.Conn()
	earlier := conn.LastError()
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	if err != nil {
		return err
	}
	defer func() { _ = inbox.Unsubscribe() }()
	if err := conn.PublishRequest(checkSubject(prefix, candidate), inbox.Subject, data); errors.Is(err, nats.ErrReconnectBufExceeded) {
		return nats.ErrDisconnected
	} else if err != nil {
		return err
	}
	if wasForbidden(conn, prefix, earlier) {
		return ErrCheckForbidden
	}
	reply, err := inbox.NextMsgWithContext(ctx)
	switch {
	case errors.Is(err, nats.ErrNoResponders):
		return ErrNobodyAnswers
	case err != nil:
		return err
	case reply.Header.Get(errorHeader) != "":
		return errors.New(reply.Header.Get(errorHeader))
	}
	return proto.Unmarshal(reply.Data, answer)
}

// wasForbidden reports whether NATS has refused a subject since its last error was earlier.
// It tells that to the connection and not to the call, and does so before it answers a ping.
func wasForbidden(conn *nats.Conn, prefix string, earlier error) bool {
	_ = conn.FlushTimeout(firstReplyTimeout) // If NATS is unreachable, it has refused nothing.
	last := conn.LastError()
	return errors.Is(last, nats.ErrPermissionViolation) && !errors.Is(last, earlier) && strings.Contains(last.Error(), prefix)
}

func serve[Answer proto.Message](conn *nats.Conn, prefix, cluster string, namespaces []string, answer func(*storev1.Candidate) (Answer, error)) (stop func(), err error) {
	respond := func(msg *nats.Msg) (_ []byte, err error) {
		// No API server has validated a manifest, and one caller's must not end a service that all depend on.
		defer func() {
			if fault := recover(); fault != nil {
				slog.Error("a check failed", "panic", fault, "stack", string(debug.Stack()))
				err = errors.New("it has a bug; see its log")
			}
		}()
		candidate := &storev1.Candidate{}
		if proto.Unmarshal(msg.Data, candidate) != nil || checkSubject(prefix, candidate) != msg.Subject {
			return nil, errors.New("the question is not about the namespace that it was sent to")
		}
		result, err := answer(candidate)
		if err != nil {
			return nil, err
		}
		return proto.Marshal(result)
	}
	lanes := newLanes()
	handle := func(msg *nats.Msg) {
		started := lanes.start(msg.Subject, len(msg.Data), func() {
			data, err := respond(msg)
			if err == nil {
				err = msg.Respond(data)
			}
			if err != nil {
				refuse(msg, err)
			}
		})
		if !started {
			refuse(msg, errors.New("too many checks are waiting; try again"))
		}
	}

	tokens := []string{"*"}
	if len(namespaces) > 0 {
		tokens = nil
	}
	for _, namespace := range namespaces {
		tokens = append(tokens, eventlog.Token(namespace))
	}
	var subscriptions []*nats.Subscription
	stop = func() {
		for _, subscription := range subscriptions {
			_ = subscription.Unsubscribe()
		}
	}
	earlier := conn.LastError()
	for _, token := range tokens {
		subscription, err := conn.QueueSubscribe(prefix+eventlog.Token(cluster)+"."+token, "sandwatch", handle)
		if err != nil {
			stop()
			return nil, fmt.Errorf("listen for checks: %w", err)
		}
		subscriptions = append(subscriptions, subscription)
	}
	if wasForbidden(conn, prefix, earlier) {
		stop()
		return nil, ErrCheckForbidden
	}
	return stop, nil
}

// refuse leaves it to the asker's timeout if the reply is lost.
func refuse(msg *nats.Msg, why error) {
	_ = msg.RespondMsg(&nats.Msg{Header: nats.Header{errorHeader: {why.Error()}}})
}

// CheckListener keeps a subscription to checks for as long as it is wanted, and asks again for one that NATS has refused.
// Its zero value needs only Serve.
type CheckListener struct {
	Serve func() (stop func(), err error)

	mu       sync.Mutex
	stop     func()
	err      error
	failedAt time.Time
}

// forbiddenRetry is long, because NATS logs each refusal.
const forbiddenRetry = time.Minute

// Listen subscribes or unsubscribes. Call it now and then.
func (l *CheckListener) Listen(wanted bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case !wanted && l.stop != nil:
		l.stop()
		l.stop = nil
	case wanted && l.stop == nil && time.Since(l.failedAt) >= forbiddenRetry:
		if l.stop, l.err = l.Serve(); l.err != nil {
			l.failedAt = time.Now()
		}
	}
}

// Warnings says why it does not listen, if that is a fault.
func (l *CheckListener) Warnings() []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		return nil
	}
	return []string{"it cannot answer `sandbox check`: " + l.err.Error()}
}
