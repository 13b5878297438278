package cli

import (
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
)

func TestAFailureIsOneLineWithItsExitCode(t *testing.T) {
	empty := (&fakeGateway{batches: [][]*v1.Sandbox{nil}}).serve(t)
	website, private := httptest.NewServer(http.NotFoundHandler()), httptest.NewTLSServer(nil)
	t.Cleanup(website.Close)
	t.Cleanup(private.Close)
	// Nothing listens on a connection's own port and, unlike a closed server's, no other test can take it.
	held, err := net.Dial("tcp", website.Listener.Addr().String())
	require.NoError(t, err)
	t.Cleanup(func() { _ = held.Close() })
	closed := "http://" + held.LocalAddr().String()
	for _, test := range []struct {
		name, args, env string
		code            int
		want            string
	}{
		{"a mistyped command gets a suggestion", "sandbox lisst", "", 2, "did you mean `sandwatch sandbox list`"},
		{"a command without its group gets one too", "get", "", 2, "did you mean `sandwatch sandbox get`"},
		{"an unknown flag points to the help", "sandbox list --blokced", "", 2, "sandwatch sandbox list --help"},
		{"a missing name is wrong usage", "sandbox get", "", 2, "sandwatch sandbox list"},
		{"a verdict that does not exist lists those that do", "sandbox list --verdict stuck", "", 2, "waiting, unknown, needs-action"},
		{"a replay knows the causes without a gateway", "replay --cause no_memory", "", 2, `no cause "no_memory"`},
		{"names are refused where there are none", "sandbox summary -o name", "", 2, "prints no names"},
		{"a report has names only in a row", "sandbox report -o name", "", 2, "add its cause"},
		{"one message has none", "explain --message x -o name", "", 2, "names no sandbox"},
		{"a report takes one row", "sandbox report --since 2h ago x", "", 2, "one row"},
		{"a list takes no name", "sandbox list big", "", 2, "use --search"},
		{"kubectl's -w points to --watch", "sandbox list -w", "", 2, "--watch"},
		{"and does not swallow the next flag", "sandbox list -w -A", "", 2, "--watch"},
		{"kubectl's context does not apply", "sandbox list --context prod", "", 2, "reads no kubeconfig"},
		{"kubectl's selector is the list's", "sandbox get -l a=b", "", 2, "list` takes -l"},
		{"kubectl's version is a flag", "version", "", 2, "`sandwatch --version`"},
		{"a summary cannot begin in the future", "sandbox summary --since 2999-01-01", "", 2, "more than a year in the future"},
		{"an unknown format lists the known", "sandbox list -o xml", "", 2, "table, wide, name, json or yaml"},
		{"a bad variable is named", "sandbox wait a", "SANDWATCH_TIMEOUT=soon", 2, "SANDWATCH_TIMEOUT"},
		{"a summary's --since needs a unit", "sandbox summary --since 24", "", 2, "with its unit, such as 24h"},
		{"and offers only what it accepts", "sandbox summary --since 1M", "", 2, "with its unit, such as 24h"},
		{"an address needs its scheme", "status --gateway 127.0.0.1:1", "", 2, "not a URL"},
		{"also beside a CA file", "status --gateway 127.0.0.1:1 --ca-file absent.pem", "", 2, "not a URL"},
		{"and for a login", "login 127.0.0.1:1", "", 2, "not a URL"},
		{"a missing CA file is named", "status --ca-file absent.pem", "", 1, "absent.pem"},
		{"an absent gateway says how to start one", "sandbox list --gateway " + closed, "", 1, "sandwatch up"},
		{"a wait does not retry a gateway that never answered", "sandbox wait a --gateway " + closed, "", 1, "cannot reach"},
		{"another server is not taken for a gateway", "status --gateway " + website.URL, "", 1, "not answer like a Sandwatch gateway"},
		{"an unknown authority points to the flag", "status --gateway " + private.URL, "", 1, "--ca-file"},
		{"control characters in an error are spelled out", "sandbox get a\x1b[2J", "", 1, `sandwatch: no sandbox is named a\u001b[2J`},
	} {
		t.Run(test.name, func(t *testing.T) {
			got := invocation{env: append(empty, test.env)}.run(t, strings.Fields(test.args)...)
			assert.Equal(t, test.code, got.code)
			assert.Contains(t, got.stderr, test.want)
			assert.Equal(t, 1, strings.Count(got.stderr, "\n"), got.stderr)
			assert.Empty(t, got.stdout)
		})
	}
}

