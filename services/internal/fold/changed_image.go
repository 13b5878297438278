package fold

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// forgetOldImages takes out of the pod's state the failures of images that its containers have been changed from.
// The kubelet repeats the old image's failure for as long as it pulls the new one, which is just after a user has put it right.
func (p *pod) forgetOldImages() {
	if !slices.ContainsFunc(p.state.GetContainers(), p.failsForOldImage) {
		return
	}
	p.state = proto.CloneOf(p.state)
	for _, container := range p.state.GetContainers() {
		if p.failsForOldImage(container) {
			container.State = &v1.ContainerState{Phase: v1.ContainerPhase_CONTAINER_PHASE_WAITING, Reason: "ContainerCreating"}
		}
	}
}

// failsForOldImage needs Events of both images, since a runtime's error may name its image in any form, or not at all.
func (p *pod) failsForOldImage(container *v1.Container) bool {
	state, image := container.GetState(), container.GetImage()
	if !failsToPull(state) || state.GetMessage() == "" || p.pullEvent(container, "Pulling") == nil && p.pullEvent(container, "Pulled") == nil {
		return false
	}
	return p.containerEvent(container, func(event *v1.Event) bool {
		old := quotedImage(event)
		if old == "" || mentions(event, image) {
			return false
		}
		return isPullFailure(event) && strings.Contains(event.GetMessage(), withoutBackOff(state.GetMessage())) ||
			endsQuote(state.GetMessage(), old) && !endsQuote(state.GetMessage(), image)
	}) != nil
}

// quotedImage returns the image that an Event of a failed pull, or of its back-off, is about.
func quotedImage(event *v1.Event) string {
	if parts := strings.SplitN(event.GetMessage(), `"`, 3); len(parts) == 3 && (isPullFailure(event) || strings.HasPrefix(parts[0], "Back-off pulling image")) {
		return parts[1]
	}
	return ""
}

// endsQuote allows for the registry and the tag that a runtime adds to a name.
func endsQuote(message, image string) bool {
	return strings.Contains(message, image+`"`) || strings.Contains(message, image+`:latest"`)
}
