package wait

import (
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
	"github.com/sandwatch/sandwatch/services/internal/waiting"
)

// Outcome is how a command's wait ended.
type Outcome struct {
	// Code is the command's exit code.
	Code int
	// Reason follows the sandbox's name, as in "big needs action".
	Reason string
	// BadRequest means that the request cannot work as it was written.
	BadRequest bool
}

func withExitCode(outcome *waiting.Outcome) *Outcome {
	code := exitcode.NeedsAction
	if outcome.Kind == v1.WaitOutcome_WAIT_OUTCOME_READY || outcome.Kind == v1.WaitOutcome_WAIT_OUTCOME_COMPLETED {
		code = exitcode.OK
	}
	return &Outcome{Code: code, Reason: outcome.Reason, BadRequest: outcome.BadRequest}
}

func timedOut(sandbox *v1.Sandbox, after string) *Outcome {
	reason := "timed out after " + after
	if sandbox.GetStale() {
		reason += " with only stale news of it"
	}
	if why := display.Reason(sandbox); why != "" {
		reason += " (" + strings.TrimSuffix(why, ".") + ")"
	}
	return &Outcome{Code: exitcode.TimedOut, Reason: reason}
}
