package predict

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/manifest"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/podtemplate"
)

// plan is the objects that a sandbox would consist of.
type plan struct {
	// owner is nil for a request, and for a pod by itself.
	owner    *observe.Kind
	name     string
	identity *v1.Identity
	image    string
	// queueLabels are those of the object that Kueue would read.
	queueLabels map[string]string
	pods        []*plannedPod
	// warm says that a claim would get a sandbox that runs already, and so has no pods to weigh.
	warm bool
	// claims are the volume claims that would be made for it.
	claims []*corev1.PersistentVolumeClaim
	// invalid is set if its owner would be refused.
	invalid *refusal
}

type plannedPod struct {
	*corev1.Pod
	role     string
	replicas int32
	// tried is nil unless a provisioner has built the pod.
	tried *storev1.TriedPod
}

func (t *trial) plan(candidate *storev1.Candidate) (*plan, error) {
	defer t.skip("What happens on the node: the pull, mounts, Secrets and ConfigMaps, and whether its command works.")
	if objects := candidate.GetObjects(); len(objects) > 0 {
		t.skip("Admission webhooks and policies, Pod Security, its service account and most of the API server's validation: a manifest is never sent there.")
		return t.planManifest(objects)
	}
	p := &plan{queueLabels: candidate.GetSpec().GetLabels()}
	for _, tried := range candidate.GetDryRun().GetPods() {
		pod := &corev1.Pod{}
		if err := json.Unmarshal(tried.GetPod(), pod); err != nil {
			return nil, err
		}
		if !tried.GetAdmitted() && tried.GetRefusal() == nil {
			t.skip("Admission webhooks and policies: the API server did not answer a dry run in time.")
		}
		p.pods = append(p.pods, &plannedPod{Pod: pod, role: tried.GetRole(), replicas: 1, tried: tried})
	}
	if len(p.pods) > 1 {
		t.skip(fmt.Sprintf("Whether the nodes have room for all of its %d pods at once: each was weighed by itself.", len(p.pods)))
	}
	if len(p.pods) > 0 {
		return p, nil
	}
	t.skip("Templates, admission webhooks and policies: no provisioner answers for this workspace, so one plain pod is assumed.")
	// A provisioner adapts its default requests to what the namespace allows.
	pod, err := podtemplate.Template{}.Negotiate(t.key, RequestID, v1.RoleWorkload, candidate.GetSpec(), func(pod *corev1.Pod) error {
		if refused := t.rehearsal().admitPod(pod.DeepCopy()); refused != nil {
			return refused
		}
		return nil
	})
	if pod == nil {
		return nil, err
	}
	p.pods = []*plannedPod{{Pod: pod, role: v1.RoleWorkload, replicas: 1}}
	return p, nil
}

// rehearsal is a copy of a trial whose notes and charges are thrown away.
func (t *trial) rehearsal() *trial {
	copied := *t
	copied.wording, copied.charged = wording{}, map[string]corev1.ResourceList{}
	return &copied
}

// decides has the step that an object may change, for the kinds that a manifest can bring and that are not weighed.
var decides = map[string]string{
	observe.LimitRanges.Name: v1.StepRequest, observe.ResourceQuotas.Name: v1.StepRequest,
	observe.Nodes.Name: v1.StepSchedule, observe.NodePools.Name: v1.StepSchedule,
}

// decode returns a nil kind for an object that is not weighed.
func (t *trial) decode(data []byte) (*observe.Kind, observe.Object, error) {
	stated := &metav1.TypeMeta{}
	if err := json.Unmarshal(data, stated); err != nil {
		return nil, nil, err
	}
	kind := manifest.KindOf(stated)
	if kind == nil {
		t.bringsQueue = t.bringsQueue || stated.GroupVersionKind().Group == observe.LocalQueues.Group
		t.skip(fmt.Sprintf("The manifest's %s, and what it would change.", stated.Kind))
		if step := decides[stated.Kind]; step != "" {
			t.doubt("The manifest's "+stated.Kind+" may change that.", step)
		}
		return nil, nil, nil
	}
	object := kind.New()
	if err := json.Unmarshal(data, object); err != nil {
		return nil, nil, err
	}
	object.SetNamespace(cmp.Or(object.GetNamespace(), t.key.GetNamespace()))
	if object.GetName() == "" {
		object.SetName(object.GetGenerateName() + RequestID)
	}
	return kind, object, nil
}

func (t *trial) planManifest(objects [][]byte) (*plan, error) {
	for _, data := range objects[1:] {
		kind, object, err := t.decode(data)
		if err != nil {
			return nil, err
		}
		if kind != nil {
			t.brought.Set(kind, object)
		}
	}
	kind, object, err := t.decode(objects[0])
	if err != nil || kind == nil || kind.State == nil {
		return nil, cmp.Or(err, errors.New("the first object is no sandbox"))
	}
	t.key.Id = observe.Clip(object.GetName(), 253)
	p := &plan{owner: kind, name: object.GetName(), queueLabels: object.GetLabels(), invalid: validateMeta(object)}
	owner := kind.State(t.Observer, object, t.now)
	// A claim's pool is looked up before there is a pod.
	t.belongTo(owner.GetClaim().GetIdentity().GetWorkspace())
	switch object := object.(type) {
	case *corev1.Pod:
		p.owner, p.pods = nil, []*plannedPod{{Pod: object, role: v1.RoleWorkload, replicas: 1}}
	case *batchv1.Job:
		t.planJob(p, object)
	case *unstructured.Unstructured:
		if served, _ := t.Cluster.Watching(kind, t.key.GetNamespace()); !served {
			t.blockRequest(diagnose.Meaning{
				Verdict: v1.Verdict_VERDICT_NEEDS_ACTION, Actor: v1.Actor_ACTOR_OPERATOR, Explanation: "The cluster does not serve " + kind.String() + ".",
				AdviceCode: "install_platform", Advice: "Have agent-sandbox installed, or use another cluster.",
			})
		} else if kind == observe.SandboxClaims {
			err = t.planClaim(p, object)
		} else {
			err = t.planSandbox(p, object)
		}
	}
	t.readIdentity(p, owner)
	return p, err
}

