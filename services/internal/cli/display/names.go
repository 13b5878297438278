package display

import (
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/history"
)

// Names is one line a sandbox, with only what other commands take: its name, or its id if the name
// could mean another of these that no flag tells apart. A name means a live sandbox before a deleted one.
func Names(sandboxes []*v1.Sandbox) []string {
	type place struct{ cluster, namespace, workspace, name string }
	placeOf := func(sandbox *v1.Sandbox) place {
		return place{sandbox.GetCluster(), sandbox.GetNamespace(), sandbox.GetWorkspace(), history.ShownName(sandbox)}
	}
	all, live := map[place]int{}, map[place]int{}
	counted := map[[3]string]bool{}
	for _, sandbox := range sandboxes {
		key := [...]string{sandbox.GetCluster(), sandbox.GetNamespace(), sandbox.GetId()}
		if counted[key] {
			continue
		}
		counted[key] = true
		all[placeOf(sandbox)]++
		if sandbox.GetPhase() != v1.Phase_PHASE_DELETED {
			live[placeOf(sandbox)]++
		}
	}
	var lines []string
	for _, sandbox := range sandboxes {
		name, namesakes := history.ShownName(sandbox), live[placeOf(sandbox)]
		if sandbox.GetPhase() == v1.Phase_PHASE_DELETED {
			namesakes = all[placeOf(sandbox)]
		}
		if namesakes > 1 {
			name = sandbox.GetId()
		}
		lines = append(lines, Clean(name))
	}
	return lines
}

// IDWithState describes a sandbox to someone who must choose among several of one name.
func IDWithState(sandbox *v1.Sandbox, now time.Time) string {
	age := surround("", since(sandbox.GetCreatedAt(), nil, now), " old")
	return sandbox.GetId() + " (" + joinNonEmpty(", ", State(sandbox).Text, age) + ")"
}
