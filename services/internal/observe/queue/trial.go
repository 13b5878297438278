package queue

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/observe/fit"
)

// defaultQueue takes the pods and Jobs of its namespace that name no queue.
const defaultQueue = "default"

// Trial is a pod or a Job that Kueue has not seen.
type Trial struct {
	// Queue has no name if it names none.
	Queue types.NamespacedName
	// NamespaceLabels is nil if they are not known.
	NamespaceLabels labels.Set
	Spec            *corev1.PodSpec
	Pods            int32
	Now             time.Time
	// UnknownPriority puts it last in line.
	UnknownPriority bool
}

// Outlook is what a queue would do with a Trial.
type Outlook struct {
	// Queue is nil if no queue would take it. Its message is in Kueue's words, but is not Kueue's.
	Queue *v1.Queue
	// Admitted says that it would get quota at once. Its pods then get NodeLabels and Tolerations from their flavors.
	Admitted    bool
	NodeLabels  map[string]string
	Tolerations []corev1.Toleration
}

// Try puts a trial at its place in line, without changing the index.
func (x *Index) Try(trial Trial) Outlook {
	name := types.NamespacedName{Namespace: trial.Queue.Namespace, Name: cmp.Or(trial.Queue.Name, defaultQueue)}
	local := x.localQueues.byName[name]
	switch {
	case local == nil && trial.Queue.Name == "":
		return Outlook{}
	case local == nil:
		return Outlook{Queue: &v1.Queue{Name: name.Name, HasWorkload: true, Message: "LocalQueue named doesn't exist"}}
	}

	object := &workloadObject{ObjectMeta: metav1.ObjectMeta{Namespace: name.Namespace, CreationTimestamp: metav1.NewTime(trial.Now)}}
	object.Spec.QueueName, object.Spec.Priority = name.Name, *cmp.Or(trial.Spec.Priority, new(int32))
	if trial.UnknownPriority {
		object.Spec.Priority = math.MinInt32
	}
	object.Spec.PodSets = []podSet{{Count: trial.Pods, Template: corev1.PodTemplateSpec{Spec: *trial.Spec.DeepCopy()}}}
	w, queue := trimWorkload(object), x.clusterQueues.named(local.clusterQueue)
	if queue != nil && trial.NamespaceLabels != nil && !queue.namespaces.Matches(trial.NamespaceLabels) {
		w.message = wrongNamespace + " ClusterQueue selector"
	}
	view := x.View()
	line := view.lineOf(w)
	view.lines[line] = append(view.lines[line], w)
	view.answerLine(line)

	outlook := Outlook{Queue: view.answers[w], NodeLabels: map[string]string{}}
	answer := outlook.Queue
	if answer.GetPosition() == 0 || answer.GetMisfit() != nil || queue == nil || w.rules == nil || queue.strict && answer.GetPosition() > 1 {
		return outlook
	}
	for _, group := range queue.groups {
		if !view.assignFlavor(&outlook, queue, group, w) {
			answer.Message = noFlavor + " to pod set main: " + lacksUnusedQuota + " for it in flavor any, some more needed"
			return outlook
		}
	}
	outlook.Admitted = true
	return outlook
}

// assignFlavor takes the first of a group's flavors that the Workload may use and that has quota to spare.
func (v *View) assignFlavor(outlook *Outlook, queue *clusterQueue, group resourceGroup, w *workload) bool {
	wanted := maps.Clone(w.asked)
	wanted[corev1.ResourcePods] = int64(w.pods)
	maps.DeleteFunc(wanted, func(name corev1.ResourceName, _ int64) bool { return !slices.Contains(group.CoveredResources, name) })
	if len(wanted) == 0 {
		return true
	}
	for _, quotas := range group.Flavors {
		f := cmp.Or(v.index.flavors.named(quotas.Name), &flavor{})
		suits := len(f.untolerated(w.rules)) == 0 && f.matches(w.rules)
		for name, value := range wanted {
			suits = suits && value <= v.tree.unused(member{cohort: &queue.cohort}, flavorResource{quotas.Name, name}, 0)
		}
		if suits {
			maps.Copy(outlook.NodeLabels, f.NodeLabels)
			outlook.Tolerations = append(outlook.Tolerations, f.Tolerations...)
			return true
		}
	}
	return false
}

// unused is capacity, less what is reserved now.
func (t *quotaTree) unused(m member, of flavorResource, depth int) int64 {
	owned, used, limits := t.owned(m, of, depth), t.used(m, of, depth), m.limits(of)
	if m.parent == "" || depth > maxDepth {
		return owned - used
	}
	parent := member{cmp.Or(t.cohorts.named(m.parent), &cohort{}), m.parent}
	kept := max(owned-limits.lending, 0)
	return min(max(kept-used, 0)+t.unused(parent, of, depth+1), owned+limits.borrowing-used)
}

// used is what a member has reserved, and what its members use beyond what they keep for themselves.
func (t *quotaTree) used(m member, of flavorResource, depth int) int64 {
	sum := m.reserved[of]
	for _, child := range t.members[m.name] {
		if depth < maxDepth {
			kept := max(t.owned(child, of, depth+1)-child.limits(of).lending, 0)
			sum = min(sum+max(t.used(child, of, depth+1)-kept, 0), unlimited)
		}
	}
	return sum
}

func reservedIn(object *queueObject) map[flavorResource]int64 {
	reserved := map[flavorResource]int64{}
	for _, flavor := range object.Status.FlavorsReservation {
		for _, r := range flavor.Resources {
			reserved[flavorResource{flavor.Name, r.Name}] = fit.ValueOf(r.Name, r.Total)
		}
	}
	return reserved
}

// namespacesOf is as Kueue reads the selector: none selects nothing.
func namespacesOf(object *queueObject) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(object.Spec.NamespaceSelector)
	if err != nil {
		return labels.Everything()
	}
	return selector
}
