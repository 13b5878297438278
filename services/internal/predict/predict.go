// Package predict works out the status of a sandbox that does not exist. It makes the facts that the sandbox would give,
// and the fold judges them as it does any others. It does no I/O and reads no clock.
//
// Those facts hold messages in Kubernetes' grammar, because that is what diagnose reads. Kubernetes never said them,
// so none leaves this package: see wording.go.
package predict

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/observe/fit"
	"github.com/sandwatch/sandwatch/services/internal/observe/queue"
)

// RequestID stands for a request's id in the names of pods that are only tried.
const RequestID = "check"

// Cluster is what an informer knows beside the catalog.
type Cluster interface {
	// Watching says how much is known of a kind's objects. problem is empty if all is, as when the cluster does not serve it.
	Watching(kind *observe.Kind, namespace string) (served bool, problem string)
	// Nodes weighs a pod that has been admitted.
	Nodes(pod *corev1.Pod) (*v1.NodeFit, fit.Tally)
	Queue(queue.Trial) queue.Outlook
	// VolumeClaim returns nil if there is none of that name.
	VolumeClaim(namespace, name string) *v1.VolumeClaim
}

// Predictor answers for one cluster.
type Predictor struct {
	Observer *observe.Observer
	Catalog  *Catalog
	Cluster  Cluster
}

// Predict fails only for a candidate that does not decode. The answer has no likeness if other starts say nothing of this one.
func (p Predictor) Predict(candidate *storev1.Candidate, now time.Time) (*storev1.Prediction, error) {
	answer, err := p.newTrial(candidate, now).run(candidate)
	if err != nil {
		return nil, err
	}
	// A quota that is in use is all that the sandbox would show at first. Nobody should wait for it in vain.
	status := answer.GetSandbox()
	if status.GetVerdict() == v1.Verdict_VERDICT_WAITING && diagnose.HasCause(status.GetBlockers()[0], diagnose.CauseQuotaExceeded) {
		t := p.newTrial(candidate, now)
		t.quotaIsFree = true
		if later, err := t.run(candidate); err == nil && later.GetSandbox().GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION {
			status.Detail = "Once the quota has room, it would need action. " + later.GetSandbox().GetBlockers()[0].GetExplanation()
			answer.Likeness = nil
		}
	}
	return answer, nil
}

// trial is the work of one prediction.
type trial struct {
	Predictor
	now time.Time
	key *v1.SandboxKey
	// brought has the manifest's other objects, which outrank the cluster's.
	brought     *Catalog
	bringsQueue bool
	quotaIsFree bool
	// shared says that its namespace is not its workspace's own, and so has other tenants' objects.
	shared bool
	// foreign says that nothing but its own label lets it into that namespace, so the answer may show nothing of it.
	foreign bool
	// charged is what the sandbox's earlier objects take of each quota, by its name.
	charged map[string]corev1.ResourceList

	// request owns the pods in the evidence, whatever would own them in the cluster.
	request  *v1.ObjectRef
	evidence *v1.Evidence
	wording
}

func (p Predictor) newTrial(candidate *storev1.Candidate, now time.Time) *trial {
	key := candidate.GetKey()
	return &trial{
		Predictor: p, now: now, key: &v1.SandboxKey{Cluster: key.GetCluster(), Namespace: key.GetNamespace(), Id: key.GetId()},
		brought: NewCatalog(), charged: map[string]corev1.ResourceList{}, evidence: &v1.Evidence{},
		request: &v1.ObjectRef{Kind: v1.ObjectKind_OBJECT_KIND_REQUEST, Uid: RequestID, CreatedAt: timestamppb.New(now)},
		wording: wording{said: map[string]bool{}, details: map[string]string{}},
	}
}

