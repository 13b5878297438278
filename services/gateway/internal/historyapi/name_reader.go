package historyapi

import (
	"context"
	"maps"

	"connectrpc.com/connect"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/cache"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/history"
)

const (
	// maxFormerKeys bounds the histories that are read to learn whether a name was once the caller's.
	maxFormerKeys = 32
	// withheldBytes is what it takes to remember an object whose facts are withheld.
	withheldBytes = 800
)

// nameReader reads the facts under one name, and can go on from where it stopped.
type nameReader struct {
	*reading
	// workspace is the one in which the name was found.
	workspace string
	// readTo is the position up to which each key has been read.
	readTo map[fold.Key]uint64
	// withheld has the first fact, without its body, of each object that may turn out to be the caller's once its owner is seen.
	withheld map[objectKey]*v1.Fact
}

// objectKey is all of a fact that decides who may see it.
type objectKey struct {
	key              fold.Key
	uid, owner, role string
}

func objectKeyOf(fact *v1.Fact) objectKey {
	object := fact.GetObject()
	return objectKey{fold.KeyOf(fact.GetKey()), object.GetUid(), object.GetOwnerUid(), object.GetRole()}
}

// openName begins a turn, and returns the facts so far. It fails as GetSandbox does, unless the name was the caller's before it changed hands.
func (r *reading) openName(ctx context.Context) (*nameReader, history.Facts, error) {
	n := &nameReader{reading: r, readTo: map[fold.Key]uint64{}, withheld: map[objectKey]*v1.Fact{}}
	scope := r.scope
	lookup := &v1.GetSandboxRequest{Name: scope.GetName(), Workspace: scope.GetWorkspace(), Cluster: scope.GetCluster(), Namespace: scope.GetNamespace()}
	status, found, notFound := r.Cache.Find(ctx, r.caller, lookup)
	switch {
	case notFound == nil:
		n.named, n.workspace, n.readTo[found.Key] = status, found.Workspace, 0
		n.owners.Assume(status)
		n.addKeys(n.inWorkspace)
		if status.GetClaim() == scope.GetName() {
			// What a claim waited for is under its own key, which is hidden once it has been given a warm sandbox.
			n.readTo[fold.Key{Cluster: found.Key.Cluster, Namespace: found.Key.Namespace, ID: status.GetClaim()}] = 0
		}
	case connect.CodeOf(notFound) == connect.CodeNotFound:
		n.addKeys(func(at cache.Location) bool { return at.Key.ID == scope.GetName() && len(n.readTo) < maxFormerKeys })
	case connect.CodeOf(notFound) == connect.CodeFailedPrecondition && scope.GetWorkspace() != "" && scope.GetCluster() != "" && scope.GetNamespace() != "":
		// Nothing is left to choose by: these are attempts that overlap, as when the last is still being deleted.
		n.workspace, notFound = scope.GetWorkspace(), nil
		n.addKeys(n.inWorkspace)
	default:
		return nil, nil, notFound
	}
	// Even an unknown name waits its turn, so that the wait does not tell that another workspace has it.
	facts, err := n.next(ctx)
	if err != nil || notFound == nil {
		return n, facts, err
	}
	for _, err := range facts {
		return n, facts, err
	}
	return nil, nil, notFound
}

func (n *nameReader) inWorkspace(at cache.Location) bool { return at.Workspace == n.workspace }

// addKeys adds keys that go by the reader's name: a platform may give each attempt its own.
func (n *nameReader) addKeys(wanted func(cache.Location) bool) {
	for _, at := range n.Cache.Locations(n.scope) {
		if _, known := n.readTo[at.Key]; !known && wanted(at) {
			n.readTo[at.Key] = 0
		}
	}
}

// next begins a turn, and returns the caller's facts that it has not returned before.
func (n *nameReader) next(ctx context.Context) (history.Facts, error) {
	if err := n.begin(ctx, small); err != nil {
		return nil, err
	}
	selection, readBefore, after := eventlog.Select(""), maps.Clone(n.readTo), n.log.Last
	for key, position := range readBefore {
		selection.Add(key.Proto())
		n.readTo[key], after = n.log.Last, min(after, position)
	}
	isNew := func(fact *v1.Fact) bool { return fact.GetPosition() > readBefore[fold.KeyOf(fact.GetKey())] }
	all := n.read(ctx, selection, after)
	if err := n.learnOwners(onlyIf(all, isNew)); err != nil {
		return nil, err
	}

	visible, releasedFrom, from := n.visible(), map[objectKey]uint64{}, after
	for object, first := range n.withheld {
		if visible(first) {
			releasedFrom[object], from = first.GetPosition(), min(from, first.GetPosition()-1)
			delete(n.withheld, object)
		}
	}
	if from < after {
		all = n.read(ctx, selection, from)
	}
	unseen := onlyIf(all, func(fact *v1.Fact) bool {
		first, released := releasedFrom[objectKeyOf(fact)]
		return isNew(fact) || released && fact.GetPosition() >= first && fact.GetCheckpoint() == nil
	})
	return n.caller.RedactFacts(history.Filter(n.notingWithheld(unseen, visible), visible)), nil
}

func (n *nameReader) notingWithheld(facts history.Facts, visible func(*v1.Fact) bool) history.Facts {
	return func(yield func(*v1.Fact, error) bool) {
		for fact, err := range facts {
			if object := objectKeyOf(fact); err == nil && fact.GetCheckpoint() == nil && n.withheld[object] == nil && !visible(fact) {
				n.withheld[object] = &v1.Fact{Key: fact.GetKey(), Object: fact.GetObject(), Position: fact.GetPosition()}
				err = n.turn.Hold(withheldBytes)
			}
			if !yield(fact, err) || err != nil {
				return
			}
		}
	}
}

// onlyIf is history.Filter for a test of the log's messages: it does not look inside checkpoints.
func onlyIf(facts history.Facts, keep func(*v1.Fact) bool) history.Facts {
	return func(yield func(*v1.Fact, error) bool) {
		for fact, err := range facts {
			if (err != nil || keep(fact)) && !yield(fact, err) {
				return
			}
		}
	}
}

// beginning learns from a history's facts whether retention has taken its start.
// That works for a deleted sandbox too, which has no checkpoint to show it.
type beginning struct {
	log          eventlog.State
	seen, before bool
}

func (b *beginning) note(fact *v1.Fact) {
	createdAt := fact.GetObject().GetCreatedAt()
	b.seen, b.before = true, b.before || createdAt != nil && createdAt.AsTime().Before(b.log.FirstAt)
}

func (b *beginning) expired() bool { return b.log.First > 1 && (!b.seen || b.before) }
