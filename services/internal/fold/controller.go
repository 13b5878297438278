package fold

// This file has the rules for a Job, a StatefulSet or a Deployment that is a sandbox. How a Job ends is in job.go.

import (
	"cmp"
	"slices"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose/lifecycle"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

const (
	jobKind        = v1.ObjectKind_OBJECT_KIND_JOB
	deploymentKind = v1.ObjectKind_OBJECT_KIND_DEPLOYMENT
)

// controller is nil unless the owner is one, and can be read.
func (a *attempt) controller() *v1.ControllerState { return a.sandbox().GetController() }

func controllerOf(pod *object) *v1.PodController { return pod.newest.GetPod().GetController() }

// deploymentOf returns the UID of a pod's Deployment, or "". A pod knows only its name, so their lifetimes tell namesakes apart.
func deploymentOf(pod *object, newestFirst []*object) (uid string) {
	if controllerOf(pod).GetKind() != deploymentKind {
		return ""
	}
	for _, other := range newestFirst {
		switch {
		case other.GetKind() != deploymentKind || other.GetName() != controllerOf(pod).GetName():
		// It may have adopted a pod that is older than itself. Until it counts one, such a pod is about to be collected.
		case !other.leaving() && !pod.leaving() && other.newest.GetSandbox().GetController().GetPods() > 0:
			return other.GetUid()
		case uid == "" && compareTimes(other.GetCreatedAt(), pod.GetCreatedAt()) <= 0 &&
			(!other.leaving() || compareTimes(pod.GetCreatedAt(), other.leavingSince()) <= 0):
			uid = other.GetUid()
		}
	}
	return uid
}

// isOver reports a pod that is leaving, or that has ended and that its controller leaves in place.
func (o *object) isOver() bool {
	phase := o.newest.GetPod().GetPhase()
	return o.leaving() || controllerOf(o) != nil && (phase == "Failed" || phase == "Succeeded")
}

func isLive(pod *object) bool { return !pod.isOver() }

// withoutSuperseded leaves a controller's pods that are live and of its current template, or else the one that ended last.
func (a *attempt) withoutSuperseded(newestFirst []*object) []*object {
	if last := a.decidingPod(); last != nil {
		return []*object{last}
	}
	if !slices.ContainsFunc(newestFirst, isLive) {
		return newestFirst[:1]
	}
	live := slices.DeleteFunc(newestFirst, (*object).isOver)
	if controllerOf(live[0]).GetKind() != deploymentKind {
		return live
	}
	// A Deployment keeps an earlier pod, however broken, until the new one is ready.
	set, current := a.replicaSet(), controllerOf(live[0]).GetRevision()
	if set.GetRefusal() != nil && a.failedCreate() != nil ||
		slices.ContainsFunc(live, func(pod *object) bool { return controllerOf(pod).GetRevision() == set.GetRevision() }) {
		current = set.GetRevision()
	}
	return slices.DeleteFunc(live, func(pod *object) bool { return controllerOf(pod).GetRevision() != current })
}

// replicaSet is nil if none has been seen.
func (a *attempt) replicaSet() *v1.ReplicaSet {
	if a.owner == nil {
		return nil
	}
	return newestFact[*v1.Fact_ReplicaSet](a.owner).GetReplicaSet()
}

// failedCreate returns the refusal of a pod that the controller still lacks, or nil.
func (a *attempt) failedCreate() *v1.Condition {
	if a.controller() == nil {
		return nil
	}
	state := a.owner.active().GetSandbox()
	counted := state.GetController().GetPods()
	if counted >= state.GetController().GetWantedPods() {
		return nil
	}
	if a.owner.GetKind() == deploymentKind {
		said := trueCondition(state, "ReplicaFailure")
		if set := a.replicaSet(); said != nil && set.GetRevision() != "" {
			return set.GetRefusal()
		}
		if counted > 0 {
			return nil // The condition may be about an earlier template.
		}
		return said
	}
	// Jobs and StatefulSets have no condition for it. They repeat the Event for as long as they are refused.
	event, clearedAt := a.owner.eventWithReason(observe.ReasonFailedCreate), &timestamp{}
	if len(a.pods) > 0 {
		clearedAt = latest(clearedAt, a.pods[0].GetCreatedAt())
	}
	if !a.sandbox().GetSuspended() {
		clearedAt = latest(clearedAt, a.owner.lastSuspended.GetObservedAt())
	}
	if event.GetLastAt().GetSeconds() <= clearedAt.GetSeconds() {
		return nil
	}
	// Each try may be a new Event, so its times do not say when the refusals began.
	return &v1.Condition{Reason: event.GetReason(), Message: event.GetMessage()}
}

// readController adds what a controller changes about the reading of its pods.
func (r *reading) readController() {
	r.readRetries()
	if r.controller() == nil || r.endedAt != nil || r.jobOutcome() != nil {
		return
	}
	if len(r.pods) > 0 {
		r.readReplicas()
	} else if len(r.blockers) > 0 && r.owner.GetKind() == deploymentKind && slices.ContainsFunc(r.attempt.pods, isLive) {
		lifecycle.AsRefusedRollout(r.blockers[0])
	}
}

// readReplicas finds why a controller has only some of its pods.
func (r *reading) readReplicas() {
	// Its own count covers the pods that the evidence has no room for.
	if int(r.controller().GetWantedPods()) <= max(len(r.pods), int(r.controller().GetPods())) {
		return
	}
	lacking := need{role: v1.RoleWorkload, since: r.needs()[0].since}
	for _, pod := range r.pods {
		lacking.since = latest(lacking.since, pod.readyAt())
	}
	blocker := r.refusal(lacking)
	// A Job's counts lag behind its pods, and it is short of them during each back-off. A paused rollout stays half done.
	r.lacksReplica = r.owner.GetKind() != jobKind && !r.controller().GetPaused()
	// Controllers may wait for one pod to be ready before they make the next.
	if blocker == nil && r.lacksReplica && !slices.ContainsFunc(r.pods, func(pod *pod) bool { return !pod.ready }) && r.graceOver(lacking.since) {
		blocker = lifecycle.Stalled(lifecycle.Stall{Activity: lifecycle.Activity{Kind: lifecycle.AwaitingReplica}, Grace: r.graces.startUp})
	}
	if blocker != nil {
		blocker.Step, blocker.Role, blocker.Since = v1.StepRequest, lacking.role, cmp.Or(blocker.GetSince(), lacking.since)
		r.blockers = append(r.blockers, blocker)
	}
}

// replacesSucceeded reports whether the pod's controller goes on after a pod that has ended well.
func (r *reading) replacesSucceeded(pod *object) bool {
	if controller := controllerOf(pod); controller.GetKind() != jobKind {
		return controller != nil
	}
	return r.controller().GetCompletions() > 1 && r.jobOutcome() == nil
}

// retired reports a leaving pod that its controller took away: in a rollout, to scale down, or because its Job was over.
func (r *reading) retired(pod *object) bool {
	controller, revision := r.controller(), controllerOf(pod).GetRevision()
	if controller == nil {
		return false
	}
	if r.owner.GetKind() == jobKind {
		return r.jobOutcome() != nil
	}
	if set := r.replicaSet(); set != nil && set.GetRevision() != revision || cmp.Or(controller.GetRevision(), revision) != revision {
		return true
	}
	// Enough others were there already. An informer that lags sees the deletion only after the replacement was made.
	leftAt := cmp.Or(pod.firstTerminating.GetPod().GetTerminatingSince(), pod.leavingSince())
	others := slices.DeleteFunc(slices.Clone(r.attempt.pods), func(other *object) bool {
		return other.isOver() || other.GetCreatedAt().GetSeconds() >= leftAt.GetSeconds()-1 && controllerOf(other).GetRevision() == revision
	})
	return len(others) > 0 && len(others) >= int(controller.GetWantedPods())
}
