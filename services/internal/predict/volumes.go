package predict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

const (
	unboundClaims = "pod has unbound immediate PersistentVolumeClaims"
	// maxClaims bounds the work for one pod.
	maxClaims = 32
)

type storageClass struct {
	name      string
	createdAt time.Time
	isDefault bool
	// provisions is false for a class whose volumes are made by hand.
	provisions bool
}

func trimStorageClass(class *storagev1.StorageClass) *storageClass {
	return &storageClass{
		name: class.Name, createdAt: class.CreationTimestamp.Time, provisions: class.Provisioner != "kubernetes.io/no-provisioner",
		isDefault: class.Annotations["storageclass.kubernetes.io/is-default-class"] == "true" || class.Annotations["storageclass.beta.kubernetes.io/is-default-class"] == "true",
	}
}

func volumeClass(volume *corev1.PersistentVolume) string {
	return cmp.Or(volume.Annotations[corev1.BetaStorageClassAnnotation], volume.Spec.StorageClassName)
}

// classOf returns the class that a new claim would have: its own, or else the newest default.
func (t *trial) classOf(claim *corev1.PersistentVolumeClaim) (name string, known bool) {
	if name, set := claim.Annotations[corev1.BetaStorageClassAnnotation]; set {
		return name, true
	}
	if claim.Spec.StorageClassName != nil {
		return *claim.Spec.StorageClassName, true
	}
	classes, known := all[storageClass](t, observe.StorageClasses)
	if classes = slices.DeleteFunc(classes, func(c *storageClass) bool { return !c.isDefault }); len(classes) == 0 {
		return "", known
	}
	return slices.MaxFunc(classes, func(a, b *storageClass) int { return a.createdAt.Compare(b.createdAt) }).name, true
}

// admitClaims weighs the volume claims that would be made before the pod.
func (t *trial) admitClaims(claims []*corev1.PersistentVolumeClaim) (refused *refusal) {
	for _, claim := range claims[:min(len(claims), maxClaims)] {
		if existing, _ := t.rehearsal().existingClaim(claim.Name); existing != nil {
			continue
		}
		ranges, _ := all[corev1.LimitRange](t, observe.LimitRanges)
		for _, limitRange := range ranges {
			for _, item := range limitRange.Spec.Limits {
				if item.Type == corev1.LimitTypePersistentVolumeClaim {
					refused = worse(refused, checkBounds(item, fmt.Sprintf("The volume claim %q", claim.Name), corev1.ResourceRequirements{Requests: claim.Spec.Resources.Requests}))
				}
			}
		}
		class, _ := t.classOf(claim)
		size, ofClass := claim.Spec.Resources.Requests[corev1.ResourceStorage], corev1.ResourceName(class+".storageclass.storage.k8s.io/")
		refused = worse(refused, t.chargeUnscoped(corev1.ResourceList{
			corev1.ResourceRequestsStorage: size, corev1.ResourcePersistentVolumeClaims: one(), "count/persistentvolumeclaims": one(),
			ofClass + corev1.ResourceRequestsStorage: size, ofClass + corev1.ResourcePersistentVolumeClaims: one(),
		}))
	}
	return refused
}

// weighVolumes returns the first of a pod's claims that would keep it from any node, with what the scheduler would say.
// A volume that only takes a while is no obstacle, and would hide what the nodes show.
func (t *trial) weighVolumes(p *plan, pod *corev1.Pod) (obstacle *v1.VolumeClaim, message string) {
	weighed := 0
	for _, volume := range pod.Spec.Volumes {
		switch {
		case weighed == maxClaims:
			return nil, ""
		case volume.PersistentVolumeClaim != nil:
			obstacle, message = t.weighNamedClaim(p, volume.PersistentVolumeClaim.ClaimName)
		case volume.Ephemeral != nil && volume.Ephemeral.VolumeClaimTemplate != nil:
			template := volume.Ephemeral.VolumeClaimTemplate
			obstacle, message = t.weighNewClaim(&corev1.PersistentVolumeClaim{
				ObjectMeta: metav1.ObjectMeta{Name: pod.Name + "-" + volume.Name, Annotations: template.Annotations}, Spec: template.Spec,
			}), unboundClaims
		default:
			continue
		}
		weighed++
		t.skip("Whether its volumes can be made and attached, and in which zone they are.")
		if obstacle != nil {
			return obstacle, message
		}
	}
	return nil, ""
}

