package auth

import (
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/testutil/authtest"
)

var agentViews = []Binding{{Issuer: "prod", ServiceAccounts: []string{"team-a/agent"}, Role: Viewer, Workspace: "a"}}

func issuerAt(name string, cluster *authtest.Cluster) ServiceAccountIssuer {
	return ServiceAccountIssuer{Name: name, Audience: authtest.ClientID, APIServer: cluster.URL, CAFile: cluster.CAFile, TokenFile: cluster.TokenFile}
}

func trustingClusters(t *testing.T, issuers ...ServiceAccountIssuer) *Authenticator {
	t.Helper()
	a, err := New(Settings{ServiceAccountIssuers: issuers, Bindings: agentViews}, nil)
	require.NoError(t, err)
	return a
}

func refusal(t *testing.T, a *Authenticator, token string) error {
	_, err := a.Authenticate(t.Context(), token)
	return err
}

func TestOnlyABindingThatNamesItsIssuerGivesAServiceAccountARole(t *testing.T) {
	t.Parallel()
	company, prod, staging, public := authtest.NewIssuer(t), authtest.NewCluster(t), authtest.NewCluster(t), authtest.NewIssuer(t)
	static, entry := NewToken("system:serviceaccount:team-a:agent", nil, time.Time{})
	const subject = "system:serviceaccount:team-a:agent"
	a := trusting(t, company, Settings{
		TokenFile:             write(t, entry),
		ServiceAccountIssuers: []ServiceAccountIssuer{issuerAt("prod", prod), issuerAt("staging", staging), {Name: "cloud", Audience: authtest.ClientID, URL: public.URL}},
		Bindings: []Binding{
			{Subject: subject, Role: Viewer, Workspace: "by-subject"},
			{Subject: subject + "@prod", Role: Operator},
			{Group: "system:serviceaccounts", Role: Operator},
			{Group: "admins", Role: Operator},
			{Claim: "aud", Value: authtest.ClientID, Role: Viewer, Workspace: "*"},
			{WorkspaceClaim: "aud", Role: User},
			agentViews[0],
			{Issuer: "staging", ServiceAccounts: []string{"ci/*"}, Role: User, Workspace: "b"},
			{Issuer: "cloud", ServiceAccounts: []string{"x/y", "team-a/agent"}, Role: User, Workspace: "c"},
		},
	})
	for name, c := range map[string]struct {
		token, subject string
		want           map[string]Role
	}{
		"a bound account":                   {prod.Token("team-a", "agent", authtest.Claims{"groups": "admins"}), subject + "@prod", map[string]Role{"a": Viewer}},
		"its neighbour":                     {prod.Token("team-a", "default", nil), "system:serviceaccount:team-a:default@prod", map[string]Role{}},
		"its namesake under the same iss":   {staging.Token("team-a", "agent", nil), subject + "@staging", map[string]Role{}},
		"one of a whole namespace":          {staging.Token("ci", "job", nil), "system:serviceaccount:ci:job@staging", map[string]Role{"b": User}},
		"one of a namespace like it":        {staging.Token("ci-2", "job", nil), "system:serviceaccount:ci-2:job@staging", map[string]Role{}},
		"one with public discovery":         {public.Token(authtest.ServiceAccount("team-a", "agent")), subject + "@cloud", map[string]Role{"c": User}},
		"a static token with the same name": {static, subject, map[string]Role{"by-subject": Viewer}},
		"a person with the same name":       {company.Token(authtest.Claims{"sub": subject}), subject, map[string]Role{"by-subject": Viewer, "*": Viewer, "sandwatch": User}},
	} {
		t.Run(name, func(t *testing.T) {
			identity, err := a.Authenticate(t.Context(), c.token)
			require.NoError(t, err)
			assert.Equal(t, c.subject, identity.Subject)
			assert.Equal(t, c.want, identity.Workspaces)
			assert.False(t, identity.Operator)
		})
	}
	assert.ErrorContains(t, refusal(t, a, company.Token(authtest.Claims{"sub": subject + "@prod"})), "is a service account's, and the token is not")
	assert.ErrorContains(t, refusal(t, a, company.Token(authtest.ServiceAccount("team-a", "agent"))), "not signed with a current key of a cluster")
}

