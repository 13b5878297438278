package predict

import (
	"cmp"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/diagnose/lifecycle"
	"github.com/sandwatch/sandwatch/services/internal/manifest"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

type warmPool struct {
	template string
	hasReady bool
}

func trimWarmPool(object *unstructured.Unstructured) *warmPool {
	template, _, _ := unstructured.NestedString(object.Object, "spec", "sandboxTemplateRef", "name")
	ready, _, _ := unstructured.NestedInt64(object.Object, "status", "readyReplicas")
	return &warmPool{observe.Clip(template, 256), ready > 0}
}

type sandboxTemplate struct {
	Spec struct {
		manifest.Blueprint `json:",inline"`
		EnvPolicy          string `json:"envVarsInjectionPolicy"`
		VolumePolicy       string `json:"volumeClaimTemplatesPolicy"`
	} `json:"spec"`
}

func trimTemplate(object *unstructured.Unstructured) (trimmed any, size int) {
	template := &sandboxTemplate{}
	fields, err := manifest.Scrub(map[string]any{"spec": object.Object["spec"]})
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, template) != nil {
		return nil, 0
	}
	size = template.Spec.PodTemplate.Size()
	for _, claim := range template.Spec.VolumeClaimTemplates {
		size += claim.Size()
	}
	return template, 8 * size
}

type sandboxClaim struct {
	Spec struct {
		manifest.Blueprint `json:",inline"`
		WarmPool           struct {
			Name string `json:"name"`
		} `json:"warmPoolRef"`
		// Template is v1alpha1's.
		Template struct {
			Name string `json:"name"`
		} `json:"sandboxTemplateRef"`
		PodMetadata struct {
			Labels map[string]string `json:"labels"`
		} `json:"additionalPodMetadata"`
		Env []struct{} `json:"env"`
	} `json:"spec"`
}

// planClaim follows a claim to its pool's template. It plans no pod for one that would get a warm sandbox, or none.
func (t *trial) planClaim(p *plan, object *unstructured.Unstructured) error {
	var claim sandboxClaim
	if runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &claim) != nil {
		t.refuseClaim("InvalidMetadata", "One of its fields has the wrong type.")
		return nil
	}
	if len(claim.Spec.PodMetadata.Labels) > 0 {
		t.skip("Whether agent-sandbox allows the labels in its additionalPodMetadata: by default only those of sandbox.users.io.")
	}
	asked, pool := &claim.Spec, &warmPool{template: claim.Spec.Template.Name}
	if pool.template == "" {
		if pool = findForClaim[warmPool](t, observe.WarmPoolsForCheck, asked.WarmPool.Name, "WarmPoolNotFound"); pool == nil {
			return nil
		}
	}
	if pool.hasReady && len(asked.Env)+len(asked.VolumeClaimTemplates) == 0 {
		p.warm, t.detail = true, fmt.Sprintf("The warm pool %s has a sandbox ready for it.", asked.WarmPool.Name)
		return nil
	}
	template := findForClaim[sandboxTemplate](t, observe.SandboxTemplates, pool.template, "TemplateNotFound")
	const disallowed = "Disallowed"
	switch {
	case template == nil:
	case len(asked.Env) > 0 && cmp.Or(template.Spec.EnvPolicy, disallowed) == disallowed:
		t.refuseClaim("EnvVarsInjectionRejected", "")
	case len(asked.VolumeClaimTemplates) > 0 && cmp.Or(template.Spec.VolumePolicy, disallowed) == disallowed:
		t.refuseClaim("VolumeClaimTemplatesError", "")
	default:
		blueprint := template.Spec.Blueprint
		blueprint.PodTemplate.Labels = labels.Merge(blueprint.PodTemplate.Labels, asked.PodMetadata.Labels)
		blueprint.VolumeClaimTemplates = slices.Concat(blueprint.VolumeClaimTemplates, asked.VolumeClaimTemplates)
		t.planBlueprint(p, blueprint)
	}
	return nil
}

// findForClaim returns nil, and says why, if the claim cannot be followed any further.
func findForClaim[T any](t *trial, kind *observe.Kind, name, reasonIfMissing string) *T {
	object, known := find[T](t, kind, name)
	switch {
	case !known:
		t.cannotTell(v1.StepRequest, diagnose.CauseUnknown, "Sandwatch cannot read the claim's "+kind.Name+", so it cannot tell which pod the claim would get.")
	case object == nil:
		t.refuseClaim(reasonIfMissing, fmt.Sprintf("There is no %s %.253q.", kind.Name, name))
	}
	return object
}

func (t *trial) refuseClaim(reason, detail string) {
	b, _ := lifecycle.Refusal(reason, reason)
	b.Step, b.Role, t.details[reason] = v1.StepRequest, v1.RoleWorkload, detail
	t.blockers = append(t.blockers, b)
}
