package notifier

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

const (
	// draftLead is how long before its notice a body is rendered, at most. Any earlier, and the status would often change.
	draftLead = 3 * time.Second
	// maxDraftBytes is for all of a notifier's rules. Past it, a body is rendered when it is due.
	maxDraftBytes = 48 << 20
)

// drafts has the bodies of one rule's notices that are about to be due. Rendering is a third of a worker's time, which a burst is then spared.
type drafts struct {
	// bytes is shared between rules.
	bytes *atomic.Int64
	byKey sync.Map
}

type draft struct {
	// of is the cached record that it was rendered from, which every write replaces.
	of        *store.Item
	revision  uint64
	recording bool
	body      []byte
}

func (d *drafts) keep(key fold.Key, next draft) {
	d.bytes.Add(int64(cap(next.body)))
	d.byKey.Store(key, next)
}

// take removes a sandbox's draft. It is zero if there was none, or if it is not of this snapshot.
func (d *drafts) take(key fold.Key, s snapshot) draft {
	value, _ := d.byKey.LoadAndDelete(key)
	taken, _ := value.(draft)
	if d.bytes.Add(-int64(cap(taken.body))); taken.of != s.cached || taken.recording != s.flags.Recording {
		return draft{}
	}
	return taken
}

// bodyOf is nil unless the draft is of that status.
func (d draft) bodyOf(status *v1.Sandbox) []byte {
	if d.revision != status.GetRevision() {
		return nil
	}
	return d.body
}

// prepare keeps a draft of a blocked notice that is soon due, and returns when to come back.
func (r *rule) prepare(ctx context.Context, key fold.Key, s snapshot, last draft, due time.Time) time.Time {
	renderer, renders := r.receiver.(receiver.Renderer)
	switch at := due.Add(-min(r.Wait()/2, draftLead)); {
	case !renders, s.cached == nil:
	case time.Now().Before(at):
		return at
	case last.body != nil:
		r.drafts.keep(key, last)
	case r.drafts.bytes.Load() < maxDraftBytes:
		// A failure is met again when the notice is due.
		if _, status, err := r.fetch(ctx, key, s); err == nil {
			if body, err := renderer.Render(r.redacted(status)); err == nil {
				r.drafts.keep(key, draft{s.cached, status.GetRevision(), s.flags.Recording, body})
			}
		}
	}
	return due
}