func (t *trial) blockRequest(meaning diagnose.Meaning) {
	b := &v1.Blocker{Step: v1.StepRequest, Role: v1.RoleWorkload, Causes: []*v1.Cause{{Code: diagnose.CausePodMissing}}}
	meaning.ApplyTo(b)
	t.blockers = append(t.blockers, b)
}

// readIdentity lets an owner outrank its pod, as the fold does. owner is nil if no profile matches it.
func (t *trial) readIdentity(p *plan, owner *v1.Fact) {
	if len(p.pods) > 0 {
		pod := t.Observer.AnyPod(p.pods[0].Pod, t.now)
		if owner = cmp.Or(owner, pod); len(pod.GetPod().GetCompanions()) > 0 {
			t.skip("The other pods that its platform adds: " + strings.Join(pod.GetPod().GetCompanions(), ", ") + ".")
		}
		for _, container := range pod.GetPod().GetContainers() {
			if container.GetName() == pod.GetPod().GetMainContainer() {
				p.image = container.GetImage()
			}
		}
	}
	p.identity = cmp.Or(owner.GetPod().GetIdentity(), owner.GetSandbox().GetIdentity(), owner.GetClaim().GetIdentity(), &v1.Identity{Platform: observe.PlatformKubernetes})
	t.belongTo(p.identity.GetWorkspace())
	t.key.Id = cmp.Or(owner.GetKey().GetId(), t.key.GetId())
	if p.identity.GetPlatform() == observe.PlatformKubernetes {
		t.detail = strings.TrimSpace(t.detail + " No profile matches it, so Sandwatch would not show it once it exists.")
	}
}

// belongTo takes the workspace that a label names, or none.
func (t *trial) belongTo(workspace string) {
	t.shared = workspace != "" && workspace != t.key.GetNamespace()
	t.foreign = t.shared && !t.Observer.NamesNamespace(t.key.GetNamespace(), workspace)
}

// identify gives a manifest's status the names that its profile would.
func (p *plan) identify(status *v1.Sandbox, now time.Time) {
	if p.identity == nil {
		return
	}
	status.Name, status.Workspace = cmp.Or(p.identity.GetName(), status.GetId()), cmp.Or(p.identity.GetWorkspace(), status.GetNamespace())
	status.Platform, status.Labels, status.Image = p.identity.GetPlatform(), p.identity.GetLabels(), p.image
	if p.owner == observe.SandboxClaims {
		status.Claim = status.GetId()
	}
	if status.PlatformDeadline = nil; p.identity.GetGivesUpAfter() != nil {
		status.PlatformDeadline = timestamppb.New(now.Add(p.identity.GetGivesUpAfter().AsDuration()))
	}
}

func (t *trial) addPod(p *plan, template *corev1.PodTemplateSpec, replicas int32) *corev1.Pod {
	template = template.DeepCopy()
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: p.name, Namespace: t.key.GetNamespace(), Labels: template.Labels}, Spec: template.Spec}
	p.pods = append(p.pods, &plannedPod{Pod: pod, role: v1.RoleWorkload, replicas: replicas})
	return pod
}

func (t *trial) planJob(p *plan, job *batchv1.Job) {
	pods := *cmp.Or(job.Spec.Parallelism, new(int32(1)))
	pods = max(min(pods, *cmp.Or(job.Spec.Completions, &pods)), 1)
	t.addPod(p, &job.Spec.Template, pods)
	if policy := job.Spec.Template.Spec.RestartPolicy; policy != corev1.RestartPolicyNever && policy != corev1.RestartPolicyOnFailure {
		p.invalid = invalid("A Job's pods need the restartPolicy Never or OnFailure.")
	}
	if pods > 1 {
		t.skip(fmt.Sprintf("Whether the quota and the nodes have room for all of its %d pods at once: one was weighed.", pods))
	}
	if job.Spec.Suspend != nil && *job.Spec.Suspend && p.queueLabels[observe.LabelQueue] == "" || job.Spec.Parallelism != nil && *job.Spec.Parallelism == 0 {
		t.detail = "It is suspended, and was checked as it would be once it is resumed."
	}
}

func (t *trial) planSandbox(p *plan, sandbox *unstructured.Unstructured) error {
	spec := &struct {
		Spec manifest.Blueprint `json:"spec"`
	}{}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(sandbox.Object, spec); err != nil {
		return err
	}
	t.planBlueprint(p, spec.Spec)
	if t.Observer.Sandbox(sandbox, t.now).GetSandbox().GetSuspended() {
		t.detail = "It is suspended, and was checked as it would be once it is resumed."
	}
	return nil
}

// planBlueprint makes the pod and the volume claims that agent-sandbox would.
func (t *trial) planBlueprint(p *plan, blueprint manifest.Blueprint) {
	pod := t.addPod(p, &blueprint.PodTemplate, 1)
	p.queueLabels = pod.Labels
	for _, template := range blueprint.VolumeClaimTemplates {
		claim := template.DeepCopy()
		claim.Name = template.Name + "-" + p.name
		pod.Spec.Volumes = append(slices.DeleteFunc(pod.Spec.Volumes, func(v corev1.Volume) bool { return v.Name == template.Name }), corev1.Volume{
			Name: template.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}},
		})
		p.claims = append(p.claims, claim)
	}
}
