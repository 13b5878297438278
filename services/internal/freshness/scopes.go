package freshness

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// Scopes says, for each informer's scope, whether its answers are current. It is never modified.
type Scopes []Scope

// Scope is what one informer watches, with its replicas.
type Scope struct {
	Cluster string
	// Namespaces is empty for the whole cluster.
	Namespaces []string
	Current    bool
	Recording  bool
	// Gaps are not current, even if the rest is.
	Gaps []Gap
}

// Gap is a namespace, or all if that is empty, in which changes to these kinds may have been missed.
type Gap struct {
	Namespace string
	// Kinds is zero for every kind.
	Kinds fold.Kinds
	// Shared means that any workspace may have a sandbox there.
	Shared bool
}

// Hides reports whether a gap may hide a new sandbox of any of these workspaces.
func (g Gap) Hides(isWanted func(workspace string) bool) bool {
	return g.Kinds == 0 && (g.Namespace == "" || g.Shared || IsNamedAfter(g.Namespace, isWanted))
}

// IsNamedAfter reports whether a namespace is a workspace's name, or ends with one as OpenShell's do: openshell-prod-acme.
func IsNamedAfter(namespace string, isWanted func(workspace string) bool) bool {
	for more := true; more; _, namespace, more = strings.Cut(namespace, "-") {
		if isWanted(namespace) {
			return true
		}
	}
	return false
}

func (s Scope) misses(namespace string, kinds fold.Kinds) bool {
	return slices.ContainsFunc(s.Gaps, func(gap Gap) bool {
		return (gap.Namespace == "" || gap.Namespace == namespace) && (gap.Kinds == 0 || gap.Kinds&kinds != 0)
	})
}

// Flags are what an answer says about its own age.
type Flags struct{ Stale, Recording bool }

func (s Scope) covers(cluster, namespace string) bool {
	return s.Cluster == cluster && (len(s.Namespaces) == 0 || slices.Contains(s.Namespaces, namespace))
}

// ForSandbox marks a sandbox with objects of these kinds as stale, unless a current scope covers them all.
func (f Scopes) ForSandbox(key fold.Key, kinds fold.Kinds) Flags {
	for _, scope := range f {
		if scope.Current && scope.covers(key.Cluster, key.Namespace) && !scope.misses(key.Namespace, kinds) {
			return Flags{Recording: scope.Recording}
		}
	}
	return Flags{Stale: true}
}

// Selection is what a request asks for. An empty name selects all.
type Selection interface {
	GetCluster() string
	GetNamespace() string
	GetWorkspace() string
}

// ForList marks a list as stale if a sandbox could be missing from it.
// A namespace that is behind by itself must not make the lists of other tenants stale.
func (f Scopes) ForList(asked Selection, mayView func(workspace string) bool) Flags {
	cluster, namespace := asked.GetCluster(), asked.GetNamespace()
	lacks := func(gap Gap) bool {
		if namespace != "" {
			return gap.Kinds == 0 && cmp.Or(gap.Namespace, namespace) == namespace
		}
		return gap.Hides(func(workspace string) bool {
			return mayView(workspace) && cmp.Or(asked.GetWorkspace(), workspace) == workspace
		})
	}
	var flags Flags
	watched := false
	for _, scope := range f {
		if cluster != "" && cluster != scope.Cluster || namespace != "" && !scope.covers(scope.Cluster, namespace) {
			continue
		}
		watched = true
		flags.Recording = flags.Recording || scope.Current && scope.Recording
		flags.Stale = flags.Stale || !scope.Current && !f.replaced(scope) || slices.ContainsFunc(scope.Gaps, lacks)
	}
	// Nothing is missing from a namespace or cluster that nobody has ever watched, while others are watched.
	flags.Stale = flags.Stale || !watched && !slices.ContainsFunc(f, func(s Scope) bool { return s.Current })
	return flags
}

// replaced reports a scope whose informer was given other namespaces, and lives on with those.
func (f Scopes) replaced(old Scope) bool {
	return slices.ContainsFunc(f, func(scope Scope) bool {
		return scope.Current && scope.Cluster == old.Cluster && (len(old.Namespaces) == 0 ||
			!slices.ContainsFunc(old.Namespaces, func(namespace string) bool {
				return f.ForSandbox(fold.Key{Cluster: old.Cluster, Namespace: namespace}, 0).Stale
			}))
	})
}

func (f Scopes) equal(other Scopes) bool {
	return slices.EqualFunc(f, other, func(a, b Scope) bool {
		return a.Cluster == b.Cluster && a.Current == b.Current && a.Recording == b.Recording &&
			slices.Equal(a.Namespaces, b.Namespaces) && slices.Equal(a.Gaps, b.Gaps)
	})
}
