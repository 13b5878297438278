package e2e_test

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

func TestAnAgentUsesEveryToolWithItsUsersLogin(t *testing.T) {
	env := harness.New(t)
	tokens := env.File("tokens.yaml", "")
	token := strings.TrimSpace(env.Output("token", "new", "ana", "--file", tokens))
	config := fmt.Sprintf("access: {tokenFile: %q, bindings: [{subject: ana, role: user, workspace: %s}]}", tokens, env.Namespace)
	up := env.Up("--config", env.File("config.yaml", config))
	clear(env.Vars)
	env.Output("login", up.URL, "--token", token)
	env.NewNamespace("other").AgentSandbox(cluster.Sandbox{Name: "theirs", Resources: tooMuchMemory})
	env.AgentSandbox(cluster.Sandbox{Name: "big", Resources: tooMuchMemory})
	env.AgentSandbox(cluster.Sandbox{Name: "small"})

	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.CommandTransport{Command: env.CLI("mcp")}, nil)
	require.NoError(t, err)
	type arguments = map[string]any
	called := map[string]bool{}
	call := func(tool string, with arguments) string {
		called[tool] = true
		result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: with})
		require.NoError(t, err)
		text := result.Content[0].(*mcp.TextContent).Text
		assert.Less(t, len(text), 2000, "an ordinary answer is short")
		if result.IsError {
			return "error: " + text
		}
		return text
	}

	assert.Contains(t, call("wait_sandbox", arguments{"name": "small", "timeout_seconds": 120}), `"outcome":"WAIT_OUTCOME_READY"`)
	assert.Contains(t, call("wait_sandbox", arguments{"name": "big", "timeout_seconds": 120}), `"outcome":"WAIT_OUTCOME_NEEDS_ACTION"`)

	big := call("get_sandbox", arguments{"name": "big"})
	assert.Regexp(t, `"cluster_text":\{"message":"0/\d+ nodes are available`, big)
	assert.Contains(t, big, `"requests":{"memory":`)
	assert.Contains(t, call("get_sandbox", arguments{"name": "theirs"}), `error: sandbox "theirs" not found`)

	assert.JSONEq(t, fmt.Sprintf(`{"sandboxes": [{"name": "big", "workspace": %q, "phase": "PHASE_PROVISIONING",
		"verdict": "VERDICT_NEEDS_ACTION", "cause": "insufficient_memory"}]}`, env.Namespace), call("list_sandboxes", arguments{"needs_action": true}))
	assert.Contains(t, call("list_sandboxes", arguments{"limit": 1}), `"next_page_token"`)

	assert.Contains(t, call("check_sandbox", arguments{"image": cluster.WorkloadImage, "memory": "64Mi"}), `"outlook":"It would start`)
	manifest := fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: gpu}, spec: {containers: [{name: a, image: %q, resources: {limits: {nvidia.com/gpu: 3}}}]}}", cluster.WorkloadImage)
	checked := call("check_sandbox", arguments{"manifest": manifest})
	assert.Contains(t, checked, `"outlook":"It would not start`)
	assert.Contains(t, checked, "3 nvidia.com/gpu")
	assert.Contains(t, checked, `"not_checked":["`)
	assert.Contains(t, call("check_sandbox", arguments{"manifest": manifest, "gpu": 1}), "error: give either an image")
	assert.Contains(t, call("check_sandbox", arguments{"image": "a", "memory": "lots"}), `"lots" is not an amount of memory`)

	assert.Contains(t, call("explain", arguments{"text": env.Kubectl("describe", "pod", "big")}), `"cause":"insufficient_memory"`)

	var offered []string
	for tool, err := range session.Tools(t.Context(), nil) {
		require.NoError(t, err)
		assert.True(t, tool.Annotations.ReadOnlyHint, tool.Name)
		offered = append(offered, tool.Name)
	}
	assert.ElementsMatch(t, offered, slices.Collect(maps.Keys(called)))

	require.NoError(t, os.WriteFile(tokens, nil, 0o600))
	assert.Contains(t, call("wait_sandbox", arguments{"name": "never", "timeout_seconds": 120}), "sign in with `sandwatch login")
	assert.NoError(t, session.Close(), "it exits with 0 when its input ends")
}
