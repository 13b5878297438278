//go:build kueue

package kueue_test

import (
	"time"

	"github.com/sandwatch/sandwatch/e2e/addon"
	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// roundTime lets Kueue decide on one pod of each case, so that the next one's check has them before it.
const roundTime = 3 * time.Second

// checkAndCreate asks of each pod with the default scheduler, since "unknown" is all that can be said for another.
// There are nodes for any pod, so that only its queue decides.
func (o *oracle) checkAndCreate() *addon.Predictions {
	for _, zone := range []string{"east", "west"} {
		cluster.Exclusive{Client: o.Client}.AddNode(cluster.Node{
			Name: zone, Labels: map[string]string{"zone": zone}, Size: cluster.Resources{"cpu": "64", "memory": "256Gi", gpu: "8"},
		})
	}
	create(o.t, o.Env, "ClusterQueue", "clusterqueues", "", "marker", cluster.Object{"spec": cluster.Object{
		"namespaceSelector": cluster.Object{},
		"resourceGroups": []cluster.Object{{"coveredResources": []string{gpu}, "flavors": []cluster.Object{
			{"name": "gpu", "resources": []cluster.Object{{"name": gpu, "nominalQuota": "1"}}},
		}}},
	}})
	createLocalQueue(o.t, o.Env, "marker", "marker")
	o.Kubectl("wait", "--for", "condition=Active", "localqueue/marker", "--timeout", "2m")
	predictions := addon.NewPredictions(o.t, o.Env)
	labels, spec := (&randomPod{queue: "marker", size: cluster.Resources{gpu: "1"}, selector: map[string]string{"zone": "west"}}).manifest()
	predictions.Await(labels, spec, harness.Verdict(v1.Verdict_VERDICT_PROGRESSING))

	for round := range podsPerCase {
		for i := round; i < len(o.pods); i += podsPerCase {
			labels, spec := o.pods[i].manifest()
			predictions.Ask(o.pods[i].name, labels, spec)
			o.pods[i].create(o.Env)
		}
		time.Sleep(roundTime)
	}
	return predictions
}
