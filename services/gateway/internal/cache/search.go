package cache

import (
	"encoding/binary"
	"hash/maphash"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// podNames has a hash of the name of each of a sandbox's pods, unless that is its id. Pods' names are long and rarely
// searched for. A collision only adds a sandbox that the caller may see to a search's results.
type podNames string

const podHashBytes = 4

func hashPodName(name string) podNames {
	return podNames(binary.LittleEndian.AppendUint32(nil, uint32(maphash.String(labelSeed, name))))
}

func newPodNames(status *v1.Sandbox) (names podNames) {
	for _, pod := range status.GetPods() {
		if pod.GetName() != status.GetId() {
			names += hashPodName(pod.GetName())
		}
	}
	return names
}

func (names podNames) has(hash podNames) bool {
	for ; names != ""; names = names[podHashBytes:] {
		if names[:podHashBytes] == hash {
			return true
		}
	}
	return false
}

// searchQuery is a Filter.query, in lower case.
type searchQuery struct {
	// place is what came before a slash, if anything did.
	place, text string
	pod         podNames
}

func parseQuery(typed string) *searchQuery {
	if typed = strings.ToLower(strings.TrimSpace(typed)); typed == "" {
		return nil
	}
	place, text, found := strings.Cut(typed, "/")
	if !found {
		place, text = "", typed
	}
	return &searchQuery{place, text, hashPodName(text)}
}

// A nil query matches everything.
func (q *searchQuery) matches(it *item) bool {
	if q == nil {
		return true
	}
	inPlace := q.place == "" || strings.EqualFold(q.place, it.workspace) || q.place == it.key.Namespace
	if strings.EqualFold(q.text, it.key.ID) || it.pods.has(q.pod) {
		return inPlace || q.place == "pod"
	}
	return inPlace && (strings.Contains(strings.ToLower(it.name), q.text) || strings.Contains(it.claim, q.text))
}
