package estimate

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const now = 1_800_000_000

// sandbox describes a start. Its zero value began now in workspace "a", and is in its first step.
type sandbox struct {
	cluster, workspace, image string
	shape, queue              uint64
	refused, scaleUp, adopted bool
	// ago is when it began. took has the steps that are done.
	ago  int64
	took []int64
	// gaveUpAfter, if set, is how far into the next step it was deleted.
	gaveUpAfter int64
	verdict     v1.Verdict
}

func (s sandbox) stored() (*v1.Sandbox, *storev1.Likeness) {
	at := now - s.ago
	status := &v1.Sandbox{Cluster: s.cluster, Workspace: s.workspace, Image: s.image, Phase: v1.Phase_PHASE_PROVISIONING, Verdict: max(s.verdict, v1.Verdict_VERDICT_PROGRESSING)}
	for i, id := range stepIDs {
		step := &v1.Step{Id: id, State: v1.StepState_STEP_STATE_PENDING, StartedAt: &timestamppb.Timestamp{Seconds: at}}
		if i < len(s.took) {
			at += s.took[i]
			step.State, step.FinishedAt = v1.StepState_STEP_STATE_DONE, &timestamppb.Timestamp{Seconds: at}
		} else if i == len(s.took) && s.verdict > v1.Verdict_VERDICT_PROGRESSING {
			step.State, status.Blockers = v1.StepState_STEP_STATE_BLOCKED, []*v1.Blocker{{Step: id, Verdict: s.verdict}}
		}
		status.Steps = append(status.Steps, step)
	}
	if len(s.took) == len(stepIDs) {
		status.Phase, status.Verdict, status.ReadyAt = v1.Phase_PHASE_READY, 0, &timestamppb.Timestamp{Seconds: at}
	} else if s.gaveUpAfter > 0 {
		status.Phase, status.Verdict, status.EndedAt = v1.Phase_PHASE_DELETED, 0, &timestamppb.Timestamp{Seconds: at + s.gaveUpAfter}
	}
	return status, &storev1.Likeness{Shape: s.shape, Queue: s.queue, Refused: s.refused, ScaleUp: s.scaleUp, Adopted: s.adopted}
}

type fleet struct {
	*Index
	position uint64
}

func newFleet() *fleet { return &fleet{Index: NewIndex()} }

func (f *fleet) add(count int, s sandbox) *fleet {
	status, likeness := s.stored()
	for range count {
		f.position++
		f.Put(fold.Key{Cluster: s.cluster, ID: fmt.Sprint(f.position)}, &storev1.Record{LastPosition: f.position, Likeness: likeness}, status)
	}
	return f
}

func (f *fleet) ask(s sandbox) Answer {
	status, likeness := s.stored()
	return f.Estimate(SubjectOf(status, LikenessOf(likeness)), time.Unix(now, 0))
}

// median is zero if there is no estimate.
func (f *fleet) median(s sandbox) int { return int(f.ask(s).Estimate.GetMedianSeconds()) }

const waiting = v1.Verdict_VERDICT_WAITING

// ready is a start of an hour ago that waited so long for a node, and for nothing else.
func ready(seconds int64) sandbox { return sandbox{ago: 3600, took: []int64{0, seconds, 0, 0}} }

func unscheduledFor(seconds int64) sandbox {
	return sandbox{ago: seconds, took: []int64{0}, verdict: waiting}
}

func (s sandbox) with(edit func(*sandbox)) sandbox {
	edit(&s)
	return s
}

func TestItTakesTenLikeStarts(t *testing.T) {
	f := newFleet().add(9, ready(40)).add(30, unscheduledFor(3))
	assert.Zero(t, f.ask(unscheduledFor(10)))
	assert.InDelta(t, 30, f.add(1, ready(40)).median(unscheduledFor(10)), 1)
}

func TestASandboxIsNotOneOfItsOwnSamples(t *testing.T) {
	assert.EqualValues(t, 12, newFleet().add(12, ready(40)).add(1, unscheduledFor(10)).ask(unscheduledFor(10)).Estimate.GetSamples())
}

func TestTheTimeToGoIncludesTheLaterSteps(t *testing.T) {
	f := newFleet().add(10, sandbox{ago: 3600, took: []int64{5, 40, 100, 20}})
	for want, s := range map[int]sandbox{
		165: {},
		150: {ago: 15, took: []int64{5}, verdict: waiting},
		50:  {ago: 570, took: []int64{0, 500}},
		15:  {ago: 5, took: []int64{0, 0, 0}},
	} {
		assert.InDelta(t, want, f.median(s), 1)
	}
}

