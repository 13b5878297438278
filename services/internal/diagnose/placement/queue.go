package placement

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/text/amount"
)

// closedQueues has what Kueue would say of each state that admits nothing.
var closedQueues = map[v1.QueueState]*diagnose.KueueMessage{
	v1.QueueState_QUEUE_STATE_HELD:                   diagnose.KueueHeld,
	v1.QueueState_QUEUE_STATE_CLUSTER_QUEUE_MISSING:  diagnose.KueueClusterQueueMissing,
	v1.QueueState_QUEUE_STATE_CLUSTER_QUEUE_INACTIVE: diagnose.KueueInactive,
}

// Queued decides whether waiting will get a pod or a Job admitted by Kueue. It returns nil if it has no Workload, or is admitted.
// The objects outrank the Workload's message, which can be missing or old.
func Queued(q *v1.Queue) *v1.Blocker {
	if !q.GetHasWorkload() || q.GetQuotaReserved() && q.GetCheck() == nil && !q.GetDeactivated() {
		return nil
	}
	b := diagnose.Describe(diagnose.CauseQueued, q.GetReason(), q.GetMessage())
	b.Queue = &v1.QueuePlace{Name: q.GetName()}
	said, closed := diagnose.ReadKueue(q.GetMessage()), closedQueues[q.GetState()]
	if isOutdated(said, q) {
		said, b.Reason, b.Message = nil, "", ""
	}
	switch {
	case q.GetDeactivated():
		conclude(b, needsAction, "The queue will not admit it, because its Workload was deactivated.",
			operatorAdvice("activate_workload", "Have the Workload's spec.active set to true, or create the sandbox again."))
	case q.GetCheck() != nil && closed == nil:
		awaitCheck(b, q.GetCheck())
	case closed != nil:
		closed.ApplyTo(b)
		b.Message = cmp.Or(q.GetStateMessage(), b.GetMessage())
	case q.GetMisfit() != nil:
		explainMisfit(b, q.GetMisfit())
	case said == diagnose.KueueFlavorsClosed:
		diagnose.KueueMisfit.ApplyTo(b)
	case said != nil && said.Verdict == needsAction:
		said.ApplyTo(b)
	case q.GetBehindMisfit():
		conclude(b, needsAction, "The queue admits strictly in order, and has stopped at earlier work that it can never admit.",
			operatorAdvice("clear_queue_head", "Have the Workload at the head of the queue removed, or use another queue."))
	default:
		awaitTurn(b, q, said)
	}
	if q.GetDoubtful() && b.GetVerdict() == needsAction {
		b.Verdict = unknown
		b.Explanation += " That is by Kueue's last message, which may be old, or leave out a flavor that fits."
	}
	b.Explanation = strings.Replace(b.GetExplanation(), "The queue", strings.TrimSpace("The queue "+diagnose.AsName(q.GetName())), 1)
	if b.GetVerdict() == needsAction {
		b.Causes = []*v1.Cause{{Code: diagnose.CauseQueueRefused}}
	} else {
		b.Queue.Position, b.Queue.Approximate = q.GetPosition(), q.GetApproximate()
	}
	return b
}

// isOutdated reports a refusal that the objects no longer bear out.
func isOutdated(said *diagnose.KueueMessage, q *v1.Queue) bool {
	switch said {
	case diagnose.KueueMisfit, diagnose.KueueFlavorsClosed:
		return q.GetWeighed() && q.GetMisfit() == nil
	case diagnose.KueueQueueMissing:
		return q.GetState() != v1.QueueState_QUEUE_STATE_UNSPECIFIED
	case diagnose.KueueClusterQueueMissing, diagnose.KueueHeld, diagnose.KueueInactive:
		return q.GetState() == v1.QueueState_QUEUE_STATE_ACTIVE
	}
	return false
}

