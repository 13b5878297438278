package cache

import (
	"cmp"
	"strings"

	"github.com/sandwatch/sandwatch/services/gateway/internal/report"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/estimate"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// Rows are allocated in blocks, so that growing never copies them.
const blockRows = 1024

// index is one generation's sandboxes, by key, by name, by end and in list order. It is not safe for concurrent use.
type index struct {
	bucket *store.Bucket
	// revision is the newest write applied.
	revision uint64

	blocks []*[blockRows]row
	// used is how many slots have ever been taken, and free those that can be taken again.
	used slot
	free []slot

	byKey sortedSlots
	// byEnd has the deleted sandboxes, by the time that they ended.
	byEnd         sortedSlots
	live, deleted nameOrder
	// byID leaves out the sandboxes whose id is their name, and byClaim those with no claim.
	byName, byID, byClaim nameOrder

	statuses        statuses
	waits           report.Index
	otherWorkspaces otherWorkspaces
	resume          resumeState
	starts          *estimate.Index
	// uncounted has the starts and endings seen while loading, which the metrics count once this index serves.
	uncounted map[fold.Key]milestones
}

// nameOrder sorts by one of a sandbox's names, and then in list order.
type nameOrder struct {
	sortedSlots
	by nameField
}

type nameField int

const (
	noField nameField = iota
	nameOfSandbox
	idOfSandbox
	claimOfSandbox
)

func (field nameField) of(id *identity) string {
	return [...]string{noField: "", nameOfSandbox: id.name, idOfSandbox: id.key.ID, claimOfSandbox: id.claim}[field]
}

func newIndex(bucket *store.Bucket) *index {
	// Above every revision of earlier generations, even while this one is empty.
	start := bucket.Generation - 1
	return &index{
		bucket: bucket, revision: start, resume: resumeState{from: start, settled: start},
		byName: nameOrder{by: nameOfSandbox}, byID: nameOrder{by: idOfSandbox}, byClaim: nameOrder{by: claimOfSandbox},
		statuses: newStatuses(), starts: estimate.NewIndex(), uncounted: map[fold.Key]milestones{},
	}
}

func (x *index) row(s slot) *row { return &x.blocks[s/blockRows][s%blockRows] }

func (x *index) item(s slot) item {
	it := x.row(s).unpack(s)
	it.waits = x.waits.At(int(s))
	return it
}

// get returns nil if there is no such sandbox.
func (x *index) get(key fold.Key) *item {
	compare := x.compareKey(key)
	at := x.byKey.seek(compare)
	if s, ok := at.next(); ok && compare(s) == 0 {
		return new(x.item(s))
	}
	return nil
}

// forAnswer returns a copy of an item that can be sent to a client, and used without the lock.
func (x *index) forAnswer(it *item) *item {
	kept := *it
	kept.status, kept.bucket = x.statuses.bySlot[it.slot], x.bucket
	return &kept
}

// put replaces old, which is what get returns for the item's key.
func (x *index) put(old, it *item) {
	moved := old == nil || it.hidden || old.identity != it.identity || old.deleted() != it.deleted() || old.endedAt != it.endedAt
	if old != nil {
		it.slot = old.slot
		x.statuses.remove(old)
		x.waits.Set(int(old.slot), report.Entry{})
		if moved {
			x.eachOrder(old, (*sortedSlots).remove)
		}
	}
	switch {
	case it.hidden && old == nil:
		return
	case it.hidden:
		x.byKey.remove(x.compareKey(it.key))
		*x.row(it.slot), x.free = row{}, append(x.free, it.slot)
		return
	case old == nil:
		it.slot = x.newSlot()
		x.byKey.insert(it.slot, x.compareKey(it.key))
	}
	*x.row(it.slot) = newRow(it)
	x.statuses.add(it)
	x.waits.Set(int(it.slot), it.waits)
	if moved {
		x.eachOrder(it, func(order *sortedSlots, compare func(slot) int) { order.insert(it.slot, compare) })
	}
}

func (x *index) newSlot() (s slot) {
	if last := len(x.free) - 1; last >= 0 {
		s, x.free = x.free[last], x.free[:last]
		return s
	}
	if x.used%blockRows == 0 {
		x.blocks = append(x.blocks, new([blockRows]row))
	}
	x.used++
	return x.used - 1
}

// eachOrder calls change for each order that an item belongs in, except byKey.
func (x *index) eachOrder(it *item, change func(*sortedSlots, func(slot) int)) {
	in := func(order *nameOrder) {
		change(&order.sortedSlots, x.compareName(order.by, order.by.of(&it.identity), &it.identity))
	}
	if it.deleted() {
		in(&x.deleted)
		change(&x.byEnd, x.compareEnd(it.endedAt, it.slot))
	} else {
		in(&x.live)
	}
	in(&x.byName)
	if it.key.ID != it.name {
		in(&x.byID)
	}
	if it.claim != "" {
		in(&x.byClaim)
	}
}

func (x *index) compareKey(key fold.Key) func(slot) int {
	return func(s slot) int {
		r := x.row(s)
		if order := strings.Compare(r.id(), key.ID); order != 0 {
			return order
		}
		g := r.group.Value()
		return cmp.Or(strings.Compare(g.cluster, key.Cluster), strings.Compare(g.namespace, key.Namespace))
	}
}

func (x *index) compareName(field nameField, name string, place *identity) func(slot) int {
	return func(s slot) int {
		id, _ := x.row(s).identity()
		if order := strings.Compare(field.of(&id), name); order != 0 {
			return order
		}
		return compareListOrder(&id, place)
	}
}

func (x *index) compareEnd(endedAt int64, of slot) func(slot) int {
	return func(s slot) int { return cmp.Or(cmp.Compare(x.row(s).endedAt(), endedAt), cmp.Compare(s, of)) }
}
