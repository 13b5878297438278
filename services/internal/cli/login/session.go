package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4/jwt"
	"golang.org/x/oauth2"

	"github.com/sandwatch/sandwatch/schemas/client"
	"github.com/sandwatch/sandwatch/services/internal/auth"
)

// refreshAhead allows for a clock that is behind the gateway's.
const refreshAhead = 30 * time.Second

// ErrIssuerUnreachable means that a refresh got no answer, and may work later.
var ErrIssuerUnreachable = errors.New("cannot reach the issuer to refresh the token")

// Session is what it takes to refresh an issuer's token.
type Session struct {
	TokenURL     string `json:"tokenURL"`
	ClientID     string `json:"clientID"`
	ClientSecret string `json:"clientSecret,omitempty"`
	// SecretInHeader is set for an issuer that takes the secret only by HTTP Basic authentication.
	SecretInHeader bool      `json:"secretInHeader,omitempty"`
	CAFile         string    `json:"caFile,omitempty"`
	UseIDToken     bool      `json:"useIDToken"`
	RefreshToken   string    `json:"refreshToken,omitempty"`
	ExpiresAt      time.Time `json:"expiresAt,omitzero"`
}

// reason leaves out the body of the issuer's answer, which may be a whole page.
func reason(err error) string {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return cmp.Or(refused.ErrorDescription, refused.ErrorCode, refused.Response.Status)
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return "it took too long"
	}
	return err.Error()
}

func (s *Session) config() *oauth2.Config {
	style := oauth2.AuthStyleInParams
	if s.SecretInHeader {
		style = oauth2.AuthStyleInHeader
	}
	return &oauth2.Config{ClientID: s.ClientID, ClientSecret: s.ClientSecret, Endpoint: oauth2.Endpoint{TokenURL: s.TokenURL, AuthStyle: style}}
}

// acceptToken stores the refresh token and the expiry, and returns the token to send to the gateway.
func (s *Session) acceptToken(granted *oauth2.Token) (string, error) {
	token := granted.AccessToken
	if s.UseIDToken {
		if token, _ = granted.Extra("id_token").(string); token == "" {
			return "", errors.New("the issuer gave no ID token; the gateway's access.oidc.scopes must include openid")
		}
	}
	s.RefreshToken, s.ExpiresAt = granted.RefreshToken, granted.Expiry
	// expires_in describes the access token, but the gateway checks the exp claim. Verifying that is the gateway's job.
	var claims jwt.Claims
	if auth.UnverifiedClaims(token, &claims) == nil && claims.Expiry != nil {
		s.ExpiresAt = claims.Expiry.Time()
	}
	return token, nil
}

func (l Login) needsRefresh() bool {
	s := l.Session
	return s != nil && s.RefreshToken != "" && !s.ExpiresAt.IsZero() && time.Until(s.ExpiresAt) < refreshAhead
}

func (l Login) refreshed(ctx context.Context, gateway string) (Login, error) {
	session := *l.Session
	httpClient, err := auth.IssuerClient(session.CAFile)
	if err != nil {
		return l, err
	}
	// An interrupt must not lose the answer: the issuer may already have retired the old refresh token.
	ctx = oidc.ClientContext(context.WithoutCancel(ctx), httpClient)
	granted, err := session.config().TokenSource(ctx, &oauth2.Token{RefreshToken: session.RefreshToken}).Token()
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok && refused.Response.StatusCode < http.StatusTooManyRequests {
		return l, fmt.Errorf("the sign-in has ended (%s); run `sandwatch login %s`", reason(err), gateway)
	}
	if err != nil {
		// The code lets a watch wait for an unreachable issuer, as it does for a gateway.
		return l, connect.NewError(connect.CodeUnavailable, fmt.Errorf("%w (%s); try again later", ErrIssuerUnreachable, reason(err)))
	}
	token, err := session.acceptToken(granted)
	if err != nil {
		// OpenID Connect lets an issuer leave the ID token out of a refresh, and Glewlwyd does.
		return l, fmt.Errorf("the sign-in has ended, because the issuer does not renew ID tokens; run `sandwatch login %s`", gateway)
	}
	l.Token, l.Session = token, &session
	return l, nil
}

// Source returns a function that gives a gateway's current token, or "" if none is saved.
// It reads the file each time, so a long watch sees another command's refresh, login or logout.
func (f File) Source(gateway string) func(context.Context) (string, error) {
	key := Key(gateway)
	var mu sync.Mutex
	return func(ctx context.Context) (string, error) {
		mu.Lock()
		defer mu.Unlock()
		saved, err := f.Read()
		if err != nil {
			return "", err
		}
		login := saved.Gateways[key]
		if login.TokenFile != "" {
			return client.FileTokenSource(login.TokenFile)(ctx)
		}
		if !login.needsRefresh() {
			return login.Token, nil
		}
		// Under the file's lock, because a refresh token may work only once.
		err = f.Change(ctx, func(saved *Saved) (err error) {
			if login = saved.Gateways[key]; login.needsRefresh() {
				login, err = login.refreshed(ctx, key)
				saved.Gateways[key] = login
			}
			return err
		})
		if err != nil && (login.Session == nil || time.Now().After(login.Session.ExpiresAt)) {
			return "", err
		}
		return login.Token, nil
	}
}
