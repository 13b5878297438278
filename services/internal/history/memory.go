package history

import (
	"hash/maphash"
	"math"
	"slices"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Memory is the allowance of one read. The sizes given to it are estimates of live heap.
type Memory interface {
	// Hold counts more bytes, or fewer if they are negative. It may wait for them, and fails past Available.
	Hold(bytes int) error
	// Available is the most that Hold could still give.
	Available() int
}

// unlimited is for facts that are in memory already.
type unlimited struct{}

func (unlimited) Hold(int) error { return nil }
func (unlimited) Available() int { return math.MaxInt }

// tally is the part of an allowance that one structure holds.
type tally struct {
	memory Memory
	bytes  int
}

func (t *tally) add(bytes int) error {
	t.bytes += bytes
	return t.memory.Hold(bytes)
}

func (t *tally) set(bytes int) error { return t.add(bytes - t.bytes) }

// DecodedBytes estimates the heap that a fact takes. Small fields take several times their encoded size, and long text only its own.
func DecodedBytes(fact *v1.Fact) int {
	if checkpoint := fact.GetCheckpoint(); checkpoint != nil {
		return evidenceBytes(checkpoint)
	}
	size := fact.SizeVT()
	if fact.GetEvent() != nil || fact.GetOutput() != nil {
		return size + 700
	}
	return size + 3*min(size, 8<<10) + 200
}

func evidenceBytes(evidence *v1.Evidence) int {
	bytes := 300
	for _, entry := range evidence.GetEntries() {
		bytes += 400
		for _, fact := range slices.Concat(entry.GetFacts(), entry.GetOnsets()) {
			bytes += DecodedBytes(fact)
		}
	}
	return bytes
}

// statusBytes allows for a copy, which shares the text.
func statusBytes(status *v1.Sandbox) int {
	size := status.SizeVT()
	return size + 6*min(size, 4<<10)
}

// digest stands for a value in a map that would be too large with the values themselves.
// Its seeds are secret, so nobody can make two collide.
type digest [2]uint64

var seeds = [2]maphash.Seed{maphash.MakeSeed(), maphash.MakeSeed()}

// digestEntryBytes is what a map takes for a digest and a word.
const digestEntryBytes = 56

func digestOf[T comparable](value T) digest {
	return digest{maphash.Comparable(seeds[0], value), maphash.Comparable(seeds[1], value)}
}
