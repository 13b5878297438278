package cache

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"connectrpc.com/connect"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const maxListedNames = 10

// Location is where a sandbox is.
type Location struct {
	Key       fold.Key
	Workspace string
}

// Find looks a name up as GetSandbox does. The status is not redacted.
func (c *Cache) Find(ctx context.Context, caller *access.Caller, request *v1.GetSandboxRequest) (*v1.Sandbox, Location, error) {
	it, _, err := c.findWithStatus(ctx, caller, request, func(*item) error { return nil })
	if err != nil {
		return nil, Location{}, err
	}
	return it.decode(), Location{it.key, it.workspace}, nil
}

// IsStale reports whether an answer about the sandbox that now has a status's key would be stale.
func (c *Cache) IsStale(status *v1.Sandbox) (stale bool) {
	_, _ = c.read(func(x *index) { // Until the store is loaded, every list is stale.
		if it := x.get(fold.Key{Cluster: status.GetCluster(), Namespace: status.GetNamespace(), ID: status.GetId()}); it != nil {
			stale = it.flags(c.fresh).Stale
		}
	})
	return stale
}

// Locations lists the sandboxes that have a scope's name, or lately had it, in any workspace, whoever may see them.
func (c *Cache) Locations(scope *v1.Scope) (found []Location) {
	name := scope.GetName()
	if name == "" {
		return nil
	}
	inScope := func(key fold.Key) bool {
		return unsetOr(scope.GetCluster(), key.Cluster) && unsetOr(scope.GetNamespace(), key.Namespace)
	}
	_, _ = c.read(func(x *index) { // There are none until the store is loaded.
		for it := range c.paced(x.merge(x.nameOrders(), name, identity{})) {
			if inScope(it.key) {
				found = append(found, Location{it.key, it.workspace})
			}
		}
		for i := range x.resume.departures {
			former := &x.resume.departures[i]
			if !former.calledBy(name) || !inScope(former.key) {
				continue
			}
			if it := x.get(former.key); it != nil && !it.calledBy(name) && !slices.Contains(found, Location{it.key, it.workspace}) {
				found = append(found, Location{it.key, it.workspace})
			}
		}
	})
	return found
}

// findWithStatus is find, and then reads the status if that is in the store. It calls reserve before it does so.
func (c *Cache) findWithStatus(ctx context.Context, caller *access.Caller, request *v1.GetSandboxRequest, reserve func(*item) error) (*item, pipeline.Freshness, error) {
	for attempt := range maxAttempts {
		it, fresh, err := c.find(caller, request)
		if err == nil && attempt == 0 {
			err = reserve(it)
		}
		if err != nil {
			return nil, nil, err
		}
		same, err := c.fetch(ctx, caller, []*item{it}, func(now *item) bool { return now.identity == it.identity && now.deleted() == it.deleted() })
		if err != nil {
			return nil, nil, err
		}
		if len(same) > 0 {
			return same[0], fresh, nil
		}
	}
	return nil, nil, errKeepsChanging()
}

// nameFilter matches every sandbox that a name can mean to a caller.
func nameFilter(caller *access.Caller, request *v1.GetSandboxRequest) (*filter, error) {
	if request.GetName() == "" {
		return nil, rpcerror.Newf(connect.CodeInvalidArgument, "give the sandbox's name")
	}
	return newFilter(caller, &v1.Filter{
		Name: request.GetName(), Workspace: request.GetWorkspace(), Cluster: request.GetCluster(), Namespace: request.GetNamespace(), IncludeDeleted: true,
	})
}

// find returns the one sandbox that a name means to a caller: the live one, or else the last deleted.
func (c *Cache) find(caller *access.Caller, request *v1.GetSandboxRequest) (*item, pipeline.Freshness, error) {
	name := request.GetName()
	f, err := nameFilter(caller, request)
	if err != nil {
		return nil, nil, err
	}
	// A name can have had any number of sandboxes, so only the first few of the deleted are kept, and the newest.
	var live, deleted []*item
	var newest *item
	deletedCount, oneWorkspace := 0, true
	fresh, err := c.read(func(x *index) {
		for it := range c.paced(x.candidates(f, true, nil)) {
			switch {
			case !f.matches(it):
			case !it.deleted():
				live = append(live, x.forAnswer(it))
			default:
				if deletedCount++; deletedCount <= maxListedNames {
					deleted = append(deleted, new(*it))
				}
				if oneWorkspace = oneWorkspace && it.workspace == deleted[0].workspace; newest == nil || it.createdAt > newest.createdAt {
					newest = x.forAnswer(it)
				}
			}
		}
	})
	switch live = withoutEarlierClaims(live); {
	case err != nil:
		return nil, nil, err
	case len(live) == 1:
		return live[0], fresh, nil
	case len(live) > 1:
		return nil, nil, ambiguous(name, live, len(live))
	case newest == nil:
		return nil, nil, notFound(caller, request, fresh)
	case !oneWorkspace:
		return nil, nil, ambiguous(name, deleted, deletedCount)
	}
	return newest, fresh, nil
}

// withoutEarlierClaims keeps one sandbox of each claim. A namespace has one claim of a name at a time, but the
// last one's sandbox may still be going, and a claim's own key is hidden a moment after its adoption shows.
func withoutEarlierClaims(items []*item) []*item {
	rank := func(it *item) []int64 {
		rank := []int64{1, it.createdAt, 1}
		if it.phase == v1.Phase_PHASE_DELETING {
			rank[0] = 0
		}
		if it.key.ID == it.claim {
			rank[2] = 0
		}
		return rank
	}
	type claim struct{ cluster, namespace, workspace, name string }
	claimOf := func(it *item) claim { return claim{it.key.Cluster, it.key.Namespace, it.workspace, it.claim} }
	best := map[claim][]int64{}
	for _, it := range items {
		if it.claim != "" && slices.Compare(rank(it), best[claimOf(it)]) > 0 {
			best[claimOf(it)] = rank(it)
		}
	}
	return slices.DeleteFunc(items, func(it *item) bool { return slices.Compare(best[claimOf(it)], rank(it)) > 0 })
}

func notFound(caller *access.Caller, request *v1.GetSandboxRequest, fresh pipeline.Freshness) error {
	text := fmt.Sprintf("sandbox %q not found", request.GetName())
	if request.GetWorkspace() != "" {
		text += fmt.Sprintf(" in workspace %q", request.GetWorkspace())
	} else if request.GetNamespace() != "" {
		text += fmt.Sprintf(" in namespace %q", request.GetNamespace())
	}
	if fresh.ForList(request, caller.MayView).Stale {
		return rpcerror.Newf(connect.CodeNotFound, "%s, but the list is stale, so it may exist; see `sandwatch status`", text)
	}
	return rpcerror.Newf(connect.CodeNotFound, "%s; see `sandwatch sandbox list`", text)
}

func ambiguous(name string, found []*item, count int) error {
	var places []string
	for _, it := range found[:min(len(found), maxListedNames)] {
		places = append(places, fmt.Sprintf("workspace %s (cluster %s, namespace %s, id %s)", it.workspace, it.key.Cluster, it.key.Namespace, it.key.ID))
	}
	if count > maxListedNames {
		places = append(places, "…")
	}
	return rpcerror.Newf(connect.CodeFailedPrecondition, "%d sandboxes are called %q: in %s; choose one with --workspace, --cluster or --namespace, or by its id",
		count, name, strings.Join(places, ", "))
}