func TestACommandFromOutsideGetsVariablesAndExitCodes(t *testing.T) {
	run := func(failure error, args ...string) (string, int) {
		var value string
		extra := &cobra.Command{Use: "extra", RunE: func(*cobra.Command, []string) error { return failure }}
		extra.Flags().StringVar(&value, "data-dir", "", "")
		assert.NoError(t, extra.MarkFlagRequired("data-dir"))
		got := invocation{env: []string{"SANDWATCH_DATA_DIR=variable"}, extra: []*cobra.Command{extra}}.run(t, args...)
		return value, got.code
	}
	value, code := run(errors.New("broken"), "extra")
	assert.Equal(t, "variable", value)
	assert.Equal(t, exitcode.Error, code)
	value, code = run(Usagef("wrong"), "extra", "--data-dir", "flag")
	assert.Equal(t, "flag", value)
	assert.Equal(t, exitcode.Usage, code)
}

func TestListHonoursADefaultWorkspaceUnlessAskedForAll(t *testing.T) {
	gateway := &fakeGateway{batches: [][]*v1.Sandbox{nil}, stale: true}
	shell := invocation{env: append(gateway.serve(t), "SANDWATCH_WORKSPACE=team-a")}
	got := shell.run(t, "sandbox", "list", "-o", "json")
	assert.Equal(t, "team-a", gateway.filter.GetWorkspace())
	assert.Equal(t, "[]\n", got.stdout)
	assert.Contains(t, got.stderr, "stale", "even an empty answer says so")
	shell.run(t, "sandbox", "list", "--all-workspaces")
	assert.Empty(t, gateway.filter.GetWorkspace())
	everywhere := invocation{env: append(slices.Clone(shell.env), "SANDWATCH_ALL_WORKSPACES=true")}
	everywhere.run(t, "sandbox", "list", "-w", "team-b")
	assert.Equal(t, "team-b", gateway.filter.GetWorkspace(), "a flag outranks a variable")

	shell.env = append(shell.env, "SANDWATCH_NAMESPACE=pods")
	assert.Contains(t, shell.run(t, "sandbox", "list", "--all-namespaces").stderr, `-A keeps to the namespace "pods"`)
	assert.Empty(t, gateway.filter.GetWorkspace())
	assert.NotContains(t, shell.run(t, "sandbox", "list", "-A", "--namespace=").stderr, "pods")
	assert.Empty(t, gateway.filter.GetNamespace())
}

func TestAPipedWatchWritesOneLineAChange(t *testing.T) {
	waiting := blockedBy("schedule", "insufficient_cpu", v1.Verdict_VERDICT_WAITING)
	gateway := &fakeGateway{batches: [][]*v1.Sandbox{{waiting}, {waiting}, {inPhase(v1.Phase_PHASE_READY, "1")}, nil}}
	got := invocation{env: gateway.serve(t), interruptAt: "no longer"}.run(t, "sandbox", "list", "--watch")
	assert.Equal(t, "team-a/big  waiting  about insufficient_cpu\nteam-a/big  ready\nteam-a/big  no longer listed\n", got.stdout)
	assert.Equal(t, exitcode.Interrupted, got.code)
}

func TestStatusFailsAndNamesThePartThatIsAway(t *testing.T) {
	gateway := &fakeGateway{pipeline: &v1.GetPipelineResponse{Parts: []*v1.Part{{Name: "nats", Healthy: true}, {Name: "informer"}}}}
	got := invocation{env: gateway.serve(t)}.run(t, "status")
	assert.Equal(t, exitcode.Error, got.code)
	assert.Equal(t, "✓ nats\n✗ informer\n", got.stdout)
	assert.Contains(t, got.stderr, "not healthy: informer")
}

func TestTheShellCompletesSandboxNames(t *testing.T) {
	gateway := &fakeGateway{batches: [][]*v1.Sandbox{{{Name: "big"}, {Name: "big"}, {Name: "b\x1b"}, {Name: "small"}}}}
	shell := invocation{env: gateway.serve(t)}
	assert.Equal(t, "big\n:4\n", shell.run(t, cobra.ShellCompRequestCmd, "sandbox", "get", "b").stdout)
	assert.Contains(t, shell.run(t, "completion", "bash").stdout, "__start_sandwatch")
}
