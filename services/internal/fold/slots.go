package fold

import (
	"reflect"
	"slices"
	"strconv"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/diagnose/lifecycle"
	"github.com/sandwatch/sandwatch/services/internal/observe"
)

// A slot is one question about an object, such as "what was its last state before termination?".
// An entry keeps a fact for as long as it is the answer to one.
type slot struct {
	question  question
	container string
	reason    string
	// topic is the probe or the volume that an Event is about.
	topic string
}

type question uint8

// The newest fact answers these.
const (
	newestState question = iota
	// lastActiveState is the state before termination or suspension, which erase why it was blocked.
	lastActiveState
	lastSuspendedState
	lastReadyState
	// lastDeparture is ordered against the states, since an object that has left a sandbox can come back.
	lastDeparture
	containerFailure
	// lastStableRun is where a container's failures in a row are counted from.
	lastStableRun
	containerOutput
	nodeHealth
	lastNodeLoss
	specificEvent
	// backOffEvent is apart from specificEvent because the kubelet gives both one reason.
	backOffEvent
	refusal
	// newestOfItsType is the rule for every body that has no other.
	newestOfItsType
	// lastOfStage is asked only by historySlots.
	lastOfStage
)

// The oldest fact answers these.
const (
	firstOfOldest question = iota + 64
	deletion
	firstTerminating
	firstReady
	firstSettledRun
	request
	podCreated
	withdrawal
	// firstOfStage is asked only by historySlots.
	firstOfStage
)

// Events are bounded apart from the rest, because anyone can report one with a new reason. Those with a telling reason have the first claim.
const maxEvents = 24

// slots appends the questions that a fact could answer, the most general first.
func slots(list []slot, fact *v1.Fact) []slot {
	if v1.IsDeparture(fact) {
		return append(list, slot{question: lastDeparture})
	}
	if fact.GetDeleted() {
		list = append(list, slot{question: deletion})
	}
	switch body := fact.GetBody().(type) {
	case *v1.Fact_Pod:
		list = stateSlots(list, body.Pod, false)
		if !body.Pod.GetTerminating() {
			for _, container := range body.Pod.GetContainers() {
				if state := container.GetState(); isRemembered(state) {
					list = append(list, slot{question: containerFailure, container: container.GetName(), reason: state.GetReason()})
				}
				if (!container.GetInit() || isSidecar(container)) && ranSettled(container) {
					list = append(list, slot{question: firstSettledRun, container: container.GetName()})
					if ranStably(container) {
						list = append(list, slot{question: lastStableRun, container: container.GetName()})
					}
				}
			}
			if isTrue(body.Pod, conditionReady) {
				list = append(list, slot{question: lastReadyState})
			}
		}
	case *v1.Fact_Sandbox:
		list = stateSlots(list, body.Sandbox, body.Sandbox.GetSuspended() || expired(body.Sandbox))
	case *v1.Fact_Claim:
		list = stateSlots(list, body.Claim, expired(body.Claim))
	case *v1.Fact_Event:
		question := specificEvent
		if isBackOff(body.Event) {
			question = backOffEvent
		}
		list = append(list, slot{question, body.Event.GetContainer(), body.Event.GetReason(), lifecycle.EventTopic(body.Event)})
	case *v1.Fact_Output:
		list = append(list, slot{question: containerOutput, container: body.Output.GetContainer()})
	case *v1.Fact_NodeHealth:
		list = append(list, slot{question: nodeHealth})
		if nodeIsLost(body.NodeHealth) {
			list = append(list, slot{question: lastNodeLoss})
		}
	case *v1.Fact_Request:
		list = append(list, slot{question: request})
	case *v1.Fact_Withdrawal:
		list = append(list, slot{question: withdrawal})
	case *v1.Fact_Outcome:
		switch outcome := body.Outcome; {
		case outcome.GetPodUid() != "":
			list = append(list, slot{question: podCreated, reason: outcome.GetRole()})
		case outcome.GetFinal():
			// One provisioner's last word is not undone by another's retry.
			list = append(list, slot{question: refusal, reason: outcome.GetRole(), topic: "final"})
		default:
			list = append(list, slot{question: refusal, reason: outcome.GetRole()})
		}
	case nil, *v1.Fact_Deadline, *v1.Fact_Checkpoint:
	default:
		// The type's name is a constant of the binary, so this neither searches nor allocates.
		list = append(list, slot{question: newestOfItsType, reason: reflect.TypeOf(body).String()})
	}
	return list
}

// runsKept is how many of a container's newest runs have history slots of their own. A crash loop then reuses them.
const runsKept = 4

