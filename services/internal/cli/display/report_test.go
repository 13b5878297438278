package display

import (
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestAReportCutsNothingAtAnyWidth(t *testing.T) {
	const image = "registry.example.com/platform/agents/runner:2026-01-0"
	times := &v1.Percentiles{MedianSeconds: 61, P95Seconds: 754}
	report := &v1.GetReportResponse{
		By:          "image",
		Groups:      []*v1.ReportGroup{{Key: image + "1", Waiting: 4711}, {Key: image + "2"}},
		TimeToReady: []*v1.StepTimes{{Step: "total", Window: times, Before: &v1.Percentiles{P95Seconds: 83}}},
	}
	for width := 24; width <= 120; width++ {
		screen, _ := terminal(width, 24)
		lines := screen.Report(report, time.UTC)
		for _, line := range lines {
			before, _, _ := strings.Cut(line, image)
			assert.LessOrEqual(t, ansi.StringWidth(before), width, "only a name is left to wrap: %s", line)
		}
		text := ansi.Strip(strings.Join(lines, "\n"))
		for _, want := range []string{image + "1", image + "2", "4711", "12m34s", "1m23s"} {
			assert.Contains(t, text, want, "at width %d", width)
		}
	}
}
