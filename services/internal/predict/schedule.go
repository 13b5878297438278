package predict

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/observe/fit"
	"github.com/sandwatch/sandwatch/services/internal/observe/queue"
)

// settled is how long ago a pod is taken to have been found unschedulable. That is past the graces in which the fold waits
// for an autoscaler's word or a late volume claim, and far short of any wait that it calls too long.
const settled = 31 * time.Second

// schedule adds the facts about a pod that has been created: what its queue, its volumes and the nodes would do with it.
func (t *trial) schedule(p *plan, pod *plannedPod) {
	t.noteUnweighed(pod.Pod)
	queued := t.weighQueue(p, pod)
	pod.UID, pod.CreationTimestamp, pod.Status, pod.Spec.SchedulingGates = types.UID(pod.role), metav1.NewTime(t.now), corev1.PodStatus{Phase: corev1.PodPending}, nil
	facts := []*v1.Fact{{Body: &v1.Fact_Queue{Queue: queued}}}
	if queued != nil {
		pod.Spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: observe.GateAdmission}}
	} else {
		facts = t.weighPlacement(p, pod)
	}
	state := t.Observer.AnyPod(pod.Pod, t.now)
	state.Object.OwnerUid, state.Object.Role = t.request.GetUid(), pod.role
	state.GetPod().Companions, state.GetPod().Controller = nil, nil
	for _, fact := range append(facts, state) {
		t.add(state.GetObject(), fact)
	}
}

// noteUnweighed is for the rules that the nodes' index does not cover.
func (t *trial) noteUnweighed(pod *corev1.Pod) {
	spec := &pod.Spec
	affinity := cmp.Or(spec.Affinity, &corev1.Affinity{})
	const otherPods = "Its rules about other pods: affinity, anti-affinity and spreading."
	if with := affinity.PodAffinity; with != nil && len(with.RequiredDuringSchedulingIgnoredDuringExecution) > 0 {
		t.skip(otherPods)
		t.cannotTell(v1.StepSchedule, diagnose.CausePodAffinity, "It must run beside certain other pods, which Sandwatch does not weigh.")
	}
	if affinity.PodAntiAffinity != nil || len(spec.TopologySpreadConstraints) > 0 {
		t.skip(otherPods)
	}
	if len(spec.ResourceClaims) > 0 {
		t.skip("The devices that it claims.")
		t.cannotTell(v1.StepSchedule, diagnose.CauseDeviceClaim, "It claims devices, which Sandwatch does not weigh.")
	}
	if name := cmp.Or(spec.SchedulerName, corev1.DefaultSchedulerName); name != corev1.DefaultSchedulerName {
		why := fmt.Sprintf("The scheduler %.70q has rules of its own, and may not be running.", name)
		t.skip("Its scheduler: the default one's rules were applied.")
		t.doubt(why, v1.StepSchedule)
		t.cannotTell(v1.StepSchedule, diagnose.CauseUnknown, why)
	}
	for _, gate := range spec.SchedulingGates {
		if !strings.HasPrefix(gate.Name, observe.LocalQueues.Group+"/") {
			t.skip(fmt.Sprintf("Whether anything removes its scheduling gate %.100q.", gate.Name))
			gated := diagnose.Describe(diagnose.CauseSchedulingGated, "", "")
			gated.Step, gated.Role = v1.StepSchedule, v1.RoleWorkload
			t.undecided = append(t.undecided, gated)
		}
	}
	if spec.NodeName != "" {
		t.skip("Whether its node accepts it: a pod that names one is refused if that is full, and does not wait.")
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{
				{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{spec.NodeName}},
			}}},
		}}}
		spec.NodeName, spec.Tolerations = "", append(spec.Tolerations, corev1.Toleration{Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule})
	}
}

// weighQueue returns nil for a pod that no queue would hold back.
func (t *trial) weighQueue(p *plan, pod *plannedPod) *v1.Queue {
	name := p.queueLabels[observe.LabelQueue]
	if pod.tried.GetAdmitted() {
		// Kueue's webhook has had its say.
		var held bool
		if name, held = observe.AwaitedQueue(pod.Pod); !held {
			return nil
		}
	}
	served, _ := t.Cluster.Watching(observe.LocalQueues, pod.Namespace)
	if !served {
		return nil
	}
	reader := t
	if name == "" {
		reader = t.rehearsal()
	}
	known := !t.bringsQueue
	for _, kind := range []*observe.Kind{observe.LocalQueues, observe.ClusterQueues, observe.Workloads, observe.ResourceFlavors, observe.Cohorts} {
		known = known && reader.reads(kind, "Its queue")
	}
	if !known {
		reader.doubt("Its queue may give it other nodes.", v1.StepSchedule)
		reader.cannotTell(v1.StepSchedule, diagnose.CauseQueued, fmt.Sprintf("Sandwatch cannot tell what the queue %.70s would do with it.", name))
		return nil
	}
	trial := queue.Trial{Queue: types.NamespacedName{Namespace: pod.Namespace, Name: observe.Clip(name, 253)}, Spec: &pod.Spec, Pods: pod.replicas, Now: t.now}
	class := cmp.Or(p.queueLabels[observe.LabelQueuePriority], pod.Labels[observe.LabelQueuePriority])
	trial.UnknownPriority = class != ""
	if namespace, _ := find[corev1.Namespace](t.rehearsal(), observe.Namespaces, pod.Namespace); namespace != nil {
		trial.NamespaceLabels = namespace.Labels
	}
	outlook := t.Cluster.Queue(trial)
	if outlook.Queue == nil {
		return nil
	}
	t.skip("Kueue's own configuration, its admission checks, and what it would preempt.")
	if name == "" {
		t.doubt("It names no queue, so that holds only if Kueue gives it the namespace's default one.", v1.StepSchedule)
	}
	if trial.UnknownPriority {
		t.skip(fmt.Sprintf("Whether its WorkloadPriorityClass %.70q exists, and its value: it was put last in line.", class))
		if outlook.Queue.GetBehindMisfit() {
			t.doubt("Its WorkloadPriorityClass may put it ahead of that.", v1.StepSchedule)
		}
	}
	if outlook.Admitted {
		selectNodes(&pod.Spec, outlook.NodeLabels, outlook.Tolerations)
		return nil
	}
	t.skip("The nodes that it would get once its queue admits it.")
	t.said[outlook.Queue.GetStateMessage()] = outlook.Queue.GetStateMessage() != ""
	return outlook.Queue
}

