package predict

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	resourcehelper "k8s.io/component-helpers/resource"
)

// applyDefaults gives containers the requests and limits that they lack. The API server takes a namespace's
// LimitRanges in no fixed order, so it reports whether another order would give other amounts.
func applyDefaults(ranges []*corev1.LimitRange, pod *corev1.Pod) (ambiguous bool) {
	for _, c := range containersOf(pod) {
		own := *c.Resources.DeepCopy()
		for _, limitRange := range ranges {
			requests, limits := corev1.ResourceList{}, corev1.ResourceList{}
			for _, item := range limitRange.Spec.Limits {
				if item.Type == corev1.LimitTypeContainer {
					maps.Copy(requests, item.DefaultRequest.DeepCopy())
					maps.Copy(limits, item.Default.DeepCopy())
				}
			}
			c.Resources.Requests, c.Resources.Limits = withDefaults(c.Resources.Requests, requests), withDefaults(c.Resources.Limits, limits)
			ifFirst := corev1.ResourceRequirements{
				Requests: withDefaults(own.Requests, withDefaults(requests, c.Resources.Requests)),
				Limits:   withDefaults(own.Limits, withDefaults(limits, c.Resources.Limits)),
				Claims:   own.Claims,
			}
			ambiguous = ambiguous || len(ranges) > 1 && !equality.Semantic.DeepEqual(ifFirst, c.Resources)
		}
	}
	return ambiguous
}

func checkLimitRanges(ranges []*corev1.LimitRange, pod *corev1.Pod) (refused *refusal) {
	for _, limitRange := range ranges {
		for _, item := range limitRange.Spec.Limits {
			switch item.Type {
			case corev1.LimitTypeContainer:
				for _, c := range containersOf(pod) {
					refused = refused.and(checkBounds(item, fmt.Sprintf("The container %q", c.Name), c.Resources))
				}
			case corev1.LimitTypePod:
				options := resourcehelper.PodResourcesOptions{ExcludeOverhead: true}
				whole := corev1.ResourceRequirements{Requests: resourcehelper.PodRequests(pod, options), Limits: resourcehelper.PodLimits(pod, options)}
				refused = refused.and(checkBounds(item, "The pod", whole))
			}
		}
	}
	return refused
}

// and joins two refusals by a LimitRange, either of which may be nil. The API server gives them all at once.
func (r *refusal) and(other *refusal) *refusal {
	if r == nil {
		return other
	}
	if other != nil && len(r.detail) < maxTextBytes/2 {
		r.message, r.detail = r.message+", "+other.message, r.detail+" "+other.detail
	}
	return r
}

func checkBounds(item corev1.LimitRangeItem, subject string, resources corev1.ResourceRequirements) (refused *refusal) {
	outside := func(name corev1.ResourceName, format string, args ...any) {
		refused = refused.and(&refusal{message: fmt.Sprintf("%s usage per %s is out of range", name, item.Type), detail: subject + " " + fmt.Sprintf(format, args...)})
	}
	for _, name := range namesIn(item.Min) {
		if least, request := item.Min[name], resources.Requests[name]; request.Cmp(least) < 0 {
			outside(name, "asks for %s of %s, and the least allowed is %s.", &request, name, &least)
		} else if limit, limited := resources.Limits[name]; limited && limit.Cmp(least) < 0 {
			outside(name, "has a limit of %s on %s, and the least allowed is %s.", &limit, name, &least)
		}
	}
	for _, name := range namesIn(item.Max) {
		most, request := item.Max[name], resources.Requests[name]
		switch limit, limited := resources.Limits[name]; {
		case request.Cmp(most) > 0:
			outside(name, "asks for %s of %s, and the most allowed is %s.", &request, name, &most)
		case item.Type == corev1.LimitTypePersistentVolumeClaim:
		case !limited:
			outside(name, "needs a limit on %s, of at most %s.", name, &most)
		case limit.Cmp(most) > 0:
			outside(name, "has a limit of %s on %s, and the most allowed is %s.", &limit, name, &most)
		}
	}
	for _, name := range namesIn(item.MaxLimitRequestRatio) {
		ratio, request, limit := item.MaxLimitRequestRatio[name], resources.Requests[name], resources.Limits[name]
		if request.IsZero() || limit.IsZero() || float64(limit.MilliValue())/float64(request.MilliValue())*1000 > float64(ratio.MilliValue()) {
			outside(name, "needs a request and a limit for %s, with the limit at most %g times the request.", name, ratio.AsApproximateFloat64())
		}
	}
	return refused
}
