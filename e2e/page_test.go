package e2e_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Browsers are heavy, so each of these tests has the machine to itself.

func TestThePageFollowsASandboxFromBlockedToReadyAndReplaysIt(t *testing.T) {
	env := harness.Exclusive(t)
	page := env.Browse(env.Up(), "/?namespace="+env.Namespace)
	page.Await("main", "No sandbox matches")
	page.Eval("window.sameDocument = true")

	env.Nodes.SetTaints(cluster.RealNode, cluster.NoSchedule("dedicated", "batch"))
	env.OpenShellOnePod(cluster.Sandbox{Name: "shy"})
	page.Await(".groups", "untolerated taint")
	page.Click(".sandboxes a")
	page.Await(".verdict", "(?s)will not start until.*untolerated taint")
	page.Await("#status", "tainted dedicated=batch")

	env.Nodes.SetTaints(cluster.RealNode)
	page.Await(".verdict", "It is ready")
	page.Await(".timeline", "(?s)Blocked at schedule.*Unblocked after.*Ready, ")
	assert.Equal(t, "true", page.Eval("window.sameDocument"))

	page.Type("#moment", kb.Home)
	page.Await("#status", "This is the status on")
	for !strings.Contains(page.Text(".verdict"), "untolerated taint") {
		require.NotEqual(t, page.Eval("moment.max"), page.Eval("moment.value"), "the slider passed no moment at which it was blocked")
		page.Type("#moment", kb.ArrowRight)
	}
	cluster.Eventually(t, "a link to that moment", func() error {
		link := page.Eval("location")
		if !strings.Contains(link, "at=") {
			return fmt.Errorf("the URL is %s", link)
		}
		if replayed := env.Output("replay", "shy", "-o", "json", "--until", page.Eval("new URL(location).searchParams.get('at')")); !strings.Contains(replayed, "untolerated taint") {
			return fmt.Errorf("at %s, the CLI replays %s", link, replayed)
		}
		return nil
	})
	page.Open(page.Eval("location"))
	page.Await(".verdict", "untolerated taint")
	page.Type("#moment", kb.End)
	page.Await(".verdict", "It is ready")

	page.Click("#export")
	saved := filepath.Join(page.Downloads, "shy.jsonl")
	cluster.Eventually(t, "the download", func() error {
		_, err := os.Stat(saved)
		return err
	})
	assert.Equal(t, v1.Phase_PHASE_READY, env.ParseSandboxes(env.Output("replay", "--file", saved, "-o", "json"))[0].GetPhase())
}

func TestThePageShowsMarkupInAnEventAsText(t *testing.T) {
	const markup = `<img src=x onerror="document.title='ran'"><script>document.title='ran'</script><b>bold</b> &amp;`
	env := harness.Exclusive(t)
	up := env.Up()
	pod := env.AwaitPod(env.OpenShellOnePod(cluster.Sandbox{Name: "marked", Resources: tooMuchMemory}).Object, cluster.PodUnschedulable)
	env.RecordEvent(pod, "cluster-autoscaler", "Normal", "NotTriggerScaleUp", "pod didn't trigger scale-up: "+markup)

	page := env.Browse(up, "/?sandbox=marked&namespace="+env.Namespace)
	page.Await(".verdict", regexp.QuoteMeta(markup))
	page.Await(".timeline", regexp.QuoteMeta(markup))
	assert.Equal(t, "0", page.Eval("document.querySelectorAll('main :is(img, script, b)').length"))
	assert.Equal(t, "marked · Sandwatch", page.Eval("document.title"))
	page.Resize(360, 740)
	assert.Equal(t, "true", page.Eval("document.documentElement.scrollWidth <= innerWidth"), "it fits a phone")

	// The policy is a second guard, and this shows that the other tests would notice it being broken.
	require.Empty(t, page.Complaints())
	assert.Equal(t, "TypeError", page.Eval("(() => { try { view.innerHTML = '<b>bold</b>' } catch (error) { return error.name } })()"))
	require.Eventually(t, func() bool { return len(page.Complaints()) > 0 }, cluster.Patience, cluster.Patience/1000)
	page.Expect("TrustedHTML")
}

func TestThePageTellsOfACrashAfterReadyAndShowsAClaimByItsName(t *testing.T) {
	env := harness.Exclusive(t)
	up := env.Up()
	removePools(t, env.Env)
	createWarmPool(env.Env, "spares", 1, nil)
	env.AgentSandbox(cluster.Sandbox{Name: "crashes", Edit: func(pod *corev1.PodSpec) {
		pod.RestartPolicy = corev1.RestartPolicyAlways
		pod.Volumes = []corev1.Volume{{Name: "runs", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "runs", MountPath: "/runs"}}
		pod.Containers[0].Command = []string{"sh", "-c",
			`[ -e /runs/1 ] || sleep 8; echo > /runs/1; printf '<b>no such model</b>\n\033[31mgpt-x' > /dev/termination-log; exit 9`}
	}})
	env.Kubectl("wait", "--for=jsonpath={.status.readyReplicas}=1", "--timeout=2m", "sandboxwarmpool/spares")
	createSandboxClaim(env.Env, "ana", "spares")

	page := env.Browse(up, "/?namespace="+env.Namespace)
	page.Await(".sandboxes a", "^ana\ncrashes\nspares-[a-z0-9]+$")
	page.Await(".sandboxes", "crashes.*Was ready.*restart")
	page.Click(".sandboxes a")
	page.Await("h1", "^ana")
	page.Await(".facts", "Sandbox ?spares-")
	page.Await(".timeline", "was given Sandbox spares-")
	for page.Eval("moment.value") != "0" {
		page.Type("#moment", kb.ArrowLeft)
		assert.Regexp(t, "^ana\n", page.Text("h1"), "a claim's replay leaves out its sandbox's life in the pool")
	}

	page.Open(up.URL + "/?sandbox=crashes&namespace=" + env.Namespace)
	page.Await(".verdict", `(?s)It was ready, and.*Container agent (exited|keeps exiting) \(\d+ restart`)
	page.Await(".verdict .output", "^"+regexp.QuoteMeta("<b>no such model</b>\n\\u001b[31mgpt-x")+"$")
	page.Await(".timeline", "No longer ready: it exited")
	assert.NotRegexp(t, "(?i)not start|is starting", page.Text(".verdict"))
	assert.Equal(t, "0", page.Eval("document.querySelectorAll('main b').length"))
}