// weighPlacement returns the facts about a pod that would get no node, and gives it the scheduler's condition.
func (t *trial) weighPlacement(p *plan, pod *plannedPod) []*v1.Fact {
	offer, tally := t.Cluster.Nodes(pod.Pod)
	facts := []*v1.Fact{observe.Bound(&v1.Fact{Body: &v1.Fact_Fit{Fit: offer}})}
	claim, message := t.weighVolumes(p, pod.Pod)
	switch {
	case claim != nil:
		message = fmt.Sprintf("0/%d nodes are available: %s.", tally.Nodes, message)
		facts = append(facts, &v1.Fact{Body: &v1.Fact_Volumes{Volumes: &v1.Volumes{Claims: []*v1.VolumeClaim{claim}}}})
	case offer.GetTooLarge():
		t.skip("The nodes: the pod has too many scheduling rules or resources.")
		t.cannotTell(v1.StepSchedule, diagnose.CauseUnknown, "The pod has too many scheduling rules or resources for Sandwatch to weigh.")
		return nil
	case offer.GetNodesUnreadable():
		t.reads(observe.Nodes, "The nodes")
		t.cannotTell(v1.StepSchedule, diagnose.CauseUnknown, "Sandwatch cannot read the nodes, so it cannot tell whether one would take the pod.")
		return nil
	case tally.Feasible > 0:
		if !offer.GetUsageKnown() {
			t.skip("The free room on nodes: Sandwatch may not list and watch pods in all namespaces.")
		}
		return facts
	default:
		message = schedulerMessage(tally)
		t.noteOtherRoutes(pod, offer)
	}
	since := t.now.Add(-settled)
	pod.CreationTimestamp = metav1.NewTime(since)
	pod.Status.Conditions = []corev1.PodCondition{{
		Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: message, LastTransitionTime: metav1.NewTime(since),
	}}
	return append(facts, &v1.Fact{Body: &v1.Fact_Event{Event: &v1.Event{
		Uid: pod.role, Warning: true, Reason: "FailedScheduling", Message: message, FirstAt: timestamppb.New(since), LastAt: timestamppb.New(since),
	}}})
}

// noteOtherRoutes is for what may yet place a pod that no node would take now.
func (t *trial) noteOtherRoutes(pod *plannedPod, offer *v1.NodeFit) {
	if priority := pod.Spec.Priority; priority != nil && *priority > 0 {
		t.skip("Whether it would preempt pods of a lower priority.")
	}
	if offer.GetAutoscaler() {
		t.skip("The sizes of the nodes that the autoscaler can add, and whether the cloud has them.")
	}
	if offer.GetClusterAutoscaler() != nil {
		t.doubt("cluster-autoscaler may add a node that suits, but tells that only of a pod that exists.", v1.StepSchedule)
	}
	// The ExtendedResourceToleration plugin, which no object shows.
	onlyForDevices := func(taints []*v1.Taint) bool {
		return len(taints) > 0 && !slices.ContainsFunc(taints, func(taint *v1.Taint) bool {
			return !isExtended(corev1.ResourceName(taint.GetKey())) || offer.GetRequests()[taint.GetKey()] == 0
		})
	}
	suits := func(g *v1.NodeGroup) bool {
		for name, request := range offer.GetRequests() {
			if g.GetAllocatable()[name] < request {
				return false
			}
		}
		return len(g.GetUnmatched()) == 0 && onlyForDevices(g.GetUntolerated())
	}
	if !pod.tried.GetAdmitted() && (slices.ContainsFunc(offer.GetGroups(), suits) ||
		slices.ContainsFunc(offer.GetPools(), func(p *v1.PoolFit) bool { return len(p.GetUnmatched()) == 0 && onlyForDevices(p.GetUntolerated()) })) {
		t.doubt("Many clusters let a pod that asks for a device use such nodes by themselves.", v1.StepSchedule)
	}
}

func schedulerMessage(tally fit.Tally) string {
	if tally.Nodes == 0 {
		return "no nodes available to schedule pods"
	}
	var clauses []string
	add := func(nodes int, reason string) {
		if nodes > 0 {
			clauses = append(clauses, fmt.Sprint(nodes, " ", reason))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tally.Short)) {
		if name == corev1.ResourcePods {
			add(tally.Short[name], "Too many pods")
		} else {
			add(tally.Short[name], "Insufficient "+string(name))
		}
	}
	add(tally.PortTaken, "node(s) didn't have free ports for the requested pod ports")
	add(tally.Unmatched, "node(s) didn't match Pod's node affinity/selector")
	add(tally.Tainted, "node(s) had untolerated taint(s)")
	add(tally.Cordoned, "node(s) were unschedulable")
	slices.Sort(clauses)
	return fmt.Sprintf("0/%d nodes are available: %s.", tally.Nodes, strings.Join(clauses, ", "))
}
