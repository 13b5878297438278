package provisioner

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

// inStep answers no call until each of the first two has arrived.
func inStep(t *testing.T) func(*corev1.Pod) *apierrors.StatusError {
	var calls atomic.Int32
	both := make(chan struct{})
	return func(*corev1.Pod) *apierrors.StatusError {
		if calls.Add(1) == 2 {
			close(both)
		}
		select {
		case <-both:
		case <-t.Context().Done():
		}
		return nil
	}
}

func passAtOnce(t *testing.T, requests ...submitted) {
	var all sync.WaitGroup
	for _, s := range requests {
		all.Go(func() {
			_, err := s.createPass(isGroup(s.state()))(t.Context(), s.id)
			assert.NoError(t, err)
		})
	}
	all.Wait()
}

func TestOfTwoPairsThatRaceForTheRoomForOneOneStartsAndThenTheOther(t *testing.T) {
	r := newRig(t)
	first, second := r.submit("a", "r1", "pair"), r.submit("b", "r2", "pair").on(rigOn(t, r.api, r.Config))
	r.api.setHooks(hooks{podQuota: 2, admit: inStep(t)})

	passAtOnce(t, first, second)
	if len(first.state().Created) == 0 {
		first, second = second, first
	}
	require.Len(t, first.state().Created, 2)
	r.ageLease()
	second.pass()
	assert.Empty(t, second.state().Created)
	assert.Equal(t, v1.Verdict_VERDICT_WAITING, second.blocker().GetVerdict())

	first.withdraw()
	first.settle()
	second.settle()
	assert.Len(t, second.state().Created, 2)
}

func TestTwoProvisionersThatRaceSendOneCreate(t *testing.T) {
	r := newRig(t)
	box := r.submit("box", "r1", "")
	r.api.setHooks(hooks{admit: inStep(t)})

	passAtOnce(t, box, box.on(rigOn(t, r.api, r.Config)))

	assert.Equal(t, 1, r.api.createCalls(), "a second would be charged to the quota")
	require.Equal(t, []string{"box-r1"}, r.api.names())
	pod, _ := r.api.pod("box-r1")
	assert.Equal(t, string(pod.UID), box.state().Created[v1.RoleWorkload].GetPodUid())
	assert.Len(t, box.facts(), 2, "the request and one outcome")
}

func TestAShutdownLetsACreateThatIsUnderWayFinish(t *testing.T) {
	r := newRig(t)
	pair := r.submit("box", "r1", "pair")
	running, shutDown := context.WithCancel(t.Context())
	r.api.setHooks(hooks{afterCreate: func(*corev1.Pod) { shutDown() }})

	_, err := pair.createPass(true)(running, pair.id)

	require.NoError(t, err)
	assert.Len(t, pair.state().Created, 2)
}

func TestFreedRoomGoesToTheSandboxThatHasOnePod(t *testing.T) {
	for name, makeHalf := range map[string]func(submitted){
		"refused its second": func(s submitted) { s.pass() },
		"whose provisioner crashed before it could record the first": func(s submitted) {
			s.api.setHooks(hooks{afterCreate: func(*corev1.Pod) { panic(http.ErrAbortHandler) }})
			_, err := s.createPass(true)(s.t.Context(), s.id)
			require.Error(s.t, err)
		},
		"made by an earlier release": func(s submitted) {
			s.api.put(s.podOf("half", "r1"))
			s.append(&v1.Fact{Body: &v1.Fact_Outcome{Outcome: &v1.Outcome{Role: v1.RoleWorkload, PodUid: "uid"}}})
			s.pass()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.api.put(r.podOf("filler", "r0"))
			r.api.setHooks(hooks{podQuota: 2})
			half, replica := r.submit("half", "r1", "pair"), rigOn(t, r.api, r.Config)
			makeHalf(half)
			require.Equal(t, []string{"filler-r0", "half-r1"}, r.api.names())

			r.api.setHooks(hooks{podQuota: 2})
			r.api.remove("filler-r0")
			r.ageLease()
			for i := range 3 {
				r.submit(fmt.Sprint("later", i), fmt.Sprint("l", i), "pair").on(replica).pass()
			}
			require.Equal(t, []string{"half-r1"}, r.api.names())

			half.on(replica).settle()
			assert.Equal(t, []string{"half-r1", "half-r1-supervisor"}, r.api.names())
		})
	}
}

