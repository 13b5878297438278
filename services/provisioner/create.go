package provisioner

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/kube"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/podtemplate"
	"github.com/sandwatch/sandwatch/services/internal/request"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const (
	// maxRefusalRunes keeps a webhook's long message from making a fact too large for the log.
	maxRefusalRunes = 4096
	// shutdownGrace lets a create finish. One that is cut off may make no pod, and yet be charged to the quota for five minutes.
	shutdownGrace = 3 * time.Second
)

var dryRun = metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}

// createPass creates the missing pods of a sandbox's requests: those with several pods if groups is set, and otherwise those with one.
// It is safe to repeat, here or in another provisioner.
func (n *namespace) createPass(groups bool) pass {
	return func(ctx context.Context, id string) (settled bool, err error) {
		key := n.key(id)
		logged, err := n.readRequests(ctx, key)
		if err != nil {
			return false, err
		}
		settled = true
		for _, r := range logged.requests {
			if isGroup(r) == groups && len(missingRoles(r)) > 0 {
				settled, err = false, errors.Join(err, n.createPods(ctx, key, r))
			}
		}
		return settled, err
	}
}

// createPods creates a request's missing pods, stopping at the first refusal.
func (n *namespace) createPods(ctx context.Context, key *v1.SandboxKey, r fold.Request) error {
	missing := missingRoles(r)
	if may, err := n.mayCreate(ctx, key, r, missing[0]); !may {
		return err
	}
	ctx, cancel := service.WithGrace(ctx, shutdownGrace)
	defer cancel()
	for _, role := range missing {
		outcome, err := n.createPod(ctx, key, r, role, metav1.CreateOptions{})
		if err != nil {
			// The pod may have been created anyway, and must be deleted if its request has been withdrawn.
			n.removals.AddRateLimited(key.GetId())
			return err
		}
		if err := n.recordOutcome(ctx, key, r, role, outcome); err != nil || outcome.GetPodUid() == "" {
			return err
		}
	}
	return nil
}

// recordOutcome records an outcome unless it repeats the last one.
func (n *namespace) recordOutcome(ctx context.Context, key *v1.SandboxKey, r fold.Request, role string, outcome *v1.Outcome) error {
	outcome.Role, outcome.Pod = role, podtemplate.PodName(key, r.Object.GetUid(), role)
	if proto.Equal(outcome, r.Refused[role]) {
		return nil
	}
	if outcome.GetPodUid() != "" || outcome.GetFinal() {
		// After a final refusal the request's other pods must be deleted. So must this one, if the request was withdrawn meanwhile.
		defer n.removals.Add(key.GetId())
	}
	err := n.record(ctx, &v1.Fact{Key: key, Object: r.Object, Body: &v1.Fact_Outcome{Outcome: outcome}})
	if err == nil && outcome.GetPodUid() == "" && outcome.GetReason() != diagnose.ReasonQueued {
		n.metrics.refusals.Inc()
	}
	return err
}

// createPod returns a refusal as an outcome, and not as an error. A dry run that is admitted has no outcome.
func (n *namespace) createPod(ctx context.Context, key *v1.SandboxKey, r fold.Request, role string, options metav1.CreateOptions) (*v1.Outcome, error) {
	templateName := cmp.Or(r.GetSpec().GetTemplate(), request.Default)
	template, known := n.Templates[templateName]
	if !known || !slices.Contains(template.Roles(), role) {
		// It is not final: during a change of configuration, another provisioner may have the template.
		return &v1.Outcome{Reason: "TemplateMissing", Message: fmt.Sprintf("the provisioner has no template %q with a %s pod", templateName, role)}, nil
	}
	var created *corev1.Pod
	pod, err := template.Negotiate(key, r.Object.GetUid(), role, r.GetSpec(), func(pod *corev1.Pod) (err error) {
		end := n.createCalls.begin(r.Object.GetUid())
		created, err = n.pods.Create(ctx, pod, options)
		end(err)
		return err
	})
	if pod == nil {
		return &v1.Outcome{Reason: string(metav1.StatusReasonInvalid), Message: err.Error(), Final: true}, nil
	}
	if err == nil && len(options.DryRun) > 0 {
		return nil, nil
	}
	if err == nil {
		n.metrics.created.Inc()
		n.Logger.InfoContext(ctx, "created a pod", "namespace", pod.Namespace, "pod", pod.Name)
		return &v1.Outcome{PodUid: string(created.UID)}, nil
	}
	refusal, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered {
		return nil, kube.Explain(n.Kube, "create pod "+pod.Name, err)
	}

	// Admission runs before the check for a duplicate, so a pod that an earlier try made can be refused for the quota that it holds itself.
	existing, err := n.pods.Get(ctx, pod.Name, metav1.GetOptions{})
	switch {
	case err == nil && sameRequest(existing, pod):
		return &v1.Outcome{PodUid: string(existing.UID)}, nil
	case err != nil && (!apierrors.IsNotFound(err) || apierrors.IsAlreadyExists(refusal)):
		return nil, kube.Explain(n.Kube, "get pod "+pod.Name, err)
	default:
		outcome := refused(refusal)
		outcome.Final = outcome.GetFinal() || role != v1.RoleWorkload && n.ownWorkloadFillsQuota(ctx, key, r, outcome)
		if len(options.DryRun) == 0 && refusal.ErrStatus.Code >= http.StatusInternalServerError {
			return outcome, nil // The create may still take effect, so the request keeps its turn.
		}
		return outcome, n.releaseUnusedTurn(ctx, key, r, role)
	}
}

func sameRequest(a, b *corev1.Pod) bool {
	return a.Labels[observe.LabelRequest] == b.Labels[observe.LabelRequest] && a.Labels[observe.LabelSandbox] == b.Labels[observe.LabelSandbox]
}

// refused marks a refusal as final only when retrying cannot help. An unrecognised one is retried.
func refused(refusal *apierrors.StatusError) *v1.Outcome {
	outcome := &v1.Outcome{
		Reason:  string(refusal.ErrStatus.Reason),
		Message: fmt.Sprintf("%.*s", maxRefusalRunes, observe.Mask(refusal.Error())),
	}
	blocker := diagnose.Explain(diagnose.Message{Reason: outcome.GetReason(), Text: outcome.GetMessage(), Stage: diagnose.Admission})
	outcome.Final = blocker.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION ||
		apierrors.IsInvalid(refusal) || apierrors.IsNotFound(refusal) || apierrors.IsAlreadyExists(refusal) ||
		apierrors.HasStatusCause(refusal, corev1.NamespaceTerminatingCause)
	return outcome
}
