package fold_test

import (
	"math/bits"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

const (
	job         = v1.ObjectKind_OBJECT_KIND_JOB
	statefulSet = v1.ObjectKind_OBJECT_KIND_STATEFUL_SET
	deployment  = v1.ObjectKind_OBJECT_KIND_DEPLOYMENT

	busyQuota     = `Error creating: pods "x-1" is forbidden: exceeded quota: q, requested: pods=1, used: pods=1, limited: pods=1`
	absentAccount = `Error creating: pods "x-" is forbidden: error looking up service account team/a: serviceaccount "a" not found`
)

func TestEveryObjectKindHasABit(t *testing.T) {
	for kind := range v1.ObjectKind_name {
		assert.Equal(t, 1, bits.OnesCount64(uint64(fold.KindSet(v1.ObjectKind(kind)))), v1.ObjectKind(kind))
	}
}

// controller is a Job, a StatefulSet or a Deployment that wants one pod. Each of its methods takes two seconds.
type controller struct {
	s     *story
	ref   *v1.ObjectRef
	state *v1.SandboxState
}

func newController(s *story, kind v1.ObjectKind) *controller {
	c := &controller{s, s.Object(kind, s.Key.GetId()), &v1.SandboxState{
		Image: facttest.Image, RecreatesFailedPod: true, Controller: &v1.ControllerState{WantedPods: 1, Completions: 1},
	}}
	return c.edit(func(*v1.ControllerState) {})
}

func (c *controller) add(fact *v1.Fact) *controller {
	c.s.Wait(2 * time.Second)
	fact.Object = c.ref
	c.s.Add(fact)
	return c
}

func (c *controller) edit(change func(*v1.ControllerState)) *controller {
	change(c.state.GetController())
	return c.add(&v1.Fact{Body: &v1.Fact_Sandbox{Sandbox: c.state}})
}

func (c *controller) counts(pods, wanted int32) *controller {
	c.state.Suspended = wanted == 0
	return c.edit(func(state *v1.ControllerState) { state.Pods, state.WantedPods = pods, wanted })
}

func (c *controller) says(conditionType, reason, message string) *controller {
	c.state.Conditions = append(c.state.Conditions, &v1.Condition{Type: conditionType, Status: "True", Reason: reason, Message: message, ChangedAt: timestamppb.New(c.s.Now)})
	c.state.RecreatesFailedPod = conditionType != "FailureTarget"
	return c.edit(func(state *v1.ControllerState) { state.Pods = 0 })
}

func (c *controller) refused(message string) *controller {
	at := timestamppb.New(c.s.Now.Add(2 * time.Second))
	return c.add(&v1.Fact{Body: &v1.Fact_Event{Event: &v1.Event{Uid: at.String(), Warning: true, Reason: "FailedCreate", Message: message, FirstAt: at, LastAt: at}}})
}

func (c *controller) rollsOut(revision, refusal string) *controller {
	set := &v1.ReplicaSet{Revision: revision}
	if refusal != "" {
		set.Refusal = &v1.Condition{Reason: "FailedCreate", Message: refusal}
	}
	return c.add(&v1.Fact{Body: &v1.Fact_ReplicaSet{ReplicaSet: set}})
}

func (c *controller) pod(revision string) *facttest.Pod {
	c.edit(func(state *v1.ControllerState) { state.Pods = min(state.GetPods()+1, state.GetWantedPods()) })
	return podOf(c.s, c.ref, revision)
}

func podOf(s *story, controller *v1.ObjectRef, revision string) *facttest.Pod {
	owner := controller
	if controller.GetKind() == deployment {
		owner = nil
	}
	return s.Pod("workload", owner, func(pod *v1.PodState) {
		pod.Controller = &v1.PodController{Kind: controller.GetKind(), Name: controller.GetName(), Revision: revision}
		if controller.GetKind() == job {
			pod.RestartPolicy = "Never"
		}
	})
}

func endsWith(pod *facttest.Pod, code int32) {
	pod.Initialized().State.Phase = map[bool]string{true: "Succeeded", false: "Failed"}[code == 0]
	pod.Exit("main", "Error", code)
}

func failingJob(s *story, failures int) *controller {
	c := newController(s, job)
	for range failures {
		endsWith(c.pod(""), 3)
		c.counts(0, 1)
	}
	return c
}

func misnamedImage(pod *facttest.Pod) *facttest.Pod {
	return pod.Initialized().Waiting("main", "InvalidImageName", `Failed to apply default image tag "A": invalid reference format`)
}

func recreatedBesideItsPod(s *story) *controller {
	c := newController(s, deployment)
	c.pod("1").Ready()
	c.add(&v1.Fact{Deleted: true, Body: &v1.Fact_Sandbox{Sandbox: c.state}})
	return newController(s, deployment)
}

var controllerStories = []startStory{
	{"a Job is refused", func(s *story) { newController(s, job).refused(busyQuota) }, "waiting quota_exceeded", "exceeded quota"},
	{"a refusal ends with the pod", func(s *story) { newController(s, job).refused(absentAccount).pod("") }, "progressing", ""},
	{"and does not return when that pod goes", func(s *story) {
		c := newController(s, statefulSet).refused(absentAccount)
		c.pod("1").Ready().Delete()
		c.counts(0, 1)
	}, "progressing (after pod_missing)", "to be replaced"},
	{"nor after it is scaled to zero and back", func(s *story) { newController(s, statefulSet).refused(absentAccount).counts(0, 0).counts(0, 1) }, "progressing", ""},
	{"a pod is refused days after the first was made", func(s *story) {
		c := newController(s, statefulSet)
		pod := c.pod("1").Ready()
		s.Wait(72 * time.Hour)
		pod.Delete()
		c.counts(0, 1).refused(busyQuota)
	}, "waiting quota_exceeded (after pod_missing)", ""},
	{"a second replica is refused", func(s *story) {
		c := newController(s, statefulSet).counts(0, 2)
		c.pod("1").Ready()
		c.refused(busyQuota)
	}, "waiting quota_exceeded", ""},
	{"a second replica never comes", func(s *story) {
		newController(s, statefulSet).counts(0, 2).pod("1").Ready()
		s.Wait(time.Minute)
	}, "unknown pod_missing", "the rest of its pods"},
	{"scaling down interrupts nothing", func(s *story) {
		c := newController(s, statefulSet).counts(0, 2)
		c.pod("1").Ready()
		second := c.pod("1").Ready()
		c.counts(2, 1)
		second.Delete()
	}, "READY", ""},
	{"a deletion that is seen after the replacement is no scaling down", func(s *story) {
		c := newController(s, deployment)
		first := c.pod("1").Ready()
		s.Wait(time.Minute)
		deletedAt := timestamppb.New(s.Now)
		c.pod("1").Ready()
		s.Wait(10 * time.Second)
		first.State.TerminatingSince = deletedAt
		first.Delete()
	}, "READY (after pod_missing)", ""},
	{"scaled to zero", func(s *story) {
		c := newController(s, deployment)
		pod := c.pod("1").Ready()
		c.counts(1, 0)
		pod.Delete()
	}, "STOPPED", "The Deployment is scaled to zero."},
	{"paused from the start", func(s *story) {
		newController(s, deployment).edit(func(c *v1.ControllerState) { c.Paused = true })
		s.Wait(time.Minute)
	}, "needs_action pod_missing", "paused"},

	{"a Job is queued for hours", func(s *story) {
		newController(s, job).edit(func(c *v1.ControllerState) { c.Queue = "gpus" })
		s.Wait(3 * time.Hour)
	}, "waiting queued", "waiting in queue gpus"},
	{"and its pod is due only once it is admitted", func(s *story) {
		c := newController(s, job).edit(func(c *v1.ControllerState) { c.Queue = "gpus" })
		s.Wait(time.Hour)
		c.edit(func(c *v1.ControllerState) { c.Queue = "" })
	}, "progressing", "to be created"},
	{"a Job will retry", func(s *story) { failingJob(s, 1) }, "waiting main:crash_loop (after crash_loop)", "tried again"},
	{"a Job backs off for minutes", func(s *story) {
		failingJob(s, 5)
		s.Wait(6 * time.Minute)
	}, "unknown main:crash_loop (after crash_loop)", "has not given up"},
	{"a Job backs off after a deleted pod too", func(s *story) {
		c := newController(s, job)
		c.pod("").Ready().Delete()
		c.counts(0, 1)
		s.Wait(2 * time.Minute)
	}, "waiting pod_missing (after pod_missing)", "makes a new pod"},
	{"a Job's retry is refused", func(s *story) { failingJob(s, 1).refused(busyQuota) }, "waiting quota_exceeded (after crash_loop)", ""},
	{"a Job's retry runs", func(s *story) { failingJob(s, 1).pod("").Ready() }, "READY (after crash_loop)", ""},
	{"a Job's retry succeeds", func(s *story) { endsWith(failingJob(s, 3).pod(""), 0) }, "COMPLETED (after crash_loop)", "code 0"},
	{"a Job gives up", func(s *story) {
		failingJob(s, 1).says("FailureTarget", "BackoffLimitExceeded", "Job has reached the specified backoff limit")
	}, "ERROR main:crash_loop job_failed", "code 3. The Job has failed (BackoffLimitExceeded)"},
	{"a Job has more completions to make", func(s *story) {
		endsWith(newController(s, job).edit(func(c *v1.ControllerState) { c.Completions = 2 }).pod(""), 0)
	}, "progressing", "to be replaced"},
	{"a Job's pods are gone when it is first seen", func(s *story) { newController(s, job).says("Complete", "", "") }, "COMPLETED", ""},
	{"a Job's deadline keeps what blocked it", func(s *story) {
		c := newController(s, job)
		misnamedImage(c.pod("")).Delete()
		c.says("FailureTarget", "DeadlineExceeded", "Job was active longer than specified deadline")
		s.Wait(time.Hour)
	}, "ERROR main:image_invalid_name deadline_exceeded", "time limit"},
	{"a Job that is ready reaches its deadline", func(s *story) {
		c := failingJob(s, 1)
		c.pod("").Ready().Delete()
		c.says("FailureTarget", "DeadlineExceeded", "Job was active longer than specified deadline")
	}, "STOPPED", "time limit"},
	{"a failed pod's Job cannot be read", func(s *story) { endsWith(podOf(s, s.Object(job, "x"), ""), 3) }, "unknown main:crash_loop", "cannot be read"},

	{"a rollout corrects a pod that is kept until then", func(s *story) {
		c := newController(s, deployment).rollsOut("1", "")
		misnamedImage(c.pod("1"))
		c.rollsOut("2", "").pod("2")
	}, "progressing", "waiting for a node"},
	{"a rollout corrects a pod that goes first", func(s *story) {
		c := newController(s, statefulSet)
		pod := misnamedImage(c.pod("1"))
		c.edit(func(c *v1.ControllerState) { c.Revision = "2" })
		pod.Delete()
	}, "progressing", "to be replaced"},
	{"a rollout corrects a refusal that the Deployment still reports", func(s *story) {
		newController(s, deployment).counts(0, 2).rollsOut("1", absentAccount).says("ReplicaFailure", "FailedCreate", absentAccount).rollsOut("2", "").pod("2")
	}, "progressing", ""},
	{"a rollout ends", func(s *story) {
		c := newController(s, deployment).rollsOut("1", "")
		old := c.pod("1").Ready()
		c.rollsOut("2", "").pod("2").Ready()
		old.Delete()
	}, "READY", ""},
	{"a rollout is refused", func(s *story) {
		c := newController(s, deployment).rollsOut("1", "")
		c.pod("1").Ready()
		c.rollsOut("2", busyQuota).says("ReplicaFailure", "FailedCreate", busyQuota)
	}, "unknown quota_exceeded", "counts against the quota too"},
	{"a ReplicaSet has the newer refusal", func(s *story) {
		newController(s, deployment).says("ReplicaFailure", "FailedCreate", absentAccount).rollsOut("1", busyQuota)
	}, "waiting quota_exceeded", ""},
	{"a new Deployment is not ready by its namesake's pod", func(s *story) { recreatedBesideItsPod(s) }, "progressing", "to be created"},
	{"unless it adopts that pod", func(s *story) { recreatedBesideItsPod(s).counts(1, 1) }, "READY", ""},
	{"a Deployment's name is used again", func(s *story) {
		c := newController(s, deployment)
		pod := misnamedImage(c.pod("1"))
		c.add(&v1.Fact{Deleted: true, Body: &v1.Fact_Sandbox{Sandbox: c.state}})
		pod.Delete()
		s.Wait(time.Second)
		newController(s, deployment)
	}, "progressing", "to be created"},
}
