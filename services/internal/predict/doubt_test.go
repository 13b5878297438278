package predict_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/manifest"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/predict"
	"github.com/sandwatch/sandwatch/services/internal/testutil/predicttest"
)

const (
	coldPool = `{kind: SandboxTemplate, metadata: {name: t}, spec: {podTemplate: {spec: {containers: [{name: a, image: theirs}]}}}}
{kind: SandboxWarmPool, metadata: {name: p}, spec: {sandboxTemplateRef: {name: t}}}
`
	readyPool = `{kind: SandboxWarmPool, metadata: {name: p}, spec: {sandboxTemplateRef: {name: t}}, status: {readyReplicas: 1}}
`
)

func claimOf(metadata, spec string) string {
	return "{apiVersion: extensions.agents.x-k8s.io/v1beta1, kind: SandboxClaim, metadata: {" + metadata + "}, spec: {warmPoolRef: {name: p}, " + spec + "}}"
}

func prediction(t *testing.T, p predict.Predictor, text string) *storev1.Prediction {
	t.Helper()
	parsed, err := manifest.Parse([]byte(text))
	require.NoError(t, err)
	answer, err := p.Predict(&storev1.Candidate{Key: key, Objects: parsed.Objects}, now)
	require.NoError(t, err)
	return answer
}

func TestAnAnswerIsNoSurerThanWhatWasWeighed(t *testing.T) {
	fullOf := func(resource string) string {
		return "{kind: ResourceQuota, metadata: {name: q}, status: {hard: {count/" + resource + ": 0}}}"
	}
	for name, c := range map[string]struct{ cluster, manifest, want, says string }{
		"the file brings the defaults":  {quota, pod(asking("")) + "\n---\n{apiVersion: v1, kind: LimitRange}", "unknown: quota_needs_limits", "The manifest's LimitRange may change that."},
		"the file raises the quota":     {quota, pod(asking("cpu: 9")) + "\n---\n{apiVersion: v1, kind: ResourceQuota}", "unknown: quota_exceeded", ""},
		"the file brings a node pool":   {"", pod(asking("cpu: 5")) + "\n---\n{apiVersion: karpenter.sh/v1, kind: NodePool}", "unknown: insufficient_cpu", ""},
		"the file brings only a Secret": {"", pod(asking("cpu: 5")) + "\n---\n{apiVersion: v1, kind: Secret}", "needs action: insufficient_cpu", ""},
		"a volume that is brand new": {
			"{kind: PersistentVolume, metadata: {name: v}, spec: {storageClassName: manual, capacity: {storage: 1Gi}}, status: {phase: Pending}}",
			withVolume("storageClassName: manual, "), "progressing", "",
		},
		"a scheduling gate": {"", pod(asking("") + ", schedulingGates: [{name: example.com/hold}]"), "unknown: scheduling_gated", "example.com/hold"},
		"a Job of no pods": {
			"", "{apiVersion: batch/v1, kind: Job, metadata: {name: box}, spec: {parallelism: 0, template: {spec: {restartPolicy: Never, " + asking("") + "}}}}",
			"progressing", "It is suspended",
		},
		"a warm claim":                     {readyPool, claimOf("name: box", ""), "progressing", "has a sandbox ready"},
		"a warm claim with a bad name":     {readyPool, claimOf("name: Box", ""), "needs action: pod_invalid", "lower-case"},
		"a warm claim over a quota":        {readyPool + fullOf("sandboxclaims.extensions.agents.x-k8s.io"), claimOf("name: box", ""), "needs action: quota_exceeded", ""},
		"a warm claim makes no Sandbox":    {readyPool + fullOf("sandboxes.agents.x-k8s.io"), claimOf("name: box", ""), "progressing", ""},
		"a cold claim's Sandbox is denied": {coldPool + fullOf("sandboxes.agents.x-k8s.io"), claimOf("name: box", ""), "needs action: quota_exceeded", ""},
		"a claim's labels for its pod":     {readyPool, claimOf("name: box", "additionalPodMetadata: {labels: {team: a}}"), "progressing", "additionalPodMetadata"},
	} {
		t.Run(name, func(t *testing.T) {
			status := predictManifest(t, predicttest.New(t, base+c.cluster), c.manifest)
			assert.Equal(t, c.want, gist(status), status)
			assert.Contains(t, status.String(), c.says)
		})
	}
}

func TestSeveralPodsAreSaidToBeWeighedOneAtATime(t *testing.T) {
	tried := func(role string) *storev1.TriedPod {
		return &storev1.TriedPod{Role: role, Admitted: true, Pod: []byte(`{"metadata": {"name": "` + role + `"}, "spec": {"containers": [{"name": "a", "image": "a", "resources": {"requests": {"cpu": "3"}}}]}}`)}
	}
	answer, err := predicttest.New(t, base).Predict(&storev1.Candidate{
		Key: key, Spec: &v1.SandboxSpec{Image: "a"}, DryRun: &storev1.DryRun{Pods: []*storev1.TriedPod{tried("workload"), tried("supervisor")}},
	}, now)
	require.NoError(t, err)
	assert.Contains(t, answer.String(), "room for all of its 2 pods at once")
}

