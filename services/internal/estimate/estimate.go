// Package estimate says how much longer a sandbox usually takes to start, from recent starts that were like it.
// It does no I/O and reads no clock. docs/estimates.md gives the method.
package estimate

import (
	"math"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const (
	// enoughLonger is how many in a group should have completed after the time already waited. With fewer, a broader group is tried.
	enoughLonger = 5
	// slack allows, in seconds, for rounded times and for the way from the cluster to the gateway.
	slack = 2
	// minUnusual is the fewest seconds that are ever called unusually long.
	minUnusual = 5
)

// Answer has either an estimate, or says that the wait is unusually long, or neither.
type Answer struct {
	Estimate      *v1.Estimate
	UnusuallyLong bool
}

// Equal reports whether two answers say the same.
func (a Answer) Equal(b Answer) bool {
	return a.UnusuallyLong == b.UnusuallyLong && proto.Equal(a.Estimate, b.Estimate)
}

// Subject is all that an estimate needs of a status, so that it can be asked for again without one.
type Subject struct {
	start
	outlook
	blocked bool
}

// SubjectOf returns one that gets no answer if the status does not describe a start.
func SubjectOf(status *v1.Sandbox, likeness Likeness) Subject {
	s, ok := startOf(status, likeness)
	if !ok {
		return Subject{}
	}
	return Subject{s, outlookOf(status), slices.ContainsFunc(status.GetBlockers(), fold.Blocks)}
}

// outlook is what a status itself says of the future.
type outlook struct {
	unknown bool
	// deadline is the platform's, in Unix seconds, or zero.
	deadline int64
}

func outlookOf(status *v1.Sandbox) outlook {
	return outlook{status.GetVerdict() == v1.Verdict_VERDICT_UNKNOWN, status.GetPlatformDeadline().GetSeconds()}
}

// Estimate answers for a sandbox that exists.
func (x *Index) Estimate(s Subject, now time.Time) Answer {
	if s.outcome != ongoing {
		return Answer{}
	}
	q := question{traits: s.traits, outlook: s.outlook, from: s.current, waited: s.waited(now.Unix()), now: now.Unix(), exists: true}
	// A blocker of a later step holds this one too: no image is pulled until the volumes are mounted.
	q.blocked[s.current] = s.blocked
	return x.answer(q)
}

// Predict returns the estimate, or nil, of a sandbox that would have this status if it were created now.
func (x *Index) Predict(status *v1.Sandbox, likeness Likeness, now time.Time) *v1.Estimate {
	if outcomeOf(status) != ongoing {
		return nil
	}
	q := question{traits: traitsOf(status, likeness), outlook: outlookOf(status), now: now.Unix()}
	for _, blocker := range status.GetBlockers() {
		if i := slices.Index(stepIDs[:], blocker.GetStep()); i >= 0 && fold.Blocks(blocker) {
			q.blocked[i] = true
		}
		// No autoscaler has had the chance to say so.
		q.scaleUp = q.scaleUp || diagnose.HasCause(blocker, diagnose.CauseScaleUpTriggered)
	}
	if !q.blocked[request] {
		// It would be admitted at once, however long others have waited for a quota.
		q.from = schedule
	}
	return x.answer(q).Estimate
}

var stepIDs = [finished]string{v1.StepRequest, v1.StepSchedule, v1.StepPull, v1.StepStart}

// question asks how long the steps from one on will take, when that one has taken some seconds already.
type question struct {
	traits
	outlook
	from    step
	waited  uint32
	blocked [finished]bool
	now     int64
	// exists means that the sandbox is itself among the starts.
	exists bool
}

// others is how many starts a step's sample has, besides the one that is asked about.
func (q *question) others(at step, s sample) int {
	if _, found := slices.BinarySearch(s, newObservation(q.waited, ongoing)); found && q.exists && at == q.from {
		return len(s) - 1
	}
	return len(s)
}

// stepAnswer has no samples if nothing is known.
type stepAnswer struct {
	toGo    *distribution
	samples int
	unusual bool
}

func (x *Index) answer(q question) Answer {
	x.mu.Lock()
	defer x.mu.Unlock()
	var steps [finished]*distribution
	var longest stepAnswer
	for at, waited := q.from, q.waited; at < finished; at, waited = at+1, 0 {
		a := x.answerStep(&q, at, waited)
		if a.samples == 0 {
			if at == q.from || q.blocked[at] {
				return Answer{UnusuallyLong: a.unusual}
			}
			// Some of those that got this far have yet to take the next step.
			if all := x.sample(group{step: at, like: q.only(0)}, q.now); all.count(completed) > 0 {
				a.toGo = all.remaining(0)
			}
		}
		if steps[at] = a.toGo; a.samples > 0 && (longest.samples == 0 || a.toGo.median() > longest.toGo.median()) {
			longest = a
		}
	}
	if q.unknown {
		// A time would say that waiting helps.
		return Answer{}
	}
	total := sum(steps)
	estimate := &v1.Estimate{MedianSeconds: wholeSeconds(total.median()), P90Seconds: wholeSeconds(total.p90() + 0.5), Samples: int32(longest.samples)}
	estimate.LikelyToTimeOut = q.deadline != 0 && q.deadline-q.now <= int64(estimate.GetMedianSeconds())+slack
	return Answer{Estimate: estimate}
}

func wholeSeconds(seconds float64) int32 { return int32(min(max(math.Floor(seconds), 1), maxSeconds)) }

// answerStep goes by the narrowest group that has enough starts, which also decides what is unusual.
func (x *Index) answerStep(q *question, at step, waited uint32) (best stepAnswer) {
	if q.blocked[at] {
		waited = max(waited, moment)
	}
	narrowest := true
	for _, m := range matches[at] {
		s := x.sample(group{at, m, q.only(m), q.blocked[at]}, q.now)
		if q.blocked[at] && s.count(completed) < MinStarts {
			s = x.sample(group{at, m, q.only(m), false}, q.now)
		}
		if s.count(completed) < MinStarts {
			continue
		}
		if waited == 0 {
			return stepAnswer{toGo: s.remaining(0), samples: q.others(at, s)}
		}
		if narrowest && s.outlastedBy(waited) {
			switch {
			case waited >= minUnusual && s.outlastedBy(waited-slack):
				return stepAnswer{unusual: true}
			case q.blocked[at]:
				return stepAnswer{}
			}
			// Nothing holds it, so it is due at any moment.
			return stepAnswer{toGo: new(distribution), samples: q.others(at, s)}
		}
		narrowest = false
		longer := s.longerThan(waited)
		completions := longer.count(completed)
		if completions >= enoughLonger || completions > 0 && best.samples == 0 {
			best = stepAnswer{toGo: longer.remaining(float64(waited)), samples: q.others(at, s)}
		}
		if completions >= enoughLonger {
			break
		}
	}
	return best
}
