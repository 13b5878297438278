package waiting

import (
	"cmp"
	"fmt"
	"slices"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

// Outcome is how a wait ended.
type Outcome struct {
	Kind v1.WaitOutcome
	// Reason follows the sandbox's name, as in "big needs action".
	Reason string
	// BadRequest means that the request cannot work as it was written.
	BadRequest bool
	// OutputMayFollow means that a container has failed, and its output is not in the status.
	OutputMayFollow bool
}

// Causes that no change to the cluster's load or size will clear, once their verdict is "needs action".
var (
	badImageCauses = []string{
		diagnose.CauseImageLibraryNamespace, diagnose.CauseImageLocalhostRegistry, diagnose.CauseImageNotFound,
		diagnose.CauseImageUnauthorized, diagnose.CauseImageInvalidName, diagnose.CauseImageShortName,
		diagnose.CauseImagePlatform, diagnose.CauseImageNeverPull,
	}
	refusalCauses = []string{
		diagnose.CausePodSecurity, diagnose.CauseLimitRange, diagnose.CauseRuntimeClassMissing,
		diagnose.CauseWebhookDenied, diagnose.CauseQuotaNeedsLimits, diagnose.CauseQuotaExceeded,
		diagnose.CauseNamespaceMissing, diagnose.CauseServiceAccountMissing, diagnose.CausePodInvalid,
	}
)

// disruptionCauses are the causes for which a sandbox's exit code says nothing about its command.
var disruptionCauses = []string{diagnose.CausePreempted, diagnose.CauseEvicted, diagnose.CauseNodeLost}

// outcomeOf returns the outcome that a sandbox's status calls for, or nil to go on waiting.
func outcomeOf(sandbox *v1.Sandbox, failFast bool) *Outcome {
	switch sandbox.GetPhase() {
	case v1.Phase_PHASE_READY:
		return &Outcome{Kind: v1.WaitOutcome_WAIT_OUTCOME_READY, Reason: "is ready"}
	case v1.Phase_PHASE_COMPLETED:
		return &Outcome{Kind: v1.WaitOutcome_WAIT_OUTCOME_COMPLETED, Reason: "has completed"}
	case v1.Phase_PHASE_STOPPED:
		return &Outcome{Kind: v1.WaitOutcome_WAIT_OUTCOME_STOPPED, Reason: "is stopped"}
	case v1.Phase_PHASE_DELETING, v1.Phase_PHASE_DELETED:
		return &Outcome{Kind: v1.WaitOutcome_WAIT_OUTCOME_DELETED, Reason: "was deleted"}
	}
	failed := sandbox.GetPhase() == v1.Phase_PHASE_ERROR
	for _, blocker := range sandbox.GetBlockers() {
		needsAction := blocker.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION
		if needsAction && diagnose.HasCause(blocker, badImageCauses...) {
			whose := "an image"
			if blocker.GetStep() != v1.StepPull && blocker.GetImage() != sandbox.GetImage() {
				whose = "one of the platform's images"
			}
			return &Outcome{Kind: v1.WaitOutcome_WAIT_OUTCOME_NEEDS_ACTION, Reason: "needs action: " + whose + " cannot be pulled as written", BadRequest: true}
		}
		if needsAction && diagnose.HasCause(blocker, refusalCauses...) || failed && blocker.GetStep() == v1.StepRequest {
			return &Outcome{Kind: v1.WaitOutcome_WAIT_OUTCOME_NEEDS_ACTION, Reason: "needs action: the cluster refuses it", BadRequest: true}
		}
	}
	switch cause := sandbox.GetInterruption().GetCause(); {
	case failed && slices.Contains(disruptionCauses, cause) && slices.ContainsFunc(sandbox.GetBlockers(), func(b *v1.Blocker) bool { return diagnose.HasCause(b, cause) }):
		return &Outcome{Kind: v1.WaitOutcome_WAIT_OUTCOME_FAILED, Reason: cmp.Or(diagnose.Lookup(cause).Interruption, "was interrupted")}
	case failed && sandbox.ExitCode != nil:
		return &Outcome{Kind: v1.WaitOutcome_WAIT_OUTCOME_FAILED, Reason: fmt.Sprintf("has failed with exit code %d", sandbox.GetExitCode()), OutputMayFollow: lacksOutput(sandbox)}
	case failed:
		inContainer := slices.ContainsFunc(sandbox.GetBlockers(), func(b *v1.Blocker) bool { return b.GetContainer() != "" })
		return &Outcome{Kind: v1.WaitOutcome_WAIT_OUTCOME_FAILED, Reason: "has failed", OutputMayFollow: inContainer && lacksOutput(sandbox)}
	case failFast && sandbox.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION:
		return &Outcome{Kind: v1.WaitOutcome_WAIT_OUTCOME_NEEDS_ACTION, Reason: "needs action"}
	default:
		return nil
	}
}

func lacksOutput(sandbox *v1.Sandbox) bool {
	return !slices.ContainsFunc(sandbox.GetBlockers(), func(b *v1.Blocker) bool { return b.GetOutput() != "" || b.GetOutputRestricted() })
}
