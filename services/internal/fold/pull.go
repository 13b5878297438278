package fold

import (
	"cmp"
	"slices"
	"strings"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/diagnose/lifecycle"
)

// firstRetryWithin allows for the kubelet's first back-off, of 10 seconds, and for a late sync.
const firstRetryWithin = 30 * time.Second

func failsToPull(state *v1.ContainerState) bool {
	return state.GetPhase() == v1.ContainerPhase_CONTAINER_PHASE_WAITING && slices.Contains(diagnose.PullFailures, state.GetReason())
}

// pullFails goes by the container's state, except at its first failure: the kubelet can take
// ten seconds to put that in the state, and until then only its Event tells of it.
func (p *pod) pullFails(container *v1.Container) bool {
	if failsToPull(container.GetState()) {
		return true
	}
	// Between tries to pull a new image, the kubelet goes back to the state of the last run.
	if endedRun(container) != nil && !running(container.GetState()) && slices.ContainsFunc(p.earlierFailures(container), func(then *v1.Container) bool {
		return failsToPull(then.GetState()) && endedRun(then) != nil && endedRuns(then) == endedRuns(container)
	}) {
		return true
	}
	if hasRun(container) || container.GetImageId() != "" || waitsOnFailure(container.GetState()) || len(p.earlierFailures(container)) > 0 {
		return false
	}
	last := p.lastImageEvent(container.GetName(), container.GetImage())
	return strings.HasPrefix(last.GetMessage(), "Failed to pull image")
}

// lastImageEvent returns the newest Event about an image of a container or, with no name, of the pod.
// A back-off does not count, and nor does the first retry, whose Event can come before the state that tells of the failure.
func (p *pod) lastImageEvent(container, image string) *v1.Event {
	isAbout := func(e *v1.Event) bool { return e.GetContainer() == container && mentions(e, image) && !isBackOff(e) }
	last, outcome := p.newestEvent(isAbout), p.newestEvent(func(e *v1.Event) bool { return isAbout(e) && e.GetReason() != "Pulling" })
	if outcome != nil && last.GetLastAt().AsTime().Sub(outcome.GetLastAt().AsTime()) <= firstRetryWithin {
		return outcome
	}
	return last
}

func isPullFailure(event *v1.Event) bool {
	return event.GetReason() == "InspectFailed" || event.GetReason() == "ErrImageNeverPull" ||
		event.GetReason() == "Failed" && strings.Contains(event.GetMessage(), "Failed to pull image")
}

// failingVolumeImage returns the image volume that a container is waiting for, if that is the pull that fails.
// The kubelet reports it as the container's own failure, and only its Events belong to the pod as a whole.
func (p *pod) failingVolumeImage(container *v1.Container) string {
	message := container.GetState().GetMessage()
	for _, image := range p.state.GetVolumeImages() {
		last := p.lastImageEvent("", image)
		if image != container.GetImage() && (strings.Contains(message, image) || isPullFailure(last) && !strings.Contains(message, container.GetImage())) {
			return image
		}
	}
	return ""
}

func (p *pod) blockOnPull(container *v1.Container) {
	image := p.failingVolumeImage(container)
	if image == "" {
		blocker, since := p.pullBlocker(container, container.GetName(), container.GetImage())
		p.blockOn(container, v1.StepPull, blocker, since)
	} else if !slices.ContainsFunc(p.blockers, func(b *v1.Blocker) bool { return b.GetImage() == image }) {
		blocker, since := p.pullBlocker(container, "", image)
		if p.hasPlatform() {
			lifecycle.AsPlatformImageVolume(blocker)
		}
		p.block(v1.StepStart, blocker, cmp.Or(since, p.notReadySince()))
	}
}

func (p *pod) runsSandboxImage(container *v1.Container) bool {
	return p.sandboxImage != "" && container.GetImage() == p.sandboxImage
}

