package estimate

import (
	"cmp"
	"slices"
	"sync"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// maxCached bounds the observations in the samples that are kept for the next answer.
const maxCached = 1 << 16

// Index holds the starts of the records with the newest facts, for as long as a tier has room for them.
// It is safe for concurrent use.
//
// What it holds depends only on the store's present records, and not on their order or on what they replaced. That is because
// no write frees a place, which a replica that had dropped the next in line could not fill: a record's last position only rises,
// it holds a place in every workspace that it has been in, with a start or without, and the lowest positions expire first.
type Index struct {
	mu    sync.Mutex
	byKey map[uint64]*entry
	tiers [len(tierLimits)]tier
	// byTrait has the entries that have a start, under each of their traits that is indexed.
	byTrait lists

	// cached lets the sandboxes of one list share samples. They hold for one second, until the next write.
	cached     map[group]sample
	cachedSize int
	cachedAt   int64
	sampler    sampler
}

// entry is a record's place in one workspace.
type entry struct {
	start
	key, position uint64
	// next is its place in another.
	next   *entry
	inTier [len(tierLimits)]bool
}

func (e *entry) hasStart() bool { return e.began != 0 }

func byPosition(a, b *entry) int {
	return cmp.Or(cmp.Compare(a.position, b.position), cmp.Compare(a.key, b.key), cmp.Compare(a.tenant, b.tenant))
}

func byBeginning(a, b *entry) int {
	if a.began != b.began {
		return cmp.Compare(a.began, b.began)
	}
	return byPosition(a, b)
}

// indexed are the traits by which starts are looked up.
var indexed = [...]match{0, sameTenant, sameImage, sameShape}

func listOf(t *traits, m match) uint64 {
	only := t.only(m)
	return hash([...]uint64{uint64(m), only.cluster, only.tenant | only.image | only.shape})
}

// NewIndex returns an empty index.
func NewIndex() *Index {
	x := &Index{byKey: map[uint64]*entry{}, byTrait: lists{}, sampler: sampler{fromTenant: map[uint64]int{}}}
	for i, limits := range tierLimits {
		x.tiers[i] = tier{limits: limits, byTenant: lists{}}
	}
	return x
}

// Put takes a record in place of the key's last. status is the record's, or nil if it shows no sandbox.
func (x *Index) Put(key fold.Key, record *storev1.Record, status *v1.Sandbox) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.cached = nil
	id := hash(key)
	for x.byKey[id] != nil {
		x.remove(x.byKey[id])
	}
	if record.GetExpired() {
		return
	}
	workspaces := record.GetWorkspaces()
	if status != nil && !slices.Contains(workspaces, status.GetWorkspace()) {
		workspaces = append(slices.Clip(workspaces), status.GetWorkspace())
	}
	s, isStart := startOf(status, LikenessOf(record.GetLikeness()))
	for _, workspace := range workspaces {
		e := &entry{key: id, position: record.GetLastPosition()}
		if e.tenant = tenantOf(key.Cluster, workspace); isStart && workspace == status.GetWorkspace() {
			e.start = s
		}
		x.add(e)
	}
}

func (x *Index) add(e *entry) {
	e.next, x.byKey[e.key] = x.byKey[e.key], e
	if e.hasStart() {
		for _, m := range indexed {
			x.byTrait.insert(listOf(&e.traits, m), e, byBeginning)
		}
	}
	for i := range x.tiers {
		e.inTier[i] = true
	}
	for i := range x.tiers {
		if displaced := x.tiers[i].add(e); displaced != nil {
			x.leave(i, displaced)
		}
	}
}

func (x *Index) remove(e *entry) {
	for i, in := range e.inTier {
		if in {
			x.leave(i, e)
		}
	}
}

// leave takes an entry out of a tier, and forgets it if no other holds it.
func (x *Index) leave(tier int, e *entry) {
	x.tiers[tier].remove(e)
	if e.inTier[tier] = false; slices.Contains(e.inTier[:], true) {
		return
	}
	first := x.byKey[e.key]
	link := &first
	for *link != e {
		link = &(*link).next
	}
	if *link = e.next; first == nil {
		delete(x.byKey, e.key)
	} else {
		x.byKey[e.key] = first
	}
	if e.hasStart() {
		for _, m := range indexed {
			x.byTrait.remove(listOf(&e.traits, m), e, byBeginning)
		}
	}
}

// sample returns a group's observations at a Unix time. They must not be modified.
func (x *Index) sample(g group, now int64) sample {
	if x.cached == nil || x.cachedAt != now || x.cachedSize > maxCached {
		x.cached, x.cachedSize, x.cachedAt = map[group]sample{}, 0, now
	}
	s, known := x.cached[g]
	if known {
		return s
	}
	candidates := x.byTrait.get(listOf(&g.like, 0))
	for _, m := range indexed {
		if list := x.byTrait.get(listOf(&g.like, m)); g.match&m != 0 && len(list) < len(candidates) {
			candidates = list
		}
	}
	s = x.sampler.take(&g, candidates, now)
	const perGroup = 32
	x.cached[g], x.cachedSize = s, x.cachedSize+len(s)+perGroup
	return s
}
