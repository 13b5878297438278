package history

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// Replay folds the facts under one name up to a moment, and says what each did to the status.
func Replay(facts []*v1.Fact, until *v1.Moment) *v1.ReplayResponse {
	// Nothing fails for facts in memory.
	replayer, _ := NewReplayer(Until(Of(facts), until), unlimited{})
	replay := &v1.ReplayResponse{Expired: replayer.Expired()}
	replay.Sandboxes, _ = replayer.Run(func(effect *v1.Effect) error {
		replay.Effects = append(replay.Effects, effect)
		return nil
	})
	return replay
}

// Replayer is Replay for facts that are not held in memory.
type Replayer struct {
	facts    Facts
	memory   Memory
	lost     []*v1.Fact
	folds    *folds
	statuses map[fold.Key]*v1.Sandbox
	listed   map[digest]bool
}

// NewReplayer reads the facts once, to learn what has expired.
func NewReplayer(facts Facts, memory Memory) (*Replayer, error) {
	lost, err := expiredPrefix(facts, memory)
	return &Replayer{
		facts: facts, memory: memory, lost: lost, folds: newFolds(memory), statuses: map[fold.Key]*v1.Sandbox{}, listed: map[digest]bool{},
	}, err
}

// Expired reports whether only checkpoints are left of the history's beginning.
func (r *Replayer) Expired() bool { return len(r.lost) > 0 }

// Run sends each fact's effect, and returns the statuses at the end. Call it once.
func (r *Replayer) Run(send func(*v1.Effect) error) ([]*v1.Sandbox, error) {
	for _, facts := range []Facts{Of(r.lost), r.facts} {
		for fact, err := range facts {
			if err == nil {
				err = r.apply(fact, send)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	sandboxes := slices.DeleteFunc(slices.Collect(maps.Values(r.statuses)), func(status *v1.Sandbox) bool { return status == nil })
	slices.SortFunc(sandboxes, func(a, b *v1.Sandbox) int { return strings.Compare(sortKeyOf(a), sortKeyOf(b)) })
	for i, status := range sandboxes {
		sandboxes[i] = proto.CloneOf(status) // An effect may share it.
	}
	return withoutEarlierClaims(sandboxes), nil
}

func (r *Replayer) apply(fact *v1.Fact, send func(*v1.Effect) error) error {
	now, err := r.folds.statusAfter(fact)
	if err != nil {
		return err
	}
	key := fold.KeyOf(fact.GetKey())
	effect := &v1.Effect{Position: fact.GetPosition(), ObservedAt: fact.GetObservedAt(), Fact: describe(fact), Attempt: now.GetAttempt()}
	if was := r.statuses[key]; now != nil && !sameButForTime(was, now) {
		effect.Sandbox, effect.Changes = now, changes(was, now)
	}
	r.statuses[key] = now
	seen := digestOf(dedupKeyOf(fact))
	if r.listed[seen] {
		// A repeat's later time can end a grace period, and that change must be shown.
		if len(effect.GetChanges()) == 0 {
			return nil
		}
		return send(effect)
	}
	r.listed[seen] = true
	if err := r.memory.Hold(digestEntryBytes); err != nil || fact.GetCheckpoint() != nil && effect.GetSandbox() == nil {
		return err
	}
	return send(effect)
}

// dedupKey is the same for a fact that was published twice under different ids: by a repair, or by informers of two releases.
type dedupKey struct {
	key                            fold.Key
	object, version, event, phrase string
}

func dedupKeyOf(fact *v1.Fact) dedupKey {
	seen := dedupKey{fold.KeyOf(fact.GetKey()), fact.GetObject().GetUid(), fact.GetVersion(), fact.GetEvent().GetUid(), describe(fact)}
	switch {
	case fact.GetEvent() != nil && seen.version != "":
		// An Event follows its object to another key.
		seen.key = fold.Key{}
	case fact.GetDeadline() != nil:
		seen.version = fact.GetDeadline().GetAt().AsTime().String()
	case fact.GetCheckpoint() != nil, seen.version == "" && !fact.GetDeleted():
		seen.version = fmt.Sprint("at ", fact.GetPosition())
	}
	return seen
}

func sameButForTime(was, now *v1.Sandbox) bool {
	if was == nil {
		return false
	}
	observedAt := now.ObservedAt
	defer func() { now.ObservedAt = observedAt }()
	now.ObservedAt = was.GetObservedAt()
	return proto.Equal(was, now)
}

// expiredPrefix returns, as checkpoints, the expired facts before a sandbox's first surviving one.
// They are folded first, so that the replay does not begin with half of the sandbox's objects missing.
func expiredPrefix(facts Facts, memory Memory) ([]*v1.Fact, error) {
	lost, firstOf := newFolds(memory), map[digest]uint64{}
	var checkpoints []*v1.Fact
	for fact, err := range facts {
		if err != nil {
			return nil, err
		}
		key := keyDigest(fact)
		first, survives := firstOf[key]
		if fact.GetCheckpoint() == nil {
			if !survives {
				firstOf[key] = fact.GetPosition()
			}
			continue
		}
		if !survives {
			first = math.MaxUint64
		}
		part := rewrite(fact, onlyIf(func(inner *v1.Fact) bool { return inner.GetPosition() < first }))
		if part == nil {
			continue
		}
		evidence, err := lost.add(part)
		if err != nil {
			return nil, err
		}
		part.Position = min(part.GetPosition(), first-1)
		checkpoints = slices.DeleteFunc(checkpoints, func(other *v1.Fact) bool { return other.GetCheckpoint() == evidence })
		checkpoints = append(checkpoints, checkpointAt(part, evidence))
	}
	slices.SortStableFunc(checkpoints, byPosition)
	return checkpoints, nil
}

// BeginsAfter reports whether a moment falls in a part of the history of which only checkpoints are left.
func BeginsAfter(facts []*v1.Fact, moment *v1.Moment) bool {
	prefix, _ := expiredPrefix(Of(facts), unlimited{}) // Nothing fails for facts in memory.
	return moment.GetPoint() != nil && slices.ContainsFunc(prefix, func(lost *v1.Fact) bool {
		if at := moment.GetTime(); at != nil {
			return at.AsTime().Before(lost.GetObservedAt().AsTime())
		}
		return moment.GetPosition() < lost.GetPosition()
	})
}