func TestAServiceAccountsTokenIsRefusedWhenIt(t *testing.T) {
	t.Parallel()
	prod, other := authtest.NewCluster(t), authtest.NewCluster(t)
	elsewhere := issuerAt("other", other)
	elsewhere.Audience = "wiki"
	a := trustingClusters(t, issuerAt("prod", prod), elsewhere)
	agent := func(claims authtest.Claims) string { return prod.Token("team-a", "agent", claims) }
	for name, c := range map[string]struct{ token, want string }{
		"has expired":                    {agent(authtest.Claims{"exp": time.Now().Unix() - 1}), "has expired"},
		"never expires":                  {agent(authtest.Claims{"exp": nil}), "has expired"},
		"is the pod's default one":       {agent(authtest.Claims{"aud": authtest.ClusterIssuer}), `projected token with the audience "sandwatch" or "wiki"`},
		"is from a Secret":               {agent(authtest.Claims{"iss": secretTokenIssuer, "aud": nil, "kubernetes.io": nil}), "must be a projected token"},
		"has another cluster's audience": {agent(authtest.Claims{"aud": "wiki"}), "not signed with a current key"},
		"names another issuer":           {agent(authtest.Claims{"iss": "https://other.example"}), "not signed with a current key"},
		"is from an unknown cluster":     {authtest.NewCluster(t).Token("team-a", "agent", nil), "not signed with a current key"},
		"is not an account's":            {agent(authtest.Claims{"sub": "team-a:agent"}), "is not a service account"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			assert.ErrorContains(t, refusal(t, a, c.token), c.want)
		})
	}
}

func TestAClustersKeyAndTheGatewaysOwnTokenRotate(t *testing.T) {
	t.Parallel()
	prod := authtest.NewCluster(t)
	a, old := trustingClusters(t, issuerAt("prod", prod)), prod.Token("team-a", "agent", nil)
	identity, err := a.Authenticate(t.Context(), old)
	require.NoError(t, err)
	ended := make(chan error)
	go func() { ended <- a.WaitUntilInvalid(t.Context(), old, identity) }()

	prod.RenewToken()
	prod.Rotate()
	require.NoError(t, refusal(t, a, prod.Token("team-a", "agent", nil)))
	assert.ErrorContains(t, <-ended, "not signed with a current key")
}

func TestAClusterThatIsDownKeepsOutOnlyItsOwnNewKeys(t *testing.T) {
	t.Parallel()
	prod, staging := authtest.NewCluster(t), authtest.NewCluster(t)
	staging.Down.Store(true)
	a := trustingClusters(t, issuerAt("staging", staging), issuerAt("prod", prod))
	assert.NoError(t, refusal(t, a, prod.Token("team-a", "agent", nil)))
	prod.Down.Store(true)
	assert.ErrorIs(t, refusal(t, a, staging.Token("team-a", "agent", nil)), ErrIssuerUnreachable)
	assert.NoError(t, refusal(t, a, prod.Token("team-a", "agent", nil)))
}

func TestTwoIssuersWithOneKeyVouchForNobody(t *testing.T) {
	t.Parallel()
	prod := authtest.NewCluster(t)
	clone := issuerAt("clone", prod)
	clone.APIServer += "/"
	assert.ErrorContains(t, refusal(t, trustingClusters(t, issuerAt("prod", prod), clone), prod.Token("team-a", "agent", nil)), `"prod" and "clone" sign with one key`)
}

func TestTheLogSaysWhyAClustersKeysAreMissing(t *testing.T) {
	t.Parallel()
	prod := authtest.NewCluster(t)
	target := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the token followed a redirect") }))
	defer target.Close()
	redirecting := httptest.NewServer(http.RedirectHandler(target.URL, http.StatusFound))
	defer redirecting.Close()
	for want, change := range map[string]func(*ServiceAccountIssuer){
		"system:service-account-issuer-discovery": func(s *ServiceAccountIssuer) { s.TokenFile = "" },
		"unknown authority":                       func(s *ServiceAccountIssuer) { s.CAFile, _ = authtest.Certificate(t) },
		"--service-account-issuer is an https":    func(s *ServiceAccountIssuer) { s.APIServer += "/none" },
		"302 Found":                               func(s *ServiceAccountIssuer) { s.APIServer = redirecting.URL },
	} {
		issuer := issuerAt("prod", prod)
		change(&issuer)
		var log strings.Builder
		a, err := New(Settings{ServiceAccountIssuers: []ServiceAccountIssuer{issuer}, Bindings: agentViews}, slog.New(slog.NewTextHandler(&log, nil)))
		require.NoError(t, err)
		assert.ErrorIs(t, refusal(t, a, prod.Token("team-a", "agent", nil)), ErrIssuerUnreachable)
		assert.Contains(t, log.String(), want)
	}
}

