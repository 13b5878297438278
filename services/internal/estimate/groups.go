package estimate

import (
	"slices"
	"time"
)

const (
	// MinStarts is how many in a group must have completed a step, for the group to be used.
	MinStarts = 10
	// maxSample is how many of a group's newest starts are used.
	maxSample = 200
	// maxFromOneTenant keeps another workspace from filling a sample.
	maxFromOneTenant = 20
	// maxScanned bounds the work for one sample. It gets past all that one workspace can have.
	maxScanned = 2 * maxPerTenant
	maxAge     = int64(30 * 24 * time.Hour / time.Second)
	// moment is the most seconds that a step can take with no wait at all, since its times are rounded.
	moment = 1
)

// match is the traits that a group's starts have in common, besides their cluster.
type match uint8

const (
	sameTenant match = 1 << iota
	sameImage
	sameShape
	sameQueue
	sameRefusal
	sameScaleUp

	sameRoute = sameQueue | sameRefusal | sameScaleUp
)

// matches has each step's groups, narrowest first. A workspace's own starts come before others', so nobody else can skew them.
var matches = [finished][]match{
	// A quota, and a queue for Jobs, hold a sandbox before it has a pod.
	request:  {sameTenant | sameQueue, sameTenant, 0},
	schedule: {sameTenant | sameShape | sameRoute, sameShape | sameRoute, sameTenant | sameShape, sameTenant | sameRoute, sameRoute, sameTenant, 0},
	// A new node has no image yet.
	pull:   {sameTenant | sameImage | sameScaleUp, sameImage | sameScaleUp, sameImage, sameTenant, 0},
	launch: {sameTenant | sameImage | sameShape, sameTenant | sameImage, sameImage, sameTenant, 0},
}

// only clears the traits that are not matched.
func (t *traits) only(m match) traits {
	kept := traits{cluster: t.cluster, refused: t.refused && m&sameRefusal != 0, scaleUp: t.scaleUp && m&sameScaleUp != 0}
	if m&sameTenant != 0 {
		kept.tenant = t.tenant
	}
	if m&sameImage != 0 {
		kept.image = t.image
	}
	if m&sameShape != 0 {
		kept.shape = t.shape
	}
	if m&sameQueue != 0 {
		kept.queue = t.queue
	}
	return kept
}

// group is the starts that an estimate of one step may go by.
type group struct {
	step  step
	match match
	like  traits
	// delayed leaves out the starts that took the step at once. Those say nothing of a sandbox that is blocked.
	delayed bool
}

// sampler keeps its memory from one sample to the next: they are taken again after every write.
type sampler struct {
	buffer     sample
	fromTenant map[uint64]int
}

// take reads a group's newest starts from candidates, which are oldest first.
func (r *sampler) take(g *group, candidates []*entry, now int64) sample {
	clear(r.fromTenant)
	s, completions := r.buffer[:0], 0
	for _, e := range slices.Backward(candidates[max(0, len(candidates)-maxScanned):]) {
		// In a backlog the newest all still wait, and it takes older ones to learn anything.
		if len(s) >= maxSample && completions >= MinStarts || e.began < now-maxAge {
			break
		}
		o, ok := e.observe(g.step, now)
		if !ok || g.delayed && o.seconds() <= moment || e.only(g.match) != g.like {
			continue
		}
		if g.match&sameTenant == 0 {
			if r.fromTenant[e.tenant]++; r.fromTenant[e.tenant] > maxFromOneTenant {
				continue
			}
		}
		if s = append(s, o); o.outcome() == completed {
			completions++
		}
	}
	slices.Sort(s)
	r.buffer = s
	return slices.Clone(s)
}
