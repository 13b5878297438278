package placement

import (
	"fmt"
	"path"
	"regexp"
	"slices"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

var (
	scaleUpSizes = regexp.MustCompile(`\{(\S+) (\d+)->(\d+) \(max: (\d+)\)\}`)

	// transientRefusals clear by themselves: a back-off ends, and a limit on the total frees up as other nodes go.
	transientRefusals = diagnose.NewPhrases("in backoff", "not ready for scale-up", "max cluster", "max total nodes", "exceed limits",
		"exceed provisioner limits", "limits have been exhausted", "exceeded quota", "offering")
	atCeiling  = diagnose.NewPhrases("max node group size reached", "max limit reached")
	cloudQuota = diagnose.NewPhrases("quota")
)

// judgeClusterAutoscaler is nil if it has said nothing about the pod.
func judgeClusterAutoscaler(said *word, p *Pending) *outlook {
	if said == nil {
		return nil
	}
	b := said.blocker
	switch {
	case said.is(diagnose.CauseScaleUpTriggered):
		return judgeScaleUp(said, p)
	case said.is(diagnose.CauseScaleUpFailed):
		return judgeFailure(b)
	case transientRefusals.Match(b.GetMessage()):
		b.Explanation = "The autoscaler cannot add a node for this pod at present. It will try again."
		return &outlook{verdict: unknown, blocker: b}
	case atCeiling.Match(b.GetMessage()) && p.Fit.GetClusterAutoscaler().GetScalingUp():
		b.Explanation = "A pool is at its maximum size, and some nodes are still being added. The pod may fit one of those."
		return &outlook{verdict: unknown, blocker: b}
	case atCeiling.Match(b.GetMessage()):
		// A group's nodes are alike, so if one of them could hold the pod, the present nodes have shown that.
		b.Explanation = "The autoscaler will not add a node for this pod: a pool is at its maximum size."
	default:
		b.Explanation = "The autoscaler will not add a node for this pod."
	}
	return &outlook{verdict: needsAction, blocker: b}
}

// judgeFailure expects another try, and a shortage of machines to pass. A cloud quota may not.
func judgeFailure(b *v1.Blocker) *outlook {
	if cloudQuota.Match(b.GetMessage()) {
		return &outlook{verdict: unknown, blocker: b}
	}
	return &outlook{verdict: waiting, blocker: b}
}

func judgeScaleUp(said *word, p *Pending) *outlook {
	b, group := said.blocker, ""
	match := scaleUpSizes.FindStringSubmatch(b.GetMessage())
	if match != nil {
		group = path.Base(match[1]) // On Google Cloud a group's name is a URL.
	}
	// Most clouds' failures are told only in the status ConfigMap, and not to the pod.
	failures := p.Fit.GetClusterAutoscaler().GetFailedLaunches()
	if i := slices.IndexFunc(failures, func(l *v1.Launch) bool { return l.GetPool() == group }); i >= 0 {
		return failedLaunch(said, failures[i])
	}
	if p.Clock.Over(said.GetLastAt(), scaleUpGrace) {
		return overdue(b)
	}
	if match != nil {
		b.Explanation = fmt.Sprintf("The autoscaler is growing a pool from %s to %s nodes (at most %s). That usually takes a few minutes.", match[2], match[3], match[4])
		b.Advice = []*v1.Advice{{Code: "wait", Pool: group, Text: fmt.Sprintf("Nothing to do: %s is growing.", diagnose.AsName(group)), GeneralText: nodeOnItsWay}}
	}
	return &outlook{verdict: waiting, blocker: b, launching: true}
}
