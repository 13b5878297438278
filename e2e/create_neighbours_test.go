package e2e_test

import (
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// gatedAlone makes pods that never reach a node.
const gatedAlone = `
templates:
  default: {workload: {schedulingGates: [{name: example.com/never}]}}
`

// silentWebhook has the API server ask, about each new pod of the test's namespace, a webhook that does not answer.
// It returns how many pods it has been asked about, and a function after which it admits them.
func silentWebhook(t *testing.T, env *harness.Env) (asked func() int, mend func()) {
	var mu sync.Mutex
	pods, mended := map[string]bool{}, make(chan struct{})
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var review admissionv1.AdmissionReview
		if json.NewDecoder(r.Body).Decode(&review) != nil {
			return
		}
		review.Response = &admissionv1.AdmissionResponse{UID: review.Request.UID, Allowed: review.Request.Name != "probe"}
		if review.Response.Allowed {
			mu.Lock()
			pods[review.Request.Name] = true
			mu.Unlock()
			select {
			case <-mended:
			case <-r.Context().Done():
				return
			}
		}
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(review)
	}))
	mend = sync.OnceFunc(func() { close(mended) })
	t.Cleanup(func() { mend(); server.Close() })

	env.Create("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", metav1.ObjectMeta{Name: env.Namespace}, cluster.Object{"webhooks": []cluster.Object{{
		"name": "silent.example.com", "admissionReviewVersions": []string{"v1"}, "sideEffects": "None", "failurePolicy": "Fail", "timeoutSeconds": 10,
		"clientConfig":      cluster.Object{"url": server.URL, "caBundle": pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})},
		"namespaceSelector": metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: env.Namespace}},
		"rules":             []cluster.Object{{"apiGroups": []string{""}, "apiVersions": []string{"v1"}, "resources": []string{"pods"}, "operations": []string{"CREATE"}}},
	}}})
	cluster.Eventually(t, "the API server to use the webhook", func() error {
		probe := &corev1.Pod{ObjectMeta: env.Meta("probe", nil), Spec: cluster.PodSpec(cluster.Container("main", cluster.WorkloadImage, nil))}
		if _, err := env.Core.Pods(env.Namespace).Create(t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}); err == nil {
			return errors.New("a pod that it denies was admitted")
		}
		return nil
	})
	return func() int { mu.Lock(); defer mu.Unlock(); return len(pods) }, mend
}

// submit records a create, and returns the name of its workload's pod.
func submit(t *testing.T, env *harness.Env, namespace, name string) string {
	gateway, err := client.New(env.Vars["SANDWATCH_GATEWAY"])
	require.NoError(t, err)
	created, err := gateway.Create(t.Context(), &v1.CreateSandboxRequest{Name: name, Workspace: namespace, Spec: &v1.SandboxSpec{Image: cluster.WorkloadImage}})
	require.NoError(t, err)
	return name + "-" + created.GetAttempt()
}

func TestAWebhookThatNeverAnswersHoldsUpOnlyTheCreatesOfItsNamespace(t *testing.T) {
	const creates = 80
	env := harness.New(t)
	other := env.NewNamespace("elsewhere")
	kubeconfig := env.Kubeconfig(env.ReadOnly(), provisionerGrant(env), provisionerGrant(env).In(other.Namespace))
	env.Up("--provision", "--provision-namespace", env.Namespace, "--provision-namespace", other.Namespace,
		"--kubeconfig", kubeconfig, "--config", env.File("config.yaml", gatedAlone))
	env.AwaitPod(submit(t, env, env.Namespace, "earlier"))
	asked, mend := silentWebhook(t, env)
	watch := env.Watch()
	var pods []string
	for i := range creates {
		pods = append(pods, submit(t, env, env.Namespace, fmt.Sprint("box-", i)))
	}

	other.AwaitPod(submit(t, env, other.Namespace, "free"))
	env.Output("sandbox", "delete", "free", "--namespace", other.Namespace)
	env.Output("sandbox", "delete", "earlier", "box-0")
	assert.Empty(t, other.Pods())
	assert.Empty(t, env.Pods())

	for _, name := range []string{"box-1", fmt.Sprint("box-", creates-1)} {
		told := env.Await(name, harness.Cause("webhook_denied"))
		assert.Equal(t, v1.Verdict_VERDICT_UNKNOWN, told.GetVerdict())
		assert.Contains(t, told.GetBlockers()[0].GetMessage(), `failed calling webhook "silent.example.com"`)
		assert.False(t, watch.History(name).Ever(harness.Verdict(v1.Verdict_VERDICT_NEEDS_ACTION)))
	}
	assert.Less(t, asked(), creates, "all of this came before the last create had its turn")
	env.AwaitSaid("silent.example.com", "status")

	mend()
	awaitPodNames(t, env, pods[1:])
}

func TestSandboxesStartOneByOneUnderAQuotaWithRoomForOne(t *testing.T) {
	for name, quota := range map[string]cluster.Resources{"of pods": {"pods": "2"}, "of memory": {"requests.memory": "300Mi"}} {
		t.Run(name, func(t *testing.T) {
			env := harness.New(t)
			start := separateServices(env, gatedPair)
			provisioners := []*harness.Server{start(), start()}
			env.Quota("one", quota)
			waiting := map[string]string{}
			for _, name := range []string{"a", "b", "c", "d"} {
				waiting[name] = submit(t, env, env.Namespace, name)
			}

			for len(waiting) > 0 {
				var started string
				cluster.Eventually(t, "one sandbox to have both pods", func() error {
					// Another may have one too: a recount that misses a new pod lets one more in.
					pods := podNames(env)
					for name, workload := range waiting {
						if slices.Contains(pods, workload) && slices.Contains(pods, workload+"-supervisor") {
							started = name
							return nil
						}
					}
					return fmt.Errorf("the pods are %v", pods)
				})
				delete(waiting, started)
				for name := range waiting {
					env.Await(name, harness.Cause("quota_exceeded"), harness.Verdict(v1.Verdict_VERDICT_WAITING))
				}
				// The quota is full, so the kill cuts off no create, for which Kubernetes would charge it for five minutes.
				if len(waiting) == 2 {
					provisioners[0].Kill()
					provisioners[0].Restart()
				}
				env.Output("sandbox", "delete", started)
			}
		})
	}
}

func TestTwoProvisionersChargeAQuotaOnceForEachPod(t *testing.T) {
	const room = 12
	// Beside other tests a create could outlast its provisioner's lease, and be repeated by the other.
	env := harness.Exclusive(t).Env
	start := separateServices(env, gatedAlone)
	start()
	start()
	env.Quota("exact", cluster.Resources{"pods": fmt.Sprint(room)})

	var pods []string
	for i := range room {
		pods = append(pods, submit(t, env, env.Namespace, fmt.Sprint("box-", i)))
	}
	awaitPodNames(t, env, pods)
}