func TestASandboxThatWaitsForItsTurnIsToldWhyAndStartsWhenTheTurnEnds(t *testing.T) {
	r := newRig(t)
	r.api.setHooks(refuseSupervisors(quotaFull))
	half, next := r.submit("half", "r1", "pair"), r.submit("next", "r2", "pair")
	half.pass()
	next.pass()
	next.pass()

	assert.Len(t, next.facts(), 2, "the request and one notice")
	told := next.blocker()
	assert.Equal(t, diagnose.CauseQuotaExceeded, diagnose.MainCause(told))
	assert.Equal(t, v1.Verdict_VERDICT_WAITING, told.GetVerdict())
	assert.Contains(t, told.GetMessage(), `sandbox "half"`)
	assert.Contains(t, told.GetMessage(), quotaFull.Error())
	assert.NotContains(t, told.GetExplanation(), "It asks for", "the amounts are the other sandbox's")

	r.submit("single", "r3", "").settle()
	r.api.refuseWith(nil)
	half.withdraw()
	next.settle()
	assert.Len(t, next.state().Created, 2)
}

func TestASandboxThatCannotStartTakesNoTurnAndWritesNoLease(t *testing.T) {
	r := newRig(t)
	r.api.refuseWith(quotaFull)
	r.submit("large", "r1", "pair").pass()
	_, position, err := r.readLease(t.Context())
	require.NoError(t, err)
	assert.Zero(t, position)

	r.api.refuseWith(nil)
	r.submit("small", "r2", "pair").settle()
	assert.Equal(t, []string{"small-r2", "small-r2-supervisor"}, r.api.names())
}

// afterDryRun admits one call, which is a dry run, and answers the rest with then.
func afterDryRun(then func() *apierrors.StatusError) hooks {
	var calls atomic.Int32
	return hooks{admit: func(*corev1.Pod) *apierrors.StatusError {
		if calls.Add(1) == 1 {
			return nil
		}
		return then()
	}}
}

func TestASandboxThatLosesItsRoomAfterTheDryRunGivesUpTheTurn(t *testing.T) {
	for name, loseRoom := range map[string]func(submitted){
		"its create is refused": func(s submitted) {
			s.api.setHooks(afterDryRun(func() *apierrors.StatusError { return quotaFull }))
			s.pass()
		},
		"its create gets no answer, and the next dry run is refused": func(s submitted) {
			s.api.setHooks(afterDryRun(func() *apierrors.StatusError { panic(http.ErrAbortHandler) }))
			_, err := s.createPass(true)(s.t.Context(), s.id)
			require.Error(s.t, err)
			s.api.refuseWith(quotaFull)
			s.ageLease()
			s.pass()
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			loseRoom(r.submit("large", "r1", "pair"))

			r.api.refuseWith(nil)
			r.submit("small", "r2", "pair").pass()
			assert.Equal(t, []string{"small-r2", "small-r2-supervisor"}, r.api.names())
		})
	}
}

func TestASandboxWhoseCreateMayStillTakeEffectKeepsTheTurn(t *testing.T) {
	r := newRig(t)
	r.api.setHooks(afterDryRun(func() *apierrors.StatusError { return apierrors.NewTimeoutError("etcd is slow", 0) }))
	r.submit("first", "r1", "pair").pass()

	r.api.refuseWith(nil)
	r.submit("second", "r2", "pair").pass()
	assert.Empty(t, r.api.names())
}
