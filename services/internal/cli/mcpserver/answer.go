package mcpserver

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"unicode"

	"google.golang.org/protobuf/reflect/protoreflect"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/diagnose/placement"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/history"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

const (
	maxBlockers = 3
	maxAdvice   = 3
	maxRequests = 4

	maxNameBytes     = 253
	maxSentenceBytes = 600
	maxTextBytes     = 1000
)

type caveats struct {
	Stale     bool `json:"stale,omitempty" jsonschema:"the answer may be out of date"`
	Recording bool `json:"recording,omitempty" jsonschema:"the answer is from a recording, not a live cluster"`
}

// sandboxRow is a sandbox in a list. It has no free text.
type sandboxRow struct {
	Name      string `json:"name"`
	Workspace string `json:"workspace,omitempty"`
	Cluster   string `json:"cluster,omitempty"`
	Namespace string `json:"namespace,omitempty"`
	Phase     string `json:"phase,omitempty"`
	Verdict   string `json:"verdict,omitempty" jsonschema:"whether waiting will help"`
	Cause     string `json:"cause,omitempty" jsonschema:"the main cause of its worst blocker"`

	Estimate      estimate `json:"estimate,omitzero" jsonschema:"the time still to go, by recent starts like it"`
	UnusuallyLong bool     `json:"unusually_long,omitempty" jsonschema:"its present step has outlasted nearly all like it, so it has no estimate"`
}

type estimate struct {
	MedianSeconds   int32 `json:"median_seconds"`
	P90Seconds      int32 `json:"p90_seconds"`
	Samples         int32 `json:"samples"`
	LikelyToTimeOut bool  `json:"likely_to_time_out,omitempty" jsonschema:"its platform is likely to give up first"`
}

func newSandboxRow(sandbox *v1.Sandbox) sandboxRow {
	left := sandbox.GetEstimate()
	row := sandboxRow{
		Name: name(history.ShownName(sandbox)), Workspace: name(sandbox.GetWorkspace()),
		Phase: enumName(sandbox.GetPhase()), Verdict: enumName(sandbox.GetVerdict()),
		Estimate:      estimate{left.GetMedianSeconds(), left.GetP90Seconds(), left.GetSamples(), left.GetLikelyToTimeOut()},
		UnusuallyLong: sandbox.GetUnusuallyLong(),
	}
	// These two are there to tell sandboxes of one name apart, and seldom say anything.
	if sandbox.GetCluster() != observe.DefaultCluster {
		row.Cluster = name(sandbox.GetCluster())
	}
	if sandbox.GetNamespace() != sandbox.GetWorkspace() {
		row.Namespace = name(sandbox.GetNamespace())
	}
	if blockers := sandbox.GetBlockers(); len(blockers) > 0 && fold.Blocks(blockers[0]) {
		row.Cause = diagnose.MainCause(blockers[0])
	}
	return row
}

type sandboxAnswer struct {
	sandboxRow
	Outlook      string          `json:"outlook,omitempty"`
	Activity     string          `json:"activity,omitempty" jsonschema:"what it is doing now"`
	ExitCode     *int32          `json:"exit_code,omitempty"`
	Interrupted  string          `json:"interrupted_by,omitempty" jsonschema:"the cause that last stopped it after it had a node"`
	Blockers     []blockerAnswer `json:"blockers,omitempty" jsonschema:"worst first"`
	MoreBlockers int             `json:"more_blockers,omitempty" jsonschema:"how many were left out"`
	ClusterText  sandboxText     `json:"cluster_text,omitzero"`
	caveats
}

type sandboxText struct {
	// A detail is Sandwatch's sentence, but can quote an eviction's message, or the reason that someone gave for a deletion.
	Detail       string `json:"detail,omitempty" jsonschema:"how it ended, or what else there is to say"`
	Interruption string `json:"interruption,omitempty"`
}

var (
	verdictOutlooks = map[v1.Verdict]string{
		v1.Verdict_VERDICT_PROGRESSING:  "Nothing blocks it.",
		v1.Verdict_VERDICT_WAITING:      "It is blocked, but that can clear with nobody changing anything.",
		v1.Verdict_VERDICT_UNKNOWN:      "It is blocked, and the evidence does not say whether waiting will help.",
		v1.Verdict_VERDICT_NEEDS_ACTION: "Waiting will not help: someone must change the request or the cluster.",
	}
	phaseOutlooks = map[v1.Phase]string{
		v1.Phase_PHASE_READY:     "It is ready.",
		v1.Phase_PHASE_COMPLETED: "Its command has completed.",
		v1.Phase_PHASE_ERROR:     "It has failed.",
		v1.Phase_PHASE_STOPPED:   "It is stopped.",
		v1.Phase_PHASE_DELETING:  "It is being deleted.",
		v1.Phase_PHASE_DELETED:   "It was deleted.",
	}
)

