package report

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const maxIntervals = 96

// blockedChanges has each time at which one more sandbox, or one fewer, was blocked.
type blockedChanges struct {
	causes []string
	list   []change
}

type change struct {
	at uint32
	// cause is an index into causes.
	cause uint16
	by    int16
}

func (c *blockedChanges) add(w wait, window Window) {
	cause := slices.Index(c.causes, w.cause)
	if cause < 0 {
		cause, c.causes = len(c.causes), append(c.causes, w.cause)
	}
	c.list = append(c.list, change{max(w.since, unixSeconds(window.Since)), uint16(cause), +1})
	if int64(w.until) <= window.Until {
		c.list = append(c.list, change{w.until, uint16(cause), -1})
	}
}

// intervals gives each part of the window its worst second. An average would hide a short outage, and no moment would agree with it.
func (c *blockedChanges) intervals(window Window) (intervals []*v1.BlockedInterval) {
	slices.SortFunc(c.list, func(a, b change) int { return cmp.Compare(a.at, b.at) })
	left, blocked, peak, total := c.list, make([]int32, len(c.causes)), make([]int32, len(c.causes)), int32(0)
	step := max((window.Until-window.Since+maxIntervals-1)/maxIntervals, 1)
	for since := window.Since; since < window.Until; since += step {
		end := since + step
		if end >= window.Until {
			end = window.Until + 1
		}
		interval, most := &v1.BlockedInterval{Since: &timestamppb.Timestamp{Seconds: since}}, int32(0)
		for at := since; at < end; at = int64(left[0].at) {
			for ; len(left) > 0 && int64(left[0].at) <= at; left = left[1:] {
				blocked[left[0].cause] += int32(left[0].by)
				total += int32(left[0].by)
			}
			if total > most {
				most, interval.PeakAt = total, &timestamppb.Timestamp{Seconds: at}
				copy(peak, blocked)
			}
			if len(left) == 0 {
				break
			}
		}
		if most > 0 {
			interval.Blocked = map[string]int32{}
			for cause, count := range peak {
				if count > 0 {
					interval.Blocked[c.causes[cause]] = count
				}
			}
		}
		intervals = append(intervals, interval)
	}
	return intervals
}
