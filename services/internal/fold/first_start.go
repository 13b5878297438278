package fold

import (
	"cmp"
	"math"
	"slices"
	"time"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// FirstStart returns how the current attempt first became ready, or nil if it has not. status is that of the evidence.
func FirstStart(key *v1.SandboxKey, evidence *v1.Evidence, status *v1.Sandbox) *storev1.FirstStart {
	if status.GetReadyAt() == nil {
		return nil
	}
	readyAt := status.GetReadyAt().GetSeconds()
	laterOrUndone := func(step *v1.Step) bool {
		return step.GetState() != done || step.GetFinishedAt().GetSeconds() > readyAt
	}
	if slices.ContainsFunc(status.GetSteps(), laterOrUndone) {
		status, _ = Status(key, rewind(evidence, readyAt))
	}
	start := &storev1.FirstStart{}
	var workload *v1.Pod
	if pods := status.GetPods(); len(pods) > 0 {
		workload, start.Node = pods[0], pods[0].GetNode()
	}
	steps := status.GetSteps()
	if len(steps) == 0 || slices.ContainsFunc(steps, laterOrUndone) {
		return start
	}
	took := func(from, to *timestamp) time.Duration { return to.AsTime().Sub(cmp.Or(from, to).AsTime()) }
	request, schedule, pull := steps[0], steps[1], took(steps[2].GetStartedAt(), steps[2].GetFinishedAt())
	if imageWasPresent(evidence, workload.GetName(), readyAt) {
		pull = 0
	}
	// All else on the node is the start's, as its blockers are: volumes and the network come before the pull.
	rest := took(schedule.GetFinishedAt(), steps[3].GetFinishedAt()) - pull
	for _, d := range []time.Duration{took(request.GetStartedAt(), request.GetFinishedAt()), took(schedule.GetStartedAt(), schedule.GetFinishedAt()), pull, rest} {
		start.StepMillis = append(start.StepMillis, uint32(min(max(d.Milliseconds(), 0), math.MaxUint32)))
	}
	return start
}

// imageWasPresent reports whether the pod that had a name at a time got its images without pulling any.
func imageWasPresent(evidence *v1.Evidence, pod string, second int64) bool {
	for _, entry := range evidence.GetEntries() {
		if object := entry.GetObject(); object.GetKind() == v1.ObjectKind_OBJECT_KIND_POD && object.GetName() == pod && object.GetCreatedAt().GetSeconds() <= second {
			has := func(reason string) bool {
				return slices.ContainsFunc(entry.GetFacts(), func(fact *v1.Fact) bool { return fact.GetEvent().GetReason() == reason })
			}
			return has("Pulled") && !has("Pulling")
		}
	}
	return false
}