// historySlots appends the questions that a timeline asks of the log, and that the evidence has no need of.
func historySlots(list []slot, fact *v1.Fact) []slot {
	switch body := fact.GetBody().(type) {
	case *v1.Fact_Event:
		list = append(list, slot{question: lastOfStage, reason: body.Event.GetUid()})
	case *v1.Fact_Sandbox, *v1.Fact_Claim:
		ready := condition(stateOf(fact), conditionReady)
		list = append(list, slot{question: lastOfStage, reason: ready.GetReason(), topic: ready.GetStatus()})
	case *v1.Fact_Pod:
		phase := slot{question: lastOfStage, topic: body.Pod.GetPhase()}
		if phase.topic == "Failed" {
			phase.question = firstOfStage
		}
		list = append(list, phase)
		if disruption := trueCondition(body.Pod, "DisruptionTarget"); disruption != nil {
			list = append(list, slot{question: firstOfStage, reason: disruption.GetReason()})
		}
		for _, container := range body.Pod.GetContainers() {
			if ended := terminated(container.GetState()); ended || container.GetLastState() != nil {
				list = append(list, slot{lastOfStage, container.GetName(), strconv.Itoa(int(container.GetRestarts() % runsKept)), strconv.FormatBool(ended)})
			}
		}
	}
	return list
}

// Questions returns a key that is equal for facts which answer all the same questions about their object.
// Of those only the newest is needed, and the oldest too if keepsOldest is set. A queue can drop the rest.
func Questions(fact *v1.Fact) (key string, keepsOldest bool) {
	list := slots(make([]slot, 0, 8), fact)
	if fact.GetDeleted() {
		list = list[:1] // An object is deleted once, whether or not its last state is known.
	} else {
		list = historySlots(list, fact)
	}
	text := make([]byte, 0, 128)
	for _, slot := range list {
		keepsOldest = keepsOldest || slot.question > firstOfOldest
		text = append(text, byte(slot.question))
		for _, part := range [...]string{slot.container, slot.reason, slot.topic} {
			text = append(append(text, part...), 0)
		}
	}
	return string(text), keepsOldest
}

func stateSlots(list []slot, state objectState, suspended bool) []slot {
	list = append(list, slot{question: newestState})
	switch {
	case state.GetTerminating():
		list = append(list, slot{question: firstTerminating})
	case suspended:
		list = append(list, slot{question: lastSuspendedState})
	default:
		list = append(list, slot{question: lastActiveState})
	}
	if isTrue(state, conditionReady) {
		list = append(list, slot{question: firstReady})
	}
	return list
}

func isBackOff(said interface {
	GetReason() string
	GetMessage() string
}) bool {
	return diagnose.IsBackOff(said.GetReason(), said.GetMessage())
}

// keep adds a fact to an entry if it answers a question, and drops those that then answer none, or keeps them as onsets.
func keep(entry *v1.Entry, fact *v1.Fact) bool {
	at, repeat := slices.BinarySearchFunc(entry.GetFacts(), fact, compareFacts)
	if _, isOnset := slices.BinarySearchFunc(entry.GetOnsets(), fact, compareFacts); repeat || isOnset {
		return false
	}
	entry.Facts = slices.Insert(entry.Facts, at, fact)

	type answer struct {
		slot
		fact int
	}
	answers, scratch := make([]answer, 0, 32), make([]slot, 0, 8)
	for i, candidate := range entry.Facts {
		for _, slot := range slots(scratch, candidate) {
			switch j := slices.IndexFunc(answers, func(a answer) bool { return a.slot == slot }); {
			case j < 0:
				answers = append(answers, answer{slot, i})
			case slot.question < firstOfOldest:
				answers[j].fact = i
			}
		}
	}

	isAnswer := func(i int) bool { return slices.ContainsFunc(answers, func(a answer) bool { return a.fact == i }) }
	roomForTelling, roomForOthers, kept := maxEvents, maxEvents, false
	if len(entry.Facts) > maxEvents {
		for i, candidate := range entry.Facts {
			if observe.IsTelling(candidate.GetEvent()) && isAnswer(i) {
				roomForOthers--
			}
		}
	}
	dropped := make([]*v1.Fact, 0, 4)
	for i, candidate := range slices.Backward(entry.Facts) {
		needed := isAnswer(i)
		if event := candidate.GetEvent(); needed && event != nil {
			room := &roomForOthers
			if observe.IsTelling(event) {
				room = &roomForTelling
			}
			*room--
			needed = *room >= 0
		}
		if !needed {
			entry.Facts[i], dropped = nil, append(dropped, candidate)
		}
		kept = kept || needed && i == at
	}
	entry.Facts = slices.DeleteFunc(entry.Facts, func(fact *v1.Fact) bool { return fact == nil })
	return keepOnsets(entry, fact, dropped) || kept
}
