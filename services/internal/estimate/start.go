package estimate

import (
	"hash/maphash"
	"math"
	"slices"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// A step is an index into a status's steps.
type step uint8

const (
	request step = iota
	schedule
	pull
	launch
	// finished comes after the last step.
	finished
)

// Likeness is storev1.Likeness as a value that can be compared.
type Likeness struct {
	shape, queue              uint64
	refused, scaleUp, adopted bool
}

// LikenessOf takes nil for a record that has none. Such a sandbox is matched by its status alone.
func LikenessOf(stored *storev1.Likeness) Likeness {
	return Likeness{stored.GetShape(), stored.GetQueue(), stored.GetRefused(), stored.GetScaleUp(), stored.GetAdopted()}
}

// seed keeps anyone from choosing names that collide. No answer depends on a hash's value.
var seed = maphash.MakeSeed()

func hash[T comparable](value T) uint64 { return maphash.Comparable(seed, value) }

func tenantOf(cluster, workspace string) uint64 { return hash([2]string{cluster, workspace}) }

// traits are what starts are matched by. Names are hashed, so that all starts have one size.
type traits struct {
	cluster, tenant, image, shape, queue uint64
	refused, scaleUp                     bool
}

func traitsOf(status *v1.Sandbox, likeness Likeness) traits {
	return traits{
		cluster: hash(status.GetCluster()), tenant: tenantOf(status.GetCluster(), status.GetWorkspace()), image: hash(status.GetImage()),
		shape: likeness.shape, queue: likeness.queue, refused: likeness.refused, scaleUp: likeness.scaleUp,
	}
}

// outcome is what has become of a step.
type outcome uint8

// The order is that in which equal lengths of time are counted: what still goes on has outlasted what has ended.
const (
	completed outcome = iota
	abandoned
	ongoing
	// hopeless means that it needs action, so that its length says nothing of how long waiting takes.
	hopeless
)

// start is one sandbox's way to being ready. Each step begins where the one before ends, so they add up to the whole.
type start struct {
	traits
	// began is in Unix seconds, which are as fine as Kubernetes' times.
	began int64
	// took is in seconds, for the steps before current, and for that one if it was abandoned.
	took    [finished]uint32
	current step
	outcome outcome
}

// startOf reports false if the status does not describe a start.
func startOf(status *v1.Sandbox, likeness Likeness) (s start, ok bool) {
	steps := status.GetSteps()
	if len(steps) != int(finished) || steps[request].GetStartedAt() == nil || likeness.adopted {
		return s, false
	}
	s.traits, s.began = traitsOf(status, likeness), steps[request].GetStartedAt().GetSeconds()
	readyAt := status.GetReadyAt().GetSeconds()
	// Once it has been ready, its steps can tell of a container's restart. A pod that replaces another has a start of its own.
	wasReady := status.GetReadyAt() != nil && readyAt >= s.began
	for at := s.began; s.current < finished; s.current++ {
		end, done := steps[s.current].GetFinishedAt().GetSeconds(), steps[s.current].GetState() == v1.StepState_STEP_STATE_DONE
		if wasReady && (!done || s.current == launch || end > readyAt) {
			end, done = readyAt, true
		}
		if !done {
			s.outcome = outcomeOf(status)
			if s.outcome == abandoned {
				s.took[s.current] = secondsBetween(at, status.GetEndedAt().GetSeconds())
			}
			break
		}
		s.took[s.current], at = secondsBetween(at, end), max(at, end)
	}
	return s, true
}

func outcomeOf(status *v1.Sandbox) outcome {
	// A sandbox that was deleted has no verdict, but keeps its blockers.
	needsAction := func(blocker *v1.Blocker) bool { return blocker.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION }
	switch {
	// A stale status in the store is a stand-in for one that did not fit.
	case status.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION, slices.ContainsFunc(status.GetBlockers(), needsAction), status.GetStale():
		return hopeless
	case status.GetPhase() == v1.Phase_PHASE_PROVISIONING:
		return ongoing
	}
	return abandoned
}

// maxSeconds is about a year. It keeps a wrong clock from overflowing a sum.
const maxSeconds = math.MaxInt32 >> 6

func secondsBetween(from, to int64) uint32 { return uint32(min(max(to-from, 0), maxSeconds)) }

// waited is how long the current step has taken by a Unix time.
func (s *start) waited(now int64) uint32 {
	since := s.began
	for _, seconds := range s.took[:s.current] {
		since += int64(seconds)
	}
	return secondsBetween(since, now)
}

// observe reports false if the start says nothing of how long that step takes.
func (s *start) observe(of step, now int64) (observation, bool) {
	switch {
	case of < s.current:
		return newObservation(s.took[of], completed), true
	case of > s.current || s.outcome == hopeless:
		return 0, false
	case s.outcome == abandoned:
		return newObservation(s.took[of], abandoned), true
	}
	return newObservation(s.waited(now), ongoing), true
}
