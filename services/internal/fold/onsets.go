package fold

// This file keeps what a status has no more need of, and waits do: where each kind of trouble began.

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose/lifecycle"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

const (
	// An object keeps the onsets of its first symptoms, and of those in its newest episodes.
	firstOnsets  = 8
	newestOnsets = 4
	// What the nodes offer changes with other pods, so it has a bound of its own.
	firstFitOnsets = 6
	// The evidence keeps this many of its first deadlines, and as many of its newest.
	deadlinesKept = 4
	// maxShapeBytes is how much of a message tells its symptom from others.
	maxShapeBytes = 512
)

// symptom is what one fact, read alone, shows to be wrong. Facts with equal symptoms would give the same cause, so only
// the oldest matters. It is worked out on most merges, so it never diagnoses. The zero value means that nothing is wrong.
type symptom struct {
	hash uint64
	// episode is when the pod last became ready, or stopped being so. Trouble that comes back after that begins anew.
	episode int64
	// quiet means that it blocks nothing by itself, but is needed to read what does.
	quiet bool
}

// add hashes with FNV-1a, which is the same in every process.
func (s *symptom) add(parts ...string) {
	const offset, prime = 14695981039346656037, 1099511628211
	s.hash = cmp.Or(s.hash, offset)
	for _, part := range parts {
		for i := range len(part) {
			s.hash = (s.hash ^ uint64(part[i])) * prime
		}
		s.hash *= prime
	}
}

// addShape leaves out the words that differ between tries: counts, ids, addresses and names in quotes.
func (s *symptom) addShape(reason, message string) {
	s.add(reason)
	for word := range strings.SplitSeq(message[:min(len(message), maxShapeBytes)], " ") {
		if !strings.ContainsFunc(word, func(r rune) bool { return r == '"' || '0' <= r && r <= '9' }) {
			s.add(word)
		}
	}
}

// addClauses is addShape for the scheduler's message. The order of its clauses means nothing, but which of them ruled out more nodes does.
func (s *symptom) addClauses(message string) {
	message, _, _ = strings.Cut(message[:min(len(message), 4*maxShapeBytes)], ". ")
	if _, counted, found := strings.Cut(message, " nodes are available: "); found {
		message = counted
	}
	type clause struct {
		shape symptom
		nodes int
	}
	clauses := make([]clause, 0, 8)
	for text := range strings.SplitSeq(strings.TrimSuffix(message, "."), ", ") {
		var c clause
		count, _, _ := strings.Cut(text, " ")
		c.nodes, _ = strconv.Atoi(count) // Zero for a clause that counts none.
		c.shape.addShape("", text)
		clauses = append(clauses, c)
	}
	slices.SortStableFunc(clauses, func(a, b clause) int { return cmp.Compare(b.nodes, a.nodes) })
	s.add("unscheduled")
	for _, c := range clauses {
		s.hash = s.hash*31 + c.shape.hash
	}
}

func symptomOf(fact *v1.Fact) (s symptom) {
	switch body := fact.GetBody().(type) {
	case *v1.Fact_Pod:
		return podSymptom(body.Pod)
	case *v1.Fact_Sandbox, *v1.Fact_Claim:
		return ownerSymptom(fact)
	case *v1.Fact_Event:
		if event := body.Event; event.GetWarning() && !repeatsState(event) {
			s.add("event", event.GetContainer())
			s.addShape(event.GetReason(), event.GetMessage())
		}
	case *v1.Fact_Outcome:
		if body.Outcome.GetPodUid() == "" {
			s.addShape(body.Outcome.GetRole(), body.Outcome.GetMessage())
		}
	case *v1.Fact_NodeHealth:
		s.add("node", body.NodeHealth.GetReady().GetStatus())
		s.episode, s.quiet = body.NodeHealth.GetReady().GetChangedAt().GetSeconds(), !nodeIsLost(body.NodeHealth)
	case *v1.Fact_ReplicaSet:
		if refusal := body.ReplicaSet.GetRefusal(); refusal != nil {
			s.addShape("replicas", refusal.GetMessage())
		}
	case *v1.Fact_Queue:
		queue := body.Queue
		s.add("queue", queue.GetState().String(), queue.GetCheck().GetState(),
			flag(queue.GetHasWorkload()), flag(queue.GetQuotaReserved()), flag(queue.GetDeactivated()), flag(queue.GetMisfit() != nil))
		s.addShape(queue.GetReason(), queue.GetMessage())
	case *v1.Fact_Volumes:
		for _, claim := range body.Volumes.GetClaims() {
			if claim.GetPhase() != "Bound" {
				s.add("volume", claim.GetPhase(), claim.GetEvent().GetReason())
			}
		}
	case *v1.Fact_Fit:
		// Only an autoscaler's pools change a cause. Nodes change the verdict.
		if fit := body.Fit; len(fit.GetPools()) > 0 || fit.GetClusterAutoscaler() != nil {
			s.add("fit", flag(fit.GetLaunch() != nil), fit.GetLaunch().GetReason(), flag(len(fit.GetClusterAutoscaler().GetFailedLaunches()) > 0))
			for _, pool := range fit.GetPools() {
				if len(pool.GetUnmatched())+len(pool.GetUntolerated()) == 0 {
					s.add(pool.GetReady(), pool.GetHeadroom().String(), pool.GetFailedLaunch().GetReason())
				}
			}
			s.quiet = true
		}
	}
	return s
}

