package waiting

import (
	"cmp"
	"fmt"
	"time"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// searchLimit is how long a wait looks for a sandbox that its platform has yet to make.
const searchLimit = 30 * time.Second

// NewSearch starts the search of a wait whose timeout may be zero. get is the gateway's own lookup.
func NewSearch(timeout time.Duration, get func() (*v1.Sandbox, error)) *Search {
	return &Search{limit: min(searchLimit, cmp.Or(timeout, searchLimit)), get: get}
}

// Search finds the sandbox that a name means, and then stays with it.
type Search struct {
	limit time.Duration
	// get is the gateway's own lookup, which words "not found" and lists the matches of an ambiguous name.
	get   func() (*v1.Sandbox, error)
	found *v1.Sandbox
	// claimedAt is when the claim that has been followed was made.
	claimedAt time.Time
	// began is the time into the wait at which the present search began.
	began time.Duration
	// earlier holds the attempts that had ended before the wait began.
	earlier map[string]bool
}

// GivesUpAt is the time into the wait at which Pick will settle for the gateway's own lookup, if it is still searching.
func (s *Search) GivesUpAt() (_ time.Duration, searching bool) {
	return s.began + s.limit, s.found == nil
}

// Pick chooses among the sandboxes that have the name, or returns nil while there is none to wait for.
func (s *Search) Pick(view client.View, waited time.Duration) (*v1.Sandbox, error) {
	if s.found != nil {
		if s.found.GetClaim() != "" {
			s.claimedAt = s.found.GetCreatedAt().AsTime()
		}
		if s.found = sameSandbox(s.found, view[client.KeyOf(s.found)]); s.found != nil {
			return s.found, nil
		}
		// Whatever is deleted by now is not the sandbox that the claim was given.
		s.began, s.earlier = waited, nil
	}
	first := s.earlier == nil
	if first {
		s.earlier = map[string]bool{}
	}
	var candidates []*v1.Sandbox
	for key, sandbox := range view {
		attempt := fmt.Sprint(key, sandbox.GetAttempt())
		if first && Deleted(sandbox) {
			s.earlier[attempt] = true
		}
		// An older sandbox is an earlier claim's, or has yet to be timed from this one.
		if (!Deleted(sandbox) || !s.earlier[attempt]) && !sandbox.GetCreatedAt().AsTime().Before(s.claimedAt) {
			candidates = append(candidates, sandbox)
		}
	}
	var err error
	switch {
	case len(candidates) == 1:
		s.found = candidates[0]
	case len(candidates) > 1 || waited-s.began >= s.limit:
		s.found, err = s.get()
	}
	return s.found, err
}

// sameSandbox returns what is now under a sandbox's key, or nil if the sandbox has moved. A claim that adopts a warm
// sandbox leaves its own key, which is then empty, or shows an earlier claim of that name.
func sameSandbox(was, now *v1.Sandbox) *v1.Sandbox {
	earlier := now.GetAttempt() != was.GetAttempt() && now.GetCreatedAt().AsTime().Before(was.GetCreatedAt().AsTime())
	if was.GetClaim() != "" && Deleted(now) && earlier {
		return nil
	}
	return now
}

// Deleted reports a sandbox that is deleted, or being deleted.
func Deleted(sandbox *v1.Sandbox) bool {
	return sandbox.GetPhase() == v1.Phase_PHASE_DELETING || sandbox.GetPhase() == v1.Phase_PHASE_DELETED
}
