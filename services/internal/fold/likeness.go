package fold

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"slices"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Likeness returns what an estimate matches the current attempt by, or nil if there is none.
// It reads only facts that outlast the wait, so that a sandbox is like the same ones before and after it has started.
func Likeness(key *v1.SandboxKey, evidence *v1.Evidence) *storev1.Likeness {
	a := currentAttempt(key, evidence)
	if a == nil {
		return nil
	}
	likeness := &storev1.Likeness{Adopted: a.claim != nil && compareTimes(a.owner.GetCreatedAt(), a.claim.GetCreatedAt()) < 0}
	queue := a.sandbox().GetController().GetQueue()
	if a.owner != nil {
		queue = cmp.Or(queue, newestFact[*v1.Fact_Queue](a.owner).GetQueue().GetName())
	}
	for _, pod := range a.currentPods() {
		state := pod.active().GetPod()
		if pod.GetRole() == v1.RoleWorkload {
			likeness.Shape = state.GetShape()
		}
		queue = cmp.Or(queue, state.GetQueue(), newestFact[*v1.Fact_Queue](pod).GetQueue().GetName())
		likeness.ScaleUp = likeness.GetScaleUp() || pod.reported("TriggeredScaleUp", "Nominated")
		likeness.Refused = likeness.GetRefused() || pod.reported("FailedScheduling") || condition(state, conditionScheduled).GetReason() == "Unschedulable"
	}
	if queue != "" {
		sum := sha256.Sum256([]byte(key.GetNamespace() + "/" + queue))
		likeness.Queue = binary.BigEndian.Uint64(sum[:])
	}
	return likeness
}

func (o *object) reported(reasons ...string) bool {
	return o.newestEvent(func(event *v1.Event) bool { return slices.Contains(reasons, event.GetReason()) }) != nil
}
