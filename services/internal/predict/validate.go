package predict

// This file has the few rules of the API server's validation that people often break. Each holds in every version.

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	resourcehelper "k8s.io/component-helpers/resource"
)

type quantity = resource.Quantity

func namesIn(list corev1.ResourceList) []corev1.ResourceName { return slices.Sorted(maps.Keys(list)) }

func invalid(detail string) *refusal { return &refusal{message: "Pod is invalid", detail: detail} }

func validateMeta(object metav1.Object) *refusal {
	if len(validation.IsDNS1123Subdomain(object.GetName())) > 0 {
		return invalid(fmt.Sprintf("The name %.70q may have only lower-case letters, digits, '-' and '.'.", object.GetName()))
	}
	return validateLabels(object.GetLabels())
}

func validateLabels(labels map[string]string) *refusal {
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		if len(validation.IsQualifiedName(key))+len(validation.IsValidLabelValue(labels[key])) > 0 {
			return invalid(fmt.Sprintf("The label %.70q=%.70q is not valid.", key, labels[key]))
		}
	}
	return nil
}

func validatePod(pod *corev1.Pod) *refusal {
	if len(pod.Spec.Containers) == 0 {
		return invalid("It has no containers.")
	}
	volumes, seen := map[string]bool{}, map[string]bool{}
	for _, volume := range pod.Spec.Volumes {
		volumes[volume.Name] = true
	}
	for _, c := range containersOf(pod) {
		subject := fmt.Sprintf("The container %.70q", c.Name)
		switch {
		case len(validation.IsDNS1123Label(c.Name)) > 0:
			return invalid(subject + " needs a name of up to 63 lower-case letters, digits and inner hyphens.")
		case seen[c.Name]:
			return invalid(subject + " has the same name as another.")
		case c.Image == "":
			return invalid(subject + " has no image.")
		}
		seen[c.Name] = true
		for _, mount := range c.VolumeMounts {
			if !volumes[mount.Name] {
				return invalid(fmt.Sprintf("%s mounts %.70q, which is not one of the pod's volumes.", subject, mount.Name))
			}
		}
		if refused := validateResources(subject, c.Resources); refused != nil {
			return refused
		}
	}
	return cmp.Or(validateLabels(pod.Labels), validateLabels(pod.Spec.NodeSelector), validatePodResources(pod))
}

func isHugePages(name corev1.ResourceName) bool {
	return strings.HasPrefix(string(name), corev1.ResourceHugePagesPrefix)
}

// isExtended reports a resource that a device plugin or an operator has added, such as a GPU.
func isExtended(name corev1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), corev1.ResourceDefaultNamespacePrefix)
}

var computeResources = []corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourceEphemeralStorage}

func validateResources(subject string, resources corev1.ResourceRequirements) *refusal {
	for _, name := range namesIn(resources.Requests) {
		request := resources.Requests[name]
		limit, limited := resources.Limits[name]
		switch {
		case len(validation.IsQualifiedName(string(name))) > 0, !strings.Contains(string(name), "/") && !isHugePages(name) && !slices.Contains(computeResources, name):
			return invalid(fmt.Sprintf("%s asks for %.70q, which is no resource. A device has a name such as nvidia.com/gpu.", subject, name))
		case request.Sign() < 0:
			return invalid(fmt.Sprintf("%s asks for less than no %s.", subject, name))
		case (isExtended(name) || isHugePages(name)) && (!limited || request.Cmp(limit) != 0):
			return invalid(fmt.Sprintf("%s needs a limit on %s that equals its request.", subject, name))
		case isExtended(name) && request.MilliValue()%1000 != 0 && request.AsApproximateFloat64() < 1e15:
			return invalid(fmt.Sprintf("%s asks for a fraction of %s.", subject, name))
		case limited && request.Cmp(limit) > 0:
			return invalid(fmt.Sprintf("%s asks for %s of %s, which is over its limit of %s. A LimitRange may have supplied either.", subject, &request, name, &limit))
		}
	}
	return nil
}

func validatePodResources(pod *corev1.Pod) *refusal {
	whole := pod.Spec.Resources
	if whole == nil {
		return nil
	}
	sum := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range namesIn(whole.Requests) {
		if request, containers := whole.Requests[name], sum[name]; containers.Cmp(request) > 0 {
			return invalid(fmt.Sprintf("The pod asks for %s of %s, and its containers together for %s.", &request, name, &containers))
		}
	}
	for _, c := range pod.Spec.Containers {
		for _, name := range namesIn(whole.Limits) {
			if limit := c.Resources.Limits[name]; limit.Cmp(whole.Limits[name]) > 0 {
				return invalid(fmt.Sprintf("The container %q has a higher limit on %s than the pod.", c.Name, name))
			}
		}
	}
	return validateResources("The pod", *whole)
}
