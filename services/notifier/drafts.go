package notifier

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

const (
	// draftLead is how long before it is due a notice is composed, at most. Any earlier, and the status would often change.
	draftLead = 3 * time.Second
	// maxDraftBytes is for all of a notifier's rules. Past it, a notice is composed when it is due.
	maxDraftBytes = 96 << 20
)

// drafts has one rule's notices that are about to be due. Composing and rendering are half of a worker's time, which a burst is then spared.
type drafts struct {
	// bytes is shared between rules.
	bytes *atomic.Int64
	byKey sync.Map
}

type draft struct {
	// of is the cached record that it was made from, and follows is the last notice. Every write replaces those.
	of        *store.Item
	follows   *storev1.Notice
	recording bool

	notice *storev1.Notice
	body   []byte
}

func (d draft) size() int64 {
	return int64(cap(d.body) + len(d.notice.GetStatus()) + len(d.notice.GetSummary()))
}

func (d *drafts) keep(key fold.Key, next draft) {
	d.bytes.Add(next.size())
	d.byKey.Store(key, next)
}

// take removes a sandbox's draft. It is zero if there was none, or if anything that it was made from has changed.
func (d *drafts) take(key fold.Key, told *storev1.Notice, s snapshot) draft {
	value, _ := d.byKey.LoadAndDelete(key)
	taken, _ := value.(draft)
	if d.bytes.Add(-taken.size()); taken.of != s.cached || taken.follows != told || taken.recording != s.flags.Recording {
		return draft{}
	}
	return taken
}

// prepare keeps a draft of a blocked notice that is soon due, and returns when to come back.
func (r *rule) prepare(ctx context.Context, key fold.Key, told *storev1.Notice, s snapshot, last draft, due time.Time) time.Time {
	renderer, renders := r.receiver.(receiver.Renderer)
	switch at := due.Add(-min(r.Wait()/2, draftLead)); {
	case !renders, s.cached == nil:
	case time.Now().Before(at):
		return at
	case last.notice != nil:
		r.drafts.keep(key, last)
	case r.drafts.bytes.Load() < maxDraftBytes:
		// A failure is met again when the notice is due.
		if notice, status, err := r.compose(ctx, key, told, newsBlocked, s); err == nil {
			if body, err := renderer.Render(r.redacted(status)); err == nil {
				r.drafts.keep(key, draft{s.cached, told, s.flags.Recording, notice, body})
			}
		}
	}
	return due
}

// finish returns the notice that is due, as it is stored and as it is sent. It uses the draft if there is one.
func (r *rule) finish(ctx context.Context, key fold.Key, told *storev1.Notice, what news, s snapshot, d draft) (*storev1.Notice, receiver.Notice, error) {
	if d.notice == nil || what != newsBlocked {
		notice, status, err := r.compose(ctx, key, told, what, s)
		if err != nil {
			return nil, receiver.Notice{}, err
		}
		return notice, r.present(notice, status), nil
	}
	d.notice.DecidedAt, d.notice.StoreRevision = timestamppb.Now(), max(d.notice.GetStoreRevision(), s.revision)
	// Beside a body, a receiver needs only the sandbox's names.
	presented := r.present(d.notice, decode[v1.Sandbox](d.notice.GetSummary()))
	presented.Body = d.body
	return d.notice, presented, nil
}
