package predict_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/manifest"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/predict"
	"github.com/sandwatch/sandwatch/services/internal/testutil/predicttest"
	"github.com/sandwatch/sandwatch/services/internal/text/enum"
)

var (
	now = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	key = &v1.SandboxKey{Cluster: "default", Namespace: "team", Id: "box"}
)

const (
	base = `{kind: Namespace, metadata: {name: team}}
{kind: Node, metadata: {name: small}, status: {allocatable: {cpu: 4, memory: 8Gi, pods: 10}}}
`
	sandboxed = `{kind: Node, metadata: {name: big}, spec: {taints: [{key: sandbox, effect: NoSchedule}]}, status: {allocatable: {cpu: 64, memory: 8Gi, pods: 10}}}
{kind: RuntimeClass, metadata: {name: gvisor}, overhead: {podFixed: {cpu: 1}}, scheduling: {tolerations: [{key: sandbox, operator: Exists}]}}
`
	gpuNode = `{kind: Node, metadata: {name: gpu}, spec: {taints: [{key: nvidia.com/gpu, effect: NoSchedule}]}, status: {allocatable: {nvidia.com/gpu: 1, pods: 10}}}`
	queues  = `{kind: LocalQueue, metadata: {name: q}, spec: {clusterQueue: cq}}
{kind: ResourceFlavor, metadata: {name: f}}
`
	quota = `{kind: ResourceQuota, metadata: {name: q}, status: {hard: {requests.cpu: 8}, used: {requests.cpu: 7}}}
`
)

func pod(spec string) string {
	return "{apiVersion: v1, kind: Pod, metadata: {name: box}, spec: {" + spec + "}}"
}

func asking(requests string) string {
	return "containers: [{name: a, image: alpine, resources: {limits: {" + requests + "}}}]"
}

func queued(queue, cpu string) string {
	return strings.Replace(pod(asking("cpu: "+cpu)), "name: box", "name: box, labels: {kueue.x-k8s.io/queue-name: "+queue+"}", 1)
}

func clusterQueue(name, spec string, nominal, reserved int) string {
	return fmt.Sprintf("{kind: ClusterQueue, metadata: {name: %s}, spec: {%s, resourceGroups: [{coveredResources: [cpu], flavors: [{name: f, resources: [{name: cpu, nominalQuota: %d}]}]}]},"+
		" status: {flavorsReservation: [{name: f, resources: [{name: cpu, total: %d}]}]}}\n", name, spec, nominal, reserved)
}

func withVolume(class string) string {
	return pod(asking("") + ", volumes: [{name: v, ephemeral: {volumeClaimTemplate: {spec: {" + class + "resources: {requests: {storage: 1Gi}}}}}}]")
}

func nodePool(template string) string {
	return "{kind: NodePool, metadata: {name: p}, spec: {template: {spec: {" + template + "}}}, status: {conditions: [{type: Ready, status: 'True'}]}}"
}

func predictManifest(t *testing.T, p predict.Predictor, text string) *v1.Sandbox {
	t.Helper()
	parsed, err := manifest.Parse([]byte(text))
	require.NoError(t, err)
	answer, err := p.Predict(&storev1.Candidate{Key: key, Objects: parsed.Objects}, now)
	require.NoError(t, err)
	return answer.GetSandbox()
}

func gist(status *v1.Sandbox) string {
	if len(status.GetBlockers()) == 0 {
		return enum.Words(status.GetVerdict())
	}
	return enum.Words(status.GetVerdict()) + ": " + diagnose.MainCause(status.GetBlockers()[0])
}

