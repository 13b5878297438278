// Package fit summarises what a cluster's nodes, and the pools that an autoscaler adds nodes to, offer an unscheduled pod.
// A Cluster is kept current one object at a time, and holds only what scheduling depends on.
// It reports what it sees; package diagnose draws the conclusions.
package fit

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	resourcehelper "k8s.io/component-helpers/resource"
)

// Cluster is an index of nodes, of the room that pods take on them, and of autoscalers' pools.
// It is not safe for concurrent use, except that calls to Fit may overlap one another.
type Cluster struct {
	// NodesUnreadable and PodsUnreadable say that the index lacks nodes, or some of the pods on them.
	NodesUnreadable, PodsUnreadable bool
	// Autoscaler says that the whole cluster is known to have one. See autoscaler.go.
	Autoscaler bool

	// nodes is a slice because every Fit reads all of it.
	nodes     []*node
	byName    map[string]*node
	pods      map[types.UID]placement
	mostNodes int
	// autoscaledIn has the namespaces in which an Event has claimed to be an autoscaler's.
	autoscaledIn map[string]bool
	// daemons has the pods that stay for as long as their node does.
	daemons map[types.UID]bool
	// hostPorts has the placed pods that hold any. Only Filter reads it.
	hostPorts map[types.UID][]hostPort

	karpenter         karpenter
	clusterAutoscaler clusterAutoscaler
}

// placement is the room that one pod takes.
type placement struct {
	node     *node
	requests amounts
}

func NewCluster() *Cluster {
	return &Cluster{
		byName: map[string]*node{}, pods: map[types.UID]placement{}, autoscaledIn: map[string]bool{}, daemons: map[types.UID]bool{},
		hostPorts: map[types.UID][]hostPort{}, karpenter: newKarpenter(),
	}
}

// SetNode adds or updates a node, and reports whether a Fit may have changed.
func (c *Cluster) SetNode(object *corev1.Node) bool {
	n, spec := c.node(object.Name), specOf(object)
	learned := c.learnFromNode(object)
	if n.index >= 0 && spec.equal(n.nodeSpec) {
		return learned
	}
	n.nodeSpec = spec
	if n.index < 0 {
		n.index = len(c.nodes)
		c.nodes = append(c.nodes, n)
		c.mostNodes = max(c.mostNodes, len(c.nodes))
	}
	return true
}

// DeleteNode removes a node, and reports whether it was there.
func (c *Cluster) DeleteNode(name string) bool {
	n := c.byName[name]
	if n == nil || n.index < 0 {
		return false
	}
	last := len(c.nodes) - 1
	c.nodes[n.index], c.nodes[last].index = c.nodes[last], n.index
	c.nodes = slices.Delete(c.nodes, last, last+1)
	n.index, n.nodeSpec = -1, nodeSpec{}
	c.forgetIfUnused(n)
	return true
}

// SetPod adds or updates any pod of the cluster, and reports whether a Fit may have changed.
// A pod may come before its node. One that has no node, or has finished, takes no room.
func (c *Cluster) SetPod(pod *corev1.Pod) bool {
	learned := c.learnFromPod(pod)
	return c.setUsage(pod) || learned
}

func (c *Cluster) setUsage(pod *corev1.Pod) bool {
	uid := pod.UID
	if uid == "" { // A manifest that never went through an API server.
		uid = types.UID(pod.Namespace + "/" + pod.Name)
	}
	if pod.Spec.NodeName == "" || pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed {
		return c.DeletePod(uid)
	}
	// While a pod is resized in place, the scheduler counts the larger of its old and new size.
	requests := podAmounts(resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{
		UseStatusResources: true, InPlacePodLevelResourcesVerticalScalingEnabled: true,
	}))
	if requests.tooMany() {
		// No node offers so many, so its kubelet will refuse the pod.
		requests = slices.Clone(slices.DeleteFunc(requests, func(a resourceAmount) bool {
			return !slices.Contains([]corev1.ResourceName{corev1.ResourceCPU, corev1.ResourceMemory, corev1.ResourcePods}, a.name.Value())
		}))
	}
	if old, ok := c.pods[uid]; ok && old.node.name == pod.Spec.NodeName && slices.Equal(old.requests, requests) && c.daemons[uid] == isDaemon(pod) {
		return false
	}
	removed := c.DeletePod(uid)
	n := c.node(pod.Spec.NodeName)
	n.used.add(requests, 1)
	c.pods[uid] = placement{n, requests}
	if ports := hostPortsOf(pod); len(ports) > 0 {
		c.hostPorts[uid] = ports
	}
	if isDaemon(pod) {
		c.daemons[uid] = true
		n.daemons.add(requests, 1)
	}
	return removed || n.index >= 0
}

// isDaemon believes only kube-system. Elsewhere a tenant could name any owner, and so make nodes look small to everyone.
func isDaemon(pod *corev1.Pod) bool {
	if pod.Namespace != metav1.NamespaceSystem {
		return false
	}
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == "DaemonSet"
}

// DeletePod frees a pod's room, and reports whether a Fit may have changed.
func (c *Cluster) DeletePod(uid types.UID) bool {
	old, ok := c.pods[uid]
	if !ok {
		return false
	}
	delete(c.pods, uid)
	delete(c.hostPorts, uid)
	old.node.used.add(old.requests, -1)
	if c.daemons[uid] {
		delete(c.daemons, uid)
		old.node.daemons.add(old.requests, -1)
	}
	c.forgetIfUnused(old.node)
	return old.node.index >= 0
}

// RecallNodes notes that the cluster once had that many nodes, which a restarted caller learns from an
// earlier Fit. It reports whether a Fit may have changed.
func (c *Cluster) RecallNodes(count int) bool {
	before := c.mostNodes
	c.mostNodes = max(before, count)
	return c.mostNodes != before
}

// ResetNodes forgets every node, before they are listed again or because they cannot be read.
func (c *Cluster) ResetNodes(unreadable bool) {
	for c.NodesUnreadable = unreadable; len(c.nodes) > 0; {
		c.DeleteNode(c.nodes[0].name)
	}
}

// ResetPods is ResetNodes for the pods that take room.
func (c *Cluster) ResetPods(unreadable bool) {
	c.PodsUnreadable = unreadable
	for uid := range c.pods {
		c.DeletePod(uid)
	}
}

func (c *Cluster) node(name string) *node {
	n := c.byName[name]
	if n == nil {
		n = &node{name: name, index: -1}
		c.byName[name] = n
	}
	return n
}

func (c *Cluster) forgetIfUnused(n *node) {
	if n.index < 0 && n.used.of(podSlots) == 0 {
		delete(c.byName, n.name)
	}
}