func TestThePageSignsInWithATokenAndOutWhenItIsRevoked(t *testing.T) {
	env := harness.Exclusive(t)
	tokens := env.File("tokens.yaml", "")
	token := strings.TrimSpace(env.Output("token", "new", "ana", "--file", tokens))
	config := fmt.Sprintf("access: {tokenFile: %q, bindings: [{subject: ana, role: viewer, workspace: %s}]}", tokens, env.Namespace)
	up := env.Up("--config", env.File("config.yaml", config))
	env.NewNamespace("other").OpenShellOnePod(cluster.Sandbox{Name: "theirs", Resources: tooMuchMemory})
	env.OpenShellOnePod(cluster.Sandbox{Name: "mine", Resources: tooMuchMemory})

	page := env.Browse(up, "/?sandbox=mine")
	page.Expect("401")
	page.Type("#token", "swt_wrong"+kb.Enter)
	page.Await("[role=alert]", "token")
	page.Type("#token", "Bearer "+token+" "+kb.Enter)
	page.Await(".verdict", "(?s)will not start until.*Insufficient memory")
	page.Await("#account", "ana")
	assert.Empty(t, page.Text(".offer"), "only an operator sees what the pools offer")
	assert.NotContains(t, page.Eval("location"), token)

	page.Open(up.URL + "/?sandbox=theirs")
	page.Await("main", "No such sandbox")
	page.Click(".back")
	page.Await("main", "1 sandbox, 1 problem")
	assert.Equal(t, "mine", page.Text(".sandboxes a"))

	require.NoError(t, os.WriteFile(tokens, nil, 0o600))
	page.Await("main h1", "Sign in")
	assert.NotContains(t, page.Text("body"), "mine")
}

func TestThePageAndTheSummaryGroupAFleetAndSayWhenItIsNotCurrent(t *testing.T) {
	env := harness.Exclusive(t)
	nats := env.NATS().AwaitReady()
	env.Serve("projector", nats.URL).AwaitReady()
	informer := env.Serve("informer", nats.URL).AwaitReady()
	gateway := env.Serve("gateway", nats.URL, "--stale-after", "12s").AwaitReady()
	var last cluster.Placed
	for _, name := range []string{"big-1", "big-2", "gone"} {
		last = env.OpenShellOnePod(cluster.Sandbox{Name: name, Resources: tooMuchMemory})
		env.Await(name, harness.Verdict(v1.Verdict_VERDICT_NEEDS_ACTION))
	}
	env.DeleteSandbox(last.Object)
	env.Await("gone", harness.Phase(v1.Phase_PHASE_DELETED))

	assert.Regexp(t, `(?s)2 +insufficient_memory · needs action.*→.*ENDED BEFORE READY\n1 +insufficient_memory`, env.Output("sandbox", "summary", "--since", "24h"))
	summary := &v1.GetSummaryResponse{}
	require.NoError(t, protojson.Unmarshal([]byte(env.Output("sandbox", "summary", "-o", "json")), summary))
	assert.EqualValues(t, 2, summary.GetTotal())
	assert.Contains(t, env.Output("sandbox", "summary", "-o", "yaml"), "cause: insufficient_memory")

	page := env.Browse(gateway, "/?state=needs_action")
	page.Await("main", "(?s)There is no state.*needs-action")
	page.Open(gateway.URL + "/?namespace=" + env.Namespace)
	page.Await("main", "(?s)Stuck now.*2 sandboxes, 1 problem.*Ended before they were ready.*1 sandbox, 1 problem")
	page.Click(".groups h3 a")
	page.Await("main", "Main cause: Insufficient memory · .* · 2 sandboxes")
	page.Await("h2:focus", "Sandboxes")
	assert.Equal(t, "big-1\nbig-2", page.Text(".sandboxes a"))
	page.Eval(`document.querySelector(".sandboxes a").focus()`)
	env.OpenShellOnePod(cluster.Sandbox{Name: "big-0", Resources: tooMuchMemory})
	page.Await(".sandboxes a", "^big-0\n")
	assert.Equal(t, "big-1", page.Text(".sandboxes a:focus"), "the focus stays with its sandbox when the rows shift")
	// chromedp types a key's character even when the page has cancelled it.
	page.Type("main", "/"+kb.Backspace+"G-2")
	page.Await(".sandboxes a", "^big-2$")
	page.Open(page.Eval("location"))
	page.Await(".sandboxes a", "^big-2$")
	page.Click(".sandboxes a")
	page.Await(".timeline", "Blocked")

	page.Expect("net::ERR_")
	page.Expect("503")
	gateway.Kill()
	page.Await("#banner", "Disconnected")
	page.Await(".verdict", "Insufficient memory")
	gateway.Restart()
	page.Await("#connection", "Live")

	informer.Signal(syscall.SIGSTOP)
	page.Await("#banner", "Stale.*Informer")
	informer.Signal(syscall.SIGCONT)
	page.Await("#connection", "Live")
	assert.Empty(t, page.Text("#banner"))
}
