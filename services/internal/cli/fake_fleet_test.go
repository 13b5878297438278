package cli

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"

	"connectrpc.com/connect"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/schemas/sandwatch/v1/sandwatchv1connect"
)

// fakeFleet is a gateway that finds its sandboxes by name, id, workspace and namespace.
type fakeFleet struct {
	sandwatchv1connect.UnimplementedSandboxServiceHandler
	sandwatchv1connect.UnimplementedHistoryServiceHandler
	sandboxes []*v1.Sandbox
	// report is the last one that was asked for.
	report *v1.GetReportRequest
}

type lookedUp interface {
	GetName() string
	GetWorkspace() string
	GetNamespace() string
}

func (f *fakeFleet) matching(asked lookedUp) (found []*v1.Sandbox) {
	unsetOr := func(want, value string) bool { return want == "" || want == value }
	for _, s := range f.sandboxes {
		if (unsetOr(asked.GetName(), s.GetName()) || asked.GetName() == s.GetId()) &&
			unsetOr(asked.GetWorkspace(), s.GetWorkspace()) && unsetOr(asked.GetNamespace(), s.GetNamespace()) {
			found = append(found, s)
		}
	}
	return found
}

func (f *fakeFleet) find(asked lookedUp) (*v1.Sandbox, error) {
	switch found := f.matching(asked); len(found) {
	case 0:
		return nil, connect.NewError(connect.CodeNotFound, errors.New("no sandbox is named "+asked.GetName()))
	case 1:
		return found[0], nil
	}
	return nil, connect.NewError(connect.CodeFailedPrecondition, errors.New("choose one with --workspace"))
}

func (f *fakeFleet) GetSandbox(_ context.Context, request *connect.Request[v1.GetSandboxRequest]) (*connect.Response[v1.GetSandboxResponse], error) {
	sandbox, err := f.find(request.Msg)
	return connect.NewResponse(&v1.GetSandboxResponse{Sandbox: sandbox}), err
}

func (f *fakeFleet) ListSandboxes(_ context.Context, request *connect.Request[v1.ListSandboxesRequest]) (*connect.Response[v1.ListSandboxesResponse], error) {
	return connect.NewResponse(&v1.ListSandboxesResponse{Sandboxes: f.matching(request.Msg.GetFilter())}), nil
}

func (f *fakeFleet) WatchSandboxes(ctx context.Context, request *connect.Request[v1.WatchSandboxesRequest], stream *connect.ServerStream[v1.WatchSandboxesResponse]) error {
	if err := stream.Send(&v1.WatchSandboxesResponse{Snapshot: true, Sandboxes: f.matching(request.Msg.GetFilter()), Revision: 1}); err != nil {
		return err
	}
	<-ctx.Done()
	return nil
}

func (f *fakeFleet) CheckSandbox(context.Context, *connect.Request[v1.CheckSandboxRequest]) (*connect.Response[v1.CheckSandboxResponse], error) {
	return connect.NewResponse(&v1.CheckSandboxResponse{Sandbox: f.sandboxes[0]}), nil
}

func (f *fakeFleet) GetReport(_ context.Context, request *connect.Request[v1.GetReportRequest]) (*connect.Response[v1.GetReportResponse], error) {
	f.report = request.Msg
	return connect.NewResponse(&v1.GetReportResponse{}), nil
}

func (f *fakeFleet) StreamTimeline(_ context.Context, request *connect.Request[v1.StreamTimelineRequest], _ *connect.ServerStream[v1.StreamTimelineResponse]) error {
	_, err := f.find(request.Msg.GetScope())
	return err
}

func (f *fakeFleet) Replay(_ context.Context, request *connect.Request[v1.ReplayRequest], _ *connect.ServerStream[v1.ReplayResponse]) error {
	_, err := f.find(request.Msg.GetScope())
	return err
}

func (f *fakeFleet) Export(_ context.Context, request *connect.Request[v1.ExportRequest], _ *connect.ServerStream[v1.ExportResponse]) error {
	_, err := f.find(request.Msg.GetScope())
	return err
}

// shell returns an invocation that asks this gateway.
func (f *fakeFleet) shell(t *testing.T) invocation {
	mux := http.NewServeMux()
	mux.Handle(sandwatchv1connect.NewSandboxServiceHandler(f))
	mux.Handle(sandwatchv1connect.NewHistoryServiceHandler(f))
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return invocation{env: []string{"SANDWATCH_GATEWAY=" + server.URL}}
}

func fleetOf(sandboxes ...*v1.Sandbox) *fakeFleet { return &fakeFleet{sandboxes: sandboxes} }

// readySandbox is in the namespace "pods".
func readySandbox(workspace, name, id string) *v1.Sandbox {
	return &v1.Sandbox{Workspace: workspace, Namespace: "pods", Name: name, Id: id, Phase: v1.Phase_PHASE_READY}
}
