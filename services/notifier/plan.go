package notifier

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const (
	// settleTime is how long the first notice's cause must have stood. A sandbox's facts arrive one by one, and half of them can give another.
	settleTime    = time.Second
	maxEarlierIDs = 8
)

// news is the next thing to tell of a sandbox.
type news int

const (
	noNews news = iota
	newsBlocked
	newsCleared
)

func toldCondition(told *storev1.Notice) condition {
	return condition{subject{told.GetAttempt(), told.GetWorkspace()}, v1.Verdict(told.GetVerdict()), told.GetCause()}
}

// isOpen reports whether the last notice says that the sandbox is blocked.
func isOpen(told *storev1.Notice) bool { return told.GetId() != "" && !told.GetCleared() }

// isOwed reports whether the receiver has yet to take the last notice.
func isOwed(told *storev1.Notice) bool { return told.GetId() != "" && told.GetDeliveredAt() == nil }

// nextNews compares the last notice, which may be nil, with a sandbox's state. If there is news, it is due at the time returned.
func nextNews(told *storev1.Notice, s state, after time.Duration) (news, time.Time) {
	last := toldCondition(told)
	switch {
	case isOpen(told) && (!s.blocked() || last.subject != s.subject):
		return newsCleared, time.Time{}
	case !s.blocked(), isOpen(told) && last == s.condition:
		return noNews, time.Time{}
	case isOpen(told):
		return newsBlocked, s.changedAt.Add(after)
	}
	since := s.blockedAt
	if last.subject == s.subject {
		// After a restart only the blocker's own time is known, and that can be from before it last cleared.
		since = later(since, told.GetDecidedAt().AsTime())
	}
	return newsBlocked, later(since.Add(after), s.changedAt.Add(min(after, settleTime)))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// noticeID begins with the notice's kind, because a webhook's signature covers its id and not its type.
func noticeID(kind string, parts ...any) string {
	hash := sha256.New()
	for _, part := range parts {
		fmt.Fprintf(hash, "%v\x00", part)
	}
	return kind + "-" + hex.EncodeToString(hash.Sum(nil)[:16])
}

// blockedID follows from what is told, and from no revision or rule's name, so it is the same even if the bucket is lost.
// Only a blocker that comes back needs the last notice, to tell it from its first time.
func blockedID(told *storev1.Notice, content ...any) (id string, earlier []string) {
	id, earlier = noticeID("blocked", content...), told.GetEarlierIds()
	if len(earlier) == maxEarlierIDs || slices.Contains(earlier, id) {
		// A tombstone has no id.
		return noticeID("blocked", id, cmp.Or(told.GetId(), fmt.Sprint(told.GetVersion()))), earlier
	}
	return id, append(slices.Clip(earlier), id)
}