// existingClaim does not look in a shared namespace, where a claim's name would show another tenant's sandbox.
func (t *trial) existingClaim(name string) (claim *v1.VolumeClaim, known bool) {
	const what = "The volume claims that exist"
	if t.shared {
		t.skip(what + ": other workspaces share the namespace.")
		return nil, false
	}
	return t.Cluster.VolumeClaim(t.key.GetNamespace(), name), t.reads(observe.VolumeClaims, what)
}

func (t *trial) weighNamedClaim(p *plan, name string) (obstacle *v1.VolumeClaim, message string) {
	claim, known := t.existingClaim(name)
	if claim != nil {
		t.said[claim.GetEvent().GetMessage()] = claim.GetEvent().GetMessage() != ""
		switch {
		case claim.GetPhase() == string(corev1.ClaimBound):
			return nil, ""
		case claim.GetPhase() == string(corev1.ClaimLost), claim.GetEvent().GetWarning():
			return claim, unboundClaims
		}
		return t.weighClass(name, claim.GetStorageClass(), quantity{}), unboundClaims
	}
	if i := slices.IndexFunc(p.claims, func(c *corev1.PersistentVolumeClaim) bool { return c.Name == name }); i >= 0 {
		return t.weighNewClaim(p.claims[i]), unboundClaims
	}
	if brought, _ := t.brought.get(observe.VolumeClaims, t.key.GetNamespace(), name); brought != nil {
		return t.weighNewClaim(brought.(*corev1.PersistentVolumeClaim)), unboundClaims
	}
	if !known {
		return nil, ""
	}
	name = observe.Clip(name, 253)
	return &v1.VolumeClaim{Name: name}, fmt.Sprintf("persistentvolumeclaim %q not found", name)
}

func (t *trial) weighNewClaim(claim *corev1.PersistentVolumeClaim) *v1.VolumeClaim {
	class, known := t.classOf(claim)
	if !known || claim.Spec.VolumeName != "" {
		return nil
	}
	return t.weighClass(claim.Name, class, claim.Spec.Resources.Requests[corev1.ResourceStorage])
}

// weighClass returns nil if a claim that has no volume may get one.
func (t *trial) weighClass(name, className string, size quantity) *v1.VolumeClaim {
	class, known := (*storageClass)(nil), true
	if className != "" {
		class, known = find[storageClass](t, observe.StorageClasses, className)
	}
	if !known || class != nil && class.provisions {
		return nil
	}
	// A volume that was made by hand needs no StorageClass, even if it names one.
	volumes, known := all[corev1.PersistentVolume](t, observe.PersistentVolumes)
	if slices.ContainsFunc(volumes, func(v *corev1.PersistentVolume) bool {
		return v.Spec.StorageClassName == className && v.Spec.Capacity.Storage().Cmp(size) >= 0
	}) {
		return nil
	}
	if !known {
		t.doubt("A volume that was made by hand may match it.", v1.StepSchedule)
	}
	claim := &v1.VolumeClaim{Name: observe.Clip(name, 253), Phase: string(corev1.ClaimPending), StorageClass: observe.Clip(className, 253)}
	switch {
	case class != nil:
		t.cannotTell(v1.StepSchedule, diagnose.CauseVolumeUnbound, fmt.Sprintf("The volumes of the StorageClass %q are made by hand, and none is free for the claim %q.", className, name))
		return nil
	case className == "":
		claim.Event = &v1.Event{Message: "no storage class is set"}
	default:
		claim.Event = &v1.Event{Message: fmt.Sprintf("storageclass.storage.k8s.io %q not found", claim.GetStorageClass())}
	}
	return claim
}
