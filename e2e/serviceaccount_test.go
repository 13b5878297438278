package e2e_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

// The lab's issuer is https://kubernetes.default.svc, which no host outside it can reach. The gateway's account has no role.
const outsideClusterAccess = `
access:
  serviceAccountIssuers:
    - {name: lab, audience: sandwatch, apiServer: %q, caFile: %q, tokenFile: %q}
  bindings:
    - {issuer: lab, serviceAccounts: [%[4]s/agent], role: viewer, workspace: %[4]s}
    - {subject: "system:serviceaccount:%[4]s:other", role: operator}
    - {group: "system:serviceaccounts", role: operator}
`

func TestServiceAccountsSignInToAGatewayOutsideTheCluster(t *testing.T) {
	env := harness.New(t)
	for _, account := range []string{"gateway", "agent", "other"} {
		env.Create("v1", "ServiceAccount", env.Meta(account, nil), nil)
	}
	tokenFile := func(account string, flags ...string) string {
		return env.File("token", env.Kubectl(append([]string{"create", "token", account}, flags...)...))
	}
	apiServer := "https://" + env.Config.ServerName + ":6443"
	env.Up("--config", env.File("sandwatch.yaml", fmt.Sprintf(outsideClusterAccess, apiServer, env.Config.CAFile, tokenFile("gateway"), env.Namespace)))
	list := func(tokenFile string) string {
		return env.Run("sandbox", "list", "--bearer-token-file", tokenFile).Stderr
	}

	assert.Contains(t, list(tokenFile("other", "--audience", "sandwatch")), "has no role in any workspace")
	assert.Contains(t, list(tokenFile("agent")), `must be a projected token with the audience "sandwatch"`)
	env.Vars["SANDWATCH_BEARER_TOKEN_FILE"] = tokenFile("agent", "--audience", "sandwatch")
	env.OpenShell(cluster.Sandbox{Name: "big", Resources: tooMuchMemory})
	env.Await("big", harness.Cause("insufficient_memory"))
}

// runAsServiceAccount runs the CLI in a pod that has a projected token, and returns what it printed.
func runAsServiceAccount(env *cluster.Client, image, account, gatewayURL, authority string, args ...string) string {
	env.Create("v1", "ServiceAccount", env.Meta(account, nil), nil)
	env.Kubectl("create", "configmap", account, "--from-file", "ca.crt="+authority)
	container := cluster.Container("cli", image, nil)
	container.Args = args
	container.Env = []corev1.EnvVar{
		{Name: "SANDWATCH_GATEWAY", Value: gatewayURL},
		{Name: "SANDWATCH_BEARER_TOKEN_FILE", Value: "/var/run/secrets/sandwatch/token"},
		{Name: "SANDWATCH_CA_FILE", Value: "/var/run/secrets/sandwatch/ca.crt"},
	}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "sandwatch", MountPath: "/var/run/secrets/sandwatch", ReadOnly: true}}
	spec := cluster.PodSpec(container)
	spec.ServiceAccountName = account
	spec.Volumes = []corev1.Volume{{Name: "sandwatch", VolumeSource: corev1.VolumeSource{Projected: &corev1.ProjectedVolumeSource{Sources: []corev1.VolumeProjection{
		{ServiceAccountToken: &corev1.ServiceAccountTokenProjection{Audience: "sandwatch", Path: "token"}},
		{ConfigMap: &corev1.ConfigMapProjection{LocalObjectReference: corev1.LocalObjectReference{Name: account}}},
	}}}}}
	env.CreatePod(account, nil, spec)
	env.AwaitPod(account, func(pod *corev1.Pod) bool {
		return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	})
	return strings.TrimSpace(env.Kubectl("logs", account))
}
