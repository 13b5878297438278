package client

import (
	"cmp"
	"maps"
	"slices"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Key is a sandbox's key in a form that can be compared.
type Key struct{ Cluster, Namespace, ID string }

// KeyOf returns a sandbox's key.
func KeyOf(sandbox *v1.Sandbox) Key {
	return Key{sandbox.GetCluster(), sandbox.GetNamespace(), sandbox.GetId()}
}

// View is the state that a watch's updates add up to.
type View map[Key]*v1.Sandbox

// Apply brings the view up to date. Every sandbox in it is stale while the watch is disconnected.
func (v View) Apply(update Update) {
	if update.Snapshot {
		clear(v)
	}
	if update.Disconnected != nil || update.Reconnected {
		for _, sandbox := range v {
			sandbox.Stale = !update.Reconnected
			// An estimate goes out of date by itself. A watch of one name is sent a new one.
			sandbox.Estimate, sandbox.UnusuallyLong = nil, false
		}
	}
	for _, key := range update.Removed {
		delete(v, Key{key.GetCluster(), key.GetNamespace(), key.GetId()})
	}
	for _, sandbox := range update.Sandboxes {
		v[KeyOf(sandbox)] = sandbox
	}
}

// Sorted returns the sandboxes by workspace and name.
func (v View) Sorted() []*v1.Sandbox {
	return slices.SortedFunc(maps.Values(v), func(a, b *v1.Sandbox) int {
		return cmp.Or(
			cmp.Compare(a.GetWorkspace(), b.GetWorkspace()), cmp.Compare(a.GetName(), b.GetName()),
			cmp.Compare(a.GetCluster(), b.GetCluster()), cmp.Compare(a.GetNamespace(), b.GetNamespace()),
			cmp.Compare(a.GetId(), b.GetId()),
		)
	})
}
