package observe

import (
	"cmp"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Pods is the only kind without which the informer does not start.
var Pods = register(&Kind{
	Name: "Pod", Resource: "pods", Versions: []string{"v1"}, Type: &corev1.Pod{},
	ObjectKind: v1.ObjectKind_OBJECT_KIND_POD, State: stateFunc((*Observer).Pod),
})

// PlatformKubernetes is the platform of a pod that AnyPod found no profile for.
const PlatformKubernetes = "kubernetes"

var plainPods = &platform{Profile: Profile{Name: PlatformKubernetes}}

// Pod returns the pod's state, or nil if no profile matches it.
func (o *Observer) Pod(pod *corev1.Pod, now time.Time) *v1.Fact {
	sandbox, owned := owner(pod, SandboxGroup, SandboxKind)
	p := o.platformOf(pod.Labels, owned)
	if p == nil {
		return nil
	}
	if controller, uid := p.controllerOf(pod); controller != nil && !owned {
		fact := o.podFact(p, pod, cmp.Or(pod.Labels[p.IDLabel], controller.GetName()), now)
		fact.Object.OwnerUid, fact.GetPod().Controller = uid, controller
		fact.GetPod().TerminatingSince = terminatingSince(pod)
		return Bound(fact)
	}
	fact := o.podFact(p, pod, cmp.Or(sandbox.Name, pod.Labels[p.IDLabel], pod.Name), now)
	fact.Object.OwnerUid = word(cmp.Or(string(sandbox.UID), pod.Labels[p.AttemptLabel]))
	return fact
}

// terminatingSince undoes the grace period: a deletionTimestamp is when the pod must be gone.
func terminatingSince(pod *corev1.Pod) *timestamppb.Timestamp {
	if pod.DeletionTimestamp == nil || pod.DeletionGracePeriodSeconds == nil {
		return nil
	}
	return timestamp(time.Unix(pod.DeletionTimestamp.Unix()-*pod.DeletionGracePeriodSeconds, 0))
}

// AnyPod is Pod, except that a pod which no profile matches is a sandbox of its own.
func (o *Observer) AnyPod(pod *corev1.Pod, now time.Time) *v1.Fact {
	if fact := o.Pod(pod, now); fact != nil {
		return fact
	}
	return o.podFact(plainPods, pod, pod.Name, now)
}

// AwaitsNode reports whether the scheduler is looking for a node for the pod. Such a pod gets the
// summaries of node fit and volumes.
func AwaitsNode(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && len(pod.Spec.SchedulingGates) == 0 && pod.DeletionTimestamp == nil &&
		pod.Status.Phase != corev1.PodFailed && pod.Status.Phase != corev1.PodSucceeded
}

func (o *Observer) podFact(p *platform, pod *corev1.Pod, id string, now time.Time) *v1.Fact {
	state := &v1.PodState{
		Identity:      p.identity(pod.Namespace, pod.Labels),
		Phase:         word(string(pod.Status.Phase)),
		Reason:        word(pod.Status.Reason),
		Message:       pod.Status.Message,
		Node:          word(pod.Spec.NodeName),
		NominatedNode: word(pod.Status.NominatedNodeName),
		RestartPolicy: word(string(pod.Spec.RestartPolicy)),
		Terminating:   pod.DeletionTimestamp != nil,
		Gates:         gateNames(pod),
		Companions:    p.companionRoles(pod.Labels),
		Shape:         podShape(pod),
		Queue:         word(pod.Labels[LabelQueue]),
	}
	for _, gate := range pod.Spec.ReadinessGates {
		state.ReadinessGates = append(state.ReadinessGates, word(string(gate.ConditionType)))
	}
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil && pod.Status.StartTime != nil {
		state.ActiveDeadline = timestamp(time.Unix(pod.Status.StartTime.Unix()+*seconds, 0))
	}
	if pod.Spec.Resources != nil {
		state.MemoryLimit = memoryLimit(pod.Spec.Resources)
	}
	for _, volume := range pod.Spec.Volumes {
		if volume.Image != nil && len(state.VolumeImages) < maxItems {
			state.VolumeImages = append(state.VolumeImages, image(volume.Image.Reference))
		}
		state.UsesStorage = state.UsesStorage || usesStorage(&volume.VolumeSource)
	}
	for _, c := range pod.Status.Conditions {
		state.Conditions = append(state.Conditions, &v1.Condition{
			Type:      word(string(c.Type)),
			Status:    word(string(c.Status)),
			Reason:    word(c.Reason),
			Message:   c.Message,
			ChangedAt: timestamp(c.LastTransitionTime.Time),
		})
	}
	statuses := map[string]*corev1.ContainerStatus{}
	for _, list := range [][]corev1.ContainerStatus{pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses} {
		for i := range list {
			statuses[list[i].Name] = &list[i]
		}
	}
	for _, spec := range pod.Spec.InitContainers {
		c := container(&spec, statuses[spec.Name])
		c.Init = true
		state.Containers = append(state.Containers, c)
	}
	var names []string
	for _, spec := range pod.Spec.Containers {
		state.Containers = append(state.Containers, container(&spec, statuses[spec.Name]))
		names = append(names, spec.Name)
	}
	if len(names) > 0 {
		state.MainContainer = word(names[p.mainContainer(names)])
	}
	keepMostTelling(state, maxItems)
	maskPod(state)

	fact := o.fact(v1.ObjectKind_OBJECT_KIND_POD, pod, id, now)
	fact.Object.Role = p.role(pod.Labels)
	fact.Body = &v1.Fact_Pod{Pod: state}
	return Bound(fact)
}

// maskPod masks and bounds a pod's messages and images. That is slow, so it comes after its lists are bounded.
func maskPod(pod *v1.PodState) {
	var text messages
	pod.Message = text.keep(pod.GetMessage())
	for _, c := range pod.GetConditions() {
		c.Message = text.keep(c.GetMessage())
	}
	for _, c := range pod.GetContainers() {
		c.Image, c.ImageId = image(c.GetImage()), image(c.GetImageId())
		for _, state := range []*v1.ContainerState{c.GetState(), c.GetLastState()} {
			if state != nil {
				state.Message = text.keep(state.GetMessage())
			}
		}
	}
}
