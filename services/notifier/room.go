package notifier

import (
	"sync"

	"google.golang.org/protobuf/proto"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const (
	// maxOwedBytes is for all of a notifier's rules together.
	maxOwedBytes = 128 << 20
	// noticeOverhead is roughly what a notice costs beyond its encoding: its key, its struct, its back-off and its timer.
	noticeOverhead = 1 << 10
	// largestShare is how many of the largest notices fit in a room.
	largestShare = 8
)

func costOf(notice *storev1.Notice) int { return noticeOverhead + proto.Size(notice) }

// room bounds the bytes of the notices that one rule owes. A workspace may add one only while it holds less than is free,
// so one alone stops at half, and leaves room for the others.
type room struct {
	// rules is how many share the notifier's limit, in equal parts.
	rules int

	mu          sync.Mutex
	limit, used int
	held        map[string]int
	// turnedAway has the sandboxes that wait for room, with their workspaces.
	turnedAway map[fold.Key]string
}

func newRoom(rules int) *room {
	return &room{rules: rules, limit: maxOwedBytes / rules, held: map[string]int{}, turnedAway: map[fold.Key]string{}}
}

// fitBucket leaves half of a bucket that has a size to the records of what was delivered.
func (r *room) fitBucket(maxBytes int64) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.limit = maxOwedBytes / r.rules; maxBytes > 0 {
		r.limit = int(min(maxBytes/2, maxOwedBytes)) / r.rules
	}
}

// largest is the cost above which a notice is stored without its whole status.
func (r *room) largest() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.limit / largestShare
}

// reserve adds bytes if the workspace has room. If not, readmit returns the key once it has.
func (r *room) reserve(key fold.Key, workspace string, bytes int) bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.admits(workspace) {
		r.addLocked(workspace, bytes)
		return true
	}
	r.turnedAway[key] = workspace
	return false
}

func (r *room) admits(workspace string) bool { return r.held[workspace] < r.limit-r.used }

// add counts bytes whether or not they fit, or frees them if they are negative.
func (r *room) add(workspace string, bytes int) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.addLocked(workspace, bytes)
}

func (r *room) addLocked(workspace string, bytes int) {
	r.used += bytes
	if r.held[workspace] += bytes; r.held[workspace] == 0 {
		delete(r.held, workspace)
	}
}

// readmit returns, once, the sandboxes that were turned away from a workspace that now has room.
func (r *room) readmit() (keys []fold.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for key, workspace := range r.turnedAway {
		if r.admits(workspace) {
			keys = append(keys, key)
			delete(r.turnedAway, key)
		}
	}
	return keys
}

// forget is for a sandbox that has nothing left to tell.
func (r *room) forget(key fold.Key) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.turnedAway, key)
}
