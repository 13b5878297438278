package cli

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
)

func TestAnEmptyReportSaysWhatNarrowedIt(t *testing.T) {
	shell := fleetOf().shell(t)
	assert.Contains(t, shell.run(t, "sandbox", "report", "-n", "team-a").stderr, "for a workspace, use --workspace")
	assert.Contains(t, shell.run(t, "sandbox", "report", "--cluster", "esat").stderr, `Only the cluster "esat"`)
	assert.Empty(t, shell.run(t, "sandbox", "report").stderr)
}

func TestAReportThatEndsInTheFutureIsOfTheLastDay(t *testing.T) {
	gateway := fleetOf()
	before := time.Now()
	assert.Equal(t, exitcode.OK, gateway.shell(t).run(t, "sandbox", "report", "--until", "2999-01-01").code)
	assert.WithinRange(t, gateway.report.GetSince().AsTime().Add(24*time.Hour), before, time.Now())
}

func TestAnEmptyRowIsNotTakenForEveryRow(t *testing.T) {
	got := fleetOf(readySandbox("team-a", "job", "job")).shell(t).run(t, "sandbox", "report", "")
	assert.Equal(t, exitcode.Usage, got.code)
	assert.Empty(t, got.stdout)
}
