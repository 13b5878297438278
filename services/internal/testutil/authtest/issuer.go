// Package authtest gives tests an OpenID Connect issuer and certificates, on loopback.
package authtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/go-jose/go-jose/v4/jwt"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
)

// ClientID is the issuer's one client, and its tokens' audience.
const ClientID = "sandwatch"

// Claims are added to a token's usual ones, or replace them. A nil one is left out.
type Claims = map[string]any

// Distributed returns the claims with which Entra ID says that a token is too small for another claim.
func Distributed(subject, claim string) Claims {
	return Claims{"sub": subject, claim: nil, "_claim_names": Claims{claim: "src1"}, "_claim_sources": Claims{"src1": Claims{"endpoint": "https://graph.example"}}}
}

// Issuer signs tokens, and signs "ana" of the group "team-a" in by the device flow, with PKCE. A refresh token works once.
type Issuer struct {
	URL string
	// Down makes it answer 503, and Deny makes it refuse sign-ins and refreshes.
	Down, Deny atomic.Bool
	// Lifetime is that of the tokens that it grants, in seconds.
	Lifetime              atomic.Int64
	KeyFetches, Refreshes atomic.Int32

	t            testing.TB
	mu           sync.Mutex
	key          jose.JSONWebKey
	refreshToken string
	demands      Demands
	// started is the request that began the last sign-in.
	started url.Values
}

// Demands are the ways in which real issuers differ.
type Demands struct {
	// Secret must be in every request's form or, with SecretInHeader, in its Authorization header.
	Secret         string
	SecretInHeader bool
	// GroupsScope lists the scope groups, and gives groups only for it.
	GroupsScope  bool
	ListedScopes []string
	RefusedScope string
	// OneIDToken leaves the ID token out of refreshes.
	OneIDToken bool
	// Claims go into the tokens that it grants.
	Claims Claims
}

// NewIssuer starts an issuer that stops when the test ends.
func NewIssuer(t testing.TB) *Issuer { return NewDemandingIssuer(t, Demands{}) }

// NewDemandingIssuer is NewIssuer with demands.
func NewDemandingIssuer(t testing.TB, demands Demands) *Issuer {
	i := &Issuer{t: t, demands: demands}
	i.Lifetime.Store(3600)
	i.Rotate()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, body := i.answer(r)
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(status)
		_ = json.NewEncoder(w).Encode(body)
	}))
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// Rotate withdraws the signing key for a new one.
func (i *Issuer) Rotate() {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(i.t, err)
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: "ES256", Use: "sig"}
}

// Token returns a token for "ana" that lasts an hour, but for what claims say.
func (i *Issuer) Token(claims Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.sign(claims)
}

func (i *Issuer) sign(claims Claims) string {
	all := Claims{"iss": i.URL, "aud": ClientID, "sub": "ana", "exp": time.Now().Add(time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	signer, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: i.key}, nil)
	assert.NoError(i.t, err)
	token, err := jwt.Signed(signer).Claims(all).Serialize()
	assert.NoError(i.t, err)
	return token
}

func (i *Issuer) discovery() Claims {
	scopes, methods := append([]string{"openid"}, i.demands.ListedScopes...), []string{"client_secret_basic"}
	if i.demands.GroupsScope {
		scopes = append(scopes, "groups")
	}
	if !i.demands.SecretInHeader {
		methods = append(methods, "client_secret_post")
	}
	return Claims{
		"issuer": i.URL, "jwks_uri": i.URL + "/keys", "token_endpoint": i.URL + "/token", "device_authorization_endpoint": i.URL + "/device",
		"scopes_supported": scopes, "token_endpoint_auth_methods_supported": methods,
	}
}

func (i *Issuer) isClient(r *http.Request) bool {
	if i.demands.SecretInHeader {
		id, secret, _ := r.BasicAuth()
		return id == ClientID && secret == url.QueryEscape(i.demands.Secret)
	}
	return r.FormValue("client_id") == ClientID && r.FormValue("client_secret") == i.demands.Secret
}

func (i *Issuer) answer(r *http.Request) (int, any) {
	i.mu.Lock()
	defer i.mu.Unlock()
	switch path := r.URL.Path; {
	case i.Down.Load():
		return http.StatusServiceUnavailable, nil
	case path == "/.well-known/openid-configuration":
		return http.StatusOK, i.discovery()
	case path == "/keys":
		i.KeyFetches.Add(1)
		return http.StatusOK, Claims{"keys": []any{Claims{"kty": "of a later standard"}, i.key.Public()}}
	case !i.isClient(r):
		return http.StatusUnauthorized, Claims{"error": "invalid_client"}
	case path == "/device" && r.FormValue("code_challenge_method") != "S256":
		return http.StatusBadRequest, Claims{"error": "invalid_request"}
	case path == "/device" && slices.Contains(strings.Fields(r.FormValue("scope")), i.demands.RefusedScope):
		return http.StatusBadRequest, Claims{"error": "invalid_scope"}
	case path == "/device":
		i.started = r.Form
		return http.StatusOK, Claims{"device_code": "device", "user_code": "WDJB-MJHT", "verification_uri": i.URL + "/activate", "expires_in": 60, "interval": 1}
	case i.Deny.Load():
		return http.StatusBadRequest, Claims{"error": "access_denied"}
	case r.FormValue("device_code") == "device" && oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) == i.started.Get("code_challenge"):
	case i.refreshToken != "" && r.FormValue("refresh_token") == i.refreshToken:
		i.Refreshes.Add(1)
	default:
		return http.StatusBadRequest, Claims{"error": "invalid_grant"}
	}
	i.refreshToken = rand.Text()
	claims := Claims{"groups": []string{"team-a"}, "exp": time.Now().Unix() + i.Lifetime.Load()}
	if i.demands.GroupsScope && !slices.Contains(strings.Fields(i.started.Get("scope")), "groups") {
		delete(claims, "groups")
	}
	maps.Copy(claims, i.demands.Claims)
	idToken := i.sign(claims)
	if i.demands.OneIDToken && r.FormValue("refresh_token") != "" {
		idToken = ""
	}
	claims["aud"] = "api"
	return http.StatusOK, Claims{"token_type": "Bearer", "id_token": idToken, "access_token": i.sign(claims), "refresh_token": i.refreshToken, "expires_in": 3600}
}
