package auth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"

	"golang.org/x/oauth2"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/sandwatch/sandwatch/schemas/client"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

// podCredentials is where the kubelet mounts a pod's own token, and its cluster's authority.
const podCredentials = "/var/run/secrets/kubernetes.io/serviceaccount/"

// ServiceAccountIssuer names a Kubernetes cluster whose service accounts may sign in.
// With neither URL nor APIServer, it is the cluster that the gateway runs in.
type ServiceAccountIssuer struct {
	// Name is what bindings call it. The tokens' iss would not do: many clusters have the same.
	Name string `json:"name"`
	// Audience must be in a token's aud.
	Audience string `json:"audience"`
	// URL is the tokens' iss, for a cluster that publishes its discovery document there, to anyone.
	URL string `json:"url"`
	// APIServer is asked for the discovery document instead, with the bearer token in TokenFile.
	APIServer string `json:"apiServer"`
	TokenFile string `json:"tokenFile"`
	CAFile    string `json:"caFile"`
}

func (s ServiceAccountIssuer) check() error {
	switch address := cmp.Or(s.URL, s.APIServer); {
	case len(validation.IsDNS1123Subdomain(s.Name)) > 0:
		return fmt.Errorf(`name is %q, and must be a short name for bindings to use, of lower-case letters, digits, "-" and "."`, s.Name)
	case s.Audience == "":
		return errors.New("it needs an audience, such as sandwatch, or else a token for any application would do")
	case s.Audience == s.URL || strings.HasPrefix(s.Audience, "https://kubernetes.default.svc"):
		return errClusterAudience(s.Audience)
	case s.URL != "" && s.APIServer != "":
		return errors.New("give url or apiServer, not both")
	case address != "" && !IsSecureURL(address):
		return fmt.Errorf("%q must be an https URL", address)
	case s.TokenFile != "" && s.APIServer == "":
		return errors.New("tokenFile goes with apiServer")
	case s.CAFile != "" && address == "":
		return errors.New("caFile goes with url or apiServer; in its own cluster the gateway uses its pod's")
	}
	return checkNames(s.Audience)
}

func errClusterAudience(audience string) error {
	return fmt.Errorf("the audience %q is the API server's, so callers would hand over their rights in the cluster; choose another, such as sandwatch", audience)
}

// cluster follows the keys with which one cluster signs service-account tokens.
type cluster struct {
	ServiceAccountIssuer
	keys *keyCache
}

func newCluster(settings ServiceAccountIssuer, logger *slog.Logger, onChange func()) (*cluster, error) {
	c := &cluster{ServiceAccountIssuer: settings}
	if c.URL == "" && c.APIServer == "" {
		host, port := os.Getenv("KUBERNETES_SERVICE_HOST"), os.Getenv("KUBERNETES_SERVICE_PORT")
		if host == "" || port == "" {
			return nil, errors.New("the gateway does not run in a pod, so give the cluster's url or apiServer")
		}
		c.APIServer, c.CAFile, c.TokenFile = "https://"+net.JoinHostPort(host, port), podCredentials+"ca.crt", podCredentials+"token"
	}
	c.keys = &keyCache{fetch: c.fetchKeys, onChange: onChange, retryLog: service.RetryLogger{Logger: logger, Action: "get the keys of the issuer " + c.Name}}
	_, err := c.newClient(context.Background())
	return c, err
}

// mayIssueAs reports whether the cluster's tokens may have this iss. An API server's is unknown until it has answered.
func (c *cluster) mayIssueAs(issuer string) bool {
	if keys := c.keys.current.Load(); keys != nil {
		return keys.issuer == issuer
	}
	return c.URL == "" || c.URL == issuer
}

// newClient reads the files afresh, because the kubelet renews both.
func (c *cluster) newClient(ctx context.Context) (*http.Client, error) {
	httpClient, err := IssuerClient(c.CAFile)
	if err != nil {
		return nil, err
	}
	httpClient.Transport.(*http.Transport).DisableKeepAlives = true
	if c.TokenFile == "" {
		return httpClient, nil
	}
	token, err := client.FileTokenSource(c.TokenFile)(ctx)
	httpClient.Transport = &oauth2.Transport{Base: httpClient.Transport, Source: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: token})}
	// The transport would send the token wherever a redirect leads.
	httpClient.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return httpClient, err
}

func (c *cluster) fetchKeys(ctx context.Context) (*signingKeys, error) {
	httpClient, err := c.newClient(ctx)
	if err != nil {
		return nil, err
	}
	if c.URL != "" {
		return discoverKeys(ctx, httpClient, c.URL)
	}
	keys, err := c.askAPIServer(ctx, httpClient)
	if refused, ok := errors.AsType[statusError](err); ok {
		switch refused.code {
		case http.StatusUnauthorized, http.StatusForbidden:
			err = fmt.Errorf("%w; the gateway needs a valid token (tokenFile) of an account with the ClusterRole system:service-account-issuer-discovery", err)
		case http.StatusNotFound:
			err = fmt.Errorf("%w; an API server offers discovery only if its --service-account-issuer is an https URL", err)
		}
	}
	return keys, err
}

// askAPIServer does not follow the document's jwks_uri. That is the API server's advertised address or a public copy:
// often out of reach or under another authority, and no place to send the token. Every API server has the keys at one path.
func (c *cluster) askAPIServer(ctx context.Context, httpClient *http.Client) (*signingKeys, error) {
	server := strings.TrimRight(c.APIServer, "/")
	var discovered struct{ Issuer string }
	switch err := getJSON(ctx, httpClient, server+"/.well-known/openid-configuration", &discovered); {
	case err != nil:
		return nil, err
	case discovered.Issuer == "":
		return nil, fmt.Errorf("the discovery document of %s names no issuer", server)
	case discovered.Issuer == c.Audience:
		// The issuer is the API server's audience, unless it has --api-audiences.
		return nil, errClusterAudience(c.Audience)
	}
	return getKeys(ctx, httpClient, discovered.Issuer, server+"/openid/v1/jwks")
}