func TestWithNoServiceAccountIssuersAccessOIDCMayNameACluster(t *testing.T) {
	t.Parallel()
	cluster := authtest.NewIssuer(t)
	a := trusting(t, cluster, Settings{Bindings: []Binding{{Subject: "system:serviceaccount:team-a:agent", Role: Operator}}})
	identity, err := a.Authenticate(t.Context(), cluster.Token(authtest.ServiceAccount("team-a", "agent")))
	require.NoError(t, err)
	assert.True(t, identity.Operator)
	assert.ErrorContains(t, refusal(t, a, authtest.NewCluster(t).Token("team-a", "agent", nil)), "takes no service-account tokens")
}

func TestHalfAServiceAccountConfigurationIsRefused(t *testing.T) {
	t.Setenv("KUBERNETES_SERVICE_HOST", "")
	const server = "https://127.0.0.1:6443"
	good := ServiceAccountIssuer{Name: "prod", Audience: "sandwatch", APIServer: server}
	issued := func(issuers ...ServiceAccountIssuer) Settings {
		return Settings{ServiceAccountIssuers: issuers, Bindings: agentViews}
	}
	bound := func(binding Binding) Settings {
		binding.Role = Viewer
		return Settings{ServiceAccountIssuers: []ServiceAccountIssuer{good}, Bindings: []Binding{binding}}
	}
	accounts := func(account string) Settings {
		return bound(Binding{Issuer: "prod", ServiceAccounts: []string{account}, Workspace: "a"})
	}
	for want, settings := range map[string]Settings{
		`name is ""`:                    issued(ServiceAccountIssuer{Audience: "a"}),
		"needs an audience":             issued(ServiceAccountIssuer{Name: "prod"}),
		"is the API server's":           issued(ServiceAccountIssuer{Name: "prod", Audience: authtest.ClusterIssuer}),
		"not both":                      issued(ServiceAccountIssuer{Name: "prod", Audience: "a", URL: server, APIServer: server}),
		"must be an https URL":          issued(ServiceAccountIssuer{Name: "prod", Audience: "a", APIServer: "http://api.example"}),
		"tokenFile goes with apiServer": issued(ServiceAccountIssuer{Name: "prod", Audience: "a", URL: server, TokenFile: "f"}),
		"caFile goes with":              issued(ServiceAccountIssuer{Name: "prod", Audience: "a", CAFile: "f"}),
		"does not run in a pod":         issued(ServiceAccountIssuer{Name: "prod", Audience: "a"}),
		"cannot read the token":         issued(ServiceAccountIssuer{Name: "prod", Audience: "a", APIServer: server, TokenFile: "f"}),
		"cannot read the CA file":       issued(ServiceAccountIssuer{Name: "prod", Audience: "a", APIServer: server, CAFile: "f"}),
		`[1] repeats "prod"`:            issued(good, good),
		"none has a role":               {ServiceAccountIssuers: []ServiceAccountIssuer{good}},
		`issuer is "dev"`:               bound(Binding{Issuer: "dev", ServiceAccounts: []string{"a/b"}, Workspace: "a"}),
		"serviceAccounts go together":   bound(Binding{Issuer: "prod", Workspace: "a"}),
		"as in {issuer: prod":           bound(Binding{ServiceAccounts: []string{"a/b"}, WorkspaceClaim: "c"}),
		"say whom it is for":            bound(Binding{Issuer: "prod", ServiceAccounts: []string{"a/b"}, Group: "g", Workspace: "a"}),
		"have no workspaceClaim":        bound(Binding{Issuer: "prod", ServiceAccounts: []string{"a/b"}, WorkspaceClaim: "c"}),
		`"*/*" must be NAMESPACE/NAME`:  accounts("*/*"),
		`"agent" must be`:               accounts("agent"),
		`"a/agent-*" must be`:           accounts("a/agent-*"),
	} {
		_, err := New(settings, nil)
		assert.ErrorContains(t, err, want)
	}
}

func TestATokenWaitsForNoClusterWithAnotherIss(t *testing.T) {
	t.Parallel()
	prod, cloud := authtest.NewCluster(t), authtest.NewIssuer(t)
	a := trustingClusters(t, issuerAt("prod", prod), ServiceAccountIssuer{Name: "cloud", Audience: authtest.ClientID, URL: cloud.URL})
	require.NoError(t, refusal(t, a, prod.Token("team-a", "agent", nil)))
	assert.Zero(t, cloud.KeyFetches.Load())

	a.clusters[0].keys.fetch = func(context.Context) (*signingKeys, error) {
		t.Error("the API server was asked about a token that it cannot have issued")
		return nil, ErrIssuerUnreachable
	}
	cloud.Rotate()
	assert.NoError(t, refusal(t, a, cloud.Token(authtest.ServiceAccount("team-a", "agent"))))
	assert.ErrorContains(t, refusal(t, a, prod.Token("team-a", "agent", authtest.Claims{"iss": "https://other.example"})), "not signed with a current key")
}
