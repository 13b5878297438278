package lifecycle

import (
	"fmt"
	"slices"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

// ReachedDeadline is the detail of a sandbox that ran until its activeDeadlineSeconds.
const ReachedDeadline = "It reached its time limit, activeDeadlineSeconds."

// CommandExited is the detail of a sandbox whose command has ended for good.
func CommandExited(code int32) string { return fmt.Sprintf("Its command exited with code %d.", code) }

// PodFailed is the detail of a sandbox that failed through a pod other than its workload.
func PodFailed(role, name string) string { return fmt.Sprintf("Its %s pod %s failed.", role, name) }

// Removal is how a sandbox came to be stopped or deleted.
type Removal struct {
	// Finished means that it had completed or failed before.
	Finished bool
	// Suspended is the kind of object that was suspended or scaled to zero, if any.
	Suspended v1.ObjectKind
	// Reason is what the person who deleted it gave, if anything.
	Reason string
	// Disruptions are Kubernetes' reasons for evicting or preempting its pods.
	Disruptions []PodMessage
}

// PodMessage is something that Kubernetes said about one pod.
type PodMessage struct{ Pod, Message string }

// Detail describes the removal of a sandbox that has this status.
func (r Removal) Detail(status *v1.Sandbox) string {
	verb := "Removed"
	if status.GetPhase() == v1.Phase_PHASE_STOPPED {
		verb = "Stopped"
	}
	sentences := []string{suspensions[r.Suspended]}
	switch causes := blockingCauses(status.GetBlockers()); {
	case r.Finished:
		sentences = append(sentences, status.GetDetail())
	case causes != "":
		sentences = append(sentences, verb+" while blocked: "+causes+".")
	case status.GetReadyAt() == nil:
		sentences = append(sentences, verb+" without ever having been seen ready.")
	}
	if r.Reason != "" {
		sentences = append(sentences, "Reason given: "+strings.TrimSuffix(r.Reason, ".")+".")
	}
	for _, said := range r.Disruptions {
		sentences = append(sentences, fmt.Sprintf("Kubernetes took pod %s away: %s", said.Pod, said.Message))
	}
	return strings.TrimSpace(strings.Join(sentences, " "))
}

// blockingCauses puts each blocker's main cause into words.
func blockingCauses(blockers []*v1.Blocker) string {
	var labels []string
	for _, blocker := range blockers {
		if label := diagnose.Label(diagnose.MainCause(blocker)); blocker.GetVerdict() != v1.Verdict_VERDICT_PROGRESSING && !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
	}
	return strings.Join(labels, "; ")
}
