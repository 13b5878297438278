package cache

// The iterators here yield an item that is valid until the next. They go on correctly if the index is written meanwhile.

import (
	"iter"
	"math/big"
)

// scanStep is how many rows a scan reads before it lets a writer in.
const scanStep = 512

// paced gives up the read lock now and then, so that a long scan delays nobody. The caller holds that lock.
func (c *Cache) paced(items iter.Seq[*item]) iter.Seq[*item] {
	return func(yield func(*item) bool) {
		read := 0
		for it := range items {
			if !yield(it) {
				return
			}
			if read++; read%scanStep == 0 {
				c.mu.RUnlock()
				c.mu.RLock()
			}
		}
	}
}

// candidates yields, in list order and after a place if one is given, at least all that can match a filter.
// It reads only the workspaces that the filter allows, and leaves out deleted sandboxes unless they are wanted.
func (x *index) candidates(f *filter, deletedToo bool, after *identity) iter.Seq[*item] {
	orders := []*nameOrder{&x.live}
	if f.GetName() != "" {
		orders = x.nameOrders()
	} else if deletedToo {
		orders = append(orders, &x.deleted)
	}
	return func(yield func(*item) bool) {
		for _, workspace := range f.workspaces {
			from := identity{workspace: workspace}
			if after != nil && compareListOrder(after, &from) > 0 {
				from = *after
			}
			for it := range x.merge(orders, f.GetName(), from) {
				if !unsetOr(workspace, it.workspace) {
					break
				}
				if (deletedToo || !it.deleted()) && !yield(it) {
					return
				}
			}
		}
	}
}

func (x *index) nameOrders() []*nameOrder { return []*nameOrder{&x.byName, &x.byID, &x.byClaim} }

// orderReader reads the rows that have one name in a nameOrder.
type orderReader struct {
	order *nameOrder
	at    cursor
	head  item
	done  bool
}

func (r *orderReader) advance(x *index, name string) {
	s, ok := r.at.next()
	if ok {
		r.head = x.item(s)
	}
	r.done = !ok || r.order.by.of(&r.head.identity) != name
}

// merge yields, once each and in list order after a place, the rows that have a name in any of the orders.
func (x *index) merge(orders []*nameOrder, name string, after identity) iter.Seq[*item] {
	return func(yield func(*item) bool) {
		readers := make([]orderReader, len(orders))
		last := item{identity: after}
		for started, revision := false, x.revision; ; started = true {
			seek := !started || revision != x.revision
			revision = x.revision
			var first *orderReader
			for i := range readers {
				r := &readers[i]
				if seek {
					r.order, r.at = orders[i], orders[i].seek(x.compareName(orders[i].by, name, &last.identity))
					r.advance(x, name)
				}
				if !r.done && r.head.key == last.key && compareListOrder(&r.head.identity, &last.identity) == 0 {
					r.advance(x, name)
				}
				if !r.done && (first == nil || compareListOrder(&r.head.identity, &first.head.identity) < 0) {
					first = r
				}
			}
			if first == nil {
				return
			}
			if last = first.head; !yield(&last) {
				return
			}
		}
	}
}

// liveOrDeletedSince yields a filter's live candidates, and then the sandboxes that were deleted at a Unix time or later.
// One that is deleted on the way comes only once.
func (x *index) liveOrDeletedSince(f *filter, since int64) iter.Seq[*item] {
	return func(yield func(*item) bool) {
		var seenLive big.Int
		for it := range x.candidates(f, false, nil) {
			if seenLive.SetBit(&seenLive, int(it.slot), 1); !yield(it) {
				return
			}
		}
		for it := range x.deletedSince(since) {
			if seenLive.Bit(int(it.slot)) == 0 && !yield(it) {
				return
			}
		}
	}
}

// deletedSince yields the deleted sandboxes that ended at a Unix time or later, in that order.
func (x *index) deletedSince(since int64) iter.Seq[*item] {
	return func(yield func(*item) bool) {
		var it item
		for at := x.byEnd.seek(x.compareEnd(since, 0)); ; {
			s, ok := at.next()
			if !ok {
				return
			}
			revision := x.revision
			if it = x.item(s); !yield(&it) {
				return
			}
			if revision != x.revision {
				at = x.byEnd.seek(x.compareEnd(it.endedAt, s+1))
			}
		}
	}
}
