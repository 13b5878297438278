package access

// This file decides what, within a sandbox that a caller may view, is for operators only.

import (
	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/history"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/redact"
)

// Redact removes from a status, in place, what the caller may not see.
// The verdict and Kubernetes' own message are the same for everyone.
func (c *Caller) Redact(status *v1.Sandbox) {
	if c.Operator {
		redact.ForOperator(status)
	} else {
		redact.ForViewer(status)
	}
}

// RedactFacts removes the output that the caller may not see. It comes before any fold, so that
// no timeline or replay can quote that output.
func (c *Caller) RedactFacts(facts history.Facts) history.Facts {
	if c.Operator {
		return facts
	}
	return history.Rewrite(facts, withoutRestrictedOutput)
}

// RedactExport also removes node summaries, which have the autoscalers' pools and launches too, and the summaries of queues that name taints.
// Timelines and replays need them for their verdicts, and do not show them.
// It sets withheld once it has removed any.
func (c *Caller) RedactExport(facts history.Facts, withheld *bool) history.Facts {
	if c.Operator {
		return facts
	}
	return history.Filter(facts, func(fact *v1.Fact) bool {
		shown := fact.GetFit() == nil && len(fact.GetQueue().GetMisfit().GetUntolerated()) == 0
		*withheld = *withheld || !shown
		return shown
	})
}

func withoutRestrictedOutput(fact *v1.Fact) *v1.Fact {
	if output := fact.GetOutput(); output != nil && !output.GetSandboxImage() {
		return nil
	}
	if len(restrictedMessages(fact)) == 0 {
		return fact
	}
	fact = proto.CloneOf(fact)
	for _, state := range restrictedMessages(fact) {
		state.Message = ""
	}
	return fact
}

// restrictedMessages returns the states in a pod fact that hold the termination message of a container that is not the tenant's own.
func restrictedMessages(fact *v1.Fact) (states []*v1.ContainerState) {
	for _, container := range fact.GetPod().GetContainers() {
		for _, state := range []*v1.ContainerState{container.GetState(), container.GetLastState()} {
			// A container that never started wrote nothing, so the message is the runtime's.
			fromRuntime := state.GetReason() == "StartError" || state.GetReason() == "ContainerCannotRun"
			if state.GetPhase() == v1.ContainerPhase_CONTAINER_PHASE_TERMINATED && state.GetMessage() != "" &&
				!fromRuntime && !observe.RunsSandboxImage(fact, container) {
				states = append(states, state)
			}
		}
	}
	return states
}

// RedactPipeline tells a tenant only which part is unhealthy. The details name namespaces, addresses and service accounts.
func (c *Caller) RedactPipeline(pipeline *v1.GetPipelineResponse) {
	if c.Operator {
		return
	}
	for _, part := range pipeline.GetParts() {
		part.Detail, part.Warnings = "", nil
		if !part.GetHealthy() {
			part.Detail = "an operator can see why"
		}
	}
}
