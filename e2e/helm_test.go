package e2e_test

import (
	"bytes"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/engine"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/scripts/oci"
)

// These go over the production values. The lab's one node has no room for their requests.
const chartValues = `
config:
  namespaces: [%[1]s, %[2]s]
  provisionNamespaces: [%[1]s, %[2]s]
  log: {maxBytes: 64Mi}
  notify:
    - {name: events, kubernetesEvents: true, after: 1s}
    # It hears of nothing. Its notifier starts only if the secret is mounted.
    - {name: hook, webhook: "http://127.0.0.1:1", workspaces: [nobody], secretFile: /etc/sandwatch-notify/hook}
  access:
    serviceAccountIssuers: [{name: here, audience: sandwatch}]
    bindings:
      - {issuer: here, serviceAccounts: [%[2]s/agent], role: viewer, workspace: %[1]s}
      - {subject: ana, role: user, workspace: %[1]s}
      - {subject: ben, role: user, workspace: %[2]s}
      - {subject: ops, role: operator}
gateway: {replicas: 2, tokenSecret: tokens, tlsSecret: tls, resources: &small {requests: {cpu: 10m, memory: 32Mi}}}
informer: {resources: *small}
projector: {resources: *small}
provisioner: {enabled: true, resources: *small}
notifier: {replicas: 1, secret: notify, resources: *small}
nats: {image: "nats:stand-in", tlsSecret: tls, storage: {className: %[3]s}, resources: *small}
ingress: {enabled: true, host: sandwatch.example.com}
`

// A second release is only an informer for a whole cluster, and the first one's NATS is its outside one.
const edgeValues = `
config: {cluster: edge}
gateway: {enabled: false}
projector: {enabled: false}
nats: {url: "nats://sandwatch-nats-0.sandwatch-nats.%s.svc:4222", credentialsSecret: sandwatch-nats, tlsSecret: tls}
`

