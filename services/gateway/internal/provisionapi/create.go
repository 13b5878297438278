// Package provisionapi serves creates and deletes, by putting requests on the log for a provisioner.
package provisionapi

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/cache"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/request"
)

// Service is the ProvisionService.
type Service struct {
	Bus   *bus.Bus
	Cache *cache.Cache
}

// CreateSandbox records a request. Repeating one changes nothing.
func (s *Service) CreateSandbox(ctx context.Context, call *connect.Request[v1.CreateSandboxRequest]) (*connect.Response[v1.CreateSandboxResponse], error) {
	caller, create := access.CallerOf(ctx), call.Msg
	if err := request.Validate(create); err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	requestID := cmp.Or(create.GetRequestId(), rand.Text())
	key := &v1.SandboxKey{
		Cluster:   cmp.Or(create.GetCluster(), s.soleCluster()),
		Namespace: cmp.Or(create.GetWorkspace(), request.Default),
		Id:        cmp.Or(create.GetName(), "sandbox-"+digest(requestID)[:8]),
	}
	if !caller.MayUse(key.GetNamespace()) {
		return nil, rpcerror.Newf(connect.CodePermissionDenied, "you may not create sandboxes in workspace %q; choose another with --workspace", key.GetNamespace())
	}
	// The attempt goes into pod names and labels, which a client's own id need not fit.
	attempt := digest(caller.Subject, key.GetNamespace(), key.GetId(), requestID)

	cluster, roles, placementErr := s.placement(ctx, key.GetCluster(), key.GetNamespace(), cmp.Or(create.GetSpec().GetTemplate(), request.Default))
	key.Cluster = cmp.Or(cluster, key.GetCluster())
	for {
		logged, err := s.readRequests(ctx, key, attempt)
		if err != nil {
			return nil, err
		}
		// A repeat succeeds whatever has happened since, the loss of its provisioner included.
		if earlier := logged.spec; earlier != nil {
			if !proto.Equal(earlier, create.GetSpec()) {
				return nil, rpcerror.Newf(connect.CodeInvalidArgument, "request_id: it was used for another spec; give each request its own")
			}
			break
		}
		if err := cmp.Or(placementErr, s.refuseUsedName(ctx, caller, key, logged)); err != nil {
			return nil, err
		}
		now := time.Now()
		_, err = s.Bus.Log.AppendAfter(ctx, &v1.Fact{
			Key:        key,
			Object:     &v1.ObjectRef{Kind: v1.ObjectKind_OBJECT_KIND_REQUEST, Name: key.GetId(), Uid: attempt, CreatedAt: logged.nextCreationTime(now)},
			ObservedAt: timestamppb.New(now),
			Body:       &v1.Fact_Request{Request: &v1.Request{Spec: create.GetSpec(), Roles: roles, RequestedBy: caller.Subject}},
		}, logged.last)
		if err == nil {
			break
		}
		if !errors.Is(err, eventlog.ErrConflict) {
			return nil, rpcerror.Newf(connect.CodeUnavailable, "the request may not be recorded: %w; see `sandwatch status`", err)
		}
	}
	return connect.NewResponse(&v1.CreateSandboxResponse{Key: key, Attempt: attempt}), nil
}

func digest(parts ...string) string {
	sum := sha256.Sum256([]byte(strings.Join(parts, "\x00")))
	return hex.EncodeToString(sum[:5])
}

// CheckNameFree returns the error that CreateSandbox would, if a key's name is in use.
func (s *Service) CheckNameFree(ctx context.Context, caller *access.Caller, key *v1.SandboxKey) error {
	logged, err := s.readRequests(ctx, key, "")
	if err != nil {
		return err
	}
	return s.refuseUsedName(ctx, caller, key, logged)
}

func (s *Service) refuseUsedName(ctx context.Context, caller *access.Caller, key *v1.SandboxKey, logged *requestLog) error {
	if slices.ContainsFunc(logged.requests, func(r fold.Request) bool { return !r.Withdrawn }) {
		return rpcerror.Newf(connect.CodeAlreadyExists, "sandbox %q already exists in workspace %q; delete it, or choose another name", key.GetId(), key.GetNamespace())
	}
	status, _ := fold.Status(key, logged.evidence)
	if !inUse(status) {
		// Another platform may use the name under another key.
		cached, _, err := s.Cache.Find(ctx, caller, &v1.GetSandboxRequest{Name: key.GetId(), Workspace: key.GetNamespace(), Cluster: key.GetCluster()})
		if err != nil {
			return nil
		}
		// Of Sandwatch's own, the log has the last word: the cache may not have heard of a withdrawal.
		if status = cached; !inUse(status) || status.GetPlatform() == v1.PlatformSandwatch {
			return nil
		}
	}
	return rpcerror.Newf(connect.CodeAlreadyExists, "%s already has a sandbox %q in workspace %q; choose another name", status.GetPlatform(), key.GetId(), key.GetNamespace())
}

func inUse(status *v1.Sandbox) bool {
	return status != nil && status.GetPhase() != v1.Phase_PHASE_DELETING && status.GetPhase() != v1.Phase_PHASE_DELETED
}
