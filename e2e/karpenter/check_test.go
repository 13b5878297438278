//go:build karpenter

package karpenter_test

import (
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/addon"
	"github.com/sandwatch/sandwatch/e2e/cluster"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// roundTime spreads a case's pods out, so that their checks meet no node, nodes on their way, and nodes in use.
const roundTime = 3 * time.Second

func (o *oracle) checkAndCreate() *addon.Predictions {
	const marker = "marker"
	o.Create("karpenter.sh/v1", "NodePool", metav1.ObjectMeta{Name: marker}, cluster.Object{"spec": cluster.Object{
		"template": cluster.Object{"metadata": cluster.Object{"labels": ownLabels(marker)}, "spec": cluster.Object{
			"nodeClassRef": cluster.Object{"group": "karpenter.kwok.sh", "kind": "KWOKNodeClass", "name": "working"},
			"requirements": requirementsFor(allTypes), "taints": []corev1.Taint{ownTaint(marker)},
		}},
	}})
	o.Kubectl("wait", "--for", "condition=Ready", "nodepool/"+marker, "--timeout", "2m")
	predictions := addon.NewPredictions(o.t, o.Env)
	labels, spec := (&randomPod{name: marker, selector: ownLabels(marker), tolerations: []corev1.Toleration{tolerate(ownTaint(marker))}}).manifest()
	predictions.Await(labels, spec, func(s *v1.Sandbox) bool { return !needsAction(s) })

	for round := range podsPerCase {
		for i := round; i < len(o.pods); i += podsPerCase {
			labels, spec := o.pods[i].manifest()
			predictions.Ask(o.pods[i].name, labels, spec)
			o.pods[i].create(o.Env)
			// Nodes come and pods are placed meanwhile, which changedBack must know of.
			if time.Since(o.lookedAt) > lookInterval {
				o.look(false)
			}
		}
		o.run(false, roundTime, func() bool { return false })
	}
	o.lastChange = time.Now()
	return predictions
}