func TestTheReleasedChartServesTenants(t *testing.T) {
	env := harness.New(t)
	teamA, teamB := env.NewNamespace("team-a"), env.NewNamespace("team-b")
	chart := loadRelease(t)
	env.Lab("services")
	env.Kubectl("label", "namespace", env.Namespace, "pod-security.kubernetes.io/enforce=restricted")
	provideVolumes(t, env, 3)
	gatewayHost := "sandwatch-gateway." + env.Namespace + ".svc"
	authority := provideCertificate(t, env, gatewayHost, "*.sandwatch-nats."+env.Namespace+".svc")
	tokenFile, tokens := filepath.Join(env.Home, "tokens.yaml"), map[string]string{}
	for _, subject := range []string{"ana", "ben", "ops"} {
		tokens[subject] = strings.TrimSpace(env.Output("token", "new", subject, "--file", tokenFile))
	}
	env.Kubectl("create", "secret", "generic", "tokens", "--from-file", tokenFile)
	env.Kubectl("create", "secret", "generic", "notify", "--from-literal", "hook="+webhookSecret)

	install := func(release string, values ...string) {
		runInRepo(t, "scripts/program.sh", "helm", "upgrade", "--install", release, chart, "--namespace", env.Namespace,
			"--values", strings.Join(values, ","), "--wait", "--timeout", "4m")
	}
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(env.Kubectl("get", "pods,events"), runInRepo(t, "sh", "-c", `tail "$LAB_DIR"/pod-logs/`+env.Namespace+"_*/*/*.log || true"))
		}
		runInRepo(t, "scripts/program.sh", "helm", "uninstall", "sandwatch", "edge", "--namespace", env.Namespace, "--ignore-not-found")
	})
	values := []string{"deploy/helm/sandwatch/values-production.yaml", env.File("values.yaml", fmt.Sprintf(chartValues, teamA.Namespace, teamB.Namespace, env.Namespace))}
	install("sandwatch", values...)

	address := harness.FreeAddress()
	_, port, _ := net.SplitHostPort(address)
	// The certificate names loopback, and not the Service's address.
	service := env.Kubectl("get", "service", "sandwatch-gateway", "-o", "jsonpath={.spec.clusterIP}")
	env.Spawn(exec.Command("socat", "TCP-LISTEN:"+port+",bind=127.0.0.1,fork", "TCP:"+service+":7700"))
	cluster.Eventually(t, "the Service to answer", func() error {
		return exec.Command("curl", "-sf", "--cacert", authority, "https://"+address+"/readyz").Run()
	})
	as := func(t *testing.T, subject string) *harness.Env {
		own := env.For(t)
		own.Home, own.Vars = t.TempDir(), map[string]string{}
		own.Output("login", "https://"+address, "--token", tokens[subject], "--ca-file", authority)
		return own
	}
	as(t, "ops").AwaitHealthy()

	t.Run("a tenant gets a sandbox, learns why another is stuck, and sees nobody else's", func(t *testing.T) {
		ana, ben := as(t, "ana"), as(t, "ben")
		ana.Output(create("works", "-w", teamA.Namespace)...)
		require.Len(t, teamA.Pods(), 1)
		assert.NotNil(t, teamA.Pods()[0].Status.ContainerStatuses[0].State.Running)
		ana.Output(create("big", "-w", teamA.Namespace, "--memory", "900Gi", "--detach")...)
		ben.Output(create("private", "-w", teamB.Namespace, "--memory", "900Gi", "--detach")...)
		ben.Await("private", harness.Cause("insufficient_memory"))

		// Each call may reach another replica, which may be a moment behind.
		big := ana.Await("big", harness.Cause("insufficient_memory"), harness.Verdict(v1.Verdict_VERDICT_NEEDS_ACTION))
		ana.AwaitSaid("Insufficient memory", "sandbox", "get", "big")
		teamA.For(t).AwaitEvents(big.GetPods()[0].GetName(), "SandboxBlocked")
		assert.Equal(t, []string{"big", "works"}, harness.Names(ana.List("--all-workspaces")))
		hidden, missing := ana.Run("sandbox", "get", "private", "-w", teamB.Namespace), ana.Run("sandbox", "get", "nothing", "-w", teamB.Namespace)
		assert.Equal(t, 1, hidden.Code)
		assert.Equal(t, missing.Stderr, strings.ReplaceAll(hidden.Stderr, "private", "nothing"))
		assert.Contains(t, runInRepo(t, "curl", "-sS", "--cacert", authority, "https://"+address+"/metrics"),
			`sandwatch_blocked_sandboxes{cause="insufficient_memory",cluster="default",verdict="needs_action"}`)
	})

	t.Run("a pod signs in with its projected token", func(t *testing.T) {
		url := "https://" + gatewayHost + ":7700"
		assert.Equal(t, fmt.Sprintf("Signed in to %s as system:serviceaccount:%s:agent@here.\nRoles: viewer in %s.", url, teamB.Namespace, teamA.Namespace),
			runAsServiceAccount(teamB.For(t), "sandwatch:0.0.1-e2e", "agent", url, authority, "whoami"))
	})

	t.Run("an upgrade keeps the passwords", func(t *testing.T) {
		before := env.Kubectl("get", "secret", "sandwatch-nats", "-o", "jsonpath={.data}")
		install("sandwatch", values...)
		assert.Equal(t, before, env.Kubectl("get", "secret", "sandwatch-nats", "-o", "jsonpath={.data}"))
	})

	install("edge", env.File("values.yaml", fmt.Sprintf(edgeValues, env.Namespace)))

	t.Run("another cluster's informer joins an outside NATS", func(t *testing.T) {
		ops := as(t, "ops")
		ops.Vars["SANDWATCH_CLUSTER"] = "edge"
		// In a namespace that the first release does not watch: the log takes each object's facts only once.
		elsewhere := ops.NewNamespace("edge")
		ops.Vars["SANDWATCH_NAMESPACE"] = elsewhere.Namespace
		elsewhere.OpenShell(cluster.Sandbox{Name: "remote", Resources: cluster.Resources{"memory": "900Gi"}})
		ops.Await("remote", harness.Cause("insufficient_memory"))
	})

	t.Run("each account has only its own rights", func(t *testing.T) {
		for question, want := range map[string]string{
			"sandwatch-gateway list pods -n " + teamA.Namespace:       "no",
			"sandwatch-projector list pods -n " + teamA.Namespace:     "no",
			"sandwatch-informer create pods -n " + teamA.Namespace:    "no",
			"sandwatch-informer get secrets -n " + teamA.Namespace:    "no",
			"sandwatch-provisioner create pods -n " + teamA.Namespace: "yes",
			"sandwatch-provisioner create pods -n " + env.Namespace:   "no",
			"sandwatch-informer list pods -n " + teamB.Namespace:      "yes",
			"sandwatch-informer list pods -n " + env.Namespace:        "no",
			"sandwatch-notifier create events -n " + env.Namespace:    "no",
			"sandwatch-notifier list pods -n " + teamA.Namespace:      "no",
			"edge-sandwatch-informer list pods --all-namespaces":      "yes",
		} {
			// It exits with 1 for a no.
			answer, _ := exec.Command("kubectl", strings.Fields("auth can-i --as system:serviceaccount:"+env.Namespace+":"+question)...).Output()
			assert.Equal(t, want, strings.TrimSpace(string(answer)), question)
		}
	})
}

