package predict_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sandwatch/sandwatch/services/internal/testutil/predicttest"
)

func TestAWorkloadPriorityClassMayPutItAnywhereInLine(t *testing.T) {
	stuckHead := func(priority int) string {
		return clusterQueue("cq", "namespaceSelector: {}, queueingStrategy: StrictFIFO", 4, 0) + fmt.Sprintf(
			`{kind: Workload, metadata: {name: w}, spec: {queueName: q, priority: %d, podSets: [{count: 1, template: {spec: {%s}}}]}, `+
				`status: {conditions: [{type: QuotaReserved, status: "False", reason: Pending, message: "couldn't assign flavors"}]}}`, priority, asking("cpu: 9"))
	}
	const labels = "labels: {kueue.x-k8s.io/priority-class: high, kueue.x-k8s.io/queue-name: q}"
	ranked := func(cpu string) string {
		return strings.Replace(pod(asking("cpu: "+cpu)), "name: box", "name: box, "+labels, 1)
	}
	job := "{apiVersion: batch/v1, kind: Job, metadata: {name: box, " + labels + "}, spec: {template: {spec: {restartPolicy: Never, " + asking("cpu: 1") + "}}}}"
	for name, c := range map[string]struct{ cluster, manifest, want string }{
		"no class, behind the head": {stuckHead(0), queued("q", "1"), "needs action: queue_refused"},
		"no class, before the head": {stuckHead(-1), queued("q", "1"), "progressing"},
		"it may pass the head":      {stuckHead(0), ranked("1"), "unknown: queue_refused"},
		"it may not":                {stuckHead(-1), ranked("1"), "unknown: queue_refused"},
		"a Job's class":             {stuckHead(0), job, "unknown: queue_refused"},
		"too large anywhere":        {stuckHead(0), ranked("5"), "needs action: queue_refused"},
		"nobody in line":            {clusterQueue("cq", "namespaceSelector: {}", 4, 0), ranked("1"), "progressing"},
	} {
		assert.Equal(t, c.want, gist(predictManifest(t, predicttest.New(t, base+queues+c.cluster), c.manifest)), name)
	}
}
