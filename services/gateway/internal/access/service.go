package access

import (
	"context"
	"maps"
	"slices"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/auth"
)

// Service is the AccessService.
type Service struct{ Authenticator *auth.Authenticator }

// GetSignIn says how to get a token.
func (s Service) GetSignIn(context.Context, *connect.Request[v1.GetSignInRequest]) (*connect.Response[v1.GetSignInResponse], error) {
	response := &v1.GetSignInResponse{}
	if s.Authenticator != nil {
		static, oidc := s.Authenticator.Methods()
		response.Required, response.StaticTokens = true, static
		response.ServiceAccountAudiences = s.Authenticator.ServiceAccountAudiences()
		if oidc != nil {
			response.Oidc = &v1.OpenIDConnect{Issuer: oidc.Issuer, ClientId: oidc.ClientID, Audience: oidc.Audience, PublicClientSecret: oidc.PublicClientSecret}
			response.Oidc.Scopes, response.Oidc.DefaultScopes = oidc.LoginScopes()
		}
	}
	return connect.NewResponse(response), nil
}

// GetCaller says who the token belongs to, and their roles.
func (Service) GetCaller(ctx context.Context, _ *connect.Request[v1.GetCallerRequest]) (*connect.Response[v1.GetCallerResponse], error) {
	c := CallerOf(ctx)
	response := &v1.GetCallerResponse{Subject: c.Subject, Groups: c.Groups, GroupsOmitted: c.GroupsOmitted, Operator: c.Operator}
	for _, workspace := range slices.Sorted(maps.Keys(c.Workspaces)) {
		response.Workspaces = append(response.Workspaces, &v1.WorkspaceRole{Workspace: workspace, Role: string(c.Workspaces[workspace])})
	}
	if !c.ExpiresAt.IsZero() {
		response.ExpiresAt = timestamppb.New(c.ExpiresAt)
	}
	return connect.NewResponse(response), nil
}
