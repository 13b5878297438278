package e2e_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/cloudevents/sdk-go/v2/client"
	"github.com/cloudevents/sdk-go/v2/event"
	cehttp "github.com/cloudevents/sdk-go/v2/protocol/http"
	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const webhookSecret = "whsec_YSBzZWNyZXQgb2YgdHdlbnR5LWZvdXIgYnl0ZXM="

// inbox collects what a receiver is sent.
type inbox[T any] struct {
	mu    sync.Mutex
	items []T
}

func (i *inbox[T]) add(item T) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.items = append(i.items, item)
}

func (i *inbox[T]) all() []T {
	i.mu.Lock()
	defer i.mu.Unlock()
	return slices.Clone(i.items)
}

func (i *inbox[T]) await(t *testing.T, what string, matches func(T) bool) (found T) {
	t.Helper()
	cluster.Eventually(t, what, func() error {
		items := i.all()
		if at := slices.IndexFunc(items, matches); at >= 0 {
			found = items[at]
			return nil
		}
		return fmt.Errorf("there are only %v", items)
	})
	return found
}

// platformReceiver is sdk-go's receiver, behind the Standard Webhooks library's check.
func platformReceiver(t *testing.T) (url string, events *inbox[event.Event]) {
	events = &inbox[event.Event]{}
	protocol, err := cehttp.New()
	require.NoError(t, err)
	receiver, err := client.NewHTTPReceiveHandler(t.Context(), protocol, events.add)
	require.NoError(t, err)
	verifier, err := standardwebhooks.NewWebhook(webhookSecret)
	require.NoError(t, err)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		body, err := io.ReadAll(request.Body)
		if err == nil && assert.NoError(t, verifier.Verify(body, request.Header)) {
			request.Body = io.NopCloser(strings.NewReader(string(body)))
			receiver.ServeHTTP(w, request)
		}
	}))
	t.Cleanup(server.Close)
	return server.URL, events
}

func TestAStuckSandboxIsExplainedInKubectlAndToAPlatform(t *testing.T) {
	env := harness.New(t)
	url, events := platformReceiver(t)
	config := env.File("config.yaml", fmt.Sprintf(`notify:
  - {name: platform, webhook: %q, secretFile: %q, workspaces: [%s], after: 1s}
  - {name: events, kubernetesEvents: true, after: 1s}
`, url, env.File("secret", webhookSecret+"\n"), env.Namespace))
	refusing := env.NewNamespace("refusing")
	env.Up("--config", config, "--namespace", env.Namespace+","+refusing.Namespace,
		"--kubeconfig", env.Kubeconfig(env.ReadOnly(), cluster.Allow([]string{"create", "patch"}, "events").In(env.Namespace)))
	notice := func(kind, name string) *v1.Sandbox {
		return env.ParseSandbox(string(events.await(t, kind+" for "+name, func(e event.Event) bool {
			return e.Type() == "dev.sandwatch.v1.notice."+kind && env.ParseSandbox(string(e.Data())).GetName() == name
		}).Data()))
	}
	refusing.AgentSandbox(cluster.Sandbox{Name: "elsewhere", Resources: tooMuchMemory})
	big := env.OpenShell(cluster.Sandbox{Name: "big", Resources: tooMuchMemory})
	env.CreatePod("plain", map[string]string{"app.kubernetes.io/managed-by": "sandboxwich", "sandboxwich.dev/sandbox-id": "plain", "sandboxwich.dev/component": "runtime"},
		cluster.PodSpec(cluster.Container("sandbox", cluster.WorkloadImage, tooMuchMemory)))

	blocker := harness.Blocker(env.Await("big", harness.Verdict(v1.Verdict_VERDICT_NEEDS_ACTION)), "insufficient_memory")
	require.NotEmpty(t, blocker.GetAdvice())
	// The amount follows the node's free memory, which other tests' pods change.
	require.Regexp(t, `^Ask for \S+ or less`, blocker.GetAdvice()[0].GetText())
	cluster.Eventually(t, "the explanation in kubectl describe", func() error {
		described := strings.Join(strings.Fields(env.Kubectl("describe", "sandbox", big.Object)), " ")
		if !strings.Contains(described, "sandwatch Needs action: "+blocker.GetExplanation()+" Ask for ") {
			return fmt.Errorf("%s", described)
		}
		return nil
	})
	pod := notice("blocked", "plain").GetBlockers()[0].GetPod()
	env.AwaitEvents(pod, "SandboxBlocked")
	assert.Contains(t, env.Kubectl("describe", "pod", pod), "SandboxBlocked")
	told := notice("blocked", "big")
	assert.NotNil(t, blocker.GetFit())
	assert.Nil(t, harness.Blocker(told, "insufficient_memory").GetFit(), "a viewer does not see the nodes")
	env.AwaitWarning("not allowed to create events in namespace " + refusing.Namespace)

	env.SetOperatingMode(big.Object, "Suspended")
	assert.Equal(t, v1.Phase_PHASE_STOPPED, notice("cleared", "big").GetPhase())
	env.AwaitEvents(big.Object, "SandboxUnblocked")
	env.DeletePod(pod)
	notice("cleared", "plain")

	assert.NotContains(t, env.Output("export"), "SandboxBlocked", "its own Events are not logged")
	assert.NotContains(t, fmt.Sprint(events.all()), "elsewhere")
}

