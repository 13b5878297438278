package placement

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
)

const (
	// claimGrace covers a claim that is created just after its pod, or has not yet been looked at.
	claimGrace = 10 * time.Second

	provisioning = v1.Verdict_VERDICT_PROGRESSING
)

// awaitsClaims is what the scheduler says when claims alone hold the pod back, before it tries any node.
var awaitsClaims = diagnose.NewPhrases("unbound immediate PersistentVolumeClaims", "unbound PersistentVolumeClaims",
	"PersistentVolumeClaim is not bound", "persistentvolumeclaim … not found", "waiting for ephemeral volume controller")

// judgeVolumes weighs the pod's claims into the scheduler's blocker, and returns one for each claim
// that is in the way. A claim's phase decides; its Event only says why.
func judgeVolumes(scheduler *v1.Blocker, p *Pending) (blockers []*v1.Blocker) {
	claims := p.Volumes.GetClaims()
	if len(claims) == 0 {
		return nil
	}
	if diagnose.HasOnlyCauses(scheduler, diagnose.CauseVolumeUnbound) && awaitsClaims.Match(p.Message) {
		explanation := "Its volumes are ready. The scheduler will try again."
		if slices.ContainsFunc(claims, func(claim *v1.VolumeClaim) bool { return claim.GetPhase() != "Bound" }) {
			explanation = "It cannot be placed until its volumes are ready."
		}
		conclude(scheduler, provisioning, explanation)
	}
	onlyClaims := scheduler.GetVerdict() == provisioning

	for _, claim := range claims {
		if b := claimBlocker(claim, p); b != nil && (b.GetVerdict() != provisioning || onlyClaims) {
			blockers = append(blockers, b)
			scheduler.Verdict = max(scheduler.GetVerdict(), b.GetVerdict())
		}
	}
	return blockers
}

// Provisioning is Unscheduled for a pod of which the scheduler has said nothing. That is how it waits for
// the volume of a WaitForFirstConsumer claim, once it has picked a node. It returns nothing if no claim is in the way.
func Provisioning(p Pending) (blockers []*v1.Blocker) {
	for _, claim := range p.Volumes.GetClaims() {
		if claim.GetProvisioner() == "" && (claim.GetEvent() == nil || claim.GetStorageClass() == "") {
			continue
		}
		if b := claimBlocker(claim, &p); b != nil {
			blockers = append(blockers, b)
		}
	}
	return blockers
}

// claimBlocker returns nil for a claim that is not in the way. It quotes the claim's Event unless the claim has changed since.
func claimBlocker(claim *v1.VolumeClaim, p *Pending) *v1.Blocker {
	name := diagnose.AsName(claim.GetName())
	subject, class, event := fmt.Sprintf("The volume claim %q", name), claim.GetStorageClass(), claim.GetEvent()
	noClassEvent := strings.Contains(event.GetMessage(), "no storage class is set")
	if class != "" && noClassEvent { // A default class has been given to it since.
		event = nil
	}
	provisioner := "its provisioner"
	if claim.GetProvisioner() != "" && diagnose.IsName(claim.GetProvisioner()) {
		provisioner = "the provisioner " + claim.GetProvisioner()
	}
	// settled is the verdict for a state that is normal for a moment, and needs action after that.
	settled := func() v1.Verdict {
		if len(p.Events) > 0 && p.Clock.Over(p.Events[0].GetFirstAt(), claimGrace) {
			return v1.Verdict_VERDICT_NEEDS_ACTION
		}
		return v1.Verdict_VERDICT_UNKNOWN
	}
	blocker := func(event *v1.Event, verdict v1.Verdict, explanation string, advice ...*v1.Advice) *v1.Blocker {
		b := diagnose.Describe(diagnose.CauseVolumeUnbound, event.GetReason(), event.GetMessage())
		b.Since = event.GetFirstAt()
		conclude(b, verdict, explanation, advice...)
		return b
	}

	switch {
	case claim.GetPhase() == "Bound":
		return nil
	case claim.GetPhase() == "Lost":
		return blocker(event, v1.Verdict_VERDICT_NEEDS_ACTION, subject+" has lost its volume.", operatorAdvice("check_storage", "Restore the volume, or replace the claim."))
	case claim.GetPhase() == "" && strings.Contains(p.Message, "ephemeral volume controller"):
		return blocker(nil, provisioning, subject+" is about to be created.")
	case claim.GetPhase() == "":
		// The scheduler must agree, or it is the summary that is behind.
		if !strings.Contains(p.Message, fmt.Sprintf("%q not found", claim.GetName())) {
			return nil
		}
		return blocker(nil, settled(), subject+" does not exist.", operatorAdvice("create_claim", "Create the claim, or correct its name in the pod."))
	case class == "":
		verdict := v1.Verdict_VERDICT_NEEDS_ACTION
		if !noClassEvent {
			verdict = settled()
		}
		return blocker(event, verdict, subject+" has no StorageClass, and no volume matches it.",
			operatorAdvice("set_storage_class", "Make a StorageClass the cluster's default, name one in the claim, or create a volume for it."))
	case strings.Contains(event.GetMessage(), fmt.Sprintf("storageclass.storage.k8s.io %q not found", class)):
		return blocker(event, v1.Verdict_VERDICT_NEEDS_ACTION, fmt.Sprintf("%s asks for the StorageClass %q, which does not exist.", subject, diagnose.AsName(class)),
			operatorAdvice("set_storage_class", "Create that StorageClass, or use a claim that names another."))
	case event.GetWarning():
		return blocker(event, v1.Verdict_VERDICT_UNKNOWN, subject+" could not be given a volume by "+provisioner+". Kubernetes keeps trying.",
			operatorAdvice("check_storage", "If this lasts, have the storage driver and the cloud's quota checked."))
	case strings.HasPrefix(event.GetReason(), "WaitFor") && claim.GetProvisioner() == "": // It waits for the pod, not the pod for it.
		return nil
	case strings.HasPrefix(event.GetReason(), "WaitFor"):
		event = nil
	case event != nil:
		grace := p.VolumeGrace
		// The volume controller repeats this one until a provisioner says that it has begun.
		if event.GetReason() == "ExternalProvisioning" && claim.GetProvisioner() != "" {
			grace = min(grace, p.ActivityGrace)
		}
		if p.Clock.Over(event.GetFirstAt(), grace) {
			return blocker(event, v1.Verdict_VERDICT_UNKNOWN, fmt.Sprintf("%s has waited over %s for a volume from %s.", subject, duration.Format(grace), provisioner),
				operatorAdvice("check_storage", "Have someone check that "+provisioner+" is running."))
		}
	}
	return blocker(event, provisioning, fmt.Sprintf("A volume is being provisioned for the claim %q, by %s.", name, provisioner))
}
