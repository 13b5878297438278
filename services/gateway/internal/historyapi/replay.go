package historyapi

import (
	"context"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/history"
)

// Replay folds the log up to a moment.
func (s *Service) Replay(ctx context.Context, request *connect.Request[v1.ReplayRequest], stream *connect.ServerStream[v1.ReplayResponse]) error {
	until := request.Msg.GetUntil()
	if err := checkMoments(until); err != nil {
		return err
	}
	ctx, r, done := s.newReading(ctx, request.Msg.GetScope())
	defer done()
	w := &replayWriter{reading: r, attempts: request.Msg.GetAttempts(), out: &sender[v1.ReplayResponse]{stream: stream}}
	empty := func() *v1.ReplayResponse { return &v1.ReplayResponse{Waiting: r.turn.waiting.Load()} }
	err := w.out.keepingAlive(ctx, empty, func() error {
		facts, err := r.facts(ctx)
		if err != nil {
			return err
		}
		w.flags, w.expired = r.flags(), expiredAt(r.log, until)
		if r.scope.GetName() == "" {
			return history.StreamFleet(history.Until(facts, until), r.turn, w.addSandbox)
		}
		return w.replayName(facts, until)
	})
	if err != nil {
		return err
	}
	return w.flush()
}

// replayWriter sends a replay as it is made.
type replayWriter struct {
	*reading
	// attempts are those whose effects are wanted, or empty for all.
	attempts  []string
	out       *sender[v1.ReplayResponse]
	flags     pipeline.Flags
	expired   bool
	effects   batch[*v1.Effect]
	sandboxes batch[*v1.Sandbox]
}

func (w *replayWriter) replayName(facts history.Facts, until *v1.Moment) error {
	start := &beginning{log: w.log}
	replayer, err := history.NewReplayer(history.Until(history.Tap(facts, start.note), until), w.turn)
	if err != nil {
		return err
	}
	w.expired = w.expired || replayer.Expired() || start.expired()
	sandboxes, err := replayer.Run(w.addEffect)
	if err == nil {
		err = w.flush()
	}
	for i := 0; err == nil && i < len(sandboxes); i++ {
		err = w.addSandbox(sandboxes[i])
	}
	return err
}

func (w *replayWriter) addEffect(effect *v1.Effect) error {
	if len(w.attempts) > 0 && !slices.Contains(w.attempts, effect.GetAttempt()) {
		return nil
	}
	if effect.GetSandbox() != nil {
		// The replayer compares it with the next.
		effect.Sandbox = w.present(proto.CloneOf(effect.GetSandbox()), w.flags)
	}
	if !w.effects.add(effect) {
		return nil
	}
	return w.flush()
}

func (w *replayWriter) addSandbox(status *v1.Sandbox) error {
	if !w.sandboxes.add(w.present(status, w.flags)) {
		return nil
	}
	return w.flush()
}

func (w *replayWriter) flush() error {
	return w.out.send(&v1.ReplayResponse{
		Effects: w.effects.take(), Sandboxes: w.sandboxes.take(), Expired: w.expired, Stale: w.flags.Stale, Recording: w.flags.Recording,
		LastPosition: w.log.Last,
	})
}

// expiredAt reports whether a moment is before all that retention has left.
func expiredAt(log eventlog.State, moment *v1.Moment) bool {
	if at := moment.GetTime(); at != nil {
		return log.First > 1 && at.AsTime().Before(log.FirstAt)
	}
	return moment.GetPoint() != nil && log.First > max(moment.GetPosition(), 1)
}

// present is the only way from a replayed status to a client. It changes the status in place.
func (r *reading) present(status *v1.Sandbox, flags pipeline.Flags) *v1.Sandbox {
	if status != nil {
		status.Stale, status.Recording = status.GetStale() || flags.Stale || r.Cache.IsStale(status), flags.Recording
		r.caller.Redact(status)
	}
	return status
}
