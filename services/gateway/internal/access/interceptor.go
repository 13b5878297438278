package access

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"strings"

	"connectrpc.com/connect"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	api "github.com/sandwatch/sandwatch/schemas/sandwatch/v1/sandwatchv1connect"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/auth"
)

// requirement is the least that a method asks of its caller. Which sandboxes they then see is up to Caller.MayView.
type requirement int

const (
	needNothing requirement = iota + 1
	needToken
	// needViewer and needUser are met by that role in any workspace.
	needViewer
	needUser
)

// rules has every method. One that is missing is refused to everyone, operators included.
var rules = map[string]requirement{
	api.AccessServiceGetSignInProcedure: needNothing,
	api.AccessServiceGetCallerProcedure: needToken,

	api.SandboxServiceGetSandboxProcedure:     needViewer,
	api.SandboxServiceWaitSandboxProcedure:    needViewer,
	api.SandboxServiceListSandboxesProcedure:  needViewer,
	api.SandboxServiceWatchSandboxesProcedure: needViewer,
	api.SandboxServiceGetReportProcedure:      needViewer,
	api.SandboxServiceGetPipelineProcedure:    needViewer,
	api.SandboxServiceCheckSandboxProcedure:   needUser,

	api.SummaryServiceGetSummaryProcedure: needViewer,

	api.HistoryServiceStreamTimelineProcedure: needViewer,
	api.HistoryServiceReplayProcedure:         needViewer,
	api.HistoryServiceExportProcedure:         needViewer,

	api.ProvisionServiceCreateSandboxProcedure: needUser,
	api.ProvisionServiceDeleteSandboxProcedure: needUser,

	"/grpc.health.v1.Health/Check":                                   needNothing,
	"/grpc.reflection.v1.ServerReflection/ServerReflectionInfo":      needToken,
	"/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo": needToken,
}

// NewInterceptor authenticates and authorizes every call, and counts it against its caller's quotas.
func NewInterceptor(c Config) connect.Interceptor {
	return interceptor{c.Authenticator, newQuotas(c.Limits)}
}

type interceptor struct {
	authenticator *auth.Authenticator
	quotas        *quotas
}

// admit returns who makes a call, if they may.
func (i interceptor) admit(ctx context.Context, procedure string, header http.Header) (*Caller, error) {
	needed, listed := rules[procedure]
	switch {
	case !listed:
		return nil, rpcerror.Newf(connect.CodePermissionDenied, "%s has no access rule, so nobody may call it", procedure)
	case i.authenticator == nil:
		return &Caller{Identity: auth.Identity{Operator: true}}, nil
	case needed == needNothing:
		return &Caller{}, nil
	}
	scheme, token, _ := strings.Cut(header.Get("Authorization"), " ")
	if token = strings.TrimSpace(token); !strings.EqualFold(scheme, "Bearer") || token == "" {
		return nil, authError(errors.New("this gateway needs a bearer token"))
	}
	identity, err := i.authenticator.Authenticate(ctx, token)
	if err != nil {
		return nil, authError(err)
	}
	c := &Caller{Identity: *identity, token: token}
	switch {
	case needed >= needViewer && !c.anywhere(c.MayView):
		return nil, rpcerror.Newf(connect.CodePermissionDenied, "%q has no role in any workspace; ask an operator for a binding", c.Subject)
	case needed >= needUser && !c.anywhere(c.MayUse):
		return nil, rpcerror.Newf(connect.CodePermissionDenied, "%q is only a viewer; to check, create and delete, ask an operator for the role user", c.Subject)
	}
	return c, nil
}

func authError(cause error) error {
	if errors.Is(cause, auth.ErrIssuerUnreachable) {
		return connect.NewError(connect.CodeUnavailable, cause)
	}
	err := connect.NewError(connect.CodeUnauthenticated, cause)
	err.Meta().Set("WWW-Authenticate", "Bearer")
	return err
}

// admitCreate answers the same whether or not the workspace, or the name, exists.
func (i interceptor) admitCreate(c *Caller, create *v1.CreateSandboxRequest) error {
	if create.Workspace = cmp.Or(create.GetWorkspace(), c.DefaultWorkspace()); !c.MayUse(create.GetWorkspace()) {
		return rpcerror.Newf(connect.CodePermissionDenied, "%q may not create sandboxes in workspace %.63q; choose one from `sandwatch whoami` with --workspace", c.Subject, create.GetWorkspace())
	}
	return i.quotas.create(c.Subject)
}

func (i interceptor) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, call connect.AnyRequest) (connect.AnyResponse, error) {
		c, err := i.admit(ctx, call.Spec().Procedure, call.Header())
		if create, ok := call.Any().(*v1.CreateSandboxRequest); ok && err == nil && c.token != "" {
			err = i.admitCreate(c, create)
		}
		if call.Spec().Procedure == api.SandboxServiceCheckSandboxProcedure && err == nil && c.token != "" {
			err = i.quotas.check(c.Subject)
		}
		if err != nil {
			return nil, err
		}
		if !StaysOpen(call.Spec()) {
			return next(WithCaller(ctx, c), call)
		}
		var response connect.AnyResponse
		if err := i.holdOpen(ctx, c, func(ctx context.Context) (err error) {
			response, err = next(ctx, call)
			return err
		}); err != nil {
			return nil, err
		}
		return response, nil
	}
}

func (i interceptor) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		c, err := i.admit(ctx, conn.Spec().Procedure, conn.RequestHeader())
		if err != nil {
			return err
		}
		return i.holdOpen(ctx, c, func(valid context.Context) error {
			if c.token == "" {
				return next(valid, conn)
			}
			return next(valid, tokenCheckedConn{conn, valid})
		})
	}
}

// StaysOpen reports a call that lasts as long as its caller likes: a stream or a wait.
func StaysOpen(spec connect.Spec) bool {
	return spec.StreamType != connect.StreamTypeUnary || spec.Procedure == api.SandboxServiceWaitSandboxProcedure
}

// holdOpen counts a call that stays open against its caller's quota, and ends its context when the token stops being valid.
func (i interceptor) holdOpen(ctx context.Context, c *Caller, serve func(context.Context) error) error {
	ctx = WithCaller(ctx, c)
	if c.token == "" {
		return serve(ctx)
	}
	release, err := i.quotas.openStream(c.Subject)
	if err != nil {
		return err
	}
	defer release()

	valid, end := context.WithCancelCause(ctx)
	defer end(nil)
	go func() { end(authError(i.authenticator.WaitUntilInvalid(valid, c.token, &c.Identity))) }()
	if err = serve(valid); valid.Err() != nil {
		// Report why the call was ended, even if the handler returned another error or none.
		return cmp.Or(ctx.Err(), context.Cause(valid))
	}
	return err
}

func (interceptor) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

// tokenCheckedConn sends nothing once its token is no longer valid, even for a handler that does not watch its context.
type tokenCheckedConn struct {
	connect.StreamingHandlerConn
	valid context.Context
}

func (c tokenCheckedConn) Send(message any) error {
	if err := context.Cause(c.valid); err != nil {
		return err
	}
	return c.StreamingHandlerConn.Send(message)
}
