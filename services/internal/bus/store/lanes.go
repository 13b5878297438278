package store

import "sync"

const (
	laneWorkers = 4
	// A job counts as its size and this, which also bounds their number.
	jobOverhead   = 16 << 10
	maxLaneBytes  = 4 << 20
	maxLanesBytes = 32 << 20
)

// lanes runs a few jobs of each name at a time, so that a namespace with many or slow ones delays only itself.
type lanes struct {
	mu     sync.Mutex
	byName map[string]*lane
	bytes  int
}

type lane struct {
	running chan struct{}
	bytes   int
}

func newLanes() *lanes { return &lanes{byName: map[string]*lane{}} }

// start runs a job in the background, and reports false if too many are waiting.
func (l *lanes) start(name string, size int, job func()) bool {
	size += jobOverhead
	l.mu.Lock()
	defer l.mu.Unlock()
	own := l.byName[name]
	if own == nil {
		own = &lane{running: make(chan struct{}, laneWorkers)}
	}
	if own.bytes+size > maxLaneBytes || l.bytes+size > maxLanesBytes {
		return false
	}
	l.byName[name], own.bytes, l.bytes = own, own.bytes+size, l.bytes+size
	go func() {
		own.running <- struct{}{}
		job()
		<-own.running
		l.mu.Lock()
		defer l.mu.Unlock()
		if own.bytes, l.bytes = own.bytes-size, l.bytes-size; own.bytes == 0 {
			delete(l.byName, name)
		}
	}()
	return true
}
