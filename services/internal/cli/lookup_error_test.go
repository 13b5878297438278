package cli

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
)

func TestSandboxesThatNoFlagTellsApartAreChosenByID(t *testing.T) {
	stopped := readySandbox("team-a", "job", "id-2")
	stopped.Phase = v1.Phase_PHASE_STOPPED
	shell := fleetOf(readySandbox("team-a", "job", "id-1"), stopped, readySandbox("team-b", "job", "id-3")).shell(t)

	for _, command := range []string{"sandbox get", "sandbox wait", "sandbox events", "replay", "export"} {
		got := shell.run(t, strings.Fields(command+" job -w team-a")...)
		assert.Equal(t, exitcode.Error, got.code, command)
		assert.Contains(t, got.stderr, "give an id in place of the name: id-1 (ready), id-2 (stopped)\n", command)
	}
	assert.Contains(t, shell.run(t, "sandbox", "get", "job").stderr, "choose one with --workspace", "a flag goes first where it helps")
	assert.Regexp(t, `^job · stopped\n(?s:.*)\nID +id-2\n`, shell.run(t, "sandbox", "get", "id-2").stdout)
	assert.Equal(t, "id-1\nid-2\njob\n", shell.run(t, "sandbox", "list", "-o", "name").stdout)
}

func TestAnIDThatIsAlsoTheSharedNameIsNotPromisedToWork(t *testing.T) {
	shell := fleetOf(readySandbox("team-a", "job", "job"), readySandbox("team-a", "job", "job-2")).shell(t)
	assert.Contains(t, shell.run(t, "sandbox", "get", "job").stderr, "the id that is also the name means them all")
}

func TestAMisplacedWorkspaceGetsAHintOnlyIfItHasTheSandbox(t *testing.T) {
	shell := fleetOf(readySandbox("team-a", "job", "id-1")).shell(t)
	for args, want := range map[string]string{
		"team-a/job":      "write `job -w team-a`\n",
		"job -n team-a":   "write `job -w team-a`, with no --namespace\n",
		"team-b/job":      "no sandbox is named team-b/job\n",
		"/job":            "no sandbox is named /job\n",
		"team-a/":         "no sandbox is named team-a/\n",
		"other -n team-a": "no sandbox is named other\n",
	} {
		got := shell.run(t, strings.Fields("sandbox get "+args)...)
		assert.Equal(t, exitcode.Error, got.code, args)
		assert.Contains(t, got.stderr, want, args)
	}
}
