package provisioner

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/manifest"
	"github.com/sandwatch/sandwatch/services/internal/predict"
	"github.com/sandwatch/sandwatch/services/internal/request"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

// dryRunTimeout is less than a gateway waits, so that a slow webhook costs only its own say.
const dryRunTimeout = 3 * time.Second

// keepListening starts to answer checks once NATS has been given the permissions for them.
func (p *provisioner) keepListening(ctx context.Context) {
	for service.Sleep(ctx, time.Second) {
		p.checks.Listen(true)
	}
}

// tryPods builds the pods that a request would get, and has the API server admit them in a dry run.
// That stores nothing and charges no quota.
func (p *provisioner) tryPods(ctx context.Context, candidate *storev1.Candidate) (*storev1.DryRun, error) {
	result := &storev1.DryRun{Templates: slices.Sorted(maps.Keys(p.Templates))}
	template, known := p.Templates[cmp.Or(candidate.GetSpec().GetTemplate(), request.Default)]
	if !known {
		return result, nil
	}
	ctx, cancel := context.WithTimeout(ctx, dryRunTimeout)
	defer cancel()
	for _, role := range template.Roles() {
		var admitted *corev1.Pod
		pod, err := template.Negotiate(candidate.GetKey(), predict.RequestID, role, candidate.GetSpec(), func(pod *corev1.Pod) (err error) {
			admitted, err = p.namespaces[pod.Namespace].dryRuns.Create(ctx, pod, dryRun)
			return err
		})
		tried := &storev1.TriedPod{Role: role, Admitted: err == nil}
		switch refusal, answered := errors.AsType[*apierrors.StatusError](err); {
		case pod == nil:
			return nil, err
		case err == nil:
			pod = admitted
		case answered && !apierrors.IsAlreadyExists(err) && !apierrors.IsTimeout(err) && !apierrors.IsTooManyRequests(err):
			tried.Refusal = refused(refusal)
		}
		if tried.Pod, err = manifest.EncodePod(pod); err != nil {
			return nil, err
		}
		result.Pods = append(result.Pods, tried)
	}
	return result, nil
}
