package observe_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/services/internal/observe"
)

func TestAKindIsWatchedOnlyIfAProfileAsksForIt(t *testing.T) {
	for profiles, want := range map[string]string{
		`[]`:                                    "",
		`[{name: jupyterhub}]`:                  "",
		`[{name: coder}]`:                       "deployments replicasets",
		`[{name: coder, controllers: []}]`:      "",
		`[{name: coder, selector: app=my-own}]`: "",
		`[{name: a, idLabel: a, controllers: [Job, StatefulSet]}, {name: agent-sandbox, warmPools: true}]`: "statefulsets jobs sandboxwarmpools",
	} {
		var got []string
		for _, kind := range observer(t, profiles).Kinds() {
			if kind.OptIn != "" {
				got = append(got, kind.Resource)
			}
		}
		assert.Equal(t, want, strings.Join(got, " "), profiles)
	}
}

func TestAnOptInProfileAppliesOnlyIfItIsNamed(t *testing.T) {
	// Each want is id, name, workspace and main container.
	for profile, c := range map[string]struct{ metadata, want string }{
		"jupyterhub": {`name: jupyter-ada, namespace: jhub, labels: {component: singleuser-server, hub.jupyter.org/username: ada}`, "jupyter-ada  ada notebook"},
		"coder": {`name: coder-1-abc-x, namespace: coder, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: coder-1-abc, controller: true}],
			labels: {app.kubernetes.io/name: coder-workspace, com.coder.workspace.name: api, com.coder.user.username: ada, pod-template-hash: abc}`, "coder-1 api ada dev"},
	} {
		pod := parse[corev1.Pod](t, `{metadata: {`+strings.ReplaceAll(c.metadata, "\t", " ")+`}, spec: {containers: [{name: proxy}, {name: notebook}, {name: dev}]}}`)
		assert.Nil(t, observer(t, `[]`).Pod(pod, now), profile)
		assert.Nil(t, observer(t, `[{name: `+profile+`, idLabel: my-own}]`).Pod(pod, now), profile)

		fact := observer(t, `[{name: `+profile+`}]`).Pod(pod, now)
		identity := fact.GetPod().GetIdentity()
		assert.Equal(t, c.want, strings.Join([]string{fact.GetKey().GetId(), identity.GetName(), identity.GetWorkspace(), fact.GetPod().GetMainContainer()}, " "))
	}
}

func TestAPodJoinsOnlyAControllerThatItsProfileNames(t *testing.T) {
	o := observer(t, `[{name: a, selector: app=a, controllers: [Job, Deployment]}, {name: b, idLabel: box, controllers: [StatefulSet]}]`)
	for _, c := range []struct{ labels, owner, want string }{
		{"app: a", "apiVersion: batch/v1, kind: Job", "x-abc u"},
		{"app: a, pod-template-hash: abc", "apiVersion: apps/v1, kind: ReplicaSet", "x "},
		{"box: mine", "apiVersion: apps/v1, kind: StatefulSet", "mine u"},
		{"app: a", "apiVersion: apps/v1, kind: ReplicaSet", "p "},
		{"app: a", "apiVersion: apps/v1, kind: StatefulSet", "p "},
		{"app: a", "apiVersion: batch.volcano.sh/v1alpha1, kind: Job", "p "},
	} {
		fact := o.Pod(parse[corev1.Pod](t, fmt.Sprintf(`metadata: {name: p, labels: {%s}, ownerReferences: [{%s, name: x-abc, uid: u, controller: true}]}`, c.labels, c.owner)), now)
		assert.Equal(t, c.want, fact.GetKey().GetId()+" "+fact.GetObject().GetOwnerUid(), c)
	}
}

func TestAControllersPodSaysWhenItsDeletionBegan(t *testing.T) {
	fact := observer(t, `[{name: a, selector: app=a, controllers: [StatefulSet]}]`).Pod(parse[corev1.Pod](t, `metadata: {
  name: p, labels: {app: a}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: x, uid: u, controller: true}],
  deletionTimestamp: "2026-01-02T03:04:35Z", deletionGracePeriodSeconds: 30}`), now)
	assert.Equal(t, "2026-01-02 03:04:05 +0000 UTC", fact.GetPod().GetTerminatingSince().AsTime().String())
}

func TestAControllerIsKnownByItsTemplateAndKeepsNoSecrets(t *testing.T) {
	o := observer(t, `[{name: a, selector: app=a, controllers: [Job], nameLabel: name, workspaceLabel: team, trustedNamespaces: ["*"]}]`)
	const template = `spec: {template: {metadata: {labels: {app: a, team: mine}}, spec: {containers: [{name: c, image: i, args: [hunter2], env: [{name: A, value: hunter2}]}]}}}`

	fact := observe.Jobs.State(o, parse[batchv1.Job](t, `{metadata: {name: j, namespace: ns, labels: {name: shown, team: other}}, `+template+
		`, status: {conditions: [{type: Failed, status: "True", message: "password=hunter2"}]}}`), now)

	identity := fact.GetSandbox().GetIdentity()
	assert.Equal(t, []string{"j", "shown", "mine", "i"}, []string{fact.GetKey().GetId(), identity.GetName(), identity.GetWorkspace(), fact.GetSandbox().GetImage()})
	assert.NotContains(t, fact.String(), "hunter2")
	assert.Nil(t, observe.Jobs.State(o, parse[batchv1.Job](t, `metadata: {name: j, labels: {app: a}}`), now), "its pods would not match")
	assert.Nil(t, observe.Deployments.State(o, parse[appsv1.Deployment](t, template), now))
}