func flag(set bool) string { return [...]string{"no", "yes"}[rank(set)] }

// repeatsState reports an Event that says nothing which the pod's state does not.
func repeatsState(event *v1.Event) bool {
	return isBackOff(event) || event.GetReason() == "FailedScheduling" && !lifecycle.IsKarpenterWarning(event)
}

func ownerSymptom(fact *v1.Fact) (s symptom) {
	sandbox, state := fact.GetSandbox(), stateOf(fact)
	if state.GetTerminating() {
		return s
	}
	if ready := condition(state, conditionReady); ready.GetStatus() == "False" && !lifecycle.IsOrdinaryReason(ready.GetReason()) {
		s.addShape(ready.GetReason(), ready.GetMessage())
	}
	if failure := trueCondition(state, "ReplicaFailure"); failure != nil {
		s.addShape(failure.GetReason(), failure.GetMessage())
	}
	controller := sandbox.GetController()
	if controller.GetQueue() != "" {
		s.add("queued")
	}
	if s.hash == 0 && (sandbox.GetSuspended() || controller.GetPods() < controller.GetWantedPods()) {
		s.add("without pods", flag(sandbox.GetSuspended()))
		s.quiet = true
	}
	return s
}

// startUpGate is the symptom of a pod behind any gate but a queue's.
var startUpGate = symptom{hash: 1, quiet: true}

func podSymptom(pod *v1.PodState) (s symptom) {
	switch gates := pod.GetGates(); {
	case pod.GetTerminating():
		return s
	case observe.IsKueueGated(gates):
		s.add("queued")
		return s
	case len(gates) > 0:
		return startUpGate
	case pod.GetNode() == "":
		if said := condition(pod, conditionScheduled); said.GetMessage() != "" && said.GetReason() != "SchedulingGated" {
			s.addClauses(said.GetMessage())
		}
		return s
	}
	ready := condition(pod, conditionReady)
	if ready.GetStatus() == "True" {
		s.add("ready")
		s.episode, s.quiet = ready.GetChangedAt().GetSeconds(), true
		return s
	}
	if pod.GetReason() != "" {
		s.addShape(pod.GetReason(), pod.GetMessage())
	}
	for _, container := range pod.GetContainers() {
		state, run := container.GetState(), endedRun(container)
		if isRemembered(state) && state.GetReason() != reasonCrashLoop {
			s.add(container.GetName())
			s.addShape(state.GetReason(), state.GetMessage())
		}
		if run != nil && (!succeeded(run) || !container.GetInit() && pod.GetRestartPolicy() == "Always") {
			s.add(container.GetName(), run.GetReason())
		}
		if running(state) && state.GetStartedAt().GetSeconds() < ready.GetChangedAt().GetSeconds() {
			s.add("went down")
		}
	}
	if s.hash != 0 {
		s.episode = ready.GetChangedAt().GetSeconds()
	}
	return s
}

type onset struct {
	symptom
	fact *v1.Fact
}