func TestOnlyTheStartsThatLastedAsLongSayWhatIsLeft(t *testing.T) {
	f := newFleet().add(30, ready(20)).add(10, ready(600))
	early, late := f.ask(unscheduledFor(5)).Estimate, f.ask(unscheduledFor(60)).Estimate
	assert.InDeltaSlice(t, []int32{15, 595, 540}, []int32{early.GetMedianSeconds(), early.GetP90Seconds(), late.GetMedianSeconds()}, 1)
}

func TestWaitsThatWereAbandonedOrStillGoOnLengthenIt(t *testing.T) {
	abandoned := func(seconds int64) sandbox {
		return sandbox{ago: 3600, took: []int64{0}, verdict: waiting, gaveUpAfter: seconds}
	}
	quick := func() *fleet { return newFleet().add(10, ready(20)) }
	assert.InDelta(t, 15, quick().median(unscheduledFor(5)), 1)
	assert.InDelta(t, 295, quick().add(15, abandoned(300)).median(unscheduledFor(5)), 1)
	assert.Greater(t, quick().add(15, unscheduledFor(300)).median(unscheduledFor(5)), 295)
	assert.InDelta(t, 15, quick().add(15, abandoned(8)).median(unscheduledFor(5)), 1, "giving up early shortens nobody's wait")
	assert.Zero(t, quick().add(15, abandoned(300)).ask(unscheduledFor(60)), "none that waited so long ever started, and it is not unusual")
	assert.Equal(t, Answer{UnusuallyLong: true}, quick().add(15, unscheduledFor(300)).ask(unscheduledFor(60)), "many can be stuck at once")
}

func TestABacklogDoesNotHideTheStartsBeforeIt(t *testing.T) {
	assert.InDelta(t, 595, newFleet().add(10, ready(600)).add(3*maxSample, unscheduledFor(30)).median(unscheduledFor(5)), 1)
}

func TestWhatNeedsActionGetsNoEstimateAndIsNoExample(t *testing.T) {
	stuck := sandbox{ago: 3000, took: []int64{0}, verdict: v1.Verdict_VERDICT_NEEDS_ACTION}
	f := newFleet().add(10, ready(20)).add(20, stuck).add(20, stuck.with(func(s *sandbox) { s.gaveUpAfter = 900 }))
	assert.InDelta(t, 15, f.median(unscheduledFor(5)), 1)
	assert.Zero(t, f.ask(stuck))
	assert.Zero(t, f.ask(stuck.with(func(s *sandbox) { s.ago = 5 })))
	assert.Zero(t, f.ask(unscheduledFor(5).with(func(s *sandbox) { s.verdict = v1.Verdict_VERDICT_UNKNOWN })))
	assert.Zero(t, f.ask(ready(20)))
}

func TestAWaitLongerThanNearlyAllIsUnusual(t *testing.T) {
	assert.Equal(t, Answer{UnusuallyLong: true}, newFleet().add(10, ready(20)).add(1, unscheduledFor(30)).ask(unscheduledFor(30)))
	f := newFleet().add(40, ready(20)).add(1, ready(900))
	assert.Equal(t, Answer{UnusuallyLong: true}, f.ask(unscheduledFor(30)))
	assert.False(t, f.ask(unscheduledFor(21)).UnusuallyLong, "times are rounded")
	assert.InDelta(t, 870, f.add(4, ready(900)).median(unscheduledFor(30)), 1)

	instant := newFleet().add(50, ready(0))
	assert.Zero(t, instant.ask(unscheduledFor(0)), "those that never waited say nothing of one that is blocked")
	assert.Equal(t, 1, instant.median(sandbox{ago: 3, took: []int64{0}}))
	assert.Equal(t, Answer{UnusuallyLong: true}, instant.ask(unscheduledFor(minUnusual)))
	assert.InDelta(t, 30, instant.add(500, ready(0)).add(10, ready(60)).median(unscheduledFor(30)), 1, "it is compared with those that were held up too")
}

