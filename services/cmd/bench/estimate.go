package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"slices"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/estimate"
)

// earlyInWait and lateInWait are when a wait is estimated, in seconds.
const earlyInWait, lateInWait = 5, 60

// estimates replays a trace of real waits through the gateway's estimator.
func estimates(_ context.Context, r *run) ([]figure, error) {
	waits, err := readTrace(r.trace)
	if errors.Is(err, fs.ErrNotExist) {
		return []figure{{What: "no data: " + r.trace + " is absent", NoData: true}}, nil
	}
	if err != nil {
		return nil, err
	}
	var figures []figure
	for _, waited := range []int64{earlyInWait, lateInWait} {
		all := replayTrace(waits, waited)
		whole := scoreOf(all)
		if whole.scored == 0 {
			figures = append(figures, figure{What: fmt.Sprintf("no data: no wait of over %d s could be estimated", waited), NoData: true})
			continue
		}
		figures = append(figures, whole.figures(waited)...)
		// Constants that suit only one stretch of the trace would show here.
		for half, name := range []string{"first", "second"} {
			if s := scoreOf(all[half*len(all)/2 : (half+1)*len(all)/2]); s.scored > 0 {
				figures = append(figures, figure{
					What:  fmt.Sprintf("  the %s half of them: the median holds for %.0f%%, the 90th percentile for %.0f%%; loss", name, s.percentHeld(0), s.percentHeld(1)),
					Value: s.loss / float64(s.scored), Against: "all history", Baseline: s.historyLoss / float64(s.scored),
				})
			}
		}
	}
	return append(figures, figure{What: traceCredit, Value: float64(len(waits)), Unit: "pods"}), nil
}

// quantiles are a median and a 90th percentile of a whole wait, in seconds.
type quantiles [2]float64

var shares = quantiles{0.5, 0.9}

// forecast is what was said of one wait, by the estimator and by two baselines that know only of waits that have got a node.
type forecast struct {
	*tracedWait
	// estimated is nil if the estimator gave no figures.
	estimated             *quantiles
	allHistory, sameShape quantiles
}

// replayTrace tells an index of each pod when it is created and when its wait ends, and asks about those that have waited so long.
func replayTrace(waits []*tracedWait, waited int64) (forecasts []forecast) {
	type event struct {
		at   int64
		asks bool
		wait *tracedWait
	}
	var events []event
	for _, w := range waits {
		events = append(events, event{w.created, false, w})
		if w.seconds > 0 {
			events = append(events, event{w.created + w.seconds, false, w})
		}
		if w.seconds > waited {
			events = append(events, event{w.created + waited, true, w})
		}
	}
	slices.SortStableFunc(events, func(a, b event) int { return cmp.Compare(a.at, b.at) })

	index := estimate.NewIndex()
	var history []*tracedWait
	for position, e := range events {
		key, record, status := e.wait.recordAt(e.at, uint64(position+1))
		if !e.asks {
			index.Put(key, record, status)
			if e.wait.scheduled && e.at == e.wait.created+e.wait.seconds {
				history = append(history, e.wait)
			}
			continue
		}
		f, known := forecast{tracedWait: e.wait}, false
		if f.allHistory, known = quantilesOf(history, waited); !known {
			continue
		}
		f.sameShape = f.allHistory
		if like := lastOfShape(history, e.wait.shape); len(like) >= estimate.MinStarts {
			if q, known := quantilesOf(like, waited); known {
				f.sameShape = q
			}
		}
		if given := index.Estimate(estimate.SubjectOf(status, estimate.LikenessOf(record.GetLikeness())), time.Unix(traceEpoch+e.at, 0)).Estimate; given != nil {
			f.estimated = &quantiles{float64(waited) + float64(given.GetMedianSeconds()), float64(waited) + float64(given.GetP90Seconds())}
		}
		forecasts = append(forecasts, f)
	}
	return forecasts
}

func lastOfShape(history []*tracedWait, shape uint64) (like []*tracedWait) {
	const last = 50
	for _, w := range slices.Backward(history) {
		if w.shape == shape {
			if like = append(like, w); len(like) == last {
				break
			}
		}
	}
	return like
}

// quantilesOf goes by nearest rank, among the waits that were longer than waited.
func quantilesOf(waits []*tracedWait, waited int64) (q quantiles, known bool) {
	var longer []int64
	for _, w := range waits {
		if w.seconds > waited {
			longer = append(longer, w.seconds)
		}
	}
	if len(longer) == 0 {
		return q, false
	}
	slices.Sort(longer)
	for i, share := range shares {
		q[i] = float64(longer[int(math.Ceil(share*float64(len(longer))))-1])
	}
	return q, true
}

// score is over the waits that ended with a node, since no other has a length to compare with.
type score struct {
	scored, unanswered               int
	loss, historyLoss, sameShapeLoss float64
	held                             [2]int
	// outlasted counts the abandoned waits that had already lasted as long as each quantile.
	outlasted [2]int
}

func scoreOf(forecasts []forecast) (s score) {
	for _, f := range forecasts {
		if f.estimated != nil {
			for i, q := range f.estimated {
				if f.scheduled && float64(f.seconds) <= q {
					s.held[i]++
				} else if !f.scheduled && float64(f.seconds) >= q {
					s.outlasted[i]++
				}
			}
		}
		if !f.scheduled {
			continue
		}
		if s.scored++; f.estimated == nil {
			s.unanswered++
		}
		// Silence costs what the baseline does, so that passing over the hard waits gains nothing.
		s.loss += pinballLoss(*cmp.Or(f.estimated, &f.allHistory), f.seconds)
		s.historyLoss += pinballLoss(f.allHistory, f.seconds)
		s.sameShapeLoss += pinballLoss(f.sameShape, f.seconds)
	}
	if s.scored == s.unanswered {
		return score{}
	}
	return s
}

// pinballLoss is of the wait's logarithm, summed over both quantiles.
func pinballLoss(q quantiles, seconds int64) (loss float64) {
	for i, share := range shares {
		over := math.Log(float64(seconds) / q[i])
		loss += max(share*over, (share-1)*over)
	}
	return loss
}

func (s score) percentHeld(quantile int) float64 {
	return 100 * float64(s.held[quantile]) / float64(s.scored-s.unanswered)
}

func (s score) figures(waited int64) []figure {
	answered, count := s.scored-s.unanswered, float64(s.scored)
	withAbandoned := func(i int) float64 { return 100 * float64(s.held[i]) / float64(answered+s.outlasted[i]) }
	loss := figure{What: "  pinball loss of log wait", Value: s.loss / count, Against: "all history", Baseline: s.historyLoss / count}
	if waited == earlyInWait {
		loss.AtMost = 0.75
	}
	return []figure{
		{What: fmt.Sprintf("%d s into %d waits that got a node: an estimate is given for", waited, s.scored), Value: 100 * float64(answered) / count, Unit: "%"},
		{What: "  its median holds for", Value: s.percentHeld(0), Unit: "%", AtLeast: 45, AtMost: 60},
		{What: "  its 90th percentile holds for", Value: s.percentHeld(1), Unit: "%", AtLeast: 85, AtMost: 95},
		loss,
		{What: "  the same for the last 50 waits of each shape", Value: s.sameShapeLoss / count, Against: "all history", Baseline: s.historyLoss / count},
		{What: "  with abandoned waits that outlasted it as misses, the median holds for", Value: withAbandoned(0), Unit: "%"},
		{What: "  and the 90th percentile for", Value: withAbandoned(1), Unit: "%"},
	}
}
