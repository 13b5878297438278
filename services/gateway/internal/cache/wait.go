package cache

import (
	"cmp"
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/waiting"
)

// WaitSandbox waits as `sandwatch sandbox wait --fail-fast` does.
func (s *Service) WaitSandbox(ctx context.Context, request *connect.Request[v1.WaitSandboxRequest]) (*connect.Response[v1.WaitSandboxResponse], error) {
	asked := request.Msg
	seconds := cmp.Or(asked.GetTimeoutSeconds(), v1.DefaultWaitSeconds)
	if seconds < 0 || seconds > v1.MaxWaitSeconds {
		return nil, rpcerror.Newf(connect.CodeInvalidArgument, "timeout_seconds is %d, and must be from 1 to %d; to wait longer, call again", seconds, v1.MaxWaitSeconds)
	}
	lookup := &v1.GetSandboxRequest{Name: asked.GetName(), Workspace: asked.GetWorkspace(), Cluster: asked.GetCluster(), Namespace: asked.GetNamespace()}
	f, err := nameFilter(access.CallerOf(ctx), lookup)
	if err != nil {
		return nil, err
	}
	w, stop, err := s.Cache.watch(f, 0)
	if err != nil {
		return nil, err
	}
	defer stop()

	sandbox, outcome, err := s.wait(ctx, w, lookup, time.Duration(seconds)*time.Second)
	if err == nil {
		err = s.Cache.reserveUntilWritten(ctx, sandbox.SizeVT(), budgetTimeout)
	}
	if err != nil {
		return nil, err
	}
	return connect.NewResponse(&v1.WaitSandboxResponse{Sandbox: sandbox, Outcome: outcome}), nil
}

func (s *Service) wait(ctx context.Context, w *watcher, lookup *v1.GetSandboxRequest, timeout time.Duration) (*v1.Sandbox, v1.WaitOutcome, error) {
	search := waiting.NewSearch(timeout, func() (*v1.Sandbox, error) {
		it, fresh, err := s.Cache.findWithStatus(ctx, w.filter.caller, lookup, func(*item) error { return nil })
		if err != nil {
			return nil, err
		}
		return s.Cache.present(it, w.filter.caller, fresh), nil
	})
	wait := waiting.Wait{Pick: search.Pick, FailFast: true}
	for started := time.Now(); ; {
		view, revision, err := s.Cache.waitView(ctx, w, wait.Sandbox())
		if err != nil {
			return nil, 0, err
		}
		waited := time.Since(started)
		switch outcome, err := wait.Check(view, revision, waited); {
		case err != nil:
			return nil, 0, err
		case outcome != nil && outcome.OutputMayFollow:
			return s.awaitOutput(ctx, w, wait.Sandbox()), outcome.Kind, nil
		case outcome != nil:
			return wait.Sandbox(), outcome.Kind, nil
		case waited >= timeout:
			return wait.Sandbox(), v1.WaitOutcome_WAIT_OUTCOME_TIMED_OUT, nil
		}
		until := timeout
		if at, searching := search.GivesUpAt(); searching {
			until = min(until, at)
		}
		select {
		case <-ctx.Done():
			return nil, 0, context.Cause(ctx)
		case <-s.Closing:
			return nil, 0, rpcerror.ShuttingDown()
		case <-w.woken:
		case <-time.After(until - waited):
		}
	}
}

func (s *Service) awaitOutput(ctx context.Context, w *watcher, failed *v1.Sandbox) *v1.Sandbox {
	return waiting.AwaitOutput(ctx, failed, func(ctx context.Context) []*v1.Sandbox {
		select {
		case <-ctx.Done():
			return nil
		case <-w.woken:
			view, _, _ := s.Cache.waitView(ctx, w, failed) // The failure is an answer even without its output.
			return view.Sorted()
		}
	})
}

// waitView returns what a wait must know of its name, and has the watcher woken by the next change. A name can have had
// any number of sandboxes, so that is only the one that it follows, if any, and the newest live ones, or else the newest deleted.
func (c *Cache) waitView(ctx context.Context, w *watcher, followed *v1.Sandbox) (view client.View, revision uint64, err error) {
	f := w.filter
	var items []*item
	fresh, err := c.read(func(x *index) {
		c.watchers.rearm(w)
		revision = x.revision
		var live, deleted []*item
		for it := range c.paced(x.candidates(f, true, nil)) {
			switch {
			case !f.matches(it):
			case it.key == fold.Key{Cluster: followed.GetCluster(), Namespace: followed.GetNamespace(), ID: followed.GetId()}:
				items = append(items, x.forAnswer(it))
			case it.deleted() || it.phase == v1.Phase_PHASE_DELETING:
				deleted = keepNewest(deleted, x.forAnswer(it))
			default:
				live = keepNewest(live, x.forAnswer(it))
			}
		}
		// Only a claim moves to another key, which may be deleted by the time that it is looked at.
		if items = append(items, live...); len(live) == 0 && (len(items) == 0 || followed.GetClaim() != "") {
			items = append(items, deleted...)
		}
	})
	if err == nil {
		items, err = c.fetch(ctx, f.caller, items, f.matches)
	}
	if err != nil {
		return nil, 0, err
	}
	view = client.View{}
	for _, it := range items {
		sandbox := c.present(it, f.caller, fresh)
		view[client.KeyOf(sandbox)] = sandbox
	}
	return view, revision, nil
}

// keepNewest keeps two, which is enough to show that a name is ambiguous.
func keepNewest(newest []*item, it *item) []*item {
	newest = append(newest, it)
	slices.SortStableFunc(newest, func(a, b *item) int { return cmp.Compare(b.createdAt, a.createdAt) })
	return newest[:min(len(newest), 2)]
}
