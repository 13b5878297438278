package cluster

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// The lab's images hold busybox, and sleep unless they are given a command.
const (
	// WorkloadImage is pulled by the first pod that uses it. See EvictImage.
	WorkloadImage = "registry.test:5000/workload:1"
	// BootstrapImage is on the node from the start.
	BootstrapImage = "registry.test:5000/bootstrap:1"
	// MissingImage names a registry that answers, and an image that it does not have.
	MissingImage = "registry.test:5000/missing:1"
	// DeniedImage is a Docker Hub name with no namespace.
	DeniedImage = "docker.io/openshell-demo:latest"
	// LocalImage is named as Podman names what it builds.
	LocalImage = "localhost/demo"
)

// Resources are quantities by resource name.
type Resources map[string]string

// List converts them to the API's type.
func (r Resources) List() corev1.ResourceList {
	list := corev1.ResourceList{}
	for name, quantity := range r {
		list[corev1.ResourceName(name)] = resource.MustParse(quantity)
	}
	return list
}

// Container asks for exactly the given resources, which may be nil.
func Container(name, image string, resources Resources, command ...string) corev1.Container {
	return corev1.Container{
		Name: name, Image: image, Command: command,
		Resources: corev1.ResourceRequirements{Limits: resources.List()},
	}
}

// PodSpec describes a pod that is never restarted, and goes at once when it is deleted.
func PodSpec(containers ...corev1.Container) corev1.PodSpec {
	return corev1.PodSpec{
		Containers:                    containers,
		RestartPolicy:                 corev1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64),
	}
}

// CreatePod makes a pod in the client's namespace.
func (c *Client) CreatePod(name string, labels map[string]string, spec corev1.PodSpec) {
	c.t.Helper()
	c.Create("v1", "Pod", c.Meta(name, labels), Object{"spec": spec})
}

// awaitPriorityClass waits for admission, which knows PriorityClasses only from a cache.
func (c *Client) awaitPriorityClass(name string) {
	c.t.Helper()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "priority-probe"}, Spec: PodSpec(Container("app", WorkloadImage, nil))}
	pod.Spec.PriorityClassName = name
	Eventually(c.t, "admission to know the PriorityClass "+name, func() error {
		_, err := c.Core.Pods(metav1.NamespaceDefault).Create(c.ctx, pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
}

// DeletePod removes a pod at once, also from a node that has no kubelet.
func (c *Client) DeletePod(name string) {
	c.t.Helper()
	require.NoError(c.t, c.Core.Pods(c.Namespace).Delete(c.ctx, name, *metav1.NewDeleteOptions(0)))
}

// Pods lists the namespace's pods.
func (c *Client) Pods() []corev1.Pod {
	c.t.Helper()
	pods, err := c.Core.Pods(c.Namespace).List(c.ctx, metav1.ListOptions{})
	require.NoError(c.t, err)
	return pods.Items
}

// AwaitPod waits until a pod exists and meets every condition.
func (c *Client) AwaitPod(name string, conditions ...func(*corev1.Pod) bool) (pod *corev1.Pod) {
	c.t.Helper()
	Eventually(c.t, "pod "+name, func() (err error) {
		if pod, err = c.Core.Pods(c.Namespace).Get(c.ctx, name, metav1.GetOptions{}); err != nil {
			return err
		}
		for _, holds := range conditions {
			if !holds(pod) {
				return fmt.Errorf("its status is %s", &pod.Status)
			}
		}
		return nil
	})
	return pod
}

// Condition returns a pod's condition, or the zero value if it has none of that type.
func Condition(pod *corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == kind })
	if i < 0 {
		return corev1.PodCondition{}
	}
	return pod.Status.Conditions[i]
}

// PodReady is a condition for AwaitPod.
func PodReady(pod *corev1.Pod) bool {
	return Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// PodUnschedulable is a condition for AwaitPod.
func PodUnschedulable(pod *corev1.Pod) bool {
	return Condition(pod, corev1.PodScheduled).Reason == corev1.PodReasonUnschedulable
}

// Ungate waits for pods to exist, and lifts their scheduling gates.
func (c *Client) Ungate(pods ...string) {
	c.t.Helper()
	for _, name := range pods {
		c.AwaitPod(name)
		_, err := c.Core.Pods(c.Namespace).Patch(c.ctx, name, types.MergePatchType,
			[]byte(`{"spec": {"schedulingGates": null}}`), metav1.PatchOptions{})
		require.NoError(c.t, err)
	}
}

// AwaitEvents waits until an object has Events with the given reason, and returns them.
func (c *Client) AwaitEvents(object, reason string) []corev1.Event {
	c.t.Helper()
	var events *corev1.EventList
	Eventually(c.t, fmt.Sprintf("a %s Event about %s", reason, object), func() (err error) {
		events, err = c.Core.Events(c.Namespace).List(c.ctx,
			metav1.ListOptions{FieldSelector: fmt.Sprintf("involvedObject.name=%s,reason=%s", object, reason)})
		if err == nil && len(events.Items) == 0 {
			return fmt.Errorf("there is none in %s", c.Namespace)
		}
		return err
	})
	return events.Items
}

// RecordEvent reports on a pod in the name of a component that the lab does not run, such as an autoscaler.
func (c *Client) RecordEvent(pod *corev1.Pod, component, eventType, reason, message string) {
	c.t.Helper()
	now := metav1.Now()
	_, err := c.Core.Events(pod.Namespace).Create(c.ctx, &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{GenerateName: pod.Name + "."},
		InvolvedObject: corev1.ObjectReference{APIVersion: "v1", Kind: "Pod", Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID},
		Source:         corev1.EventSource{Component: component},
		Type:           eventType, Reason: reason, Message: message,
		FirstTimestamp: now, LastTimestamp: now, Count: 1,
	}, metav1.CreateOptions{})
	require.NoError(c.t, err)
}