func newSandboxAnswer(sandbox *v1.Sandbox, blockerLimit int) sandboxAnswer {
	answer := sandboxAnswer{
		sandboxRow:  newSandboxRow(sandbox),
		Outlook:     strings.TrimSpace(phaseOutlooks[sandbox.GetPhase()] + " " + verdictOutlooks[sandbox.GetVerdict()]),
		Activity:    short(sandbox.GetActivity(), maxSentenceBytes),
		Interrupted: sandbox.GetInterruption().GetCause(),
		ClusterText: sandboxText{short(sandbox.GetDetail(), maxSentenceBytes), short(sandbox.GetInterruption().GetMessage(), maxSentenceBytes)},
		caveats:     caveats{sandbox.GetStale(), sandbox.GetRecording()},
	}
	if usual := display.UsualWait(sandbox); usual != "" {
		answer.Outlook += " Its wait: " + usual + "."
	}
	if sandbox.GetEstimate().GetLikelyToTimeOut() {
		answer.Outlook += " Its platform will probably give up before it is ready."
	}
	if sandbox.GetStale() {
		answer.Outlook += " But this may be out of date: a part of Sandwatch is unreachable."
	}
	if sandbox != nil {
		answer.ExitCode = sandbox.ExitCode
	}
	var blockers []*v1.Blocker
	blockers, answer.MoreBlockers = first(sandbox.GetBlockers(), blockerLimit)
	for _, blocker := range blockers {
		answer.Blockers = append(answer.Blockers, newBlockerAnswer(blocker))
	}
	return answer
}

type blockerAnswer struct {
	Step        string         `json:"step,omitempty" jsonschema:"request, schedule, pull or start"`
	Role        string         `json:"role,omitempty" jsonschema:"the pod's role, unless it is the workload"`
	Cause       string         `json:"cause"`
	Verdict     string         `json:"verdict,omitempty" jsonschema:"VERDICT_PROGRESSING makes it a note that blocks nothing"`
	Actor       string         `json:"actor,omitempty" jsonschema:"who can clear it"`
	Explanation string         `json:"explanation,omitempty"`
	Queue       queuePlace     `json:"queue,omitzero"`
	Advice      []adviceAnswer `json:"advice,omitempty"`
	ClusterText blockerText    `json:"cluster_text,omitzero"`
}

type queuePlace struct {
	Position    int32 `json:"position,omitempty" jsonschema:"1 is next"`
	Approximate bool  `json:"approximate,omitempty"`
}

type adviceAnswer struct {
	Text     string            `json:"text"`
	Actor    string            `json:"actor,omitempty"`
	Requests map[string]string `json:"requests,omitempty" jsonschema:"resource requests that would fit"`
}

type blockerText struct {
	Reason     string `json:"reason,omitempty"`
	Message    string `json:"message,omitempty" jsonschema:"Kubernetes' own words"`
	Image      string `json:"image,omitempty"`
	Output     string `json:"output,omitempty" jsonschema:"the failed container's last lines"`
	Autoscaler string `json:"autoscaler,omitempty" jsonschema:"its message about a pool or a launch"`
}

func newBlockerAnswer(blocker *v1.Blocker) blockerAnswer {
	answer := blockerAnswer{
		Step: blocker.GetStep(), Cause: diagnose.MainCause(blocker), Verdict: enumName(blocker.GetVerdict()), Actor: enumName(blocker.GetActor()),
		Explanation: short(blocker.GetExplanation(), maxSentenceBytes), Queue: queuePlace{blocker.GetQueue().GetPosition(), blocker.GetQueue().GetApproximate()},
		ClusterText: blockerText{
			Reason: name(blocker.GetReason()), Message: short(blocker.GetMessage(), maxTextBytes), Image: name(blocker.GetImage()), Output: short(blocker.GetOutput(), maxTextBytes),
		},
	}
	if blocker.GetRole() != v1.RoleWorkload {
		answer.Role = name(blocker.GetRole())
	}
	kept, _ := first(blocker.GetAdvice(), maxAdvice)
	for _, advice := range kept {
		requests := map[string]string{}
		resources, _ := first(slices.Sorted(maps.Keys(advice.GetRequests())), maxRequests)
		for _, resource := range resources {
			requests[name(resource)] = name(advice.GetRequests()[resource])
		}
		text, quoted := placement.SplitAdvice(advice)
		answer.ClusterText.Autoscaler = cmp.Or(answer.ClusterText.Autoscaler, short(quoted, maxSentenceBytes))
		answer.Advice = append(answer.Advice, adviceAnswer{short(text, maxSentenceBytes), enumName(advice.GetActor()), requests})
	}
	return answer
}

// short bounds a text, and shows the characters that a model would read but a person could not see.
func short(text string, limit int) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
	for i, line := range lines {
		lines[i] = strings.Map(func(r rune) rune {
			if unicode.In(r, unicode.Cf, unicode.Variation_Selector) {
				return unicode.ReplacementChar
			}
			return r
		}, display.Clean(line))
	}
	return observe.Cut(strings.Join(lines, "\n"), limit)
}

func name(text string) string { return short(display.Clean(text), maxNameBytes) }

// enumName is a value's name as the API spells it, or empty if it is unspecified.
func enumName(value interface {
	protoreflect.Enum
	String() string
}) string {
	if value.Number() == 0 {
		return ""
	}
	return value.String()
}

func first[T any](all []T, limit int) (kept []T, more int) {
	return all[:min(len(all), limit)], max(len(all)-limit, 0)
}
