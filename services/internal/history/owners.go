package history

import (
	"cmp"
	"hash/maphash"
	"iter"
	"math"
	"slices"
	"time"
	"unique"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// Owners knows which workspace each object belongs to. One key can serve several workspaces in turn, and a pod may
// carry none of its owner's labels, so a fact alone does not say. Add every fact before asking.
type Owners struct {
	byKey   map[digest]ownerships
	objects int
}

// ownerships are those of one key, sorted by uid.
type ownerships []ownership

// ownership is the identity that one object last reported. An export holds one for every object that it covers,
// so it has hashes in place of text that is only compared, and times in Unix nanoseconds.
type ownership struct {
	uid, name, claim              uint64
	workspace                     unique.Handle[string]
	observedAt, createdAt, goneAt int64
	// isBareWorkload is set for a workload pod with no owner, whose workspace the helper pods of its key share.
	isBareWorkload bool
}

const notGone = math.MaxInt64

func hashOf(text string) uint64 { return maphash.String(seeds[0], text) }

func (o ownerships) search(uid uint64) (int, bool) {
	return slices.BinarySearchFunc(o, uid, func(owned ownership, uid uint64) int { return cmp.Compare(owned.uid, uid) })
}

// of returns nil for an object that is not known.
func (o ownerships) of(uid string) *ownership {
	if i, found := o.search(hashOf(uid)); found {
		return &o[i]
	}
	return nil
}

func NewOwners() *Owners { return &Owners{byKey: map[digest]ownerships{}} }

// Bytes estimates the memory that it takes.
func (o *Owners) Bytes() int { return 80*len(o.byKey) + 88*o.objects }

// Add learns from a fact. An object's newest identity counts.
func (o *Owners) Add(fact *v1.Fact) {
	key := keyDigest(fact)
	for _, fact := range Unfold(fact) {
		object, at := fact.GetObject(), fact.GetObservedAt().AsTime().UnixNano()
		owned := o.byKey[key].of(object.GetUid())
		if identity, ok := identityOf(fact); ok && (owned == nil || at >= owned.observedAt) {
			owned = o.put(key, ownership{
				uid: hashOf(object.GetUid()), name: hashOf(cmp.Or(identity.GetName(), fact.GetKey().GetId())), claim: hashOf(claimNamedBy(fact)),
				workspace:  unique.Make(cmp.Or(identity.GetWorkspace(), fact.GetKey().GetNamespace())),
				observedAt: at, createdAt: object.GetCreatedAt().AsTime().UnixNano(),
				// An object that had left this sandbox is back.
				goneAt:         notGone,
				isBareWorkload: isBarePod(object) && object.GetRole() == v1.RoleWorkload,
			})
		}
		if owned != nil && fact.GetDeleted() {
			owned.goneAt = at
		}
	}
}

func (o *Owners) put(key digest, owned ownership) *ownership {
	i, found := o.byKey[key].search(owned.uid)
	if !found {
		o.byKey[key] = slices.Insert(o.byKey[key], i, owned)
		o.objects++
	}
	o.byKey[key][i] = owned
	return &o.byKey[key][i]
}

// Assume takes an attempt's workspace from its status, until a fact gives one. The owner's facts may have expired.
func (o *Owners) Assume(status *v1.Sandbox) {
	if key := digestOf(keyOfStatus(status)); o.byKey[key].of(status.GetAttempt()) == nil {
		o.put(key, ownership{
			uid: hashOf(status.GetAttempt()), name: hashOf(status.GetName()), workspace: unique.Make(status.GetWorkspace()),
			observedAt: math.MinInt64, goneAt: notGone,
		})
	}
}

// NamedWorkspaces yields the workspaces that a fact, or one inside it, puts an object in. A fact can belong
// only to a workspace that one of its key's facts names, or to that of the key's namespace.
func NamedWorkspaces(fact *v1.Fact) iter.Seq[string] {
	return func(yield func(string) bool) {
		named := func(fact *v1.Fact) bool {
			identity, _ := identityOf(fact)
			return identity.GetWorkspace() == "" || yield(identity.GetWorkspace())
		}
		for _, entry := range fact.GetCheckpoint().GetEntries() {
			for _, inner := range slices.Concat(entry.GetFacts(), entry.GetOnsets()) {
				if !named(inner) {
					return
				}
			}
		}
		named(fact)
	}
}

func identityOf(fact *v1.Fact) (identity *v1.Identity, ok bool) {
	switch body := fact.GetBody().(type) {
	case *v1.Fact_Pod:
		return body.Pod.GetIdentity(), true
	case *v1.Fact_Sandbox:
		return body.Sandbox.GetIdentity(), true
	case *v1.Fact_Claim:
		return body.Claim.GetIdentity(), true
	}
	// A request's workspace is its namespace.
	return nil, fact.GetObject().GetKind() == v1.ObjectKind_OBJECT_KIND_REQUEST
}

func isBarePod(object *v1.ObjectRef) bool {
	return object.GetKind() == v1.ObjectKind_OBJECT_KIND_POD && object.GetOwnerUid() == ""
}

// In reports whether a fact belongs to a workspace that passes a test. The test is given "" for an
// object whose owner is not known. A deadline holds only a time, and belongs to every workspace that has used its key.
func (o *Owners) In(fact *v1.Fact, passes func(workspace string) bool) bool {
	objects := o.byKey[keyDigest(fact)]
	object := fact.GetObject()
	if object == nil {
		return slices.ContainsFunc(objects, func(owned ownership) bool { return passes(owned.workspace.Value()) }) || passes("")
	}
	owned := cmp.Or(objects.of(object.GetOwnerUid()), objects.of(object.GetUid()))
	if isBarePod(object) && object.GetRole() != v1.RoleWorkload && (owned == nil || owned.workspace.Value() == fact.GetKey().GetNamespace()) {
		owned = cmp.Or(objects.bareWorkloadAt(object.GetCreatedAt().AsTime()), owned)
	}
	if owned == nil {
		return passes("")
	}
	return passes(owned.workspace.Value())
}

// bareWorkloadAt is the oldest ownerless workload that was not yet gone when a helper pod was made.
func (o ownerships) bareWorkloadAt(madeAt time.Time) (oldest *ownership) {
	// Creation times are cut to the second.
	madeBy := madeAt.Add(time.Second).UnixNano()
	for i, owned := range o {
		if owned.isBareWorkload && owned.goneAt > madeBy && (oldest == nil ||
			cmp.Or(cmp.Compare(owned.createdAt, oldest.createdAt), cmp.Compare(owned.workspace.Value(), oldest.workspace.Value())) < 0) {
			oldest = &o[i]
		}
	}
	return oldest
}

// Covers reports whether a fact is within a scope.
func (o *Owners) Covers(scope *v1.Scope, fact *v1.Fact) bool {
	key := fact.GetKey()
	return unsetOr(scope.GetCluster(), key.GetCluster()) && unsetOr(scope.GetNamespace(), key.GetNamespace()) &&
		(scope.GetName() == "" || o.hasName(fold.KeyOf(key), scope.GetName())) &&
		(scope.GetWorkspace() == "" || o.In(fact, func(workspace string) bool { return workspace == scope.GetWorkspace() }))
}

func (o *Owners) hasName(key fold.Key, name string) bool {
	hash := hashOf(name)
	return key.ID == name || slices.ContainsFunc(o.byKey[digestOf(key)], func(owned ownership) bool { return owned.name == hash || owned.claim == hash })
}

func unsetOr(wanted, actual string) bool { return wanted == "" || wanted == actual }
