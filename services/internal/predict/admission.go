package predict

// This file follows the API server's admission of a pod: defaults, the plugins that change it, validation, and then those that refuse it.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	resourcehelper "k8s.io/component-helpers/resource"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

// admit reports whether a pod would be created, and leaves it as it would be then.
func (t *trial) admit(p *plan, pod *plannedPod) bool {
	said, first := pod.tried.GetRefusal(), pod == p.pods[0]
	if said != nil && (!t.quotaIsFree || !isQuotaInUse(said)) {
		t.said[said.GetMessage()] = true
		t.addOutcome(pod.role, pod.Name, said)
		return false
	}
	var refused *refusal
	if pod.tried.GetAdmitted() {
		// A dry run charges no quota, so it cannot show that a later pod lacks the room that an earlier one takes.
		if refused = t.chargePod(pod.Pod, facets{limits: true, priority: true}); first {
			refused = nil
		}
	} else {
		refused = worse(t.admitOwner(p), t.admitPod(pod.Pod))
	}
	return t.accept(pod.role, pod.Name, refused)
}

// admitOwner weighs the objects that come before any pod.
func (t *trial) admitOwner(p *plan) *refusal {
	refused := cmp.Or(t.admitNamespace(), p.invalid, t.chargeOwner(p.owner))
	if p.owner == observe.SandboxClaims && !p.warm {
		refused = cmp.Or(refused, t.chargeOwner(observe.Sandboxes))
	}
	return cmp.Or(refused, t.admitClaims(p.claims))
}

// accept reports whether refused is nil, and otherwise adds it to the evidence.
func (t *trial) accept(role, pod string, refused *refusal) bool {
	if refused == nil {
		return true
	}
	t.details[refused.message] = refused.detail
	t.addOutcome(role, pod, &v1.Outcome{Message: refused.message, Final: refused.final})
	return false
}

func isQuotaInUse(said *v1.Outcome) bool {
	return !said.GetFinal() && diagnose.HasCause(diagnose.Explain(diagnose.Message{Text: said.GetMessage(), Stage: diagnose.Admission}), diagnose.CauseQuotaExceeded)
}

// worse prefers the first, unless only the second needs action.
func worse(first, second *refusal) *refusal {
	if first == nil || second != nil && second.needsAction() && !first.needsAction() {
		return second
	}
	return first
}

func (t *trial) addOutcome(role, pod string, outcome *v1.Outcome) {
	t.add(t.request, &v1.Fact{Body: &v1.Fact_Outcome{Outcome: &v1.Outcome{
		Role: role, Pod: observe.Clip(pod, 253), Reason: outcome.GetReason(), Message: outcome.GetMessage(), Final: outcome.GetFinal(),
	}}})
}

func (t *trial) admitNamespace() *refusal {
	switch namespace, known := find[corev1.Namespace](t, observe.Namespaces, t.key.GetNamespace()); {
	case known && namespace == nil:
		return &refusal{message: `namespaces "named" not found`}
	case known && namespace.Status.Phase == corev1.NamespaceTerminating:
		return &refusal{message: "unable to create new content in namespace named because it is being terminated"}
	}
	return nil
}

// facets says which of admission's additions to a pod are known. A quota's scopes depend on them.
type facets struct{ limits, priority bool }

func (t *trial) admitPod(pod *corev1.Pod) *refusal {
	defaultRequests(pod)
	ranges, rangesKnown := all[corev1.LimitRange](t, observe.LimitRanges)
	if applyDefaults(ranges, pod) {
		const why = "Several LimitRanges have different defaults for it, and Kubernetes may take any of them."
		t.doubt(why, v1.StepRequest, v1.StepSchedule)
		t.skip("Which defaults it would get. " + why)
	}
	// The API server gives every pod these two.
	for _, key := range []string{corev1.TaintNodeNotReady, corev1.TaintNodeUnreachable} {
		pod.Spec.Tolerations = append(pod.Spec.Tolerations, corev1.Toleration{
			Key: key, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(300)),
		})
	}
	if refused := cmp.Or(t.applyPriority(pod), t.applyRuntimeClass(pod), validatePod(pod), checkLimitRanges(ranges, pod)); refused != nil {
		return refused
	}
	_, problem := t.Cluster.Watching(observe.PriorityClasses, "")
	return t.chargePod(pod, facets{limits: rangesKnown, priority: problem == "" || pod.Spec.PriorityClassName != ""})
}

