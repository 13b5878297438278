package cache

import (
	"cmp"
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
)

const (
	// KeepaliveInterval lets clients and proxies tell a quiet watch from a dead one.
	KeepaliveInterval = 10 * time.Second
	// A gateway that is behind its client is so for a moment only, so it looks often.
	behindPoll = 20 * time.Millisecond
)

type watchStream = connect.ServerStream[v1.WatchSandboxesResponse]

// WatchSandboxes sends what matches a filter, and then its changes.
func (s *Service) WatchSandboxes(ctx context.Context, request *connect.Request[v1.WatchSandboxesRequest], stream *watchStream) error {
	f, err := newFilter(access.CallerOf(ctx), request.Msg.GetFilter())
	if err != nil {
		return err
	}
	interval := cmp.Or(time.Duration(request.Msg.GetKeepaliveSeconds())*time.Second, KeepaliveInterval)
	if interval > KeepaliveInterval {
		return rpcerror.Newf(connect.CodeInvalidArgument, "keepalive_seconds is %d, and must be from 1 to %.0f", request.Msg.GetKeepaliveSeconds(), KeepaliveInterval.Seconds())
	}
	w, stop, err := s.Cache.watch(f, request.Msg.GetAfterRevision())
	if err != nil {
		return err
	}
	defer stop()

	keepalive := time.NewTicker(interval)
	defer keepalive.Stop()
	estimates := newRefresher(f, request.Msg.GetAfterRevision() > 0)
	for {
		p := s.Cache.next(w)
		if p != nil {
			if err := s.send(ctx, stream, f, p, estimates); err != nil {
				return err
			}
		}
		if err := s.awaitNext(ctx, w, p == nil, estimates, keepalive.C); err != nil {
			return err
		}
	}
}

// awaitNext returns when a watch may have something to send. behind means that its client is ahead of this gateway.
func (s *Service) awaitNext(ctx context.Context, w *watcher, behind bool, estimates *refresher, keepalive <-chan time.Time) error {
	for {
		var poll, refresh <-chan time.Time
		if behind {
			poll = time.After(behindPoll)
		} else {
			refresh = estimates.due()
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-s.Closing:
			return rpcerror.ShuttingDown()
		case <-w.woken:
		case <-poll:
		case <-refresh:
			if !estimates.outdated(s.Cache) {
				continue
			}
		case <-keepalive:
			if behind {
				// Another replica may be further on.
				return rpcerror.Newf(connect.CodeUnavailable, "this gateway has not reached revision %d; resume on another, or start afresh", w.revision)
			}
		}
		return nil
	}
}

func (s *Service) send(ctx context.Context, stream *watchStream, f *filter, p *part, estimates *refresher) error {
	estimates.forget(p)
	due := estimates.addDue(s.Cache, p)
	release, err := s.Cache.reserve(ctx, p.bytes, budgetTimeout)
	if err != nil {
		return err
	}
	defer release()
	// One that has stopped matching since is removed by the next batch.
	changed, err := s.Cache.fetch(ctx, f.caller, p.changed, f.matches)
	if err != nil {
		return err
	}
	flags := p.fresh.ForList(f, f.caller.MayView)
	response := &v1.WatchSandboxesResponse{Snapshot: p.snapshot, Removed: p.removed, Revision: p.revision, Stale: flags.Stale, Recording: flags.Recording}
	for _, it := range changed {
		if sandbox := s.Cache.present(it, f.caller, p.fresh); estimates.note(it, sandbox) || !slices.Contains(due, it.key) {
			response.Sandboxes = append(response.Sandboxes, sandbox)
		}
	}
	return stream.Send(response)
}
