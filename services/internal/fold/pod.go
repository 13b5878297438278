package fold

import (
	"cmp"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/diagnose/lifecycle"
)

const (
	pending = v1.StepState_STEP_STATE_PENDING
	active  = v1.StepState_STEP_STATE_ACTIVE
	blocked = v1.StepState_STEP_STATE_BLOCKED
	done    = v1.StepState_STEP_STATE_DONE
)

// platformAgentSandbox is the profile that takes the Sandboxes which no other claims.
const platformAgentSandbox = "agent-sandbox"

// pod is the reading of one pod: how far it has come, and what holds it.
type pod struct {
	*object
	state  *v1.PodState
	clock  *diagnose.Clock
	graces graces
	// sandboxImage is empty for a pod that is not the workload.
	sandboxImage string
	// requestedImage is the sandbox image, which any pod may run, if an owner names it.
	requestedImage string
	// recreated means that the platform replaces the pod if it fails. failedBefore counts those that it has replaced in a row.
	recreated    bool
	failedBefore int
	// writtenByUser means that its whole spec is the user's, as with a Sandbox that no platform or template made.
	writtenByUser bool

	scheduling            *v1.Scheduling
	schedule, pull, start *v1.Step
	blockers              []*v1.Blocker
	activity              *lifecycle.Activity
	ready                 bool
	// withinBudget holds the blockers that are waits which a probe's own settings allow, however long.
	withinBudget []*v1.Blocker
	// downAt is when it last stopped running, if it had been ready before.
	downAt *timestamp
	// ending is set once the pod has run its course, unless it then awaits its replacement.
	ending            *ending
	awaitsReplacement bool
	// failedAfterStart means that its one fault is a command that ran, so the start step is done all the same.
	failedAfterStart bool
}

func (r *reading) readPod(object *object) *pod {
	p := &pod{
		object: object, state: object.active().GetPod(), requestedImage: r.requestedImage(), clock: r.clock, graces: r.graces,
		schedule: &v1.Step{Id: v1.StepSchedule, State: active, StartedAt: object.GetCreatedAt()},
		start:    &v1.Step{Id: v1.StepStart, State: pending},
	}
	p.forgetOldImages()
	if object.GetRole() == v1.RoleWorkload {
		p.sandboxImage = p.main().GetImage()
		sandbox := r.sandbox()
		p.writtenByUser = sandbox.GetIdentity().GetPlatform() == platformAgentSandbox && sandbox.GetClaim() == "" && sandbox.GetWarmPool() == ""
		p.pull = &v1.Step{Id: v1.StepPull, State: pending}
		// A controller that cannot be read is taken to go on: calling its sandbox failed could be wrong.
		if p.recreated = sandbox.GetRecreatesFailedPod() || sandbox == nil && controllerOf(object) != nil; p.recreated {
			p.failedBefore = r.failedBefore(object)
		}
	}
	p.readScheduling()
	if p.schedule.GetState() == done {
		p.readPlaced()
	}
	if !p.ready {
		p.readWarnings()
	}
	p.readEnding()
	if p.ending != nil && !p.ending.failed && r.replacesSucceeded(object) {
		p.awaitReplacement()
	}
	p.blameMemoryLimit()
	if !p.failedAfterStart {
		markBlocked(p.blockers, p.schedule, p.pull, p.start)
	}
	return p
}

func (p *pod) main() *v1.Container {
	var first *v1.Container
	for _, container := range p.state.GetContainers() {
		if container.GetName() == p.state.GetMainContainer() {
			return container
		}
		if first == nil && !container.GetInit() {
			first = container
		}
	}
	return first
}

func (p *pod) block(step string, blocker *v1.Blocker, since *timestamp) {
	blocker.Step, blocker.Pod, blocker.Role = step, p.GetName(), p.GetRole()
	blocker.Since = cmp.Or(blocker.GetSince(), since, p.GetCreatedAt())
	p.blockers = append(p.blockers, blocker)
}

func markBlocked(blockers []*v1.Blocker, steps ...*v1.Step) {
	for _, blocker := range blockers {
		for _, step := range steps {
			if step != nil && step.GetId() == blocker.GetStep() && Blocks(blocker) {
				step.State, step.FinishedAt = blocked, nil
				step.StartedAt = cmp.Or(step.GetStartedAt(), blocker.GetSince())
			}
		}
	}
}

// Blocks tells a real blocker from a note of progress, such as a volume that is being provisioned.
func Blocks(blocker *v1.Blocker) bool { return blocker.GetVerdict() != v1.Verdict_VERDICT_PROGRESSING }

func (p *pod) summary() *v1.Pod {
	summary := &v1.Pod{Name: p.GetName(), Role: p.GetRole(), Node: p.state.GetNode(), Ready: p.ready && !p.leaving(), Deleted: p.deleted()}
	for _, container := range p.state.GetContainers() {
		summary.Restarts += container.GetRestarts()
		summary.Images = append(summary.Images, &v1.Image{
			Container: container.GetName(), Reference: container.GetImage(), Digest: digest(container.GetImageId()),
		})
	}
	for _, step := range []*v1.Step{p.schedule, p.pull, p.start} {
		if step != nil {
			summary.Steps = append(summary.Steps, step)
		}
	}
	return summary
}

// digest cuts the repository and the runtime's scheme from an image id.
func digest(imageID string) string {
	return imageID[strings.LastIndexAny(imageID, "@/")+1:]
}
