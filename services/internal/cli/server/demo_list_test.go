package server_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestListAndGetHaveKubectlsHabits(t *testing.T) {
	_, gateway := startDemo(t)
	ask := func(line string) outcome { return askDemo(t, gateway, "", strings.Fields(line)...) }
	names := func(line string) []string {
		got := ask(line + " -o name")
		require.Zero(t, got.code, got.stderr)
		return strings.Fields(got.stdout)
	}

	t.Run("a list explains, and a wide one adds Kubernetes' words and the node", func(t *testing.T) {
		usual, wide := ask("sandbox list").stdout, ask("sandbox list -o wide").stdout
		assert.Regexp(t, `too-big .* It asks for 900Gi of memory`, usual)
		assert.Regexp(t, `large .* A node is being added`, usual)
		assert.Regexp(t, `canary .* supervisor pod \S+: It asks for 50m`, usual)
		assert.NotContains(t, usual, "nodes are available")
		assert.Regexp(t, `too-big .* <none>,\S+ +It asks for 900Gi of memory.* 0/27 nodes are available`, wide)
		node := statusesIn(t, ask("sandbox get healthy typo -o json"))[0]["pods"].([]any)[0].(map[string]any)["node"].(string)
		assert.Regexp(t, `healthy .* `+node, wide)
	})
	t.Run("a deleted sandbox is told of in the past", func(t *testing.T) {
		assert.Regexp(t, `shard-0 .* never ready · Removed while blocked: network setup failed\.\n`, ask("sandbox list --deleted").stdout)
	})
	t.Run("filters choose the same in a list and a replay", func(t *testing.T) {
		assert.Equal(t, []string{"no-gpu"}, names("sandbox list --main-cause insufficient_gpu"))
		assert.Equal(t, []string{"crashing"}, names("sandbox list -n research --verdict needs-action"))
		for _, filter := range []string{"--blocked", "--cause untolerated_taint", "--verdict VERDICT_WAITING", "--blocked --verdict needs_action"} {
			listed := names("sandbox list " + filter)
			assert.NotEmpty(t, listed, filter)
			assert.NotContains(t, listed, "healthy", filter)
			assert.Equal(t, listed, names("replay "+filter), filter)
		}
	})
	t.Run("a mistyped workspace is not called healthy", func(t *testing.T) {
		for _, command := range []string{"sandbox list", "sandbox summary", "sandbox report", "sandbox report insufficient_gpu", "replay"} {
			got := ask(command + " -w taem-a")
			assert.Contains(t, got.stderr, "No such workspace", command)
			assert.Empty(t, got.stdout, command)
		}
		assert.NotContains(t, ask("replay -w team-a --until 1").stderr, "No such workspace", "it only had no sandboxes yet")
	})
	t.Run("get takes several names, and goes on past one that is missing", func(t *testing.T) {
		got := ask("sandbox describe typo absent too-big")
		assert.Equal(t, 1, got.code)
		assert.Regexp(t, `(?s)^typo · .*\n\ntoo-big · `, got.stdout)
		assert.Contains(t, got.stderr, `"absent"`)
		assert.True(t, strings.HasPrefix(ask("sandbox get typo -o json").stdout, "{"))
		assert.True(t, strings.HasPrefix(ask("sandbox get typo absent -o json").stdout, "["), "the shape follows what was asked")
		assert.Equal(t, []string{"healthy"}, names("sandbox wait healthy"))
	})
	t.Run("-n with a workspace's name says where it looked", func(t *testing.T) {
		for _, command := range []string{"sandbox list", "sandbox summary", "replay", "sandbox get typo"} {
			assert.Contains(t, ask(command+" -n team-a").stderr, `namespace "team-a"`, command)
		}
	})
	t.Run("-n completes namespaces", func(t *testing.T) {
		assert.Contains(t, askDemo(t, gateway, "", "__complete", "sandbox", "list", "-n", "open").stdout, "openshell\n")
	})
}