func awaitTurn(b *v1.Blocker, q *v1.Queue, said *diagnose.KueueMessage) {
	switch {
	case q.GetTimedOut():
		diagnose.Lookup(diagnose.CauseGang).ApplyTo(b)
		b.Explanation = "The queue admitted it before, and took that back because its pods were not ready in time. Unless that cause has passed, it will do so again."
	case said == diagnose.KueueBusy:
		b.Explanation = "The queue has no quota to spare for it. It can start when others end."
	case strings.HasPrefix(b.GetMessage(), "couldn't assign flavors"), b.GetReason() == "Inadmissible", b.GetReason() == "AdmissionGated":
		diagnose.Lookup(diagnose.CauseGang).ApplyTo(b)
		b.Explanation = "The queue has not admitted it, for a reason that may or may not pass."
	case q.GetStrictOrder() && q.GetPosition() > 1:
		b.Explanation = "The queue admits strictly in order, so it waits for those ahead of it, even if it would fit."
	default:
		b.Explanation = "The queue has not admitted it yet."
	}
}

func awaitCheck(b *v1.Blocker, check *v1.AdmissionCheck) {
	b.Reason, b.Message = check.GetState(), check.GetMessage()
	name := diagnose.AsName(check.GetName())
	switch check.GetState() {
	case "Rejected":
		conclude(b, needsAction, "The queue has an admission check, "+name+", which has rejected it.",
			operatorAdvice("check_queue", "Correct what the check objects to, and create the sandbox again."))
	case "Retry":
		b.Explanation = "The queue has an admission check, " + name + ", which has put it off. It is queued again."
	default:
		b.Explanation = "The queue has reserved its quota, and waits for the admission check " + name + "."
	}
}

// explainMisfit gives every change that the request needs, so that following all the advice is enough.
func explainMisfit(b *v1.Blocker, m *v1.QueueMisfit) {
	var reasons []string
	var changes []*v1.Advice
	add := func(reason string, advice *v1.Advice) {
		advice.Actor = cmp.Or(advice.GetActor(), v1.Actor_ACTOR_USER)
		reasons, changes = append(reasons, reason), append(changes, advice)
	}
	if uncovered := m.GetUncovered(); len(uncovered) > 0 {
		add("has no quota for "+strings.Join(uncovered, " or "), dropResources(uncovered))
	}
	if names := slices.Sorted(maps.Keys(m.GetRequests())); len(names) > 0 {
		add(fmt.Sprintf("can give at most %s, even by borrowing, but is asked for %s", spellAmounts(names, m.GetCapacity()), spellAgain(names, m.GetRequests())), fitQuota(names, m))
	}
	if m.GetUnmatched() {
		add("has no nodes that the pod selects", &v1.Advice{Code: "check_selector", Text: "Correct the pod's node selector or affinity, or use another queue."})
	}
	if len(m.GetUntolerated()) > 0 {
		add("could only give it nodes that are reserved", &v1.Advice{
			Code: diagnose.AdviceTolerateTaintAndWait, Actor: v1.Actor_ACTOR_OPERATOR, Taints: m.GetUntolerated(),
			Text:        fmt.Sprintf("Tolerate %s to use the queue's nodes.", spellTaints(m)),
			GeneralText: "Ask the operator whether this sandbox may use the queue's nodes.",
		})
	}
	if maybe := m.GetMaybeUncovered(); len(reasons) == 0 {
		conclude(b, unknown, "The queue has no quota for "+strings.Join(maybe, " or ")+". Unless Kueue is set to ignore that, waiting will not help.", dropResources(maybe))
		return
	}
	conclude(b, needsAction, "The queue "+strings.Join(reasons, "; and it ")+". Waiting will not help.", changes...)
}

func dropResources(names []string) *v1.Advice {
	advice := &v1.Advice{
		Code: "drop_resource", Actor: v1.Actor_ACTOR_USER, Requests: map[string]string{},
		Text: "Take " + strings.Join(names, " and ") + " out of the request, or use a queue that covers it.",
	}
	for _, name := range names {
		advice.Requests[name] = "0"
	}
	return advice
}

// fitQuota has numbers only for a single pod, whose whole request they are.
func fitQuota(names []string, m *v1.QueueMisfit) *v1.Advice {
	l := lowering{requests: map[string]int64{}}
	for _, name := range names {
		if l.requests[name] = amount.Round(name, m.GetCapacity()[name]); l.requests[name] <= 0 || m.GetPods() != 1 {
			return &v1.Advice{Code: "raise_queue_quota", Text: "Ask for less, use another queue, or have the queue's quota raised."}
		}
	}
	return l.advice(diagnose.AdviceLowerRequestAndWait, fmt.Sprintf("Ask for %s or less in all, use another queue, or have the queue's quota raised.", spellAmounts(names, l.requests)))
}
