package predict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/sandwatch/sandwatch/services/internal/observe"
)

func one() quantity { return *resource.NewQuantity(1, resource.DecimalSI) }

// chargePod weighs a pod against each quota whose scopes it is in.
func (t *trial) chargePod(pod *corev1.Pod, known facets) (refused *refusal) {
	quotas, _ := all[corev1.ResourceQuota](t, observe.ResourceQuotas)
	for _, quota := range quotas {
		switch matches, decided := inScope(quota, pod, known); {
		case !decided:
			t.skip("A quota whose scope depends on defaults that Sandwatch cannot read.")
		case !matches:
		case known.limits:
			refused = worse(refused, cmp.Or(checkStated(quota, pod), t.charge(quota, podUsage(pod))))
		default: // A LimitRange may supply what the quota demands.
			refused = worse(refused, t.charge(quota, podUsage(pod)))
		}
	}
	return refused
}

// chargeOwner counts a Job, a Sandbox or a claim. The kind may be nil.
func (t *trial) chargeOwner(kind *observe.Kind) *refusal {
	if kind == nil {
		return nil
	}
	return t.chargeUnscoped(corev1.ResourceList{corev1.ResourceName("count/" + kind.String()): one()})
}

func (t *trial) chargeUnscoped(usage corev1.ResourceList) (refused *refusal) {
	quotas, _ := all[corev1.ResourceQuota](t, observe.ResourceQuotas)
	for _, quota := range quotas {
		if len(scopesOf(quota)) == 0 {
			refused = worse(refused, t.charge(quota, usage))
		}
	}
	return refused
}

// charge goes by a quota's status, as the API server does. That is empty until its controller has seen it.
func (t *trial) charge(quota *corev1.ResourceQuota, usage corev1.ResourceList) *refusal {
	if t.charged[quota.Name] == nil {
		t.charged[quota.Name] = corev1.ResourceList{}
	}
	var requested, used, limited []string
	final := false
	for _, name := range namesIn(quota.Status.Hard) {
		hard, request, earlier := quota.Status.Hard[name], usage[name], t.charged[quota.Name][name]
		if request.IsZero() {
			continue
		}
		inUse := earlier
		if !t.quotaIsFree {
			inUse = sum(earlier, quota.Status.Used[name])
		}
		own, total := sum(earlier, request), sum(inUse, request)
		if t.charged[quota.Name][name] = own; total.Cmp(hard) > 0 {
			final = final || own.Cmp(hard) > 0 && !earlier.IsZero()
			requested, used, limited = append(requested, pair(name, request)), append(used, pair(name, inUse)), append(limited, pair(name, hard))
		}
	}
	if len(requested) == 0 {
		return nil
	}
	return &refusal{
		message: fmt.Sprintf("exceeded quota: named, requested: %s, used: %s, limited: %s", strings.Join(requested, ","), strings.Join(used, ","), strings.Join(limited, ",")),
		final:   final,
	}
}

func sum(a, b quantity) quantity {
	a = a.DeepCopy()
	a.Add(b)
	return a
}

func pair(name corev1.ResourceName, amount quantity) string {
	return string(name) + "=" + amount.String()
}

// podUsage is what a pod counts for, under each name that a quota may have for it.
func podUsage(pod *corev1.Pod) corev1.ResourceList {
	usage := corev1.ResourceList{corev1.ResourcePods: one(), "count/pods": one()}
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		if usage["requests."+name] = amount; !isExtended(name) {
			usage[name] = amount
		}
	}
	for name, amount := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		if slices.Contains(computeResources, name) {
			usage["limits."+name] = amount
		}
	}
	return usage
}