func containersOf(pod *corev1.Pod) (containers []*corev1.Container) {
	for _, list := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range list {
			containers = append(containers, &list[i])
		}
	}
	return containers
}

// withDefaults returns list, with whatever it lacks of the defaults.
func withDefaults(list, defaults corev1.ResourceList) corev1.ResourceList {
	merged := corev1.ResourceList{}
	maps.Copy(merged, defaults)
	maps.Copy(merged, list)
	return merged
}

// defaultRequests lets a limit stand for a missing request. For the pod as a whole, its containers' requests come first.
func defaultRequests(pod *corev1.Pod) {
	for _, c := range containersOf(pod) {
		c.Resources.Requests = withDefaults(c.Resources.Requests, c.Resources.Limits)
	}
	if whole := pod.Spec.Resources; whole != nil && len(whole.Limits) > 0 {
		sum := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
		maps.DeleteFunc(sum, func(name corev1.ResourceName, _ quantity) bool {
			return name != corev1.ResourceCPU && name != corev1.ResourceMemory
		})
		whole.Requests = withDefaults(whole.Requests, withDefaults(sum, whole.Limits))
	}
}

func (t *trial) applyPriority(pod *corev1.Pod) *refusal {
	if name := pod.Spec.PriorityClassName; name != "" {
		class, known := find[schedulingv1.PriorityClass](t, observe.PriorityClasses, name)
		if class != nil {
			pod.Spec.Priority = &class.Value
		} else if known {
			return &refusal{message: "no PriorityClass with name named was found", detail: fmt.Sprintf("It names %.253q.", name)}
		}
		return nil
	}
	// A pod that names no class loses nothing worth a note if they cannot be read.
	classes, _ := all[schedulingv1.PriorityClass](t.rehearsal(), observe.PriorityClasses)
	if classes = slices.DeleteFunc(classes, func(c *schedulingv1.PriorityClass) bool { return !c.GlobalDefault }); len(classes) > 0 {
		lowest := slices.MinFunc(classes, func(a, b *schedulingv1.PriorityClass) int { return cmp.Compare(a.Value, b.Value) })
		pod.Spec.PriorityClassName, pod.Spec.Priority = lowest.Name, &lowest.Value
	}
	return nil
}

func (t *trial) applyRuntimeClass(pod *corev1.Pod) *refusal {
	spec := &pod.Spec
	class := &nodev1.RuntimeClass{}
	if name := *cmp.Or(spec.RuntimeClassName, new("")); name != "" {
		var known bool
		switch class, known = find[nodev1.RuntimeClass](t, observe.RuntimeClasses, name); {
		case !known:
			// A class usually tolerates the taint of its own nodes.
			spec.Tolerations = append(spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists})
			return nil
		case class == nil:
			return &refusal{message: `RuntimeClass "named" not found`, detail: fmt.Sprintf("It names %.253q.", name)}
		}
	}
	overhead := cmp.Or(class.Overhead, &nodev1.Overhead{}).PodFixed
	if len(spec.Overhead) > 0 && !equality.Semantic.DeepEqual(spec.Overhead, overhead) {
		return invalid("Its overhead is not that of its RuntimeClass.")
	}
	spec.Overhead = overhead.DeepCopy()
	if class.Scheduling == nil {
		return nil
	}
	for key, value := range class.Scheduling.NodeSelector {
		if own, set := spec.NodeSelector[key]; set && own != value {
			return invalid(fmt.Sprintf("Its node selector has %s=%s, and its RuntimeClass needs another value.", key, own))
		}
	}
	selectNodes(spec, class.Scheduling.NodeSelector, class.Scheduling.Tolerations)
	return nil
}

func selectNodes(spec *corev1.PodSpec, labels map[string]string, tolerations []corev1.Toleration) {
	if spec.NodeSelector == nil {
		spec.NodeSelector = map[string]string{}
	}
	maps.Copy(spec.NodeSelector, labels)
	spec.Tolerations = append(spec.Tolerations, tolerations...)
}
