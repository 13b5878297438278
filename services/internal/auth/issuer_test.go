package auth

import (
	"encoding/base64"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/testutil/authtest"
)

func trusting(t *testing.T, issuer *authtest.Issuer, settings Settings) *Authenticator {
	t.Helper()
	settings.OIDC.Issuer, settings.OIDC.ClientID = issuer.URL, authtest.ClientID
	if settings.Bindings == nil {
		settings.Bindings = anaViews
	}
	a, err := New(settings, nil)
	require.NoError(t, err)
	return a
}

func TestAnIssuersTokenIsRefusedWhenIt(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	a := trusting(t, issuer, Settings{})
	good := issuer.Token(nil)
	_, err := a.Authenticate(t.Context(), good)
	require.NoError(t, err)

	unsigned := base64.RawURLEncoding.EncodeToString([]byte(`{"alg":"none"}`)) + "." + strings.Split(good, ".")[1] + "."
	for name, c := range map[string]struct{ token, want string }{
		"has expired":             {issuer.Token(authtest.Claims{"exp": time.Now().Unix() - 1}), "has expired"},
		"never expires":           {issuer.Token(authtest.Claims{"exp": nil}), "the token"},
		"is not valid yet":        {issuer.Token(authtest.Claims{"nbf": time.Now().Unix() + 3000}), "not before"},
		"has another audience":    {issuer.Token(authtest.Claims{"aud": "wiki"}), `expected audience "sandwatch"`},
		"names another issuer":    {issuer.Token(authtest.Claims{"iss": "https://other.example"}), "different provider"},
		"has no subject":          {issuer.Token(authtest.Claims{"sub": ""}), `no verified "sub"`},
		"is signed by a stranger": {authtest.NewIssuer(t).Token(authtest.Claims{"iss": issuer.URL}), "not signed with a current key"},
		"is not signed":           {unsigned, "not signed with a current key"},
		"is no JWT":               {"hunter2", "not known"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, err := a.Authenticate(t.Context(), c.token)
			assert.ErrorContains(t, err, c.want)
		})
	}
}

func TestARotatedKeyWorksAtOnceAndEndsTheOldKeysStreams(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	a, old := trusting(t, issuer, Settings{}), issuer.Token(nil)
	identity, err := a.Authenticate(t.Context(), old)
	require.NoError(t, err)
	ended := make(chan error)
	go func() { ended <- a.WaitUntilInvalid(t.Context(), old, identity) }()

	issuer.Rotate()
	_, err = a.Authenticate(t.Context(), issuer.Token(nil))
	require.NoError(t, err)
	assert.ErrorContains(t, <-ended, "not signed with a current key")
}

func TestBadTokensDoNotFloodTheIssuer(t *testing.T) {
	t.Parallel()
	issuer, forged := authtest.NewIssuer(t), authtest.NewIssuer(t).Token(nil)
	a := trusting(t, issuer, Settings{})
	startedAt := time.Now()
	var calls sync.WaitGroup
	for range 50 {
		calls.Go(func() {
			_, err := a.Authenticate(t.Context(), forged)
			assert.Error(t, err)
		})
	}
	calls.Wait()
	assert.LessOrEqual(t, int(issuer.KeyFetches.Load()), 1+int(time.Since(startedAt)/minFetchInterval))
}

func TestWhileTheIssuerIsDownStaticTokensAndKnownKeysWork(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	issuer.Down.Store(true)
	static, entry := NewToken("ana", nil, time.Time{})
	a := trusting(t, issuer, Settings{TokenFile: write(t, entry)})
	authenticate := func(token string) error {
		_, err := a.Authenticate(t.Context(), token)
		return err
	}
	assert.NoError(t, authenticate(static))
	assert.ErrorIs(t, authenticate(issuer.Token(nil)), ErrIssuerUnreachable)

	issuer.Down.Store(false)
	assert.NoError(t, authenticate(issuer.Token(nil)))
	issuer.Down.Store(true)
	assert.ErrorIs(t, authenticate(authtest.NewIssuer(t).Token(nil)), ErrIssuerUnreachable)
	assert.NoError(t, authenticate(issuer.Token(nil)))
}

func TestBindingsGiveRoles(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	a := trusting(t, issuer, Settings{Bindings: []Binding{
		{Group: "writers", Role: User, Workspace: "a"},
		{Subject: "bo", Role: Viewer, Workspace: "a"},
		{Claim: "realm_access.roles", Value: "audit", Role: Viewer, Workspace: "*"},
		{Claim: "https://acme.example/admin", Value: "true", Role: Operator},
		{Claim: "email", Value: "ana@acme.example", Role: User, Workspace: "mail"},
		{WorkspaceClaim: "tenants", Role: User},
	}})
	for name, c := range map[string]struct {
		claims   authtest.Claims
		want     map[string]Role
		operator bool
	}{
		"none without a match":          {want: map[string]Role{}},
		"by subject":                    {claims: authtest.Claims{"sub": "bo"}, want: map[string]Role{"a": Viewer}},
		"the highest of two":            {claims: authtest.Claims{"sub": "bo", "groups": []string{"writers"}}, want: map[string]Role{"a": User}},
		"by a group that is not a list": {claims: authtest.Claims{"groups": "writers"}, want: map[string]Role{"a": User}},
		"by a nested claim":             {claims: authtest.Claims{"realm_access": authtest.Claims{"roles": []string{"audit"}}}, want: map[string]Role{"*": Viewer}},
		"by a claim with dots":          {claims: authtest.Claims{"https://acme.example/admin": true}, want: map[string]Role{}, operator: true},
		"by an address":                 {claims: authtest.Claims{"email": "ana@acme.example"}, want: map[string]Role{"mail": User}},
		"not by an unverified address":  {claims: authtest.Claims{"email": "ana@acme.example", "email_verified": false}, want: map[string]Role{}},
		"from a claim, but never all":   {claims: authtest.Claims{"tenants": []string{"x", "*", ""}}, want: map[string]Role{"x": User}},
	} {
		t.Run(name, func(t *testing.T) {
			identity, err := a.Authenticate(t.Context(), issuer.Token(c.claims))
			require.NoError(t, err)
			assert.Equal(t, c.want, identity.Workspaces)
			assert.Equal(t, c.operator, identity.Operator)
		})
	}
}

