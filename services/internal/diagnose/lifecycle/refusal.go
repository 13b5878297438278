package lifecycle

import (
	"slices"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

// ordinaryReasons are those for which a Sandbox or a claim is not ready although nothing has failed, or its pod says what has.
var ordinaryReasons = []string{
	"", "DependenciesNotReady", "SandboxNotReady", "SandboxMissing", "SandboxCreatePending",
	"PodTerminating", "PodFailed", "PodSucceeded", "SandboxSuspended", "SandboxExpired", "ClaimExpired",
}

const (
	correctName  = "Correct the name in the claim, or create what it names."
	correctClaim = "Correct what the message names in the claim, or have the template changed to allow it."
)

// claimRefusals are the reasons for which agent-sandbox makes no Sandbox for a claim.
var claimRefusals = map[string]struct{ cause, explanation, advice string }{
	"TemplateNotFound":          {diagnose.CausePodMissing, "The claim names a template that does not exist, so no sandbox is made for it.", correctName},
	"WarmPoolNotFound":          {diagnose.CausePodMissing, "The claim names a warm pool that does not exist, so no sandbox is made for it.", correctName},
	"InvalidMetadata":           {diagnose.CausePodInvalid, "The claim asks for labels or annotations that are not allowed.", correctClaim},
	"EnvVarsInjectionRejected":  {diagnose.CausePodInvalid, "The claim sets environment variables that its template does not allow.", correctClaim},
	"VolumeClaimTemplatesError": {diagnose.CausePodInvalid, "The claim asks for volumes that are not valid, or that its template does not allow.", correctClaim},
}

// transientSigns are the API errors that a controller's next try clears.
var transientSigns = slices.Concat(diagnose.ConnectionSigns, diagnose.NewPhrases("object has been modified", "operation cannot be fulfilled", "already exists",
	"etcdserver", "too many requests", "unable to handle the request", "timeout", "conflict", "conflicting", "not found", "precondition failed", "status unknown for quota"))

// IsOrdinaryReason reports whether a reason for which a Sandbox or a claim is not ready is no failure of its own.
func IsOrdinaryReason(reason string) bool { return slices.Contains(ordinaryReasons, reason) }

// Refusal reads why a Sandbox or a claim is not ready. It returns nil for a reason that is no failure.
// transient says that the controller's next try usually clears it.
func Refusal(reason, message string) (b *v1.Blocker, transient bool) {
	if IsOrdinaryReason(reason) {
		return nil, false
	}
	if refusal, found := claimRefusals[reason]; found {
		b = diagnose.Describe(refusal.cause, reason, message)
		diagnose.Meaning{Verdict: v1.Verdict_VERDICT_NEEDS_ACTION, Explanation: refusal.explanation, Actor: v1.Actor_ACTOR_USER, AdviceCode: "correct_claim", Advice: refusal.advice}.ApplyTo(b)
		return b, false
	}
	b = diagnose.Explain(diagnose.Message{Reason: reason, Text: message, Stage: diagnose.Admission})
	if !diagnose.HasCause(b, diagnose.CauseUnknown) {
		return b, false
	}
	b.Explanation = "The platform's controller reports an error that keeps the sandbox from being ready."
	return b, reason == "AdoptionConflict" || transientSigns.Match(message)
}

// RefusesPod reports whether a refusal is of the pod itself, and so is out of date once there is one.
func RefusesPod(b *v1.Blocker) bool {
	message := b.GetMessage()
	return strings.Contains(message, `pods "`) || strings.Contains(message, `Pod "`) || diagnose.HasCause(b, diagnose.CauseWebhookDenied, diagnose.CausePodMissing)
}
