package kube_test

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/oauth2"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/sandwatch/sandwatch/services/internal/kube"
	"github.com/sandwatch/sandwatch/services/internal/testutil/authtest"
)

func withAuthProvider(t *testing.T, server, provider string) string {
	t.Helper()
	return write(t, fmt.Sprintf(`{apiVersion: v1, kind: Config, current-context: a,
  clusters: [{name: a, cluster: {server: %q, insecure-skip-tls-verify: true}}],
  contexts: [{name: a, context: {cluster: a, user: me}}],
  users: [{name: me, user: {auth-provider: %s}}]}`, server, provider))
}

// signIn sends one request with an oidc kubeconfig. It returns the credentials that the server got, and what the file holds afterwards.
func signIn(t *testing.T, issuer *authtest.Issuer, idToken, refreshToken string) (sent string, saved map[string]string, err error) {
	t.Helper()
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Got", r.Header.Get("Authorization"))
	}))
	t.Cleanup(server.Close)
	path := withAuthProvider(t, server.URL, fmt.Sprintf(`{name: oidc, config: {idp-issuer-url: %q, client-id: %q, id-token: %q, refresh-token: %q}}`,
		issuer.URL, authtest.ClientID, idToken, refreshToken))
	config, err := kube.Load(path, "")
	require.NoError(t, err)
	client, err := rest.HTTPClientFor(config)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, server.URL, nil)
	require.NoError(t, err)
	response, err := client.Do(request)
	if err != nil {
		return "", nil, kube.Explain(config, "list pods", err)
	}
	require.NoError(t, response.Body.Close())
	file, err := clientcmd.LoadFromFile(path)
	require.NoError(t, err)
	return response.Header.Get("Got"), file.AuthInfos["me"].AuthProvider.Config, nil
}

func TestAnOIDCKubeconfigWorksAsWithKubectl(t *testing.T) {
	issuer := authtest.NewIssuer(t)
	valid, expired := issuer.Token(nil), issuer.Token(authtest.Claims{"exp": time.Now().Add(-time.Hour).Unix()})
	client := oauth2.Config{ClientID: authtest.ClientID, Endpoint: oauth2.Endpoint{DeviceAuthURL: issuer.URL + "/device", TokenURL: issuer.URL + "/token"}}
	verifier := oauth2.GenerateVerifier()
	device, err := client.DeviceAuth(t.Context(), oauth2.S256ChallengeOption(verifier))
	require.NoError(t, err)
	granted, err := client.DeviceAccessToken(t.Context(), device, oauth2.VerifierOption(verifier))
	require.NoError(t, err)

	sent, _, err := signIn(t, issuer, valid, "")
	require.NoError(t, err)
	assert.Equal(t, "Bearer "+valid, sent)

	sent, saved, err := signIn(t, issuer, expired, granted.RefreshToken)
	require.NoError(t, err)
	assert.NotEqual(t, expired, saved["id-token"])
	assert.Equal(t, "Bearer "+saved["id-token"], sent)
	assert.NotEqual(t, granted.RefreshToken, saved["refresh-token"], "the old one is spent, so kubectl needs the new one")

	for _, refreshToken := range []string{"", granted.RefreshToken} {
		_, _, err = signIn(t, issuer, expired, refreshToken)
		require.ErrorContains(t, err, "sign in again")
		assert.NotContains(t, err.Error(), "\n")
	}
}

func TestAnAuthProviderThatKubectlRefusesGetsOneLine(t *testing.T) {
	for provider, want := range map[string]string{
		"{name: gcp}": "gke-gcloud-auth-plugin", "{name: azure}": "kubelogin", "{name: oidc}": "idp-issuer-url", "{name: other}": `"other"`,
	} {
		_, err := kube.Load(withAuthProvider(t, "https://127.0.0.1:1", provider), "")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "\n")
	}
}
