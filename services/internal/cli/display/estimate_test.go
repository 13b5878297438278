package display

import (
	"bytes"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func estimated(sandbox *v1.Sandbox, median, p90 int32) *v1.Sandbox {
	sandbox.Estimate = &v1.Estimate{MedianSeconds: median, P90Seconds: p90, Samples: 50}
	return sandbox
}

func TestWhatIsUsualFollowsTheHeadingOfTheStepThatIsWaitedFor(t *testing.T) {
	tooLate, unusual := estimated(stepped("ddap"), 400, 8000), unscheduled()
	tooLate.Estimate.LikelyToTimeOut, tooLate.PlatformDeadline, unusual.UnusuallyLong = true, unusual.GetPlatformDeadline(), true
	for want, sandbox := range map[string]*v1.Sandbox{
		"… Waiting to be scheduled (0s) · waiting · usually 40s more; 9 in 10 within 3m (from 50 like it) · openshell gives up in about 5m\n":             estimated(unscheduled(), 40, 171),
		"… Pulling the image (0s) · usually 7m more; 9 in 10 within 2h (from 50 like it) · openshell gives up in about 5m, probably before it is ready\n": tooLate,
		"· Pull · usually 1m10s more; 9 in 10 within 2m (from 50 like it)\n":                                                                              estimated(stepped("ddpp"), 72, 118),
		"· waiting · unusually long: nearly all like it were quicker · ":                                                                                  unusual,
	} {
		text := strings.Join(NewScreen(&bytes.Buffer{}, nil).Sandbox(sandbox, epoch), "\n")
		assert.Contains(t, text, want)
		assert.Equal(t, 1, strings.Count(text, "usually"), text)
	}
}

func TestAnEstimateThatDoesNotFitGoesBeneathItsHeading(t *testing.T) {
	screen, _ := terminal(70, 24)
	assert.Contains(t, screen.Sandbox(estimated(unscheduled(), 40, 171), epoch), indent+"usually 40s more; 9 in 10 within 3m (from 50 like it)")
}

func TestAPipeHearsOfAnEstimateOnceAndThenOfAWaitThatIsUnusual(t *testing.T) {
	var out bytes.Buffer
	progress, unusual := NewProgress(NewScreen(&out, nil)), unscheduled()
	unusual.UnusuallyLong = true
	for i, sandbox := range []*v1.Sandbox{unscheduled(), estimated(unscheduled(), 40, 60), estimated(unscheduled(), 30, 50), unusual, unusual} {
		progress.Show(sandbox, "", epoch.Add(time.Duration(i)*time.Second))
	}
	for _, text := range []string{"usually 40s more", " more; ", "unusually long", "0/27 nodes are available: 3"} {
		assert.Equal(t, 1, strings.Count(out.String(), text), "%q in:\n%s", text, &out)
	}
}
