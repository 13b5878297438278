package auth

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
	"golang.org/x/sync/singleflight"

	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/internal/service/tlsfile"
)

const (
	// keysMaxAge bounds how long a key that the issuer has withdrawn is still trusted.
	keysMaxAge = 5 * time.Minute
	keysRetry  = 10 * time.Second
	// minFetchInterval keeps a flood of bad tokens from becoming a flood of requests to the issuer.
	minFetchInterval = time.Second
	fetchTimeout     = 5 * time.Second
	maxKeysBytes     = 1 << 20
)

// signingKeys is what an issuer publishes: the name that its tokens have in iss, and the keys that sign them.
type signingKeys struct {
	issuer string
	set    oidc.StaticKeySet
}

// signed is false for nil keys, which have not been fetched yet.
func (k *signingKeys) signed(ctx context.Context, token string) bool {
	if k == nil {
		return false
	}
	_, err := k.set.VerifySignature(ctx, token)
	return err == nil
}

// keyCache follows one issuer's keys. go-oidc's own cache would trust a withdrawn key until it sees
// an unknown one, and would fetch the keys again for every bad token.
type keyCache struct {
	fetch    func(context.Context) (*signingKeys, error)
	retryLog service.RetryLogger
	onChange func()

	current   atomic.Pointer[signingKeys]
	fetching  singleflight.Group
	fetchedAt time.Time
}

func (c *keyCache) poll(ctx context.Context) {
	for wait := time.Duration(0); service.Sleep(ctx, wait); {
		if wait = keysMaxAge; c.refresh(ctx) != nil {
			wait = keysRetry
		}
	}
}

// refresh fetches the keys once for all concurrent callers. If it fails, the keys stay as they were.
func (c *keyCache) refresh(ctx context.Context) error {
	result := c.fetching.DoChan("", func() (any, error) {
		time.Sleep(time.Until(c.fetchedAt.Add(minFetchInterval)))
		shared := context.WithoutCancel(ctx)
		bounded, cancel := context.WithTimeout(shared, fetchTimeout)
		defer cancel()
		keys, err := c.fetch(bounded)
		c.fetchedAt = time.Now()
		c.retryLog.Observe(shared, err)
		if err == nil && !reflect.DeepEqual(c.current.Swap(keys), keys) {
			c.onChange()
		}
		return nil, err
	})
	select {
	case <-ctx.Done():
		return ctx.Err()
	case fetched := <-result:
		return fetched.Err
	}
}

// IssuerClient returns a client for calls to an issuer. caFile may be empty, for the system's authorities.
func IssuerClient(caFile string) (*http.Client, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	if caFile != "" {
		roots, err := tlsfile.Roots(caFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	return &http.Client{Transport: transport, Timeout: 2 * fetchTimeout}, nil
}

// discoverKeys gets the keys of an issuer whose discovery document anyone may read.
func discoverKeys(ctx context.Context, client *http.Client, issuer string) (*signingKeys, error) {
	provider, err := oidc.NewProvider(oidc.ClientContext(ctx, client), issuer)
	if err != nil {
		return nil, err
	}
	var discovered struct {
		KeysURL string `json:"jwks_uri"`
	}
	if err := provider.Claims(&discovered); err != nil || !IsSecureURL(discovered.KeysURL) {
		return nil, fmt.Errorf("its jwks_uri is %q, and must be an https URL", discovered.KeysURL)
	}
	return getKeys(ctx, client, issuer, discovered.KeysURL)
}

func getKeys(ctx context.Context, client *http.Client, issuer, url string) (*signingKeys, error) {
	var published struct{ Keys []json.RawMessage }
	if err := getJSON(ctx, client, url, &published); err != nil {
		return nil, err
	}
	keys := &signingKeys{issuer: issuer}
	for _, raw := range published.Keys {
		// Skip a key of an unsupported type, and keep the others.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(raw) == nil && key.IsPublic() && key.Use != "enc" {
			keys.set.PublicKeys = append(keys.set.PublicKeys, key.Key)
		}
	}
	return keys, nil
}

// statusError is an answer other than 200 OK.
type statusError struct {
	url  string
	code int
}

func (e statusError) Error() string {
	return fmt.Sprintf("%s answered %d %s", e.url, e.code, http.StatusText(e.code))
}

func getJSON(ctx context.Context, client *http.Client, url string, into any) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return statusError{url, response.StatusCode}
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxKeysBytes)).Decode(into); err != nil {
		return fmt.Errorf("cannot read the JSON at %s: %w", url, err)
	}
	return nil
}
