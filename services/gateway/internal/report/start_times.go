package report

import (
	"math"
	"slices"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// startTimes has the milliseconds that starts took: in all, and then in each step.
type startTimes [1 + len(steps)][]uint32

func (t *startTimes) add(s *unpacked) {
	t[0] = append(t[0], uint32(min(max(time.Duration(s.ReadyAt-s.CreatedAt).Milliseconds(), 0), math.MaxUint32)))
	if !s.stepsKnown {
		return
	}
	for i, millis := range s.stepMillis {
		t[1+i] = append(t[1+i], millis)
	}
}

func stepTimes(window, before *startTimes) (list []*v1.StepTimes) {
	if len(window[0])+len(before[0]) == 0 {
		return nil
	}
	for i, step := range slices.Concat([]string{"total"}, steps[:]) {
		list = append(list, &v1.StepTimes{Step: step, Window: percentiles(window[i]), Before: percentiles(before[i])})
	}
	return list
}

func percentiles(millis []uint32) *v1.Percentiles {
	if len(millis) == 0 {
		return nil
	}
	slices.Sort(millis)
	at := func(percent int) float64 { return float64(millis[(len(millis)*percent+99)/100-1]) / 1000 }
	return &v1.Percentiles{Count: int32(len(millis)), MedianSeconds: at(50), P95Seconds: at(95)}
}
