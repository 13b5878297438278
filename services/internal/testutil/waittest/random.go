package waittest

import (
	"fmt"
	"time"

	"pgregory.net/rapid"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

const (
	overQuota = `pods "x" is forbidden: exceeded quota: small, requested: pods=1, used: pods=1, limited: pods=1`
	noNetwork = `Failed to create pod sandbox: rpc error: code = Unknown desc = failed to setup network for sandbox "%d": plugin type="bridge" failed (add): failed to allocate`
	denied    = `failed to resolve reference "` + facttest.Image + `": pull access denied`
)

// Fleet draws the stories of a few sandboxes in the workspaces team-0 and team-1, with an informer's deadlines. Each begins within an hour of the others.
func Fleet(t *rapid.T, least, most int) (stories []*facttest.Story) {
	for n := range rapid.IntRange(least, most).Draw(t, "sandboxes") {
		l := life{t: t, Story: facttest.New(fmt.Sprint("team-", n%2), fmt.Sprint("box-", n))}
		l.Now = l.Now.Add(time.Duration(l.number(3600)) * time.Second)
		if l.attempt() && l.chance(3) {
			l.pause(100)
			l.attempt()
		}
		l.Wait(24 * time.Hour)
		l.Facts = WithDeadlines(l.Facts)
		stories = append(stories, l.Story)
	}
	return stories
}

type life struct {
	*facttest.Story
	t *rapid.T
}

func (l life) number(below int) int { return rapid.IntRange(0, below-1).Draw(l.t, "number") }

func (l life) chance(oneIn int) bool { return l.number(oneIn) == oneIn-1 }

func (l life) pause(most int) { l.Now = l.Now.Add(time.Duration(1+l.number(most)) * time.Second) }

// attempt takes a sandbox through its steps. At each trouble it may be left stuck, or be deleted, which it reports.
func (l life) attempt() (deleted bool) {
	sandbox := l.Sandbox(nil)
	var pod *facttest.Pod
	remove := func() {
		if sandbox.Delete(); pod != nil {
			pod.Delete()
		}
		deleted = true
	}
	stages := []func() (troubled bool){
		func() bool { return l.chance(5) && sandbox.NotReady("ReconcilerError", overQuota) != nil },
		func() bool {
			gated := l.chance(5)
			pod = l.Pod(v1.RoleWorkload, sandbox.Ref, func(state *v1.PodState) {
				if state.Containers = state.GetContainers()[1:]; gated {
					state.Gates = []string{"platform/bootstrap"}
				}
			})
			sandbox.NotReady("DependenciesNotReady", "")
			return gated
		},
		func() bool { return l.refuse(pod, "cpu") },
		func() bool { return l.refuse(pod, "memory") },
		func() bool { return l.setUp(pod) },
		func() bool { return l.pull(pod) },
		func() bool {
			pod.Event("Pulled", "workspace", "Successfully pulled image").Running("workspace")
			return l.chance(5)
		},
		func() bool {
			pod.Crash("workspace", 0, 0).Running("main")
			return l.chance(5) && pod.Event("Unhealthy", "main", "Readiness probe failed") != nil
		},
		func() bool {
			pod.MarkReady("main")
			l.pause(3600)
			if !l.chance(4) {
				return false
			}
			facttest.Named(pod.State, "main").Ready = false
			pod.Condition("Ready", "False", "ContainersNotReady", "")
			return pod.Event("Unhealthy", "main", "Readiness probe failed") != nil
		},
		func() bool { return pod.MarkReady("main") != nil },
	}
	for _, stage := range stages {
		if !stage() {
			continue
		}
		switch l.pause(400); l.number(8) {
		case 6:
			return false
		case 7:
			remove()
			return deleted
		}
	}
	remove()
	return deleted
}

// refuse has the scheduler say the same of more and more nodes.
func (l life) refuse(pod *facttest.Pod, resource string) bool {
	if !l.chance(4) {
		return false
	}
	pod.State.Gates = nil
	for nodes := range 1 + l.number(3) {
		pod.Unschedulable(fmt.Sprintf("0/%d nodes are available: %[1]d Insufficient %s.", nodes+1, resource))
		l.pause(20)
	}
	return true
}

func (l life) setUp(pod *facttest.Pod) bool {
	pod.State.Node = fmt.Sprint("node-", l.number(3))
	pod.State.Gates = nil
	pod.Condition("PodScheduled", "True", "", "").Waiting("workspace", "PodInitializing", "")
	if l.pause(5); !l.chance(4) {
		return false
	}
	for try := range 1 + l.number(3) {
		pod.Event("FailedCreatePodSandBox", "", fmt.Sprintf(noNetwork, try))
		l.pause(15)
	}
	return true
}

func (l life) pull(pod *facttest.Pod) bool {
	pod.Condition("PodReadyToStartContainers", "True", "", "").Event("Pulling", "workspace", "Pulling image")
	if l.pause(5); !l.chance(4) {
		return false
	}
	for range 1 + l.number(3) {
		pod.Event("Failed", "workspace", `Failed to pull image "`+facttest.Image+`": `+denied).Waiting("workspace", "ErrImagePull", denied)
		l.pause(10)
		pod.Waiting("workspace", "ImagePullBackOff", "Back-off pulling image")
		l.pause(20)
	}
	return true
}
