package e2e_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestAFaultyNodeIsNamedAndEvenlySpreadFailuresNameNone(t *testing.T) {
	env := harness.Exclusive(t)
	env.Nodes.AddSecondNode()
	env.Up()
	nodes := []string{cluster.RealNode, cluster.SecondNode}
	start := func(prefix string, count int, edit func(n int, pod *corev1.PodSpec), expected harness.Condition) {
		for n := range count {
			env.AgentSandbox(cluster.Sandbox{Name: fmt.Sprint(prefix, n), Image: cluster.BootstrapImage, Edit: func(pod *corev1.PodSpec) { edit(n, pod) }})
		}
		for n := range count {
			env.Await(fmt.Sprint(prefix, n), expected)
		}
	}
	report := func() *v1.GetReportResponse {
		report := &v1.GetReportResponse{}
		require.NoError(t, protojson.Unmarshal([]byte(env.Output("sandbox", "report", "--since", "1h", "-o", "json")), report))
		return report
	}

	start("sound-", 6, func(_ int, pod *corev1.PodSpec) { cluster.OnNode(cluster.RealNode)(pod) }, harness.Ready)
	start("spread-", 6, func(n int, pod *corev1.PodSpec) {
		cluster.OnNode(nodes[n%2])(pod)
		pod.Volumes = []corev1.Volume{{Name: "key", VolumeSource: corev1.VolumeSource{Secret: &corev1.SecretVolumeSource{SecretName: "absent"}}}}
		pod.Containers[0].VolumeMounts = []corev1.VolumeMount{{Name: "key", MountPath: "/key"}}
	}, harness.Cause("volume_mount"))
	require.Len(t, report().GetGroups(), 1)
	assert.EqualValues(t, 6, report().GetGroups()[0].GetWaiting())
	assert.Empty(t, report().GetInCommon())

	env.Nodes.LeakPodAddresses()
	start("faulty-", 6, func(_ int, pod *corev1.PodSpec) { cluster.OnNode(cluster.SecondNode)(pod) }, harness.Cause("network_setup"))

	const sentence = "6 of 6 network_setup failures were on node real-1, where nothing else started"
	require.Len(t, report().GetInCommon(), 1)
	assert.Equal(t, sentence, report().GetInCommon()[0].GetText())
	assert.Contains(t, env.Output("sandbox", "summary"), sentence)
	assert.Regexp(t, `(?m)^9 +\S+ +0 +0 +9 +real-1$`, env.Output("sandbox", "report", "--by", "node"))
	assert.Regexp(t, `^(\S*faulty-\d\n){6}$`, env.Output("sandbox", "report", "network_setup", "-o", "name"))
}
