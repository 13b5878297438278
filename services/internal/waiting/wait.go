// Package waiting decides which sandbox a wait is for, and when it is over, for both the CLI and the gateway's WaitSandbox.
package waiting

import (
	"cmp"
	"context"
	"time"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// outputDelay bounds the wait for a failed container's output, which an informer reads only once it has seen the failure.
const outputDelay = 2 * time.Second

// Picker chooses the sandbox to wait for, or returns nil while there is none.
type Picker func(view client.View, waited time.Duration) (*v1.Sandbox, error)

// Wait is the state of one wait. Its timeout is up to its caller.
type Wait struct {
	Pick Picker
	// FailFast ends it at any "needs action", and not only when the request cannot work as it was written.
	FailFast bool
	// JustRequested means that the caller made the request, so every status of it is newer than the wait.
	JustRequested bool

	// first has the versions in the first view, and began is its revision.
	first   map[client.Key]version
	began   uint64
	sandbox *v1.Sandbox
}

// Sandbox is the last status of the sandbox that was picked, or nil.
func (w *Wait) Sandbox() *v1.Sandbox { return w.sandbox }

// Check takes what is known at a revision, and returns the outcome, or nil to go on waiting.
func (w *Wait) Check(view client.View, revision uint64, waited time.Duration) (*Outcome, error) {
	if w.began == 0 {
		w.first, w.began = map[client.Key]version{}, revision
		for key, sandbox := range view {
			w.first[key] = versionOf(sandbox)
		}
	}
	picked, err := w.Pick(view, waited)
	if err != nil {
		return nil, err
	}
	w.sandbox = cmp.Or(picked, w.sandbox)
	outcome := outcomeOf(w.sandbox, w.FailFast)
	if outcome == nil || w.JustRequested || w.changed() {
		return outcome, nil
	}
	// A stale status from before the wait may have stopped being true by then. An outcome cannot say "stale", so it ends no wait.
	if w.sandbox.GetStale() && !Deleted(w.sandbox) {
		return nil, nil
	}
	outcome.OutputMayFollow = false
	return outcome, nil
}

// changed reports whether the sandbox's status is newer than the wait. Its revision does not show that alone, since a rebuild raises them all.
func (w *Wait) changed() bool {
	return w.sandbox.GetRevision() > w.began && versionOf(w.sandbox) != w.first[client.KeyOf(w.sandbox)]
}

// version tells a sandbox's statuses apart, and is the same after a rebuild.
type version struct {
	attempt    string
	phase      v1.Phase
	observedAt int64
}

func versionOf(sandbox *v1.Sandbox) version {
	return version{sandbox.GetAttempt(), sandbox.GetPhase(), sandbox.GetObservedAt().AsTime().UnixNano()}
}

// AwaitOutput returns the failed sandbox with its container's output, or as it is if none comes in time.
// next blocks until it has newer statuses, or its context ends.
func AwaitOutput(ctx context.Context, failed *v1.Sandbox, next func(context.Context) []*v1.Sandbox) *v1.Sandbox {
	ctx, cancel := context.WithTimeout(ctx, outputDelay)
	defer cancel()
	for ctx.Err() == nil {
		for _, sandbox := range next(ctx) {
			same := client.KeyOf(sandbox) == client.KeyOf(failed) && sandbox.GetAttempt() == failed.GetAttempt()
			if same && sandbox.GetPhase() == failed.GetPhase() && !lacksOutput(sandbox) {
				return sandbox
			}
		}
	}
	return failed
}