// onsetsAmong returns the oldest fact of each symptom. Both lists are oldest first.
func onsetsAmong(facts []*v1.Fact) (onsets []onset) {
	for _, fact := range facts {
		if s := symptomOf(fact); s.hash != 0 && !slices.ContainsFunc(onsets, func(o onset) bool { return o.symptom == s }) {
			onsets = append(onsets, onset{s, fact})
		}
	}
	return onsets
}

// factsAndOnsets returns all of an entry's facts and some more, oldest first.
func factsAndOnsets(entry *v1.Entry, more ...*v1.Fact) []*v1.Fact {
	if len(entry.GetOnsets())+len(more) == 0 {
		return entry.GetFacts()
	}
	all := slices.Concat(entry.GetFacts(), entry.GetOnsets(), more)
	slices.SortStableFunc(all, compareFacts)
	return all
}

// keepOnsets chooses an entry's onsets anew, from those that it has and the facts that have just stopped answering any question.
// It reports whether they have changed. Each choice is of the first or last few in a fixed order, so the order of facts cannot matter.
func keepOnsets(entry *v1.Entry, added *v1.Fact, dropped []*v1.Fact) bool {
	showsSymptom := func(fact *v1.Fact) bool { return symptomOf(fact).hash != 0 }
	dropped = slices.DeleteFunc(dropped, func(fact *v1.Fact) bool { return !showsSymptom(fact) })
	if len(dropped) == 0 && (len(entry.GetOnsets()) == 0 || added.GetPod() == nil && !showsSymptom(added)) {
		return false
	}
	onsets := onsetsAmong(factsAndOnsets(entry, dropped...))
	var kept []*v1.Fact
	roomForFits, room := firstFitOnsets, firstOnsets
	for _, o := range onsets {
		newer := 0
		for _, other := range onsets {
			newer += rank(cmp.Or(cmp.Compare(other.episode, o.episode), cmp.Compare(other.hash, o.hash)) > 0)
		}
		var wanted bool
		switch {
		case o.symptom == startUpGate:
			// Most pods of some platforms begin behind a gate, and their records should not pay for that.
			wanted = !placedWithinGrace(entry)
		case o.fact.GetFit() != nil:
			wanted, roomForFits = roomForFits > 0, roomForFits-1
		default:
			wanted, room = room > 0 || o.episode > 0 && newer < newestOnsets, room-1
		}
		if wanted && !slices.Contains(entry.GetFacts(), o.fact) {
			kept = append(kept, o.fact)
		}
	}
	changed := !slices.Equal(kept, entry.GetOnsets())
	entry.Onsets = kept
	return changed
}

func placedWithinGrace(entry *v1.Entry) bool {
	return slices.ContainsFunc(entry.GetFacts(), func(fact *v1.Fact) bool {
		pod := fact.GetPod()
		placedAt := condition(pod, conditionScheduled).GetChangedAt().AsTime()
		return pod.GetNode() != "" && placedAt.Sub(entry.GetObject().GetCreatedAt().AsTime()) < gracesOf(pod.GetIdentity()).startUp
	})
}

// keepDeadline notes that a grace period was seen to end, which is how a wait that no fact tells of begins.
func keepDeadline(evidence *v1.Evidence, at *timestamp) bool {
	i, repeat := slices.BinarySearchFunc(evidence.GetDeadlines(), at, compareTimes)
	if repeat {
		return false
	}
	evidence.Deadlines = slices.Insert(evidence.Deadlines, i, at)
	if len(evidence.Deadlines) > 2*deadlinesKept {
		evidence.Deadlines = slices.Delete(evidence.Deadlines, deadlinesKept, deadlinesKept+1)
		return i != deadlinesKept
	}
	return true
}

// ShedOnsets drops onsets, those of the oldest objects first, until the evidence takes at most limit bytes or has none.
// That never changes its status.
func ShedOnsets(evidence *v1.Evidence, limit int) {
	for _, entry := range slices.Backward(evidence.GetEntries()) {
		for len(entry.GetOnsets()) > 0 && evidence.SizeVT() > limit {
			entry.Onsets = entry.Onsets[:len(entry.Onsets)-1]
		}
	}
	if len(evidence.GetDeadlines()) > 0 && evidence.SizeVT() > limit {
		evidence.Deadlines = nil
	}
}