func TestPredictions(t *testing.T) {
	const (
		everyNamespace = "namespaceSelector: {}"
		claim          = "{apiVersion: extensions.agents.x-k8s.io/v1beta1, kind: SandboxClaim, metadata: {name: box}, spec: {warmPoolRef: {name: p}}}"
		template       = "{kind: SandboxTemplate, metadata: {name: t}, spec: {podTemplate: {spec: {containers: [{name: a, image: a, resources: {requests: {cpu: 9}}}]}}}}\n"
	)
	for name, c := range map[string]struct {
		cluster, manifest, want string
		forbidden               *observe.Kind
		// says is in the status somewhere.
		says string
	}{
		"it fits":        {"", pod(asking("cpu: 4")), "progressing", nil, "No profile matches it"},
		"too large":      {"", pod(asking("cpu: 5")), "needs action: insufficient_cpu", nil, "the largest node it may use offers 4"},
		"busy":           {"{kind: Pod, metadata: {name: o}, spec: {nodeName: small, " + strings.Replace(asking("cpu: 3"), "limits", "requests", 1) + "}}", pod(asking("cpu: 2")), "waiting: insufficient_cpu", nil, "To start now"},
		"unread nodes":   {"", pod(asking("cpu: 5")), "unknown: unknown", observe.Nodes, "The nodes: it may not read nodes"},
		"a missing node": {"", pod(asking("") + ", nodeName: gone"), "needs action: node_selector", nil, ""},
		"pod affinity":   {"", pod(asking("") + ", affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: a}]}}"), "unknown: pod_affinity", nil, ""},
		"a GPU's taint, which many clusters tolerate": {gpuNode, pod(asking("nvidia.com/gpu: 1")), "unknown: insufficient_gpu", nil, "Many clusters"},
		"a pool that may suit":                        {nodePool(""), pod(asking("cpu: 5")), "unknown: insufficient_cpu", nil, "only of a pod that exists"},
		"a pool that is tainted":                      {nodePool("taints: [{key: a, effect: NoSchedule}]"), pod(asking("cpu: 5")), "needs action: scale_up_refused", nil, ""},

		"a class's toleration": {sandboxed, pod(asking("cpu: 63") + ", runtimeClassName: gvisor"), "progressing", nil, ""},
		"a class's overhead":   {sandboxed, pod(asking("cpu: 64") + ", runtimeClassName: gvisor"), "needs action: insufficient_cpu", nil, "overhead"},
		"an unread class":      {sandboxed, pod(asking("cpu: 63") + ", runtimeClassName: gvisor"), "progressing", observe.RuntimeClasses, "may not read runtimeclasses"},
		"a missing class":      {"", pod(asking("") + ", runtimeClassName: kata"), "needs action: runtime_class_missing", nil, "kata"},
		"a class in the file":  {"", pod(asking("")+", runtimeClassName: kata") + "\n---\n{apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: kata}}", "progressing", nil, ""},
		"no such resource":     {"", pod(asking("gpu: 1")), "needs action: pod_invalid", nil, "nvidia.com/gpu"},
		"a Job that restarts":  {"", "{apiVersion: batch/v1, kind: Job, metadata: {name: box}, spec: {template: {spec: {" + asking("") + "}}}}", "needs action: pod_invalid", nil, "restartPolicy"},

		"over a LimitRange": {"{kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, max: {cpu: 1}}]}}", pod(asking("cpu: 2")), "needs action: limit_range", nil, "the most allowed is 1"},
		"defaults that differ": {
			"{kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, defaultRequest: {cpu: 5}}]}}\n{kind: LimitRange, metadata: {name: b}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1}}]}}",
			pod(asking("")), "unknown: insufficient_cpu", nil, "Several LimitRanges",
		},
		"a quota in use":               {quota, pod(asking("cpu: 2")), "waiting: quota_exceeded", nil, "has 1 of 8 left"},
		"a quota in use, and no node":  {quota, pod(asking("cpu: 5")), "waiting: quota_exceeded", nil, "Once the quota has room, it would need action."},
		"over a quota":                 {quota, pod(asking("cpu: 9")), "needs action: quota_exceeded", nil, "the whole quota is 8"},
		"no size under a quota":        {quota, pod(asking("")), "needs action: quota_needs_limits", nil, "Every container needs requests.cpu."},
		"no size, and unread defaults": {quota, pod(asking("")), "progressing", observe.LimitRanges, "may not read limitranges"},
		"a quota on the default priority": {
			"{kind: PriorityClass, metadata: {name: low}, globalDefault: true}\n" +
				"{kind: ResourceQuota, metadata: {name: q}, spec: {scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: In, values: [low]}]}}, status: {hard: {pods: 0}}}",
			pod(asking("")), "needs action: quota_exceeded", nil, "",
		},

		"no default StorageClass": {"", withVolume(""), "needs action: volume_unbound", nil, "has no StorageClass"},
		"a default StorageClass":  {"{kind: StorageClass, metadata: {name: s, annotations: {storageclass.kubernetes.io/is-default-class: 'true'}}}", withVolume(""), "progressing", nil, "its volumes"},
		"a volume made by hand":   {"{kind: PersistentVolume, metadata: {name: v}, spec: {storageClassName: manual, capacity: {storage: 1Gi}}}", withVolume("storageClassName: manual, "), "progressing", nil, ""},
		"unread volumes":          {"", withVolume("storageClassName: manual, "), "unknown: volume_unbound", observe.PersistentVolumes, "made by hand"},
		"a missing volume claim":  {"", pod(asking("") + ", volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"), "needs action: volume_unbound", nil, "does not exist"},
		"a bound volume claim":    {"{kind: PersistentVolumeClaim, metadata: {name: data}, status: {phase: Bound}}", pod(asking("") + ", volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]"), "progressing", nil, ""},

		"a missing queue":         {"", queued("q", "1"), "needs action: queue_refused", nil, "The queue q does not exist"},
		"an unread queue":         {"", queued("q", "1"), "unknown: queued", observe.LocalQueues, ""},
		"a queue with room":       {queues + clusterQueue("cq", everyNamespace, 4, 3), queued("q", "1"), "progressing", nil, ""},
		"admitted, and too large": {queues + clusterQueue("cq", everyNamespace, 9, 0), queued("q", "5"), "needs action: insufficient_cpu", nil, ""},
		"a full queue":            {queues + clusterQueue("cq", everyNamespace, 4, 3), queued("q", "2"), "waiting: queued", nil, "no quota to spare"},
		"too large for a queue":   {queues + clusterQueue("cq", everyNamespace, 2, 0), queued("q", "3"), "needs action: queue_refused", nil, "can give at most 2"},
		"another's queue":         {queues + clusterQueue("cq", "namespaceSelector: {matchLabels: {a: b}}", 4, 0), queued("q", "1"), "needs action: queue_refused", nil, "from this namespace"},
		"borrowing":               {queues + clusterQueue("cq", everyNamespace+", cohortName: c", 2, 2) + clusterQueue("o", "cohortName: c", 4, 2), queued("q", "2"), "progressing", nil, ""},
		"nothing left to borrow":  {queues + clusterQueue("cq", everyNamespace+", cohortName: c", 2, 0) + clusterQueue("o", "cohortName: c", 4, 5), queued("q", "2"), "waiting: queued", nil, ""},

		"a warm sandbox": {template + "{kind: SandboxWarmPool, metadata: {name: p}, spec: {sandboxTemplateRef: {name: t}}, status: {readyReplicas: 1}}", claim, "progressing", nil, "has a sandbox ready"},
		"a cold start":   {template + "{kind: SandboxWarmPool, metadata: {name: p}, spec: {sandboxTemplateRef: {name: t}}}", claim, "needs action: insufficient_cpu", nil, ""},
		"an unread pool": {"", claim, "unknown: unknown", observe.WarmPoolsForCheck, ""},
	} {
		t.Run(name, func(t *testing.T) {
			status := predictManifest(t, predicttest.New(t, base+c.cluster, c.forbidden), c.manifest)

			assert.Equal(t, c.want, gist(status), status)
			assert.Contains(t, status.String(), c.says)
			assert.True(t, status.GetPredicted())
			assert.Nil(t, status.GetScheduling())
			for _, blocker := range status.GetBlockers() {
				assert.Empty(t, blocker.GetReason()+blocker.GetMessage(), "Kubernetes has said nothing")
				assert.NotRegexp(t, `message|named|has not yet`, fmt.Sprint(blocker.GetExplanation(), blocker.GetAdvice()))
			}
		})
	}
}

