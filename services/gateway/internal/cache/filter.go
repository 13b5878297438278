package cache

import (
	"maps"
	"slices"
	"strings"

	"connectrpc.com/connect"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/auth"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

const maxFilterText = 4096

// filter is a request's filter, narrowed to what its caller may see.
type filter struct {
	*v1.Filter
	caller   *access.Caller
	selector *selector
	search   string
	query    *searchQuery
	// workspaces are those to look in, in order. An empty name stands for all.
	workspaces []string
}

func newFilter(caller *access.Caller, requested *v1.Filter) (*filter, error) {
	if len(requested.GetSelector())+len(requested.GetSearch())+len(requested.GetQuery()) > maxFilterText {
		return nil, rpcerror.Newf(connect.CodeInvalidArgument, "the selector and the search text may have %d bytes together", maxFilterText)
	}
	selector, err := parseSelector(requested.GetSelector())
	if err != nil {
		return nil, rpcerror.Newf(connect.CodeInvalidArgument, "the selector %.100q is not valid; write team=a, team!=a, team in (a,b), team or !team, "+
			"with commas between several. Keys and values are Kubernetes labels: up to 63 letters, digits, dots, dashes and underscores", requested.GetSelector())
	}
	for i, code := range []string{requested.GetCause(), requested.GetMainCause()} {
		if mayBeNone := i > 0; code != "" && diagnose.Lookup(code).Code != code && (!mayBeNone || code != noBlocker) {
			return nil, errNoSuchCause(code)
		}
	}
	if err := rpcerror.CheckTime(requested.GetEndedBeforeReadySince()); err != nil {
		return nil, err
	}
	if err := checkWaited(caller, requested.GetWaited()); err != nil {
		return nil, err
	}
	f := &filter{Filter: requested, caller: caller, selector: selector, search: strings.ToLower(requested.GetSearch()), query: parseQuery(requested.GetQuery())}
	if f.workspaces = []string{requested.GetWorkspace()}; requested.GetWorkspace() == "" && !caller.MayView(auth.AllWorkspaces) {
		f.workspaces = slices.Sorted(maps.Keys(caller.Workspaces))
	}
	return f, nil
}

func errNoSuchCause(code string) error {
	return rpcerror.Newf(connect.CodeInvalidArgument, "there is no cause %.100q; docs/causes.md lists the codes", code)
}

func (f *filter) wantsDeleted() bool {
	return f.GetIncludeDeleted() || f.GetEndedBeforeReadySince() != nil || f.GetWaited() != nil
}

// dependsOnIdentity reports whether a sandbox can stop being covered, by a change of its workspace, name or claim.
func (f *filter) dependsOnIdentity() bool { return f.narrowed() || f.search != "" }

// narrowed reports whether the index can find the filter's candidates without scanning every sandbox.
func (f *filter) narrowed() bool { return f.GetName() != "" || !slices.Contains(f.workspaces, "") }

func (f *filter) matches(it *item) bool {
	return it != nil && (!it.deleted() || f.wantsDeleted()) && f.matchesEvenIfDeleted(it)
}

func (f *filter) matchesEvenIfDeleted(it *item) bool {
	return !it.hidden && f.covers(&it.identity) &&
		(f.GetPhase() == v1.Phase_PHASE_UNSPECIFIED || it.phase == f.GetPhase()) &&
		(f.GetEndedBeforeReadySince() == nil || it.neverReady && it.since >= f.GetEndedBeforeReadySince().GetSeconds()) &&
		(f.GetMainCause() == "" || it.mainCause() == f.GetMainCause()) &&
		(!f.GetBlocked() || it.blocked) &&
		(f.GetVerdict() == v1.Verdict_VERDICT_UNSPECIFIED || it.verdict == f.GetVerdict()) &&
		(f.GetCause() == "" || it.hasCause(f.GetCause())) &&
		it.waits.Matches(f.GetWaited()) &&
		f.selector.matches(it.labels, it.name) && f.query.matches(it)
}

func (f *filter) covers(id *identity) bool {
	return f.caller.MayView(id.workspace) &&
		unsetOr(f.GetWorkspace(), id.workspace) && unsetOr(f.GetCluster(), id.key.Cluster) && unsetOr(f.GetNamespace(), id.key.Namespace) &&
		(f.GetName() == "" || id.calledBy(f.GetName())) &&
		(f.search == "" || strings.Contains(strings.ToLower(id.name), f.search) || strings.Contains(id.claim, f.search))
}

func unsetOr(wanted, actual string) bool { return wanted == "" || wanted == actual }
