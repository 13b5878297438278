// Package wait follows one sandbox until it is ready, fails or runs out of time, for `sandbox wait`, `create` and `delete`.
package wait

import (
	"context"
	"fmt"
	"time"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
	"github.com/sandwatch/sandwatch/services/internal/waiting"
)

// Options say when a wait ends.
type Options struct {
	// Timeout is for the whole wait. With none, it ends after idleLimit without progress.
	Timeout  duration.Value
	FailFast bool
}

// Target is the sandbox that a wait is for.
type Target struct {
	filter *v1.Filter
	// reached is set when the gateway has already answered a call.
	reached bool
	// mustStayReady is set if the sandbox must stay ready for its settleTime.
	mustStayReady bool
	// absentNotice shows until there is a sandbox.
	absentNotice string
	pick         waiting.Picker
}

// ForName is the target of a wait for the one sandbox that matches the filter's name. get is the gateway's own lookup.
func ForName(filter *v1.Filter, timeout duration.Value, get func() (*v1.Sandbox, error)) Target {
	search := waiting.NewSearch(time.Duration(timeout), get)
	return Target{filter: filter, absentNotice: "Looking for a sandbox named " + filter.GetName(), pick: search.Pick}
}

// Follow shows a sandbox's progress until the wait ends. The sandbox is nil if none ever showed.
func Follow(ctx context.Context, gateway *client.Client, target Target, options Options, screen *display.Screen) (sandbox *v1.Sandbox, _ *Outcome, _ error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := Watch(ctx, gateway, target.filter, target.reached)
	progress := display.NewProgress(screen)
	defer func() { progress.Finish(sandbox, time.Now()) }()
	frames := time.NewTicker(display.FrameInterval)
	defer frames.Stop()

	var (
		view    = client.View{}
		started = time.Now()
		last    *client.Update
		wait    = waiting.Wait{Pick: target.pick, FailFast: options.FailFast, JustRequested: target.reached}
		idle    idleClock
		settle  settleClock
	)
	for {
		select {
		case <-ctx.Done():
			return sandbox, &Outcome{Code: exitcode.Interrupted, Reason: "is left as it is"}, nil
		case next := <-results:
			if next.Err != nil {
				return sandbox, nil, next.Err
			}
			view.Apply(next.Update)
			last = &next.Update
		case <-frames.C:
		}
		now := time.Now()
		shown, settling := sandbox, false
		// Until the first whole answer, an empty view says nothing.
		if last != nil && last.Revision != 0 {
			outcome, err := wait.Check(view, last.Revision, now.Sub(started))
			if err != nil {
				return sandbox, nil, err
			}
			sandbox = wait.Sandbox()
			shown = sandbox
			connected := last.Disconnected == nil
			if target.mustStayReady && settle.observe(sandbox, connected, now) < settleTime(sandbox) && sandbox.GetPhase() == v1.Phase_PHASE_READY {
				shown, settling = asSettling(sandbox), connected
			} else if outcome != nil {
				if outcome.OutputMayFollow {
					sandbox = waiting.AwaitOutput(ctx, sandbox, func(ctx context.Context) []*v1.Sandbox { return nextChanges(ctx, results) })
				}
				return sandbox, withExitCode(outcome), nil
			}
		}
		if last != nil {
			progress.Show(shown, notice(*last, sandbox, target), now)
		}
		if settling {
			// A timeout now could roll back a sandbox that was ready in time.
			continue
		}
		if options.Timeout > 0 && now.Sub(started) >= time.Duration(options.Timeout) {
			return sandbox, timedOut(sandbox, options.Timeout.String()), nil
		}
		if options.Timeout == 0 && idle.observe(sandbox, now) >= idleLimit {
			return sandbox, timedOut(sandbox, duration.Format(idleLimit)+" with no change"), nil
		}
	}
}

func nextChanges(ctx context.Context, results <-chan WatchResult) []*v1.Sandbox {
	select {
	case <-ctx.Done():
		return nil
	case next := <-results:
		return next.Sandboxes
	}
}

func notice(last client.Update, sandbox *v1.Sandbox, target Target) string {
	switch {
	case last.Disconnected != nil:
		return display.DisconnectedNote
	case sandbox == nil && last.Stale:
		return fmt.Sprintf("%s (%s)", target.absentNotice, display.StaleNote)
	case sandbox == nil:
		return target.absentNotice
	default:
		return ""
	}
}
