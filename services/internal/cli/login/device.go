package login

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/auth"
)

// DeviceFlow signs a person in through a browser, as in RFC 8628.
type DeviceFlow struct {
	Issuer *v1.OpenIDConnect
	CAFile string
	// ClientSecret outranks the one that the gateway publishes.
	ClientSecret string
	// Show is called with the page to open, and the code to enter there.
	Show func(page, code string)
}

// capabilities is what an issuer's discovery document says that it supports.
type capabilities struct {
	Scopes      []string `json:"scopes_supported"`
	AuthMethods []string `json:"token_endpoint_auth_methods_supported"`
}

// Run waits until the person has signed in.
func (f DeviceFlow) Run(ctx context.Context) (Login, error) {
	issuer := f.Issuer.GetIssuer()
	if !auth.IsSecureURL(issuer) {
		return Login{}, fmt.Errorf("the gateway's issuer %q is not an https URL", issuer)
	}
	client, err := auth.IssuerClient(f.CAFile)
	if err != nil {
		return Login{}, err
	}
	ctx = oidc.ClientContext(ctx, client)
	provider, err := oidc.NewProvider(ctx, issuer)
	if err != nil {
		return Login{}, fmt.Errorf("cannot use the issuer %s (%.200s); if its authority is private, give --issuer-ca-file", issuer, err.Error())
	}
	endpoint := provider.Endpoint()
	if !auth.IsSecureURL(endpoint.DeviceAuthURL) || !auth.IsSecureURL(endpoint.TokenURL) {
		return Login{}, fmt.Errorf("the issuer %s offers no device flow over https; get a token another way, and give it with --token-stdin", issuer)
	}
	var supported capabilities
	_ = provider.Claims(&supported) // Both lists are optional, so one that is malformed counts as absent.
	session := Session{
		TokenURL: endpoint.TokenURL, ClientID: f.Issuer.GetClientId(), ClientSecret: cmp.Or(f.ClientSecret, f.Issuer.GetPublicClientSecret()),
		CAFile: f.CAFile, UseIDToken: f.Issuer.GetAudience() == f.Issuer.GetClientId(),
	}
	session.SecretInHeader = session.ClientSecret != "" &&
		slices.Contains(supported.AuthMethods, "client_secret_basic") && !slices.Contains(supported.AuthMethods, "client_secret_post")
	config := session.config()
	config.Endpoint.DeviceAuthURL = endpoint.DeviceAuthURL

	// Keycloak can demand PKCE. An issuer that has none must ignore its parameters (RFC 8628, section 3.1).
	verifier := oauth2.GenerateVerifier()
	options := []oauth2.AuthCodeOption{oauth2.S256ChallengeOption(verifier)}
	if !session.UseIDToken {
		options = append(options, oauth2.SetAuthURLParam("audience", f.Issuer.GetAudience()))
	}
	// oauth2 leaves the secret out of the first request, where Keycloak and Dex want it.
	starting := ctx
	if session.SecretInHeader {
		starting = oidc.ClientContext(ctx, withBasicAuth(*client, session.ClientID, session.ClientSecret))
	} else if session.ClientSecret != "" {
		options = append(options, oauth2.SetAuthURLParam("client_secret", session.ClientSecret))
	}
	var device *oauth2.DeviceAuthResponse
	for _, config.Scopes = range scopeChoices(f.Issuer, supported.Scopes) {
		if device, err = config.DeviceAuth(starting, options...); errorCode(err) != "invalid_scope" {
			break
		}
	}
	if err != nil {
		return Login{}, fmt.Errorf("the issuer did not start a sign-in (%s); %s", reason(err), session.advise(err, fmt.Sprintf("its client %q must allow the device flow", session.ClientID)))
	}
	f.Show(cmp.Or(device.VerificationURIComplete, device.VerificationURI), device.UserCode)
	granted, err := config.DeviceAccessToken(ctx, device, oauth2.VerifierOption(verifier))
	if err != nil {
		return Login{}, fmt.Errorf("the sign-in was not completed (%s); %s", reason(err), session.advise(err, "run `sandwatch login` again"))
	}
	token, err := session.acceptToken(granted)
	return Login{Token: token, Session: &session}, err
}

// scopeChoices returns the scopes to ask for, and then those to ask for if the issuer refuses them. An operator's own are never changed.
func scopeChoices(issuer *v1.OpenIDConnect, listed []string) [][]string {
	scopes := issuer.GetScopes()
	choices := [][]string{scopes}
	if !issuer.GetDefaultScopes() {
		return choices
	}
	// Dex sends groups only for this scope. Keycloak lists it if any client has it, and refuses it to the others.
	if slices.Contains(listed, "groups") {
		choices = [][]string{append(slices.Clone(scopes), "groups"), scopes}
	}
	// Google refuses offline_access. A list need not be complete, so it is asked for first.
	if !slices.Contains(listed, oidc.ScopeOfflineAccess) {
		choices = append(choices, slices.DeleteFunc(slices.Clone(scopes), func(scope string) bool { return scope == oidc.ScopeOfflineAccess }))
	}
	return choices
}

func errorCode(err error) string {
	if refused, ok := errors.AsType[*oauth2.RetrieveError](err); ok {
		return refused.ErrorCode
	}
	return ""
}

// advise says what to do about a refusal, or returns otherwise.
func (s *Session) advise(refusal error, otherwise string) string {
	code := errorCode(refusal)
	// Not every issuer has the code invalid_client for a secret that is missing or wrong.
	aboutClient := code == "invalid_client" || code == "unauthorized_client" || code == "invalid_request" && strings.Contains(reason(refusal), "secret")
	switch {
	case code == "invalid_scope":
		return "ask the gateway's operator to set access.oidc.scopes to those that the issuer allows"
	case aboutClient && s.ClientSecret == "":
		return fmt.Sprintf("its client %q must exist and allow the device flow; if it has a secret, give --client-secret-file, or ask the gateway's operator to set access.oidc.publicClientSecret", s.ClientID)
	case aboutClient:
		return fmt.Sprintf("check the secret of its client %q, and that the client allows the device flow", s.ClientID)
	}
	return otherwise
}

// withBasicAuth returns a copy of a client that authenticates as RFC 6749 says in section 2.3.1.
func withBasicAuth(client http.Client, id, secret string) *http.Client {
	client.Transport = basicAuthTransport{client.Transport, url.QueryEscape(id), url.QueryEscape(secret)}
	// The transport would send the secret wherever a redirect leads.
	client.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &client
}

type basicAuthTransport struct {
	next           http.RoundTripper
	user, password string
}

func (t basicAuthTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	request = request.Clone(request.Context())
	request.SetBasicAuth(t.user, t.password)
	return t.next.RoundTrip(request)
}