// readPull follows only the containers that run the sandbox image. The kubelet also says
// "Pulled" of a platform's cached bootstrap image, long before it has tried the user's.
func (p *pod) readPull() {
	if p.pull == nil {
		return
	}
	var pulled, pulling bool
	var startedAt, finishedAt *timestamp
	itsTurn := true
	for _, container := range p.state.GetContainers() {
		if !p.runsSandboxImage(container) {
			itsTurn = itsTurn && (!container.GetInit() || container.GetReady() || succeeded(container.GetState()))
			continue
		}
		if p.pullFails(container) && p.failingVolumeImage(container) == "" {
			p.pull.State, p.pull.StartedAt = blocked, p.schedule.GetFinishedAt()
			return
		}
		begun, ended := p.pullEvent(container, "Pulling"), p.pullEvent(container, "Pulled")
		pulled = pulled || ended != nil || container.GetImageId() != "" || hasRun(container)
		pulling = pulling || begun != nil || itsTurn && len(p.blockers) == 0
		startedAt = earliest(startedAt, begun.GetFirstAt())
		finishedAt = earliest(earliest(finishedAt, ended.GetFirstAt()), container.GetState().GetStartedAt())
	}
	if pulled || pulling {
		p.pull.State, p.pull.StartedAt = active, cmp.Or(startedAt, p.schedule.GetFinishedAt())
	}
	if pulled {
		p.pull.State, p.pull.FinishedAt = done, latest(finishedAt, p.pull.GetStartedAt())
	}
}

// pullEvent ignores Events about an image that the container has since been changed from.
func (p *pod) pullEvent(container *v1.Container, reason string) *v1.Event {
	return p.containerEvent(container, func(e *v1.Event) bool { return e.GetReason() == reason && mentions(e, container.GetImage()) })
}

func mentions(event *v1.Event, image string) bool {
	return endsQuote(event.GetMessage(), `"`+image)
}

// withoutBackOff returns the pull's own error, which from Kubernetes 1.32 a back-off's message ends with.
func withoutBackOff(message string) string {
	if _, cause, found := strings.Cut(message, ": ErrImagePull: "); found {
		return cause
	}
	return message
}

// pullBlocker explains a failed pull. The kubelet alternates between three wordings of one failure. To keep
// the message stable, this always shows the fullest wording of the newest failure.
func (p *pod) pullBlocker(container *v1.Container, eventsAbout, image string) (*v1.Blocker, *timestamp) {
	type wording struct{ reason, message string }
	var wordings []wording
	var since *timestamp
	event := p.newestEvent(func(event *v1.Event) bool {
		return event.GetWarning() && event.GetContainer() == eventsAbout && !isBackOff(event) && mentions(event, image)
	})
	newest := wording{container.GetState().GetReason(), container.GetState().GetMessage()}
	if event != nil {
		wordings, since = append(wordings, wording{event.GetReason(), event.GetMessage()}), event.GetFirstAt()
		newest = wordings[0]
	}
	for _, earlier := range p.earlierFailures(container) {
		if state := earlier.GetState(); failsToPull(state) {
			newest = wording{state.GetReason(), state.GetMessage()}
			if state.GetReason() != "ImagePullBackOff" {
				wordings = append(wordings, newest)
			}
		}
	}
	failure := withoutBackOff(newest.message)
	if i := slices.IndexFunc(wordings, func(w wording) bool { return strings.Contains(w.message, failure) }); i >= 0 {
		newest = wordings[i]
	}
	return diagnose.Explain(diagnose.Message{
		Reason: newest.reason, Text: newest.message, Image: image, Stage: diagnose.Image,
	}), since
}

// earlierFailures returns the container as it was in each failure that is remembered, oldest first.
func (p *pod) earlierFailures(container *v1.Container) []*v1.Container {
	var failures []*v1.Container
	for _, fact := range p.failures {
		for _, then := range fact.GetPod().GetContainers() {
			state := then.GetState()
			if then.GetName() == container.GetName() && then.GetImage() == container.GetImage() && isRemembered(state) && !p.failsForOldImage(then) {
				failures = append(failures, then)
			}
		}
	}
	return failures
}