func TestAlertmanagerSendsOneMessageForManySandboxes(t *testing.T) {
	const sandboxes, groupWait = 12, 8 * time.Second
	env, messages := harness.New(t), &inbox[string]{}
	slack := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var message struct {
			Attachments []struct{ Title, Text string }
		}
		if assert.NoError(t, json.NewDecoder(request.Body).Decode(&message)) {
			messages.add(message.Attachments[0].Title + "\n" + message.Attachments[0].Text)
		}
		_, _ = io.WriteString(w, "ok")
	}))
	defer slack.Close()
	example, err := os.ReadFile(cluster.RepoPath(t, "deploy/examples/alertmanager.yaml"))
	require.NoError(t, err)
	quick := strings.NewReplacer("/etc/alertmanager/slack-url", env.File("slack-url", slack.URL), "group_wait: 30s", "group_wait: "+groupWait.String(), "group_interval: 10m", "group_interval: 2s")
	address := harness.FreeAddress()
	env.Spawn(exec.Command(cluster.RepoPath(t, "scripts/program.sh"), "prometheus-alertmanager", "--web.listen-address", address, "--cluster.listen-address=",
		"--storage.path", t.TempDir(), "--config.file", env.File("alertmanager.yaml", quick.Replace(string(example))))).AwaitOutput("Listening")
	firing := func() (alerts []struct{ Labels map[string]string }) {
		response, err := http.Get("http://" + address + "/api/v2/alerts")
		require.NoError(t, err)
		defer response.Body.Close()
		require.NoError(t, json.NewDecoder(response.Body).Decode(&alerts))
		return alerts
	}

	// They are all blocked before the notifier starts, so that a busy machine cannot spread them over several messages.
	nats := env.NATS().AwaitReady()
	env.Serve("projector", nats.URL).AwaitReady()
	env.Serve("informer", nats.URL, "--namespace", env.Namespace)
	env.Serve("gateway", nats.URL).AwaitReady()
	for i := range sandboxes {
		env.AgentSandbox(cluster.Sandbox{Name: fmt.Sprint("big-", i), Resources: tooMuchMemory})
	}
	for i := range sandboxes {
		env.Await(fmt.Sprint("big-", i), harness.Verdict(v1.Verdict_VERDICT_NEEDS_ACTION))
	}
	// A rule's `after` is usually longer than group_wait, so blockers are older than that when they are told.
	env.Await("big-0", func(sandbox *v1.Sandbox) bool {
		return time.Since(sandbox.GetBlockers()[0].GetSince().AsTime()) > groupWait
	})
	env.Serve("notifier", nats.URL, "--config", env.File("config.yaml", "notify: [{name: on-call, after: 1s, alertmanager: 'http://"+address+"'}]"))

	message := messages.await(t, "a message", func(string) bool { return true })
	assert.Contains(t, message, fmt.Sprint(sandboxes, " blocked by insufficient_memory in cluster default"))
	alerts := firing()
	require.Len(t, alerts, sandboxes)
	assert.Subset(t, alerts[0].Labels, map[string]string{"workspace": env.Namespace, "cause": "insufficient_memory", "verdict": "needs_action", "actor": "user"})
	command := strings.Fields(strings.Split(message, "`sandwatch ")[1])
	command[len(command)-1] = strings.TrimSuffix(command[len(command)-1], "`")
	assert.Contains(t, env.Output(command...), "big-0")
	assert.Len(t, messages.all(), 1)

	env.Kubectl("delete", "sandboxes", "--all", "--wait=false")
	messages.await(t, "the recovery", func(message string) bool {
		return strings.HasPrefix(message, "No longer blocked by insufficient_memory")
	})
	assert.Empty(t, firing())
}
