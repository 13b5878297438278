package provisionapi

import (
	"cmp"
	"context"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/request"
)

const maxReasonBytes = 200

// DeleteSandbox withdraws a request.
func (s *Service) DeleteSandbox(ctx context.Context, call *connect.Request[v1.DeleteSandboxRequest]) (*connect.Response[v1.DeleteSandboxResponse], error) {
	caller, deletion := access.CallerOf(ctx), call.Msg
	name, attempt := deletion.GetName(), deletion.GetAttempt()
	if len(deletion.GetReason()) > maxReasonBytes {
		return nil, rpcerror.Newf(connect.CodeInvalidArgument, "reason: it may have %d bytes", maxReasonBytes)
	}
	key, notFoundErr, err := s.keyToDelete(ctx, caller, deletion)
	if err != nil {
		return nil, err
	}
	logged, err := s.readRequests(ctx, key, attempt)
	if err != nil {
		return nil, err
	}
	i := slices.IndexFunc(logged.requests, func(r fold.Request) bool {
		return r.Object.GetUid() == attempt || attempt == "" && !r.Deleted
	})
	response := &v1.DeleteSandboxResponse{Key: key, Attempt: attempt}
	switch {
	case i < 0 && logged.spec == nil:
		return nil, notFoundErr
	case !caller.MayUse(key.GetNamespace()):
		return nil, rpcerror.Newf(connect.CodePermissionDenied, "you may not delete %q, or any sandbox in workspace %q", name, key.GetNamespace())
	case i < 0 || logged.requests[i].Deleted:
		// Only a withdrawn request gives way to newer ones.
		return connect.NewResponse(response), nil
	}

	target := logged.requests[i]
	if !target.Withdrawn {
		// A withdrawal names its request, so it needs no expected position: it cannot harm a newer one.
		_, err := s.Bus.Log.Append(ctx, &v1.Fact{
			Key: key, Object: target.Object, ObservedAt: timestamppb.Now(),
			Body: &v1.Fact_Withdrawal{Withdrawal: &v1.Withdrawal{RequestedBy: caller.Subject, Reason: deletion.GetReason()}},
		})
		if err != nil {
			return nil, rpcerror.Newf(connect.CodeUnavailable, "the deletion may not be recorded: %w; see `sandwatch status`", err)
		}
	}
	_, _, err = s.placement(ctx, key.GetCluster(), key.GetNamespace(), "")
	response.Attempt, response.NoProvisioner = target.Object.GetUid(), connect.CodeOf(err) == connect.CodeFailedPrecondition
	return connect.NewResponse(response), nil
}

// keyToDelete says where on the log to look for the request, and what to answer if it is not there.
func (s *Service) keyToDelete(ctx context.Context, caller *access.Caller, deletion *v1.DeleteSandboxRequest) (key *v1.SandboxKey, notFoundErr, err error) {
	name := deletion.GetName()
	status, found, err := s.Cache.Find(ctx, caller, &v1.GetSandboxRequest{
		Name: name, Workspace: deletion.GetWorkspace(), Cluster: deletion.GetCluster(), Namespace: deletion.GetNamespace(),
	})
	if connect.CodeOf(err) == connect.CodeNotFound {
		// A sandbox that was created a moment ago is on the log before it is in the cache.
		namespace := cmp.Or(deletion.GetNamespace(), deletion.GetWorkspace(), caller.DefaultWorkspace())
		if caller.MayView(namespace) && unsetOr(deletion.GetWorkspace(), namespace) && request.IsName(name) && request.IsName(namespace) {
			return &v1.SandboxKey{Cluster: cmp.Or(deletion.GetCluster(), s.soleCluster()), Namespace: namespace, Id: name}, err, nil
		}
	}
	if err != nil {
		return nil, nil, err
	}
	switch {
	case status.GetPlatform() != v1.PlatformSandwatch && status.GetPhase() != v1.Phase_PHASE_DELETED:
		notFoundErr = rpcerror.Newf(connect.CodeFailedPrecondition, "%q belongs to %s, and Sandwatch deletes only what it created; delete it there", name, status.GetPlatform())
	case deletion.GetAttempt() != "":
		notFoundErr = rpcerror.Newf(connect.CodeNotFound, "sandbox %q has no attempt %q", name, deletion.GetAttempt())
	case inUse(status):
		notFoundErr = rpcerror.Newf(connect.CodeFailedPrecondition, "the log has no open request for %q, so its pods may be another installation's; delete them with kubectl", name)
	default:
		notFoundErr = rpcerror.Newf(connect.CodeNotFound, "sandbox %q is already deleted", name)
	}
	return found.Key.Proto(), notFoundErr, nil
}
