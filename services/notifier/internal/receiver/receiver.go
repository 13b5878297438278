// Package receiver sends notices: to a webhook, to Alertmanager, or as Kubernetes Events.
package receiver

import (
	"context"
	"strings"
	"time"
	"unicode"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// Notice says that a sandbox is blocked, or no longer is. It holds only what its receiver may see.
type Notice struct {
	// ID is the same on every retry and replica.
	ID      string
	Cleared bool
	At      time.Time
	// Repeat means that the receiver has had it before, and would otherwise forget it.
	Repeat  bool
	Sandbox *v1.Sandbox
	// Previous is the sandbox of the blocked notice that this one replaces or clears, or nil.
	Previous *v1.Sandbox
	// Object stands for the sandbox in the cluster. It is nil unless Traits.NeedsObject, and if there is none.
	Object *v1.ObjectRef
	// Body is what a Renderer made of Sandbox beforehand, or nil.
	Body []byte
}

// Renderer is a Receiver whose body is costly, and follows from the sandbox alone.
type Renderer interface {
	Render(*v1.Sandbox) ([]byte, error)
}

// Receiver is safe for concurrent use.
type Receiver interface {
	// Send makes one attempt.
	Send(context.Context, Notice) error
	Traits() Traits
}

// Traits say how a kind of receiver is to be served.
type Traits struct {
	Kind string
	// Concurrency is how many notices it is sent at a time.
	Concurrency int
	// RepeatEvery is set if it forgets a blocked notice that is not sent again.
	RepeatEvery time.Duration
	// SandboxBurst, if set, is how many notices one sandbox may have at once. It gets one a minute after that.
	SandboxBurst int
	// NeedsStatus means that a summary of the sandbox is not enough.
	NeedsStatus, NeedsObject bool
}

// WorstBlocker returns the blocker that gives a sandbox its verdict and its main cause, or nil.
func WorstBlocker(sandbox *v1.Sandbox) *v1.Blocker {
	for _, blocker := range sandbox.GetBlockers() {
		if fold.Blocks(blocker) {
			return blocker
		}
	}
	return nil
}

// fix joins a blocker's advice.
func fix(blocker *v1.Blocker) string {
	var texts []string
	for _, advice := range blocker.GetAdvice() {
		texts = append(texts, advice.GetText())
	}
	return oneLine(texts...)
}

// oneLine joins texts, without the control characters that would act on the terminal of whoever reads them.
func oneLine(texts ...string) string {
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(strings.Join(texts, " "), "\uFFFD"), func(r rune) bool {
		return unicode.IsSpace(r) || unicode.IsControl(r) || r > unicode.MaxLatin1 && unicode.Is(unicode.Bidi_Control, r)
	}), " ")
}