func TestHalfAConfigurationIsRefused(t *testing.T) {
	bound := func(binding Binding) Settings { return Settings{TokenFile: "f", Bindings: []Binding{binding}} }
	for want, settings := range map[string]Settings{
		"has no issuer":            {OIDC: OIDC{ClientID: "c"}},
		"needs clientID":           {OIDC: OIDC{Issuer: "https://id.example"}, Bindings: anaViews},
		"must be an https URL":     {OIDC: OIDC{Issuer: "http://id.example", ClientID: "c"}, Bindings: anaViews},
		"nobody can sign in":       {Bindings: anaViews},
		"none has a role":          {TokenFile: "f"},
		"say whom it is for":       bound(Binding{Role: Operator}),
		"claim and value":          bound(Binding{Claim: "c", Role: Operator}),
		"no wildcard for people":   bound(Binding{Subject: "*", Role: Operator}),
		`role is "admin"`:          bound(Binding{Group: "g", Role: "admin"}),
		`"a\u00a0b" has a stray`:   bound(Binding{Group: "a\u00a0b", Role: Operator}),
		`"e\u0301" has a stray`:    bound(Binding{Group: "e\u0301", Role: Operator}),
		"has every workspace":      bound(Binding{Group: "g", Role: Operator, Workspace: "a"}),
		"needs either workspace":   bound(Binding{Group: "g", Role: User}),
		`"team-*" is not a name`:   bound(Binding{Group: "g", Role: User, Workspace: "team-*"}),
		"token file f does not ex": {TokenFile: "f", Bindings: anaViews},
	} {
		_, err := New(settings, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestAnAddressNeedsEmailVerifiedOnlyIfThatIsRequired(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	for required, accepted := range map[bool][]any{false: {true, "true", nil}, true: {true, "true"}} {
		bySubject := trusting(t, issuer, Settings{OIDC: OIDC{SubjectClaim: "email", RequireEmailVerified: required}})
		byClaim := trusting(t, issuer, Settings{OIDC: OIDC{RequireEmailVerified: required}, Bindings: []Binding{{Claim: "email", Value: "ana@acme.example", Role: Operator}}})
		for _, verified := range []any{true, "true", nil, false, "false"} {
			token, want := issuer.Token(authtest.Claims{"email": "ana@acme.example", "email_verified": verified}), slices.Contains(accepted, verified)
			if err := refusal(t, bySubject, token); want {
				assert.NoError(t, err)
			} else {
				assert.ErrorContains(t, err, "email_verified is not true")
			}
			identity, err := byClaim.Authenticate(t.Context(), token)
			require.NoError(t, err)
			assert.Equal(t, want, identity.Operator, "required: %v, email_verified: %v", required, verified)
		}
	}
}

func TestSettingsThatMayNotDoWhatWasMeantAreWarnedOf(t *testing.T) {
	logOf := func(settings Settings) string {
		var log strings.Builder
		settings.OIDC.Issuer, settings.OIDC.ClientID = "https://127.0.0.1", "c"
		settings.Bindings = append(settings.Bindings, anaViews...)
		_, err := New(settings, slog.New(slog.NewTextHandler(&log, nil)))
		require.NoError(t, err)
		return log.String()
	}
	assert.Empty(t, logOf(Settings{}))
	assert.Empty(t, logOf(Settings{OIDC: OIDC{SubjectClaim: "email", RequireEmailVerified: true}}))
	assert.Contains(t, logOf(Settings{OIDC: OIDC{SubjectClaim: "email"}}), "requireEmailVerified")
	assert.Contains(t, logOf(Settings{Bindings: []Binding{{Claim: "email", Value: "a@acme.example", Role: Operator}}}), "requireEmailVerified")
	assert.Contains(t, logOf(Settings{
		ServiceAccountIssuers: []ServiceAccountIssuer{{Name: "prod", Audience: "a", APIServer: "https://127.0.0.1"}},
		Bindings:              []Binding{{Group: "system:serviceaccounts:team-a", Role: Operator}},
	}), "bindings[0] matches no service account")
}

func TestGroupOverageIsAnErrorOnlyForSomeoneWhomItLeavesNoRole(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewIssuer(t)
	a := trusting(t, issuer, Settings{})
	overage := func(subject string) string {
		return issuer.Token(authtest.Distributed(subject, "groups"))
	}
	assert.ErrorContains(t, refusal(t, a, overage("bo")), "group overage")
	assert.ErrorContains(t, refusal(t, a, issuer.Token(authtest.Claims{"sub": "bo", "hasgroups": true})), "group overage")
	assert.NoError(t, refusal(t, a, issuer.Token(authtest.Distributed("bo", "address"))))
	assert.NoError(t, refusal(t, trusting(t, issuer, Settings{Bindings: anaViews[:1]}), overage("bo")), "no binding goes by group")

	identity, err := a.Authenticate(t.Context(), overage("ana"))
	require.NoError(t, err)
	assert.True(t, identity.GroupsOmitted)
	assert.True(t, identity.MayView("a"))
}
