package faults_test

import (
	"os"
	"regexp"
	"strconv"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/sandwatch/sandwatch/e2e/cluster"
)

var peakResident = regexp.MustCompile(`VmHWM:\s+(\d+) kB`)

// memoryGauge holds processes to the chart's memory limits, and keeps the highest use of each kind.
type memoryGauge struct {
	t      *testing.T
	limits map[string]int64
	peaks  map[string]int64
}

func newMemoryGauge(t *testing.T) *memoryGauge {
	text, err := os.ReadFile(cluster.RepoPath(t, "deploy/helm/sandwatch/values.yaml"))
	require.NoError(t, err)
	type service struct{ Resources corev1.ResourceRequirements }
	var values struct{ Gateway, Informer, Projector, Provisioner, Notifier, NATS service }
	require.NoError(t, yaml.Unmarshal(text, &values))
	g := &memoryGauge{t: t, limits: map[string]int64{}, peaks: map[string]int64{}}
	for kind, s := range map[string]service{
		"gateway": values.Gateway, "informer": values.Informer, "projector": values.Projector, "provisioner": values.Provisioner,
		"notifier": values.Notifier, "nats": values.NATS,
	} {
		g.limits[kind] = s.Resources.Limits.Memory().Value()
	}
	return g
}

// check reads the most that each running process has had resident since it started.
func (g *memoryGauge) check(members ...*member) {
	for _, m := range members {
		status, err := os.ReadFile("/proc/" + strconv.Itoa(m.PID()) + "/status")
		require.NoError(g.t, err, m.kind)
		match := peakResident.FindSubmatch(status)
		require.NotNil(g.t, match, "%s has ended: %s", m.kind, m)
		kibibytes, err := strconv.ParseInt(string(match[1]), 10, 64)
		require.NoError(g.t, err)
		g.peaks[m.kind] = max(g.peaks[m.kind], kibibytes<<10)
		assert.Less(g.t, kibibytes<<10, g.limits[m.kind], "the memory of a %s", m.kind)
	}
}
