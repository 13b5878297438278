package cache

import (
	"slices"
	"time"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/estimate"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// addEstimate needs the status's flags to be set.
func (c *Cache) addEstimate(status *v1.Sandbox, likeness estimate.Likeness) {
	// A stale sandbox may have started long ago.
	if status.GetPhase() != v1.Phase_PHASE_PROVISIONING || status.GetStale() {
		return
	}
	now := time.Now()
	if status.GetRecording() {
		// Nothing in a recording moves on, so every wait would soon be unusually long.
		now = status.GetObservedAt().AsTime()
	}
	answer := c.starts.Load().Estimate(estimate.SubjectOf(status, likeness), now)
	status.Estimate, status.UnusuallyLong = answer.Estimate, answer.UnusuallyLong
}

// Predict returns the estimate of a sandbox that does not exist yet, or nil.
func (c *Cache) Predict(status *v1.Sandbox, likeness *storev1.Likeness) *v1.Estimate {
	return c.starts.Load().Predict(status, estimate.LikenessOf(likeness), time.Now())
}

const (
	// maxRefreshed is for a name that several workspaces use.
	maxRefreshed = 8
	// unestimatedRefresh is how soon a sandbox that has no estimate is looked at again.
	unestimatedRefresh = 5 * time.Second
)

// refresher has a watch of one name send a sandbox again, at the same revision, when time alone has changed its estimate.
// Other watches are left alone: they would repeat every waiting sandbox all the time.
type refresher struct {
	filter *filter
	sent   map[fold.Key]sentEstimate
	// resuming means that the client has sandboxes that this watch has not sent.
	resuming bool
}

func newRefresher(f *filter, resuming bool) *refresher {
	return &refresher{filter: f, sent: map[fold.Key]sentEstimate{}, resuming: resuming}
}

func (r *refresher) wants(it *item) bool {
	return r.filter.GetName() != "" && len(r.sent) < maxRefreshed && it.phase == v1.Phase_PHASE_PROVISIONING && it.verdict != v1.Verdict_VERDICT_NEEDS_ACTION
}

type sentEstimate struct {
	answer   estimate.Answer
	subject  estimate.Subject
	revision uint64
	// dueAt is zero if the client has the sandbox from an earlier watch, with an answer that is not known.
	dueAt time.Time
}

func nextLook(answer estimate.Answer) time.Time {
	after := unestimatedRefresh
	if median := time.Duration(answer.Estimate.GetMedianSeconds()) * time.Second; median > 0 {
		after = min(max(median/20, time.Second), KeepaliveInterval)
	}
	return time.Now().Add(after)
}

// outdated reports whether an estimate that is due has changed, and puts off those that have not. It decodes no status.
func (r *refresher) outdated(c *Cache) (found bool) {
	now := time.Now()
	for key, sent := range r.sent {
		switch {
		case now.Before(sent.dueAt):
		case sent.dueAt.IsZero() || !sent.answer.Equal(c.starts.Load().Estimate(sent.subject, now)):
			found = true
		default:
			sent.dueAt = nextLook(sent.answer)
			r.sent[key] = sent
		}
	}
	return found
}

// due receives when an estimate should be looked at again.
func (r *refresher) due() <-chan time.Time {
	if len(r.sent) == 0 {
		return nil
	}
	wait := KeepaliveInterval
	for _, sent := range r.sent {
		wait = min(wait, time.Until(sent.dueAt))
	}
	return time.After(wait)
}

// forget drops the sandboxes that a part takes from the client.
func (r *refresher) forget(p *part) {
	if p.snapshot {
		clear(r.sent)
	}
	for _, key := range p.removed {
		delete(r.sent, fold.KeyOf(key))
	}
}

// addDue adds to a batch's last part the sandboxes that are due, and returns their keys.
func (r *refresher) addDue(c *Cache, p *part) (added []fold.Key) {
	if p.revision == 0 || r.filter.GetName() == "" || len(r.sent) == 0 && !r.resuming {
		return nil
	}
	_, _ = c.read(func(x *index) { // A watch begins only once the cache is loaded.
		if r.resuming {
			for it := range c.paced(x.candidates(r.filter, false, nil)) {
				if _, sent := r.sent[it.key]; !sent && r.wants(it) && r.filter.matches(it) {
					r.sent[it.key] = sentEstimate{revision: it.revision}
				}
			}
			r.resuming = false
		}
		for key, sent := range r.sent {
			if time.Now().Before(sent.dueAt) || slices.ContainsFunc(p.changed, func(it *item) bool { return it.key == key }) {
				continue
			}
			if it := x.get(key); it == nil || it.revision != sent.revision {
				delete(r.sent, key)
			} else if p.add(x.forAnswer(it)) {
				added = append(added, key)
			}
		}
	})
	return added
}

// note takes a sandbox that is ready to be sent, and reports whether it differs from what was sent last.
func (r *refresher) note(it *item, sandbox *v1.Sandbox) (differs bool) {
	last := r.sent[it.key]
	delete(r.sent, it.key)
	answer := estimate.Answer{Estimate: sandbox.GetEstimate(), UnusuallyLong: sandbox.GetUnusuallyLong()}
	if r.wants(it) && !sandbox.GetStale() && !sandbox.GetRecording() {
		r.sent[it.key] = sentEstimate{answer, estimate.SubjectOf(sandbox, it.likeness), sandbox.GetRevision(), nextLook(answer)}
	}
	return last.revision != sandbox.GetRevision() || !last.answer.Equal(answer)
}
