package cache

import (
	"cmp"
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/report"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

const (
	defaultReportWindow = 24 * time.Hour
	// Only so many reports are worked out at a time, and one for each tenant, since each scans the index.
	maxReports = 8
)

// GetReport adds up the waits of the sandboxes that the caller may see.
func (s *Service) GetReport(ctx context.Context, request *connect.Request[v1.GetReportRequest]) (*connect.Response[v1.GetReportResponse], error) {
	caller, asked, now := access.CallerOf(ctx), request.Msg, time.Now()
	by := cmp.Or(asked.GetBy(), report.ByCause)
	if !slices.Contains([]string{report.ByCause, report.ByWorkspace, report.ByImage, report.ByNode}, by) {
		return nil, rpcerror.Newf(connect.CodeInvalidArgument, "a report is by cause, workspace, image or node, not by %.100q", by)
	}
	if by == report.ByNode && !caller.Operator {
		return nil, errNodesAreForOperators()
	}
	window, err := windowOf(asked, now)
	if err != nil {
		return nil, err
	}
	f, err := newFilter(caller, &v1.Filter{Workspace: asked.GetWorkspace(), Cluster: asked.GetCluster(), Namespace: asked.GetNamespace(), Selector: asked.GetSelector()})
	if err != nil {
		return nil, err
	}
	release, err := s.Cache.reports.Acquire(ctx, caller, 1, budgetTimeout)
	if err != nil {
		return nil, err
	}
	defer release()

	r := report.New(window, now, by, caller.Operator)
	var noSuchWorkspace bool
	fresh, err := s.Cache.read(func(x *index) {
		noSuchWorkspace = x.lacksWorkspace(f)
		scan := x.candidates(f, true, nil)
		if !f.narrowed() {
			// One that ended earlier can have neither waited nor started since.
			scan = x.liveOrDeletedSince(f, window.Before())
		}
		for it := range s.Cache.paced(scan) {
			if f.matchesEvenIfDeleted(it) {
				r.Add(it.forReport())
			}
		}
	})
	if err != nil {
		return nil, err
	}
	response, flags := r.Response(), fresh.ForList(f, caller.MayView)
	response.Stale, response.Recording, response.NoSuchWorkspace = flags.Stale, flags.Recording, noSuchWorkspace
	return connect.NewResponse(response), nil
}

func windowOf(asked *v1.GetReportRequest, now time.Time) (report.Window, error) {
	if err := cmp.Or(rpcerror.CheckTime(asked.GetSince()), rpcerror.CheckTime(asked.GetUntil())); err != nil {
		return report.Window{}, err
	}
	window := report.Window{Until: now.Unix()}
	if asked.GetUntil() != nil {
		window.Until = min(window.Until, asked.GetUntil().GetSeconds())
	}
	if window.Since = asked.GetSince().GetSeconds(); asked.GetSince() == nil {
		window.Since = window.Until - int64(defaultReportWindow.Seconds())
	}
	if window.Since >= window.Until || window.Since < 0 {
		return window, rpcerror.Newf(connect.CodeInvalidArgument, "since must be in 1970 or later, and at least a second before both until and now")
	}
	return window, nil
}

func (it *item) forReport() report.Sandbox {
	return report.Sandbox{Entry: it.waits, Cluster: it.key.Cluster, Workspace: it.workspace, CreatedAt: it.createdAt, ReadyAt: it.readyAt}
}

// checkWaited accepts nil.
func checkWaited(caller *access.Caller, waited *v1.Waited) error {
	if waited.GetNode() != "" && !caller.Operator {
		return errNodesAreForOperators()
	}
	if code := waited.GetCause(); code != "" && diagnose.Lookup(code).Code != code {
		return errNoSuchCause(code)
	}
	return cmp.Or(rpcerror.CheckTime(waited.GetSince()), rpcerror.CheckTime(waited.GetUntil()))
}

func errNodesAreForOperators() error {
	return rpcerror.Newf(connect.CodePermissionDenied, "only operators see waits by node; choose cause, workspace or image")
}