func TestANamespaceThatDoesNotExistNeedsAction(t *testing.T) {
	_, nodes, _ := strings.Cut(base, "\n")
	assert.Equal(t, "needs action: namespace_missing", gist(predictManifest(t, predicttest.New(t, nodes), pod(asking("")))))
}

func TestATenantOfASharedNamespaceCannotLookForAnothersVolumeClaim(t *testing.T) {
	answer := func(cluster string) string {
		parsed, err := manifest.Parse([]byte(strings.Replace(pod(asking("")+", volumes: [{name: v, persistentVolumeClaim: {claimName: theirs}}]"),
			"name: box", "name: box, labels: {openshell.ai/managed-by: openshell, openshell.ai/sandbox-id: a, openshell.ai/sandbox-workspace: mine}", 1)))
		require.NoError(t, err)
		shared := &v1.SandboxKey{Namespace: "openshell"}
		prediction, err := predicttest.New(t, base+cluster, observe.Namespaces).Predict(&storev1.Candidate{Key: shared, Objects: parsed.Objects}, now)
		require.NoError(t, err)
		return prediction.String()
	}
	assert.Contains(t, answer(""), "other workspaces share the namespace")
	assert.Equal(t, answer(""), answer("{kind: PersistentVolumeClaim, metadata: {name: theirs}, status: {phase: Lost}}"))
}

