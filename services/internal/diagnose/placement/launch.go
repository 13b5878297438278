package placement

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

// launchGrace is far more than a node usually takes, and ends before Karpenter replaces one that has not come.
const launchGrace = 10 * time.Minute

const nodeOnItsWay = "Nothing to do: a node is on its way."

// stageWords has, for each stage, where a launch is and how it failed if it ended there.
var stageWords = map[v1.LaunchStage]struct{ now, failed string }{
	v1.LaunchStage_LAUNCH_STAGE_REQUESTED:  {"the cloud has not yet launched its machine", "the cloud never launched its machine"},
	v1.LaunchStage_LAUNCH_STAGE_LAUNCHED:   {"its machine is launched, and has not yet joined the cluster", "its machine was launched, and never joined the cluster"},
	v1.LaunchStage_LAUNCH_STAGE_REGISTERED: {"it has joined the cluster, and is still starting", "it joined the cluster, and never became ready"},
}

func judgeLaunch(said *word, launch *v1.Launch, p *Pending) *outlook {
	for _, pool := range p.Fit.GetPools() {
		if pool.GetName() == launch.GetPool() && pool.GetFailedLaunch() != nil && launch.GetStage() != v1.LaunchStage_LAUNCH_STAGE_REGISTERED {
			return failedLaunch(said, pool.GetFailedLaunch())
		}
	}
	b := describe(diagnose.CauseScaleUpTriggered, said.only(diagnose.CauseScaleUpTriggered))
	b.Since = launch.GetCreatedAt()
	progress := fmt.Sprintf("%s. It was asked for %s ago.", cmp.Or(stageWords[launch.GetStage()].now, "it is not ready yet"), ageOf(launch, p.Clock))
	if p.Clock.Over(launch.GetCreatedAt(), launchGrace) {
		conclude(b, unknown, "A node that is being added is overdue: "+progress, checkLaunch(launch))
		return &outlook{verdict: unknown, blocker: b, launching: true}
	}
	conclude(b, waiting, "A node is being added: "+progress, &v1.Advice{
		Code: "wait", Pool: launch.GetPool(), GeneralText: nodeOnItsWay,
		Text: fmt.Sprintf("Nothing to do: the pool %s is adding %s%s.", launch.GetPool(), launch.GetName(), inBrackets(launch.GetMessage())),
	})
	return &outlook{verdict: waiting, blocker: b, launching: true, fromPools: true}
}

// ageOf goes in steps, each of which takes a fact to reach.
func ageOf(launch *v1.Launch, clock *diagnose.Clock) string {
	age := "under 2 minutes"
	for _, step := range []time.Duration{2 * time.Minute, 5 * time.Minute, launchGrace} {
		if clock.Over(launch.GetCreatedAt(), step) {
			age = fmt.Sprintf("over %.0f minutes", step.Minutes())
		}
	}
	return age
}

func failedLaunch(said *word, failed *v1.Launch) *outlook {
	b, how := describe(diagnose.CauseScaleUpFailed, said.only(diagnose.CauseScaleUpTriggered)), ""
	if words, known := stageWords[failed.GetStage()]; known {
		how = ": " + words.failed
	}
	b.Since = cmp.Or(failed.GetCreatedAt(), b.GetSince())
	conclude(b, unknown, "The last launch of a node failed"+how+". The autoscaler tries again, and may fail in the same way.", checkLaunch(failed))
	return &outlook{verdict: unknown, blocker: b, launching: true}
}

func checkLaunch(launch *v1.Launch) *v1.Advice {
	what := "the pool " + launch.GetPool()
	if launch.GetName() != "" {
		what = "the NodeClaim " + launch.GetName() + " of " + what
	}
	return poolAdvice("check_launch", launch.GetPool(),
		fmt.Sprintf("Find out what stopped %s%s. Check the cloud's quota, and the nodes' image, network and permissions.", what, inBrackets(cmp.Or(launch.GetMessage(), launch.GetReason()))),
		"Changing the sandbox will not help. Tell the operator that new nodes are not coming up.")
}

// SplitAdvice parts Sandwatch's words from the autoscaler's message that advice about a pool may quote, in brackets.
func SplitAdvice(advice *v1.Advice) (text, quoted string) {
	before, rest, quotes := strings.Cut(advice.GetText(), " (")
	if !quotes || !slices.Contains([]string{"wait", "check_launch", "fix_node_pool"}, advice.GetCode()) {
		return advice.GetText(), ""
	}
	if end := strings.LastIndex(rest, ")."); end >= 0 {
		return before + rest[end+1:], rest[:end]
	}
	return before + ".", rest // It was cut short.
}

func inBrackets(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}
