package cache

const (
	// smallStatusBytes is several times an ordinary status.
	smallStatusBytes = 8 << 10
	// A live sandbox's larger status is kept while its namespace's, and everyone's, add up to less than these.
	largeBytesPerNamespace = 4 << 20
	largeBytes             = 64 << 20
	// recentBytes is for the small statuses of the sandboxes that were deleted last, which are the ones that people ask about.
	recentBytes = 8 << 20
)

// statuses is the encoded statuses that an index keeps in memory. Any other is read from the store when it is asked for.
type statuses struct {
	bySlot map[slot][]byte

	// large counts bytes by cluster and namespace.
	large      map[[2]string]int
	largeTotal int

	// recent is the deleted sandboxes, oldest first. An entry stays when its slot is written again, but is no longer current.
	recent      []recentStatus
	current     map[slot]uint64
	recentTotal int
}

type recentStatus struct {
	slot     slot
	revision uint64
	size     int
}

func newStatuses() statuses {
	return statuses{bySlot: map[slot][]byte{}, large: map[[2]string]int{}, current: map[slot]uint64{}}
}

func namespaceOf(it *item) [2]string { return [2]string{it.key.Cluster, it.key.Namespace} }

// add keeps an item's status, if there is room for it.
func (s *statuses) add(it *item) {
	size := len(it.status)
	if size > smallStatusBytes {
		if it.deleted() || s.large[namespaceOf(it)]+size > largeBytesPerNamespace || s.largeTotal+size > largeBytes {
			return
		}
		s.large[namespaceOf(it)] += size
		s.largeTotal += size
	}
	if s.bySlot[it.slot] = it.status; !it.deleted() {
		return
	}
	s.recent, s.current[it.slot] = append(s.recent, recentStatus{it.slot, it.revision, size}), it.revision
	for s.recentTotal += size; s.recentTotal > recentBytes; s.recent = s.recent[1:] {
		oldest := s.recent[0]
		if s.recentTotal -= oldest.size; s.current[oldest.slot] == oldest.revision {
			delete(s.bySlot, oldest.slot)
			delete(s.current, oldest.slot)
		}
	}
}

func (s *statuses) remove(it *item) {
	if size := len(s.bySlot[it.slot]); size > smallStatusBytes {
		s.largeTotal -= size
		if s.large[namespaceOf(it)] -= size; s.large[namespaceOf(it)] == 0 {
			delete(s.large, namespaceOf(it))
		}
	}
	delete(s.bySlot, it.slot)
	delete(s.current, it.slot)
}
