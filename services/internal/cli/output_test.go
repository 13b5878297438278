package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
)

func TestWhateverShowsSandboxesTakesNameAndWide(t *testing.T) {
	sandbox := readySandbox("team-a", "healthy", "healthy")
	sandbox.Pods = []*v1.Pod{{Node: "node-7"}}
	shell := fleetOf(sandbox).shell(t)
	for _, command := range []string{"sandbox list", "sandbox describe healthy", "sandbox report queued", "sandbox check --from alpine"} {
		assert.Equal(t, "healthy\n", shell.run(t, strings.Fields(command+" -o name")...).stdout, command)
		assert.Regexp(t, `^CLUSTER .* NODE .*\n.* healthy .* node-7\n$`, shell.run(t, strings.Fields(command+" -o wide")...).stdout, command)
	}
	assert.Regexp(t, `^([\w-]+\n){7}$`, shell.run(t, "explain", savedCluster, "-o", "name").stdout)
	assert.Regexp(t, `^CLUSTER .* NODE .*\n(.+\n){7}$`, shell.run(t, "explain", savedCluster, "-o", "wide").stdout)
	assert.Equal(t, "healthy\n", shell.run(t, "-o", "name", "sandbox", "list").stdout, "the flag may come first")
}

func TestACheckByNameKeepsItsVerdict(t *testing.T) {
	got := fleetOf(blockedBy("schedule", "insufficient_gpu", v1.Verdict_VERDICT_NEEDS_ACTION)).shell(t).run(t, "sandbox", "check", "--from", "alpine", "-o", "name")
	assert.Equal(t, exitcode.NeedsAction, got.code)
	assert.Equal(t, "big\n", got.stdout)
	assert.Contains(t, got.stderr, "It would not start. This is a prediction")
}

func TestEachCommandOffersItsOwnFormats(t *testing.T) {
	for want, commands := range map[string][]string{
		"table wide name json yaml": {"sandbox list", "sandbox get", "sandbox report", "sandbox check", "replay", "explain"},
		"table name json yaml":      {"sandbox wait", "sandbox create", "sandbox delete"},
		"table json yaml":           {"sandbox summary", "sandbox events", "status", "whoami"},
	} {
		for _, command := range commands {
			got := invocation{}.run(t, append(strings.Fields(cobra.ShellCompRequestCmd+" "+command), "-o", "")...)
			assert.Equal(t, want+" :4", strings.Join(strings.Fields(got.stdout), " "), command)
		}
	}
}

func TestGetKeepsItsOrderAndShapePastAMissingName(t *testing.T) {
	shell := fleetOf(readySandbox("team-a", "a", "a"), readySandbox("team-a", "b", "b")).shell(t)
	got := shell.run(t, "sandbox", "get", "b", "gone", "a", "-o", "name")
	assert.Equal(t, "b\na\n", got.stdout)
	assert.Equal(t, exitcode.Error, got.code)
	got = shell.run(t, "sandbox", "get", "gone", "lost", "-o", "json")
	assert.Equal(t, "[]\n", got.stdout)
	assert.Equal(t, exitcode.Error, got.code)
	assert.Empty(t, shell.run(t, "sandbox", "get", "gone", "-o", "json").stdout)
}