// checkStated holds each container to the CPU and memory that a quota counts. A pod with a size of its own is exempt.
func checkStated(quota *corev1.ResourceQuota, pod *corev1.Pod) *refusal {
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return nil
	}
	var missing []string
	for _, name := range namesIn(quota.Status.Hard) {
		plain, isLimit := strings.CutPrefix(strings.TrimPrefix(string(name), "requests."), "limits.")
		if (plain == "cpu" || plain == "memory") && slices.ContainsFunc(containersOf(pod), func(c *corev1.Container) bool {
			list := c.Resources.Requests
			if isLimit {
				list = c.Resources.Limits
			}
			_, stated := list[corev1.ResourceName(plain)]
			return !stated
		}) {
			missing = append(missing, string(name))
		}
	}
	if len(missing) == 0 {
		return nil
	}
	list := strings.Join(missing, ", ")
	return &refusal{message: "failed quota: named: must specify " + list, detail: "Every container needs " + list + "."}
}

func scopesOf(quota *corev1.ResourceQuota) (scopes []corev1.ScopedResourceSelectorRequirement) {
	for _, scope := range quota.Spec.Scopes {
		scopes = append(scopes, corev1.ScopedResourceSelectorRequirement{ScopeName: scope, Operator: corev1.ScopeSelectorOpExists})
	}
	return append(scopes, cmp.Or(quota.Spec.ScopeSelector, &corev1.ScopeSelector{}).MatchExpressions...)
}

func inScope(quota *corev1.ResourceQuota, pod *corev1.Pod, known facets) (matches, decided bool) {
	decided = true
	for _, scope := range scopesOf(quota) {
		sure, deadline, class := true, pod.Spec.ActiveDeadlineSeconds, pod.Spec.PriorityClassName
		switch scope.ScopeName {
		case corev1.ResourceQuotaScopeTerminating, corev1.ResourceQuotaScopeNotTerminating:
			matches = (deadline != nil) == (scope.ScopeName == corev1.ResourceQuotaScopeTerminating)
		case corev1.ResourceQuotaScopeBestEffort, corev1.ResourceQuotaScopeNotBestEffort:
			matches, sure = isBestEffort(pod) == (scope.ScopeName == corev1.ResourceQuotaScopeBestEffort), known.limits || !isBestEffort(pod)
		case corev1.ResourceQuotaScopePriorityClass:
			named := class != "" && (len(scope.Values) == 0 || slices.Contains(scope.Values, class))
			matches, sure = named == (scope.Operator == corev1.ScopeSelectorOpIn || scope.Operator == corev1.ScopeSelectorOpExists), known.priority
		case corev1.ResourceQuotaScopeCrossNamespacePodAffinity:
			matches = looksAtOtherNamespaces(pod)
		default: // It is for another kind of object.
			matches = false
		}
		if sure && !matches {
			return false, true
		}
		decided = decided && sure
	}
	return true, decided
}

func isBestEffort(pod *corev1.Pod) bool {
	sized := func(r corev1.ResourceRequirements) bool {
		return !r.Requests.Cpu().IsZero() || !r.Requests.Memory().IsZero() || !r.Limits.Cpu().IsZero() || !r.Limits.Memory().IsZero()
	}
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return !sized(*pod.Spec.Resources)
	}
	return !slices.ContainsFunc(containersOf(pod), func(c *corev1.Container) bool { return sized(c.Resources) })
}

func looksAtOtherNamespaces(pod *corev1.Pod) bool {
	affinity := cmp.Or(pod.Spec.Affinity, &corev1.Affinity{})
	with, apart := cmp.Or(affinity.PodAffinity, &corev1.PodAffinity{}), cmp.Or(affinity.PodAntiAffinity, &corev1.PodAntiAffinity{})
	terms := slices.Concat(with.RequiredDuringSchedulingIgnoredDuringExecution, apart.RequiredDuringSchedulingIgnoredDuringExecution)
	for _, preferred := range slices.Concat(with.PreferredDuringSchedulingIgnoredDuringExecution, apart.PreferredDuringSchedulingIgnoredDuringExecution) {
		terms = append(terms, preferred.PodAffinityTerm)
	}
	return slices.ContainsFunc(terms, func(term corev1.PodAffinityTerm) bool {
		return len(term.Namespaces) > 0 || term.NamespaceSelector != nil
	})
}
