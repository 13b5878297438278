package authtest

import (
	"crypto/rand"
	"encoding/json"
	"encoding/pem"
	"maps"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
)

// ClusterIssuer is the iss of every Cluster, as it is of every cluster that kubeadm makes.
const ClusterIssuer = "https://kubernetes.default.svc.cluster.local"

// Cluster offers discovery as an API server does: under its own authority, only for a bearer token,
// and with a jwks_uri that is on another address.
type Cluster struct {
	URL, CAFile string
	// TokenFile holds the one token that it accepts.
	TokenFile string
	// Down makes it answer 503.
	Down atomic.Bool

	signer   *Issuer
	accepted atomic.Value
}

// NewCluster starts an API server that stops when the test ends.
func NewCluster(t testing.TB) *Cluster {
	dir := t.TempDir()
	c := &Cluster{CAFile: filepath.Join(dir, "ca.crt"), TokenFile: filepath.Join(dir, "token"), signer: &Issuer{t: t}}
	c.Rotate()
	c.RenewToken()
	advertised := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the jwks_uri was followed") }))
	t.Cleanup(advertised.Close)
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case c.Down.Load():
			w.WriteHeader(http.StatusServiceUnavailable)
		case r.Header.Get("Authorization") != c.accepted.Load():
			w.WriteHeader(http.StatusForbidden)
		case r.URL.Path == "/.well-known/openid-configuration":
			_ = json.NewEncoder(w).Encode(Claims{"issuer": ClusterIssuer, "jwks_uri": advertised.URL + "/openid/v1/jwks"})
		case r.URL.Path == "/openid/v1/jwks":
			c.signer.mu.Lock()
			defer c.signer.mu.Unlock()
			_ = json.NewEncoder(w).Encode(Claims{"keys": []any{c.signer.key.Public()}})
		default:
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	t.Cleanup(server.Close)
	c.URL = server.URL
	require.NoError(t, os.WriteFile(c.CAFile, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))
	return c
}

// Rotate withdraws the signing key for a new one.
func (c *Cluster) Rotate() { c.signer.Rotate() }

// RenewToken replaces the token in TokenFile.
func (c *Cluster) RenewToken() {
	token := rand.Text()
	c.accepted.Store("Bearer " + token)
	require.NoError(c.signer.t, os.WriteFile(c.TokenFile, []byte(token), 0o600))
}

// Token returns a service account's token that has the audience ClientID and lasts an hour, but for what claims say.
func (c *Cluster) Token(namespace, name string, claims Claims) string {
	all := ServiceAccount(namespace, name)
	all["iss"] = ClusterIssuer
	maps.Copy(all, claims)
	return c.signer.Token(all)
}

// ServiceAccount returns the claims that make a token a service account's.
func ServiceAccount(namespace, name string) Claims {
	return Claims{
		"sub": "system:serviceaccount:" + namespace + ":" + name, "aud": []string{ClientID},
		"kubernetes.io": Claims{"namespace": namespace, "serviceaccount": Claims{"name": name}},
	}
}