func TestAnotherSandboxsPullCountsOnlyIfThisOneWouldPullAlike(t *testing.T) {
	for name, c := range map[string]struct{ cause, spec, want string }{
		"the same short name":     {diagnose.CauseImageShortName, "containers: [{name: a, image: alpine}]", "needs action: image_short_name"},
		"the full name, as told":  {diagnose.CauseImageShortName, "containers: [{name: a, image: docker.io/library/alpine}]", "progressing"},
		"perhaps another node":    {diagnose.CauseImagePlatform, "containers: [{name: a, image: alpine}]", "unknown: image_platform"},
		"loaded onto the node":    {diagnose.CauseImageNotFound, "containers: [{name: a, image: alpine, imagePullPolicy: Never}]", "progressing"},
		"an account with secrets": {diagnose.CauseImageUnauthorized, "serviceAccountName: puller, containers: [{name: a, image: alpine}]", "unknown: image_unauthorized"},
	} {
		failure := diagnose.Describe(c.cause, "", "")
		failure.Image = "alpine"
		answer, pulls := prediction(t, predicttest.New(t, base), pod(c.spec)), predict.Pulls{}
		pulls.Learn(&v1.Sandbox{CreatedAt: timestamppb.New(now), Blockers: []*v1.Blocker{failure}})
		pulls.Judge(answer.GetSandbox(), answer.GetHasPullSecrets(), now)
		assert.Equal(t, c.want, gist(answer.GetSandbox()), name)
	}
}

func TestALabelOpensNoNamespaceThatOnlyAWildcardTrusts(t *testing.T) {
	const labels = "name: box, labels: {id: a, owner: mine}"
	answer := func(trusted, cluster, text string) string {
		p := predicttest.New(t, cluster)
		var err error
		p.Observer, err = observe.New(observe.DefaultCluster, []observe.Profile{{Name: "own", IDLabel: "id", WorkspaceLabel: "owner", TrustedNamespaces: []string{trusted}}})
		require.NoError(t, err)
		return prediction(t, p, text).String()
	}
	_, nodes, _ := strings.Cut(base, "\n")
	labelled := strings.Replace(pod(asking("cpu: 2")), "name: box", labels, 1)
	for _, text := range []string{labelled, claimOf(labels, "")} {
		for _, trusted := range []string{"*", "te*"} {
			assert.Equal(t, answer(trusted, nodes, text), answer(trusted, base+quota+coldPool, text))
		}
	}
	assert.Contains(t, answer("team", base+quota, labelled), "has 1 of 8 left", "a profile that names the namespace means it for every workspace")
}

func TestOnlyASandboxThatWouldStartAsOthersDidHasALikeness(t *testing.T) {
	likeness := func(cluster, text string) *storev1.Likeness {
		return prediction(t, predicttest.New(t, base+cluster), text).GetLikeness()
	}
	assert.NotNil(t, likeness(quota, pod(asking("cpu: 2"))))
	assert.Nil(t, likeness(quota, pod(asking("cpu: 5"))), "after the quota, no node would take it")
	assert.Nil(t, likeness(readyPool, claimOf("name: box", "")), "a warm sandbox has started already")
}

func TestAPodThatNoAPIServerWouldTakeStillGetsAnAnswer(t *testing.T) {
	const required = ", affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "
	specs := []string{
		"", "containers: [null]", asking("cpu: 9e99"), asking("memory: 8E") + ", resources: {}", asking("") + ", tolerations: [null, {operator: Gt}]",
		asking("") + ", volumes: [null, {ephemeral: {}}, {ephemeral: {volumeClaimTemplate: {}}}, {persistentVolumeClaim: {}}]",
		asking("") + required + "[]}}}", asking("") + required + "[null]}}}",
	}
	for _, rule := range []string{"operator: Gt", "operator: Lt, values: [x]", "operator: In", "operator: NotIn", "operator: near"} {
		specs = append(specs, asking("cpu: 5")+required+"[{matchExpressions: [{key: a, "+rule+"}]}]}}}", asking("cpu: 5")+required+"[{matchFields: [{"+rule+"}]}]}}}")
	}
	p := predicttest.New(t, base+queues+clusterQueue("cq", "namespaceSelector: {}", 9, 0)+nodePool("requirements: [{key: a, operator: In, values: ['1']}]"))
	for _, spec := range specs {
		for _, text := range []string{pod(spec), strings.Replace(pod(spec), "name: box", "name: box, labels: {kueue.x-k8s.io/queue-name: q}", 1)} {
			assert.NotZero(t, predictManifest(t, p, text).GetVerdict(), text)
		}
	}
}