func TestTheNarrowestGroupWithEnoughStartsIsUsed(t *testing.T) {
	for name, like := range map[string]func(*sandbox){
		"shape":     func(s *sandbox) { s.shape = 7 },
		"queue":     func(s *sandbox) { s.queue = 7 },
		"scale-up":  func(s *sandbox) { s.scaleUp = true },
		"refusal":   func(s *sandbox) { s.refused = true },
		"workspace": func(s *sandbox) { s.workspace = "b" },
	} {
		f, asked := newFleet().add(100, ready(20)), unscheduledFor(5).with(like)
		assert.InDelta(t, 15, f.median(asked), 1, name)
		assert.InDelta(t, 295, f.add(10, ready(300).with(like)).median(asked), 1, name)
	}
	f := newFleet().add(100, sandbox{ago: 3600, took: []int64{0, 0, 3, 0}}).add(10, sandbox{workspace: "b", image: "large", ago: 3600, took: []int64{0, 0, 200, 0}})
	assert.InDelta(t, 200, f.median(sandbox{image: "large", took: []int64{0, 0}}), 1)
}

func TestSomeStartsAreLikeNoOther(t *testing.T) {
	for name, unlike := range map[string]func(*sandbox){
		"another cluster's": func(s *sandbox) { s.cluster = "other" },
		"a warm one":        func(s *sandbox) { s.adopted = true },
		"an old one":        func(s *sandbox) { s.ago = maxAge + 1 },
	} {
		assert.Zero(t, newFleet().add(50, ready(20).with(unlike)).ask(unscheduledFor(5)), name)
	}
}

func TestAContainersRestartIsNoStart(t *testing.T) {
	f := newFleet()
	status, _ := sandbox{ago: 3600, took: []int64{0, 0, 0, 10}}.stored()
	status.Phase, status.Steps[launch] = v1.Phase_PHASE_PROVISIONING, &v1.Step{State: v1.StepState_STEP_STATE_ACTIVE, StartedAt: &timestamppb.Timestamp{Seconds: now - 1}}
	for i := range MinStarts {
		f.Put(fold.Key{ID: fmt.Sprint(i)}, &storev1.Record{}, status)
	}
	assert.Zero(t, f.Estimate(SubjectOf(status, Likeness{}), time.Unix(now, 0)))
	assert.InDelta(t, 10, f.median(sandbox{took: []int64{0, 0, 0}}), 1, "their first starts still count")
}

func TestItWarnsWhenThePlatformIsLikelyToGiveUpFirst(t *testing.T) {
	f := newFleet().add(10, ready(200))
	for left, want := range map[int64]bool{-5: true, 100: true, 300: false} {
		status, _ := unscheduledFor(5).stored()
		status.PlatformDeadline = &timestamppb.Timestamp{Seconds: now + left}
		assert.Equal(t, want, f.Estimate(SubjectOf(status, Likeness{}), time.Unix(now, 0)).Estimate.GetLikelyToTimeOut(), left)
	}
}

func TestAPredictionHasWaitedForNothingYet(t *testing.T) {
	refused := func(s *sandbox) { s.refused = true }
	f := newFleet().add(50, sandbox{ago: 3600, took: []int64{2, 0, 10, 0}}).add(10, sandbox{refused: true, ago: 3600, took: []int64{2, 60, 10, 0}})
	predict := func(s sandbox) *v1.Estimate {
		status, likeness := s.stored()
		return f.Predict(status, LikenessOf(likeness), time.Unix(now, 0))
	}
	assert.InDelta(t, 10, predict(sandbox{took: []int64{0}}).GetMedianSeconds(), 1)
	assert.InDelta(t, 69, predict(unscheduledFor(45).with(refused)).GetMedianSeconds(), 1)
	assert.Nil(t, predict(sandbox{verdict: v1.Verdict_VERDICT_NEEDS_ACTION}))
}

func TestTheFiguresHoldForASumOfSkewedSteps(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	draw := func() (took []int64, total int32) {
		for _, mean := range []float64{2, 60, 40, 20} {
			seconds := int64(random.ExpFloat64() * mean)
			took, total = append(took, seconds), total+int32(seconds)
		}
		return took, total
	}
	const rounds, trials = 10, 200
	var withinMedian, withinP90 float64
	for range rounds {
		f := newFleet()
		for range maxSample {
			took, _ := draw()
			f.add(1, sandbox{ago: 3600, took: took})
		}
		estimate := f.ask(sandbox{}).Estimate
		require.NotNil(t, estimate)
		for range trials {
			_, total := draw()
			if total <= estimate.GetMedianSeconds() {
				withinMedian++
			}
			if total <= estimate.GetP90Seconds() {
				withinP90++
			}
		}
	}
	assert.InDelta(t, 0.5, withinMedian/(rounds*trials), 0.05)
	assert.InDelta(t, 0.9, withinP90/(rounds*trials), 0.05)
}
