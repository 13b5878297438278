package estimate

import "slices"

type order func(a, b *entry) int

// entries is a sorted slice that is cheap to change at either end, where nearly all changes are.
type entries struct {
	sorted []*entry
	// removed counts the removals since the slice was last copied, each of which can leave a slot unused.
	removed int
}

func (l *entries) insert(e *entry, by order) {
	at := len(l.sorted)
	if at > 0 && by(e, l.sorted[at-1]) < 0 {
		at, _ = slices.BinarySearchFunc(l.sorted, e, by)
	}
	l.sorted = slices.Insert(l.sorted, at, e)
}

func (l *entries) remove(e *entry, by order) {
	at := 0
	if l.sorted[0] != e {
		at, _ = slices.BinarySearchFunc(l.sorted, e, by)
	}
	if at < len(l.sorted)/2 {
		copy(l.sorted[1:], l.sorted[:at])
		l.sorted[0], l.sorted = nil, l.sorted[1:]
	} else {
		l.sorted = slices.Delete(l.sorted, at, at+1)
	}
	if l.removed++; l.removed > len(l.sorted) {
		l.sorted, l.removed = slices.Clone(l.sorted), 0
	}
}

// lists holds none that is empty.
type lists map[uint64]*entries

func (ls lists) get(name uint64) []*entry {
	if list := ls[name]; list != nil {
		return list.sorted
	}
	return nil
}

func (ls lists) insert(name uint64, e *entry, by order) {
	if ls[name] == nil {
		ls[name] = &entries{}
	}
	ls[name].insert(e, by)
}

func (ls lists) remove(name uint64, e *entry, by order) {
	list := ls[name]
	if list.remove(e, by); len(list.sorted) == 0 {
		delete(ls, name)
	}
}