func TestAPredictionHasTheShapeOfThePodThatItWouldBeSoThatItsEstimateIsFromLikeOnes(t *testing.T) {
	predictor := predicttest.New(t, base)
	parsed, err := manifest.Parse([]byte(pod(asking("cpu: 2"))))
	require.NoError(t, err)
	answer, err := predictor.Predict(&storev1.Candidate{Key: key, Objects: parsed.Objects}, now)
	require.NoError(t, err)

	created := &corev1.Pod{}
	require.NoError(t, yaml.Unmarshal([]byte(pod("containers: [{name: a, resources: {requests: {cpu: 2}}}], "+
		"tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300}]")), created))
	assert.Equal(t, predictor.Observer.AnyPod(created, now).GetPod().GetShape(), answer.GetLikeness().GetShape())
}

func TestThePlainPodGivesWayToTheNamespaceAsAProvisionersWould(t *testing.T) {
	for _, rules := range []string{
		"{kind: ResourceQuota, metadata: {name: q}, status: {hard: {limits.cpu: 1, limits.memory: 1Gi}}}",
		"{kind: LimitRange, metadata: {name: l}, spec: {limits: [{type: Container, min: {cpu: 1, memory: 1Gi}, defaultRequest: {cpu: 1, memory: 1Gi}}]}}",
	} {
		answer, err := predicttest.New(t, base+rules).Predict(&storev1.Candidate{Key: key, Spec: &v1.SandboxSpec{Image: "alpine"}}, now)
		require.NoError(t, err)
		assert.Equal(t, "progressing", gist(answer.GetSandbox()), rules)
		assert.Contains(t, answer.GetSandbox().GetNotChecked()[0], "one plain pod is assumed")
	}
}

func TestTemplatesBeyondANamespacesShareAreNotCheckedAndNeverMissing(t *testing.T) {
	objects := base + "{kind: SandboxWarmPool, metadata: {name: p}, spec: {sandboxTemplateRef: {name: t3}}}"
	for i := range 4 {
		objects += fmt.Sprintf("\n{kind: SandboxTemplate, metadata: {name: t%d}, spec: {podTemplate: {spec: {hostname: %s}}}}", i, strings.Repeat("x", 100<<10))
	}
	status := predictManifest(t, predicttest.New(t, objects), "{apiVersion: extensions.agents.x-k8s.io/v1beta1, kind: SandboxClaim, metadata: {name: box}, spec: {warmPoolRef: {name: p}}}")
	assert.Equal(t, "unknown: unknown", gist(status))
	assert.Contains(t, status.String(), "too large for Sandwatch to keep")
}

func TestAnImageIsJudgedByItsNewestPull(t *testing.T) {
	at := func(minutes int) *timestamppb.Timestamp {
		return timestamppb.New(now.Add(-time.Duration(minutes) * time.Minute))
	}
	failure := diagnose.Describe(diagnose.CauseImageUnauthorized, "ErrImagePull", "denied")
	failure.Image = "docker.io/library/alpine:latest"
	failing := &v1.Sandbox{CreatedAt: at(5), Blockers: []*v1.Blocker{failure}}
	ended := &v1.Sandbox{CreatedAt: at(5), EndedAt: at(4), Blockers: []*v1.Blocker{failure}}
	pulled := func(image string, minutes int) *v1.Sandbox {
		return &v1.Sandbox{CreatedAt: at(minutes), Pods: []*v1.Pod{{Images: []*v1.Image{{Reference: image, Digest: "sha256:1"}}}}}
	}
	for name, c := range map[string]struct {
		image, want string
		secrets     bool
		history     []*v1.Sandbox
	}{
		"still failing":       {"alpine", "needs action: image_unauthorized", false, []*v1.Sandbox{failing, pulled("alpine", 6)}},
		"with a pull secret":  {"alpine", "unknown: image_unauthorized", true, []*v1.Sandbox{failing}},
		"failed before":       {"alpine", "unknown: image_unauthorized", false, []*v1.Sandbox{ended}},
		"pulled since":        {"alpine", "progressing", false, []*v1.Sandbox{failing, pulled("alpine", 4)}},
		"another tag":         {"alpine:3", "progressing", false, []*v1.Sandbox{failing}},
		"Podman's":            {"localhost/a", "unknown: image_localhost_registry", false, nil},
		"Podman's, and there": {"localhost/a", "progressing", false, []*v1.Sandbox{pulled("localhost/a", 9)}},
	} {
		status, pulls := predictManifest(t, predicttest.New(t, base), pod("containers: [{name: a, image: '"+c.image+"'}]")), predict.Pulls{}
		for _, other := range c.history {
			pulls.Learn(other)
		}
		pulls.Judge(status, c.secrets, now)
		assert.Equal(t, c.want, gist(status), name)
		assert.NotContains(t, status.String(), "ErrImagePull", name)
		assert.Equal(t, name == "still failing", strings.Contains(status.String(), "rests on that sandbox's last attempt"), name)
	}
}
