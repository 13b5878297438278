// Package report says what waiting cost: it keeps each record's waits in a small index, and adds them up over a window.
package report

const blockEntries = 1024

// Index holds entries by their sandboxes' slots in the cache. It is not safe for concurrent use.
type Index struct {
	blocks []*[blockEntries]Entry
}

// Set replaces a slot's entry.
func (x *Index) Set(slot int, e Entry) {
	for !e.empty() && slot/blockEntries >= len(x.blocks) {
		x.blocks = append(x.blocks, new([blockEntries]Entry))
	}
	if slot/blockEntries < len(x.blocks) {
		x.blocks[slot/blockEntries][slot%blockEntries] = e
	}
}

// At returns a slot's entry, which may be empty.
func (x *Index) At(slot int) Entry {
	if slot/blockEntries >= len(x.blocks) {
		return Entry{}
	}
	return x.blocks[slot/blockEntries][slot%blockEntries]
}
