package fit

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// Tally counts nodes as the scheduler's filters would: each under the first that rejects it, and under every resource that it lacks.
type Tally struct {
	Nodes, Feasible                         int
	Cordoned, Tainted, Unmatched, PortTaken int
	Short                                   map[corev1.ResourceName]int
}

// Filter tries every node for a pod that the scheduler has not seen. It leaves out volumes, and rules about other pods' labels.
func (c *Cluster) Filter(d *Demand, pod *corev1.Pod) Tally {
	tally := Tally{Nodes: len(c.nodes), Short: map[corev1.ResourceName]int{}}
	s, portTaken := newGrouper(d, true, c.karpenter.pools), c.nodesUsing(hostPortsOf(pod))
	for _, n := range c.nodes {
		switch effect := s.effectOn(n); {
		case effect.unavailable && slices.ContainsFunc(n.taints, func(t corev1.Taint) bool { return t.Key == corev1.TaintNodeUnschedulable }):
			tally.Cordoned++
		case effect.unavailable || len(effect.lasting) > 0:
			tally.Tainted++
		case slices.ContainsFunc(d.requirements, func(r requirement) bool { return !r.metBy(n, &s.object) }):
			tally.Unmatched++
		case portTaken[n]:
			tally.PortTaken++
		default:
			fits := true
			for _, request := range d.requests {
				if n.allocatable.of(request.name)-n.used.of(request.name) < request.value {
					tally.Short[request.name.Value()]++
					fits = false
				}
			}
			tally.Feasible += int(flag(fits))
		}
	}
	return tally
}

type hostPort struct {
	// ip is empty for every address.
	ip       string
	protocol corev1.Protocol
	port     int32
}

func (p hostPort) conflictsWith(other hostPort) bool {
	return p.port == other.port && p.protocol == other.protocol && (p.ip == other.ip || p.ip == "" || other.ip == "")
}

// maxHostPorts bounds what is kept of one pod.
const maxHostPorts = 32

// hostPortsOf leaves out those of init containers that end, as the scheduler does.
func hostPortsOf(pod *corev1.Pod) (ports []hostPort) {
	add := func(container *corev1.Container) {
		for _, p := range container.Ports {
			if pod.Spec.HostNetwork {
				p.HostPort = cmp.Or(p.HostPort, p.ContainerPort)
			}
			if p.HostIP == "0.0.0.0" {
				p.HostIP = ""
			}
			if p.HostPort > 0 && len(ports) < maxHostPorts {
				ports = append(ports, hostPort{p.HostIP, cmp.Or(p.Protocol, corev1.ProtocolTCP), p.HostPort})
			}
		}
	}
	for i := range pod.Spec.InitContainers {
		if c := &pod.Spec.InitContainers[i]; c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			add(c)
		}
	}
	for i := range pod.Spec.Containers {
		add(&pod.Spec.Containers[i])
	}
	return ports
}

func (c *Cluster) nodesUsing(ports []hostPort) map[*node]bool {
	nodes := map[*node]bool{}
	for _, wanted := range ports {
		for uid, held := range c.hostPorts {
			if slices.ContainsFunc(held, wanted.conflictsWith) {
				nodes[c.pods[uid].node] = true
			}
		}
	}
	return nodes
}
