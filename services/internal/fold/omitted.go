package fold

import (
	"slices"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

// TooLarge is the detail of a sandbox whose state is omitted.
const TooLarge = "Its state is too large to store, so it is not known. Give it fewer or smaller pods, or have NATS's max_payload raised."

// Omitted reports whether the evidence lacks the state of an object that is present.
func Omitted(evidence *v1.Evidence) bool {
	return slices.ContainsFunc(evidence.GetEntries(), func(entry *v1.Entry) bool {
		if !slices.ContainsFunc(entry.GetFacts(), (*v1.Fact).GetOmitted) {
			return false
		}
		o := readEntry(entry)
		return !o.deleted() && (o.newest.GetOmitted() || o.request.GetOmitted())
	})
}

// Omit leaves of the evidence only which objects there are, and whether they are deleted.
// If that is more than limit bytes it forgets objects too: the deleted ones first, then the oldest.
func Omit(evidence *v1.Evidence, limit int) {
	evidence.Cut = true
	ShedOnsets(evidence, 0)
	for _, entry := range evidence.GetEntries() {
		o := readEntry(entry)
		entry.Facts = slices.DeleteFunc(entry.Facts, func(fact *v1.Fact) bool {
			return fact != o.newest && fact != o.request && fact != o.withdrawal && !fact.GetDeleted()
		})
		for i, fact := range entry.GetFacts() {
			if omitted := observe.Omit(fact); omitted != nil {
				entry.Facts[i] = omitted
			}
		}
	}
	evidence.Entries = slices.DeleteFunc(evidence.Entries, func(entry *v1.Entry) bool { return len(entry.GetFacts()) == 0 })
	for _, onlyDeleted := range []bool{true, false} {
		for i := len(evidence.Entries) - 1; i >= 0 && len(evidence.Entries) > 1 && evidence.SizeVT() > limit; i-- {
			if !onlyDeleted || readEntry(evidence.Entries[i]).deleted() {
				evidence.Entries = slices.Delete(evidence.Entries, i, i+1)
			}
		}
	}
}

// asUnknown keeps of a status what names the sandbox, and claims nothing else.
func asUnknown(status *v1.Sandbox) *v1.Sandbox {
	unknown := &v1.Sandbox{
		Cluster: status.GetCluster(), Namespace: status.GetNamespace(), Id: status.GetId(), Attempt: status.GetAttempt(),
		Name: status.GetName(), Workspace: status.GetWorkspace(), Platform: status.GetPlatform(), Claim: status.GetClaim(),
		CreatedAt: status.GetCreatedAt(), ObservedAt: status.GetObservedAt(),
		Phase: v1.Phase_PHASE_PROVISIONING, Verdict: v1.Verdict_VERDICT_UNKNOWN, Stale: true, Detail: TooLarge,
	}
	for _, step := range status.GetSteps() {
		unknown.Steps = append(unknown.Steps, &v1.Step{Id: step.GetId(), State: pending})
	}
	return unknown
}
