package podtemplate

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Negotiate builds a pod and offers it to create. It offers it again for as long as it is refused only for the
// default requests and limits. It returns the last pod with create's last error, or no pod if none can be built.
func (t Template) Negotiate(key *v1.SandboxKey, requestID, role string, asked *v1.SandboxSpec, create func(*corev1.Pod) error) (*corev1.Pod, error) {
	var leftToNamespace []corev1.ResourceName
	for {
		pod, err := t.Pod(key, requestID, role, asked, leftToNamespace...)
		if err != nil {
			return nil, err
		}
		err = create(pod)
		for err != nil && AddDemandedLimits(&pod.Spec, err.Error()) {
			err = create(pod)
		}
		if err == nil {
			return pod, nil
		}
		// If a LimitRange refuses our default request, omit it, so that the LimitRange's own default applies.
		more := slices.DeleteFunc(OutOfRange(err.Error()), func(name corev1.ResourceName) bool { return slices.Contains(leftToNamespace, name) })
		if len(more) == 0 {
			return pod, err
		}
		leftToNamespace = append(leftToNamespace, more...)
	}
}
