package cli

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/gateway"
	"github.com/sandwatch/sandwatch/services/internal/auth"
	"github.com/sandwatch/sandwatch/services/internal/cli/login"
	"github.com/sandwatch/sandwatch/services/internal/testutil/authtest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/gatewaytest"
)

func gatewayWith(t *testing.T, settings auth.Settings) (url string, user invocation) {
	authenticator, err := auth.New(settings, nil)
	require.NoError(t, err)
	return gatewaytest.Start(t, bustest.Start(t), gateway.Access{Authenticator: authenticator}), invocation{env: []string{"HOME=" + t.TempDir()}}
}

func TestLoginMeetsWhatAnIssuerDemands(t *testing.T) {
	t.Parallel()
	const secret, signedIn = "s3cret+/=", "Roles: user in a."
	overage := authtest.Distributed("ana", "groups")
	for name, c := range map[string]struct {
		demands    authtest.Demands
		settings   auth.OIDC
		secretFile string
		want       string
	}{
		"the groups scope":         {demands: authtest.Demands{GroupsScope: true}, want: signedIn},
		"but only if none are set": {demands: authtest.Demands{GroupsScope: true}, settings: auth.OIDC{Scopes: []string{"openid"}}, want: "Roles: none"},
		"not a listed scope":       {demands: authtest.Demands{RefusedScope: "groups", ListedScopes: []string{"groups"}}, want: signedIn},
		"not offline_access":       {demands: authtest.Demands{RefusedScope: "offline_access", Secret: secret}, settings: auth.OIDC{PublicClientSecret: secret}, want: signedIn},
		"not a scope that is set":  {demands: authtest.Demands{RefusedScope: "x"}, settings: auth.OIDC{Scopes: []string{"x"}}, want: "set access.oidc.scopes"},
		"a secret in the header":   {demands: authtest.Demands{Secret: secret, SecretInHeader: true}, secretFile: "\ufeff" + secret + "\r\n", want: signedIn},
		"a secret that is missing": {demands: authtest.Demands{Secret: secret}, want: "give --client-secret-file"},
		"a secret that is wrong":   {demands: authtest.Demands{Secret: secret}, secretFile: "other", want: "check the secret"},
		"overage, with no role":    {demands: authtest.Demands{Claims: overage}, want: `refused the token: "ana" is in too many groups`},
		"overage, with a role":     {demands: authtest.Demands{Claims: overage}, settings: auth.OIDC{SubjectClaim: "aud"}, want: "viewer in b.\nYou are in too many groups"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			issuer := authtest.NewDemandingIssuer(t, c.demands)
			c.settings.Issuer, c.settings.ClientID = issuer.URL, authtest.ClientID
			url, user := gatewayWith(t, auth.Settings{OIDC: c.settings, Bindings: []auth.Binding{
				{Group: "team-a", Role: auth.User, Workspace: "a"}, {Subject: authtest.ClientID, Role: auth.Viewer, Workspace: "b"},
			}})
			args := []string{"login", url}
			if c.secretFile != "" {
				path := filepath.Join(t.TempDir(), "secret")
				require.NoError(t, os.WriteFile(path, []byte(c.secretFile), 0o600))
				args = append(args, "--client-secret-file", path)
			}
			issuer.Lifetime.Store(25)

			got := user.run(t, args...)

			require.Contains(t, got.stdout+got.stderr, c.want)
			assert.NotContains(t, got.stdout+got.stderr, secret)
			if c.want == signedIn {
				assert.Contains(t, user.run(t, "whoami").stdout, signedIn)
				assert.Positive(t, issuer.Refreshes.Load())
			}
		})
	}
}

func TestAnIssuerThatRenewsNoIDTokenIsNamedOnceTheFirstExpires(t *testing.T) {
	t.Parallel()
	issuer := authtest.NewDemandingIssuer(t, authtest.Demands{OneIDToken: true})
	url, user := gatewayWith(t, auth.Settings{OIDC: auth.OIDC{Issuer: issuer.URL, ClientID: authtest.ClientID}, Bindings: []auth.Binding{{Subject: "ana", Role: auth.Operator}}})
	require.Zero(t, user.run(t, "login", url).code)
	file := login.Locate(func(name string) string {
		return map[string]string{"HOME": strings.TrimPrefix(user.env[0], "HOME=")}[name]
	})
	require.NoError(t, file.Change(t.Context(), func(saved *login.Saved) error {
		saved.Gateways[url].Session.ExpiresAt = time.Unix(1, 0)
		return nil
	}))

	assert.Equal(t, "sandwatch: the sign-in has ended, because the issuer does not renew ID tokens; run `sandwatch login "+url+"`\n", user.run(t, "whoami").stderr)
}

func TestABearerTokenFileIsReadAgainAfterItIsRenewed(t *testing.T) {
	t.Parallel()
	cluster, path := authtest.NewCluster(t), filepath.Join(t.TempDir(), "token")
	url, user := gatewayWith(t, auth.Settings{
		ServiceAccountIssuers: []auth.ServiceAccountIssuer{{Name: "prod", Audience: authtest.ClientID, APIServer: cluster.URL, CAFile: cluster.CAFile, TokenFile: cluster.TokenFile}},
		Bindings:              []auth.Binding{{Issuer: "prod", ServiceAccounts: []string{"team-a/*"}, Role: auth.Viewer, Workspace: "a"}},
	})
	project := func(account string) string {
		token := cluster.Token("team-a", account, nil)
		require.NoError(t, os.WriteFile(path, []byte(token), 0o600))
		return token
	}
	homeless := invocation{env: []string{"SANDWATCH_GATEWAY=" + url, "SANDWATCH_BEARER_TOKEN_FILE=" + path}}
	assert.Regexp(t, "cannot read the token: .*token.*; check --bearer-token-file\n", homeless.run(t, "whoami").stderr)
	assert.Contains(t, user.run(t, "login", url).stderr, "kubectl create token ACCOUNT --audience sandwatch")

	project("first")
	assert.Equal(t, "Signed in to "+url+" as system:serviceaccount:team-a:first@prod.\nRoles: viewer in a.\n", homeless.run(t, "whoami").stdout)
	assert.Contains(t, homeless.run(t, "whoami", "--token", "t").stderr, "not both")
	require.Zero(t, user.run(t, "login", url, "--bearer-token-file", path).code)

	renewed := project("second")
	assert.Equal(t, renewed+"\n", user.run(t, "whoami", "--print-token").stdout)
}
