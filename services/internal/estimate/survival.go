package estimate

import (
	"math"
	"slices"
)

// observation is how many seconds a step took, or has taken so far, with its outcome. They sort by length.
type observation uint32

func newObservation(seconds uint32, o outcome) observation {
	return observation(seconds<<2) | observation(o)
}

func (o observation) seconds() uint32  { return uint32(o >> 2) }
func (o observation) outcome() outcome { return outcome(o & 3) }

// sample is one step's observations, shortest first.
type sample []observation

func (s sample) count(of outcome) (n int) {
	for _, o := range s {
		if o.outcome() == of {
			n++
		}
	}
	return n
}

func (s sample) longerThan(seconds uint32) sample {
	from, _ := slices.BinarySearch(s, newObservation(seconds+1, completed))
	return s[from:]
}

// outlastedBy reports whether 19 in 20 were completed within a time. It leaves out those that were abandoned sooner,
// and those that still go on, so that many which are stuck at once do not make each other look usual.
func (s sample) outlastedBy(seconds uint32) bool {
	longer := s.longerThan(seconds)
	return 19*(len(longer)-longer.count(ongoing)) < s[:len(s)-len(longer)].count(completed)
}

// points is odd and a multiple of 5, so that the median and the 90th percentile are among them.
const points = 95

// distribution is a length of time that is not known, as the seconds at the middles of equally likely ranges, shortest first.
type distribution [points]float64

func shareAt(point int) float64 { return (float64(point) + 0.5) / points }

func (d *distribution) median() float64 { return d[points/2] }
func (d *distribution) p90() float64    { return d[points*9/10] }

// remaining is the time still to go after waiting so long, which all in the sample have. At least one must be completed.
//
// An abandoned wait counts as if it had ended then, which is the least that it would have taken.
// It must never shorten the estimate, as it would where people give up early, so the sample is also read without those.
func (s sample) remaining(waited float64) *distribution {
	d := new(distribution)
	s.raiseToCurve(d, waited)
	if s.count(abandoned) > 0 {
		slices.DeleteFunc(slices.Clone(s), func(o observation) bool { return o.outcome() == abandoned }).raiseToCurve(d, waited)
	}
	return d
}

// raiseToCurve makes d no shorter than the sample's Kaplan-Meier curve, less the time waited. On that curve a wait
// that still goes on counts for as long as it has lasted, and is then taken to fare like those that lasted longer.
func (s sample) raiseToCurve(d *distribution, waited float64) {
	const tolerance = 1e-9
	point, over, seconds := 0, 0.0, 0.0
	for i := 0; i < len(s); {
		before := over
		for seconds = float64(s[i].seconds()); i < len(s) && float64(s[i].seconds()) == seconds; i++ {
			if s[i].outcome() != ongoing {
				over += (1 - over) / float64(len(s)-i)
			}
		}
		for ; point < points && shareAt(point) <= over+tolerance; point++ {
			if seconds > 0 {
				// A whole number of seconds stands for the half second on either side.
				d[point] = max(d[point], seconds-0.5+(shareAt(point)-before)/(over-before)-waited)
			}
		}
	}
	// Too many still go on for the curve to get further. They are taken to end at the rate seen so far.
	for ; point < points; point++ {
		d[point] = max(d[point], (seconds-waited)*math.Log(1-shareAt(point))/math.Log(1-over))
	}
}

// strides make a lattice rule: they pair the steps' points so that the combinations are spread evenly. Each is prime to points.
var strides = [finished]int{1, 8, 36, 42}

// sum adds up steps, as times that are independent of each other. It leaves out those that are nil.
func sum(steps [finished]*distribution) (total distribution) {
	for at, d := range steps {
		if d != nil {
			for i := range total {
				total[i] += d[i*strides[at]%points]
			}
		}
	}
	slices.Sort(total[:])
	return total
}