func (t *trial) run(candidate *storev1.Candidate) (*storev1.Prediction, error) {
	plan, err := t.plan(candidate)
	if err != nil {
		return nil, err
	}
	request := &v1.Request{Spec: &v1.SandboxSpec{Image: candidate.GetSpec().GetImage(), Labels: candidate.GetSpec().GetLabels()}}
	for _, pod := range plan.pods {
		request.Roles = append(request.Roles, pod.role)
	}
	if plan.warm {
		request.Roles = []string{v1.RoleWorkload}
	}
	t.add(t.request, &v1.Fact{Body: &v1.Fact_Request{Request: request}})

	answer, refused := &storev1.Prediction{}, false
	var pods []*v1.Pod
	for _, pod := range plan.pods {
		// A provisioner stops at the first refusal.
		if refused = refused || !t.admit(plan, pod); !refused {
			t.schedule(plan, pod)
		}
		pods = append(pods, t.weighImages(pod))
		answer.HasPullSecrets = answer.GetHasPullSecrets() || pod.mayHavePullSecrets()
	}
	if plan.warm {
		t.accept(v1.RoleWorkload, "", t.admitOwner(plan))
	} else {
		answer.Likeness = fold.Likeness(t.key, t.evidence)
	}
	answer.Sandbox, _ = fold.Status(t.key, t.evidence)
	answer.Sandbox.Pods = pods
	plan.identify(answer.GetSandbox(), t.now)
	t.reword(answer.GetSandbox())
	return answer, nil
}

// add merges a fact that has only a body.
func (t *trial) add(about *v1.ObjectRef, fact *v1.Fact) {
	fact.Key, fact.Object, fact.ObservedAt = t.key, about, timestamppb.New(t.now)
	fold.Merge(t.evidence, fact)
}

// reads reports whether a kind's objects are known, and otherwise notes that they were not checked.
func (t *trial) reads(kind *observe.Kind, what string) bool {
	_, problem := t.Cluster.Watching(kind, t.key.GetNamespace())
	if t.foreign && (!kind.ClusterScoped || kind == observe.Namespaces) {
		problem = "the namespace may be another workspace's"
	}
	if problem != "" {
		t.skip(what + ": " + problem + ".")
	}
	return problem == ""
}

// find returns the object of that name, or nil. known is false if it may exist all the same.
func find[T any](t *trial, kind *observe.Kind, name string) (object *T, known bool) {
	found, exists := t.brought.get(kind, t.key.GetNamespace(), name)
	if !exists {
		if !t.reads(kind, kind.Without) {
			return nil, false
		}
		found, exists = t.Catalog.get(kind, t.key.GetNamespace(), name)
	}
	if object, _ = found.(*T); exists && object == nil {
		t.skipTooLarge(kind)
	}
	return object, object != nil || !exists
}

// all returns a kind's objects that bear on the namespace. known is false if there may be others.
func all[T any](t *trial, kind *observe.Kind) (objects []*T, known bool) {
	if !t.reads(kind, kind.Without) {
		return nil, false
	}
	for _, found := range slices.Concat(t.brought.list(kind, t.key.GetNamespace()), t.Catalog.list(kind, t.key.GetNamespace())) {
		object, kept := found.(*T)
		if !kept {
			t.skipTooLarge(kind)
			return nil, false
		}
		objects = append(objects, object)
	}
	return objects, true
}

func (t *trial) skipTooLarge(kind *observe.Kind) {
	t.skip(fmt.Sprintf("%s: a %s is too large for Sandwatch to keep.", kind.Without, kind.Name))
}

// AddBlocker adds to a predicted status what the fold had no fact for.
func AddBlocker(status *v1.Sandbox, blocker *v1.Blocker) {
	status.Blockers = append(status.Blockers, blocker)
	conclude(status)
}

// conclude sets the verdict and the steps from the blockers. No step of a prediction has begun.
func conclude(status *v1.Sandbox) {
	slices.SortStableFunc(status.GetBlockers(), func(a, b *v1.Blocker) int { return cmp.Compare(b.GetVerdict(), a.GetVerdict()) })
	status.Verdict = v1.Verdict_VERDICT_PROGRESSING
	if blockers := status.GetBlockers(); len(blockers) > 0 {
		status.Verdict = blockers[0].GetVerdict()
	}
	for _, step := range status.GetSteps() {
		step.State, step.StartedAt, step.FinishedAt = v1.StepState_STEP_STATE_PENDING, nil, nil
		if slices.ContainsFunc(status.GetBlockers(), func(b *v1.Blocker) bool { return b.GetStep() == step.GetId() && fold.Blocks(b) }) {
			step.State = v1.StepState_STEP_STATE_BLOCKED
		}
	}
}
