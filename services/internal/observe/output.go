package observe

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// What is kept of a container's output.
const (
	MaxOutputLines = 20
	MaxOutputBytes = 2 << 10
)

// Output returns the end of what a container wrote, as it may go on the log. Give it a longer tail than it keeps:
// masking comes first, because a credential that is cut in two no longer has its shape.
func Output(tail string) string {
	lines := strings.Split(strings.TrimRight(Mask(valid(tail)), " \t\r\n"), "\n")
	return lastBytes(strings.Join(lines[max(0, len(lines)-MaxOutputLines):], "\n"), MaxOutputBytes)
}

func lastBytes(text string, limit int) string {
	if len(text) <= limit {
		return text
	}
	return ellipsis + suffix(text, limit-len(ellipsis))
}

// FailedRun is a container's newest run that ended and should not have.
type FailedRun struct {
	Container  string
	FinishedAt *timestamppb.Timestamp
	// Previous is set if the run is the container's last state, and no longer its present one.
	Previous bool
	// Final is set if the container is never run again.
	Final bool
	// SandboxImage is RunsSandboxImage.
	SandboxImage bool
}

// FailedRuns returns the failed runs in a pod's fact. Exiting with 0 is a failure for a container that must keep running.
func FailedRuns(fact *v1.Fact) []FailedRun {
	pod := fact.GetPod()
	if pod.GetTerminating() {
		return nil
	}
	var runs []FailedRun
	for _, container := range pod.GetContainers() {
		run, previous := container.GetState(), false
		if run.GetPhase() != v1.ContainerPhase_CONTAINER_PHASE_TERMINATED {
			run, previous = container.GetLastState(), true
		}
		keepsRunning := container.GetRestartPolicy() == "Always" ||
			container.GetRestartPolicy() == "" && pod.GetRestartPolicy() == "Always" && !container.GetInit()
		if run.GetFinishedAt() != nil && (run.GetExitCode() != 0 || keepsRunning && pod.GetPhase() != "Succeeded") {
			// One container's rule can restart them all. A new image restarts it whatever the policy, which makes the run a previous one.
			final := !previous && cmp.Or(container.GetRestartPolicy(), pod.GetRestartPolicy()) == "Never" &&
				!slices.ContainsFunc(pod.GetContainers(), func(c *v1.Container) bool { return len(c.GetRestartRules()) > 0 })
			runs = append(runs, FailedRun{container.GetName(), run.GetFinishedAt(), previous, final, RunsSandboxImage(fact, container)})
		}
	}
	return runs
}