func runInRepo(t *testing.T, program string, args ...string) string {
	t.Helper()
	command := exec.Command(program, args...)
	command.Dir = cluster.RepoPath(t, ".")
	output, err := command.CombinedOutput()
	require.NoError(t, err, "%s\n%s", command, output)
	return string(output)
}

// loadRelease runs `make dist`, puts its image and a stand-in for NATS' on the node, and returns the packaged chart.
func loadRelease(t *testing.T) string {
	dist := t.TempDir()
	runInRepo(t, "make", "dist", "VERSION=0.0.1-e2e", "PLATFORMS=linux/"+runtime.GOARCH, "DIST="+dist)
	runInRepo(t, "env", "-C", dist, "sha256sum", "--check", "SHA256SUMS")
	runInRepo(t, "tar", "-C", dist, "-xzf", filepath.Join(dist, "sandwatch_0.0.1-e2e_linux_"+runtime.GOARCH+".tar.gz"))
	assert.Contains(t, runInRepo(t, filepath.Join(dist, "sandwatch"), "--version"), "v0.0.1-e2e")

	var nats bytes.Buffer
	require.NoError(t, oci.WriteArchive(&nats, "docker.io/library/nats:stand-in", oci.Image{
		Architecture: runtime.GOARCH, Config: oci.Config{Env: []string{"PATH=/bin"}},
		Files: append(engine.Program(t, cluster.RepoPath(t, "bin/nats-server")), engine.BusyBox(t)...),
	}))
	require.NoError(t, os.WriteFile(filepath.Join(dist, "nats.tar"), nats.Bytes(), 0o600))
	for _, archive := range []string{"sandwatch_0.0.1-e2e_image.tar", "nats.tar"} {
		runInRepo(t, "ctr", "--address", filepath.Join(os.Getenv("LAB_DIR"), "containerd.sock"), "--namespace", "k8s.io",
			"images", "import", filepath.Join(dist, archive))
	}
	return filepath.Join(dist, "sandwatch-0.0.1-e2e.tgz")
}

// provideVolumes does a storage driver's work, for a class that is named after the namespace.
func provideVolumes(t *testing.T, env *harness.Env, count int) {
	for i := range count {
		name := fmt.Sprint(env.Namespace, "-", i)
		dir := filepath.Join(os.Getenv("LAB_DIR"), "volumes", name)
		require.NoError(t, os.MkdirAll(dir, 0o700))
		env.Create("v1", "PersistentVolume", metav1.ObjectMeta{Name: name}, cluster.Object{"spec": cluster.Object{
			"storageClassName": env.Namespace, "accessModes": []string{"ReadWriteOnce"}, "capacity": cluster.Resources{"storage": "50Gi"},
			"local": cluster.Object{"path": dir},
			"nodeAffinity": cluster.Object{"required": cluster.Object{"nodeSelectorTerms": []cluster.Object{{
				"matchExpressions": []cluster.Object{{"key": "kubernetes.io/hostname", "operator": "In", "values": []string{"real-0"}}},
			}}}},
		}})
	}
}

// provideCertificate makes the Secret tls, and returns the path of its self-signed certificate.
func provideCertificate(t *testing.T, env *harness.Env, hosts ...string) string {
	certificate, key := filepath.Join(env.Home, "tls.crt"), filepath.Join(env.Home, "tls.key")
	runInRepo(t, "openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-subj", "/CN=sandwatch",
		"-addext", "subjectAltName=IP:127.0.0.1,DNS:"+strings.Join(hosts, ",DNS:"), "-keyout", key, "-out", certificate)
	env.Kubectl("create", "secret", "generic", "tls", "--from-file", certificate, "--from-file", key, "--from-file", "ca.crt="+certificate)
	return certificate
}
