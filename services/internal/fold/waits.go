package fold

import (
	"cmp"
	"math"
	"slices"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

const (
	// MaxWaits is how many waits a record lists, which is what a gateway's index has room for. More are merged.
	MaxWaits = 7
	// rereadBytes bounds the work for one record: how often its evidence is read again, times its size.
	rereadBytes = 512 << 10
	minRereads  = 8

	recovered = storev1.WaitOutcome_WAIT_OUTCOME_RECOVERED
	abandoned = storev1.WaitOutcome_WAIT_OUTCOME_ABANDONED
)

// moment is a Unix second in which the status may have changed.
type moment struct {
	second int64
	// mayBlock means that a wait can begin then. At any other moment one can only end, or change its cause.
	mayBlock bool
}

// Waits returns the times for which a sandbox was blocked, oldest first, in at most limit bytes. status is that of the evidence.
// It reads the status again at each moment that matters, so causes follow from the same rules, and a start that met no trouble costs no reading.
func Waits(key *v1.SandboxKey, evidence *v1.Evidence, status *v1.Sandbox, limit int) []*storev1.Wait {
	if status == nil || status.GetStale() {
		return nil
	}
	moments := momentsOf(evidence, status)
	if len(moments) == 0 {
		return nil
	}
	list, last := &waitList{final: status}, len(moments)-1
	reads, allowed := 0, max(minRereads, rereadBytes/evidence.SizeVT())
	present := newWait(status, mainBlocker(status), 0)
	for i, m := range moments[:last] {
		// A wait that still goes on, and cannot have begun again, needs no more readings.
		if sameTrouble(list.open(), present) && !slices.ContainsFunc(moments[i:], func(m moment) bool { return m.mayBlock }) {
			break
		}
		// Past half of the readings, only a wait that has begun is followed, and the rest are kept for the newest moments.
		spare := last-i <= allowed/2
		if list.open() == nil && (!m.mayBlock || reads >= allowed/2 && !spare) || reads >= allowed && !spare {
			continue
		}
		then, recheckAt := Status(key, rewind(evidence, m.second))
		list.observe(then, m.second)
		// Past their bound, the deadline that ended the wait may be gone.
		if due := recheckAt.Unix(); list.open() != nil && len(evidence.GetDeadlines()) == 2*deadlinesKept && due > m.second && due < moments[i+1].second {
			then, _ = Status(key, rewind(evidence, due))
			list.observe(then, due)
		}
		reads++
	}
	list.observe(status, finalSince(status, list, moments))
	list.observeFailure(status)
	// A sandbox that was made for a claim has the claim's name.
	if claim := status.GetClaim(); claim != "" && claim != key.GetId() {
		list.waits = waitsFrom(list.waits, status.GetCreatedAt().GetSeconds())
	}
	return mergeWaits(list.waits, limit)
}

// waitsFrom leaves out the time before a Unix second. What a sandbox waited in its warm pool is not its claimant's to count, or to see.
func waitsFrom(waits []*storev1.Wait, second int64) []*storev1.Wait {
	waits = slices.DeleteFunc(waits, func(wait *storev1.Wait) bool {
		return wait.GetSince() < second && wait.GetUntil() != 0 && wait.GetUntil() <= second
	})
	for _, wait := range waits {
		wait.Since = max(wait.GetSince(), second)
	}
	return waits
}

// finalSince is when the sandbox came to have its present status.
func finalSince(status *v1.Sandbox, list *waitList, moments []moment) int64 {
	last := moments[len(moments)-1]
	if blocker := mainBlocker(status); blocker != nil && list.open() == nil && !last.mayBlock {
		// No onset or deadline is left to tell, as when a sandbox was already overdue when it was first seen.
		return min(last.second, max(blocker.GetSince().GetSeconds(), list.readAt))
	}
	return last.second
}

// momentsOf returns nothing for a sandbox that cannot have been blocked.
func momentsOf(evidence *v1.Evidence, status *v1.Sandbox) []moment {
	var moments []moment
	troubled := slices.ContainsFunc(status.GetBlockers(), Blocks)
	add := func(second int64, mayBlock bool) {
		if second > 0 && second <= evidence.GetObservedAt().GetSeconds() {
			moments, troubled = append(moments, moment{second, mayBlock}), troubled || mayBlock
		}
	}
	for _, at := range evidence.GetDeadlines() {
		add(at.GetSeconds(), true)
	}
	for _, entry := range evidence.GetEntries() {
		for _, o := range onsetsAmong(factsAndOnsets(entry)) {
			add(knownFrom(o.fact), !o.quiet)
		}
		if i := slices.IndexFunc(entry.GetFacts(), isDisruption); i >= 0 {
			add(knownFrom(entry.GetFacts()[i]), true)
		}
	}
	if !troubled {
		return nil
	}
	for _, entry := range evidence.GetEntries() {
		eachProgress(entry, func(second int64) { add(second, false) })
	}
	add(status.GetEndedAt().GetSeconds(), false)
	slices.SortFunc(moments, func(a, b moment) int {
		return cmp.Or(cmp.Compare(a.second, b.second), cmp.Compare(rank(b.mayBlock), rank(a.mayBlock)))
	})
	return slices.CompactFunc(moments, func(a, b moment) bool { return a.second == b.second })
}

// isDisruption reports the state of a pod that Kubernetes is taking from its node.
func isDisruption(fact *v1.Fact) bool {
	pod := fact.GetPod()
	return pod.GetTerminating() && (isTrue(pod, "DisruptionTarget") || isTrue(pod, "TerminationTarget"))
}

// eachProgress gives the times at which something other than an onset happened to an object.
func eachProgress(entry *v1.Entry, at func(second int64)) {
	at(entry.GetObject().GetCreatedAt().GetSeconds())
	var before *v1.Fact
	for _, fact := range factsAndOnsets(entry) {
		if !fact.GetEvent().GetWarning() && !isBackOff(fact.GetEvent()) && fact.GetOutput() == nil {
			at(knownFrom(fact))
		}
		for _, said := range stateOf(fact).GetConditions() {
			if said.GetStatus() == "True" {
				at(said.GetChangedAt().GetSeconds())
			}
		}
		for _, container := range fact.GetPod().GetContainers() {
			at(container.GetState().GetStartedAt().GetSeconds())
			at(container.GetState().GetFinishedAt().GetSeconds())
		}
		if pod := fact.GetPod(); pod != nil {
			if recoveredUnseen(before.GetPod(), pod) {
				at(knownFrom(before) + 1)
			}
			before = fact
		}
	}
}

// mainBlocker is what a sandbox that is starting waits for, or nil.
func mainBlocker(status *v1.Sandbox) *v1.Blocker {
	if i := slices.IndexFunc(status.GetBlockers(), Blocks); i >= 0 && status.GetPhase() == v1.Phase_PHASE_PROVISIONING {
		return status.GetBlockers()[i]
	}
	return nil
}

// waitList turns statuses, in the order of their times, into waits.
type waitList struct {
	final *v1.Sandbox
	waits []*storev1.Wait
	// last is the status at readAt, and step the one that was blocked then.
	last   *v1.Sandbox
	readAt int64
	step   string
}

func (l *waitList) open() *storev1.Wait {
	if len(l.waits) == 0 || l.waits[len(l.waits)-1].GetUntil() != 0 {
		return nil
	}
	return l.waits[len(l.waits)-1]
}

func sameTrouble(a, b *storev1.Wait) bool {
	return a != nil && b != nil && a.GetCause() == b.GetCause() && a.GetNode() == b.GetNode() && a.GetImage() == b.GetImage()
}

// sameAttempt allows for pods with no owner, whose attempt is renamed when the workload joins them.
func sameAttempt(a, b *v1.Sandbox) bool {
	return a.GetAttempt() == b.GetAttempt() || compareTimes(a.GetCreatedAt(), b.GetCreatedAt()) == 0
}

func (l *waitList) observe(status *v1.Sandbox, second int64) {
	blocker := mainBlocker(status)
	// A name can change hands, and a record is listed under one workspace.
	if status.GetWorkspace() != l.final.GetWorkspace() && !sameAttempt(status, l.final) {
		blocker = nil
	}
	next := newWait(status, blocker, second)
	if open := l.open(); open != nil {
		goesOn := sameAttempt(l.last, status) && status.GetEndedAt() == nil
		switch {
		case goesOn && sameTrouble(open, next):
			next = nil
		case goesOn && blocker.GetStep() == l.step:
			open.Until = second
		case goesOn, sameAttempt(l.last, status) && status.GetPhase() == v1.Phase_PHASE_COMPLETED:
			open.Until, open.Outcome = second, recovered
		default:
			open.Until, open.Outcome = second, abandoned
		}
	}
	if next != nil {
		l.waits = append(l.waits, next)
	}
	l.step, l.last, l.readAt = blocker.GetStep(), status, second
}

// observeFailure adds a wait of no length for a sandbox that ended with a cause that it had no time to wait for, such as a final refusal.
func (l *waitList) observeFailure(status *v1.Sandbox) {
	i := slices.IndexFunc(status.GetBlockers(), Blocks)
	if !status.GetNeverReady() || i < 0 {
		return
	}
	endedAt := status.GetEndedAt().GetSeconds()
	if len(l.waits) > 0 {
		last := l.waits[len(l.waits)-1]
		if last.GetOutcome() == abandoned && last.GetSince() >= status.GetCreatedAt().GetSeconds() {
			return
		}
		endedAt = max(endedAt, last.GetUntil())
	}
	if endedAt > 0 {
		wait := newWait(status, status.GetBlockers()[i], endedAt)
		wait.Until, wait.Outcome, l.waits = endedAt, abandoned, append(l.waits, wait)
	}
}

// newWait returns nil for no blocker.
func newWait(status *v1.Sandbox, blocker *v1.Blocker, since int64) *storev1.Wait {
	if blocker == nil {
		return nil
	}
	wait := &storev1.Wait{Cause: diagnose.MainCause(blocker), Since: since, Image: status.GetImage()}
	for _, pod := range status.GetPods() {
		if pod.GetName() == blocker.GetPod() {
			wait.Node = cmp.Or(wait.GetNode(), pod.GetNode())
		}
	}
	return wait
}

// mergeWaits joins neighbours until they are few and small enough. The time waited stays the same in all.
// Those with one cause go first, the closest of them first. Of two causes, the longer wait's stays.
func mergeWaits(waits []*storev1.Wait, limit int) []*storev1.Wait {
	length := func(wait *storev1.Wait) int64 {
		return cmp.Or(wait.GetUntil(), math.MaxInt64) - wait.GetSince() - wait.GetPausedSeconds()
	}
	for len(waits) > MaxWaits || len(waits) > 0 && (&storev1.Record{Waits: waits}).SizeVT() > limit {
		if len(waits) == 1 {
			return nil
		}
		best, leastLoss := 0, []int64{math.MaxInt64}
		for i, a := range waits[:len(waits)-1] {
			b := waits[i+1]
			loss := []int64{0, b.GetSince() - a.GetUntil()}
			if a.GetCause() != b.GetCause() {
				loss = []int64{1, min(length(a), length(b))}
			}
			if slices.Compare(loss, leastLoss) < 0 {
				best, leastLoss = i, loss
			}
		}
		a, b := waits[best], waits[best+1]
		if length(a) > length(b) {
			b.Cause, b.Image, b.Node = a.GetCause(), a.GetImage(), a.GetNode()
		}
		b.PausedSeconds += a.GetPausedSeconds() + b.GetSince() - a.GetUntil()
		b.Since = a.GetSince()
		waits = slices.Delete(waits, best, best+1)
	}
	return waits
}
