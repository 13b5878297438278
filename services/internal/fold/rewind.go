package fold

// This file gives the evidence as it was at an earlier time. Most states from then are gone, but a later
// state has Kubernetes' own times for the progress in between: when the pod was placed, a container started, it was ready.

import (
	"cmp"
	"slices"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// rewind returns the evidence as of the end of a Unix second. It shares the facts, and is only for reading a status.
func rewind(evidence *v1.Evidence, second int64) *v1.Evidence {
	then := &v1.Evidence{ObservedAt: &timestamp{Seconds: second, Nanos: 999_999_999}}
	for _, entry := range evidence.GetEntries() {
		if entry.GetObject().GetCreatedAt().GetSeconds() > second {
			continue
		}
		var facts []*v1.Fact
		var before, after *v1.Fact
		for _, fact := range factsAndOnsets(entry) {
			switch known := knownFrom(fact) <= second; {
			case isState(fact) && known:
				before, facts = fact, append(facts, fact)
			case isState(fact):
				after = cmp.Or(after, fact)
			case known && knownFrom(fact) < fact.GetObservedAt().GetSeconds():
				// Its first time came before the failure that made it repeat.
				at := slices.IndexFunc(facts, func(other *v1.Fact) bool { return other.GetEvent() != nil && knownFrom(other) >= knownFrom(fact) })
				if at < 0 {
					at = len(facts)
				}
				facts = slices.Insert(facts, at, fact)
			case known:
				facts = append(withoutReplaced(facts, entry, fact), fact)
			}
		}
		if after != nil && !slices.ContainsFunc(facts, (*v1.Fact).GetDeleted) {
			if state := stateBetween(evidence, entry, before, after, second); state != nil {
				facts = append(facts, state)
			}
		}
		then.Entries = append(then.Entries, &v1.Entry{Object: entry.GetObject(), Facts: facts})
	}
	return then
}

func isState(fact *v1.Fact) bool {
	return fact.GetPod() != nil || fact.GetSandbox() != nil || fact.GetClaim() != nil
}

// knownFrom is when a fact was observed, in Unix seconds. An Event that tells of progress counts from its first time, which is not kept.
func knownFrom(fact *v1.Fact) int64 {
	if event := fact.GetEvent(); !event.GetWarning() && event.GetCount() > 1 && event.GetFirstAt() != nil {
		return min(event.GetFirstAt().GetSeconds(), fact.GetObservedAt().GetSeconds())
	}
	return fact.GetObservedAt().GetSeconds()
}

// withoutReplaced drops the onsets whose question a newer fact answers.
func withoutReplaced(facts []*v1.Fact, entry *v1.Entry, newer *v1.Fact) []*v1.Fact {
	return slices.DeleteFunc(facts, func(fact *v1.Fact) bool {
		return !isState(fact) && slices.Contains(entry.GetOnsets(), fact) && slices.Equal(slots(nil, fact), slots(nil, newer))
	})
}

// stateBetween returns an object's state at a time between two that are kept, or nil if the first still stands. That one may be nil.
func stateBetween(evidence *v1.Evidence, entry *v1.Entry, before, after *v1.Fact, second int64) *v1.Fact {
	state := &v1.Fact{ObservedAt: latest(before.GetObservedAt(), entry.GetObject().GetCreatedAt())}
	switch body := after.GetBody().(type) {
	case *v1.Fact_Pod:
		if second > knownFrom(before) && recoveredUnseen(before.GetPod(), body.Pod) {
			if ready := readEntry(entry).firstReady; ready != nil && compareFacts(ready, before) < 0 {
				state.Body = ready.GetBody()
				return state
			}
		}
		pod := podBetween(before.GetPod(), body.Pod, second)
		if pod == nil {
			return nil
		}
		state.Body = &v1.Fact_Pod{Pod: pod}
	case *v1.Fact_Sandbox:
		// A new pod shows that the owner was no longer refused, suspended or in a queue.
		madeAt := newestPodAt(evidence, second)
		if before != nil && (madeAt == nil || madeAt.GetSeconds() < knownFrom(before)+int64(rank(before.GetSandbox().GetSuspended()))) {
			return nil
		}
		state.ObservedAt, state.Body = latest(state.GetObservedAt(), madeAt), &v1.Fact_Sandbox{Sandbox: runningSandbox(before.GetSandbox(), body.Sandbox, second)}
	case *v1.Fact_Claim:
		if before != nil {
			return nil
		}
		state.Body = &v1.Fact_Claim{Claim: &v1.ClaimState{Identity: body.Claim.GetIdentity(), Sandbox: body.Claim.GetSandbox()}}
	}
	return state
}

// newestPodAt is when the last pod up to a time was made, or nil.
func newestPodAt(evidence *v1.Evidence, second int64) *timestamp {
	for _, entry := range evidence.GetEntries() {
		if object := entry.GetObject(); object.GetKind() == v1.ObjectKind_OBJECT_KIND_POD && object.GetCreatedAt().GetSeconds() <= second {
			return object.GetCreatedAt()
		}
	}
	return nil
}

func runningSandbox(before, after *v1.SandboxState, second int64) *v1.SandboxState {
	sandbox := &v1.SandboxState{
		Identity: after.GetIdentity(), Image: cmp.Or(before, after).GetImage(), Claim: after.GetClaim(), WarmPool: after.GetWarmPool(),
		RecreatesFailedPod: after.GetRecreatesFailedPod() || after.GetController() != nil,
	}
	sandbox.Conditions, _ = conditionsBy(before.GetConditions(), after.GetConditions(), second)
	if controller := after.GetController(); controller != nil {
		earlier := cmp.Or(before.GetController(), controller)
		sandbox.Controller = &v1.ControllerState{
			WantedPods: earlier.GetWantedPods(), Pods: controller.GetPods(), Completions: controller.GetCompletions(), Revision: earlier.GetRevision(),
		}
	}
	return sandbox
}

// conditionsBy adds the later conditions that had turned true by a time. A false one keeps its time when its message changes, so that says nothing.
func conditionsBy(before, after []*v1.Condition, second int64) (conditions []*v1.Condition, changed bool) {
	conditions = slices.Clone(before)
	for _, later := range after {
		if later.GetStatus() != "True" || later.GetChangedAt() == nil || later.GetChangedAt().GetSeconds() > second {
			continue
		}
		switch i := slices.IndexFunc(conditions, func(c *v1.Condition) bool { return c.GetType() == later.GetType() }); {
		case i < 0:
			conditions, changed = append(conditions, later), true
		case conditions[i].GetStatus() != "True":
			conditions[i], changed = later, true
		}
	}
	return conditions, changed
}

// recoveredUnseen reports a pod that was down in both states, and ran well for some time in between. That is past the bound on onsets.
func recoveredUnseen(before, after *v1.PodState) bool {
	was, is := condition(before, conditionReady), condition(after, conditionReady)
	return was.GetStatus() == "False" && is.GetChangedAt().GetSeconds() > was.GetChangedAt().GetSeconds() &&
		slices.ContainsFunc(after.GetContainers(), func(container *v1.Container) bool {
			// A run that ended no later than the first state began is the one that it tells of.
			return !container.GetInit() && ranStably(container) && endedRun(container).GetStartedAt().GetSeconds() >= was.GetChangedAt().GetSeconds()
		})
}

// podBetween adds to a pod's state the progress that a later one says it had made by a time. It returns nil if there was none.
func podBetween(before, after *v1.PodState, second int64) *v1.PodState {
	conditions, changed := conditionsBy(before.GetConditions(), after.GetConditions(), second)
	pod := &v1.PodState{
		Identity: after.GetIdentity(), Phase: cmp.Or(before.GetPhase(), "Pending"), Gates: before.GetGates(), Node: before.GetNode(), Conditions: conditions,
		Reason: before.GetReason(), Message: before.GetMessage(), Terminating: before.GetTerminating(),
		MainContainer: after.GetMainContainer(), RestartPolicy: after.GetRestartPolicy(), Companions: after.GetCompanions(), ReadinessGates: after.GetReadinessGates(),
		VolumeImages: after.GetVolumeImages(), UsesStorage: after.GetUsesStorage(), MemoryLimit: after.GetMemoryLimit(), Controller: after.GetController(),
	}
	if isTrue(pod, conditionScheduled) {
		pod.Node, pod.Gates = after.GetNode(), nil
	}
	ready := isTrue(pod, conditionReady)
	for i, later := range after.GetContainers() {
		var earlier *v1.Container
		if containers := before.GetContainers(); i < len(containers) && containers[i].GetName() == later.GetName() {
			earlier = containers[i]
		}
		container := containerBetween(earlier, later, second)
		if container == earlier && ready && !earlier.GetReady() && later.GetReady() {
			container = withState(earlier, earlier.GetState())
		}
		if container != earlier {
			container.Ready, container.Started, changed = ready, ready && container.GetStartupProbe() != nil, true
		}
		pod.Containers = append(pod.Containers, container)
	}
	if !changed && before != nil {
		return nil
	}
	return pod
}

// containerBetween returns before itself, unless after is in a run that had begun, or had ended well, by a time.
func containerBetween(before, after *v1.Container, second int64) *v1.Container {
	run := after.GetState()
	startedAt := run.GetStartedAt().GetSeconds()
	sameRun := before.GetState().GetStartedAt().GetSeconds() == startedAt
	switch {
	case (startedAt <= 0 || startedAt > second) && before == nil:
		waiting := withState(after, &v1.ContainerState{Phase: v1.ContainerPhase_CONTAINER_PHASE_WAITING})
		waiting.ImageId, waiting.Restarts, waiting.LastState = "", 0, nil
		return waiting
	case startedAt <= 0 || startedAt > second:
		return before
	case succeeded(run) && run.GetFinishedAt().GetSeconds() <= second && (!sameRun || !terminated(before.GetState())):
		return withState(after, run)
	case sameRun:
		return before
	}
	return withState(after, &v1.ContainerState{Phase: v1.ContainerPhase_CONTAINER_PHASE_RUNNING, StartedAt: run.GetStartedAt()})
}

// withState is a shallow copy: proto.Clone would cost more than the status that it is for.
func withState(c *v1.Container, state *v1.ContainerState) *v1.Container {
	return &v1.Container{
		Name: c.GetName(), Image: c.GetImage(), Init: c.GetInit(), ImageId: c.GetImageId(), Restarts: c.GetRestarts(), State: state, LastState: c.GetLastState(),
		RestartPolicy: c.GetRestartPolicy(), RestartRules: c.GetRestartRules(), PostStartHook: c.GetPostStartHook(), MemoryLimit: c.GetMemoryLimit(),
		StartupProbe: c.GetStartupProbe(), ReadinessProbe: c.GetReadinessProbe(), LivenessProbe: c.GetLivenessProbe(),
	}
}
