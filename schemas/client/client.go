// Package client is the Go client of a Sandwatch gateway.
// It adds paging, credentials and a reconnecting watch to the generated Connect client.
package client

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"strings"
	"time"

	"connectrpc.com/connect"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/schemas/sandwatch/v1/sandwatchv1connect"
)

const (
	dialTimeout = 5 * time.Second
	// callTimeout bounds a unary call whose context has no deadline.
	callTimeout = 30 * time.Second
	// defaultSilence is two of the gateway's keep-alive messages, and a margin.
	defaultSilence = 25 * time.Second
	pingAfter      = 15 * time.Second

	quickKeepaliveSeconds = 1
	quickSilence          = 4 * time.Second
	// A ping is sent after quickPing and times out after as long again, so a dead connection is closed before a watch could reuse it.
	quickPing = 1750 * time.Millisecond
)

// Client calls one gateway, or several behind one address. It is safe for concurrent use.
// Its errors from the gateway are *connect.Error; read them with connect.CodeOf.
type Client struct {
	url       string
	http      connect.HTTPClient
	token     TokenSource
	caFile    string
	silence   time.Duration
	quick     bool
	onBusy    func()
	sandboxes sandwatchv1connect.SandboxServiceClient
	watches   sandwatchv1connect.SandboxServiceClient
}

// Option configures a Client.
type Option func(*Client)

// WithToken sends a fixed bearer token.
func WithToken(token string) Option {
	return WithTokenSource(func(context.Context) (string, error) { return token, nil })
}

// WithTokenSource asks source for a bearer token before every call and every reconnection.
func WithTokenSource(source TokenSource) Option {
	return func(c *Client) { c.token = source }
}

// WithCAFile trusts the PEM certificates in a file, in place of the system's.
func WithCAFile(path string) Option {
	return func(c *Client) { c.caFile = path }
}

// WithHTTPClient replaces the transport. An http.Client's Timeout would cut every watch short, so leave it zero.
func WithHTTPClient(httpClient connect.HTTPClient) Option {
	return func(c *Client) { c.http = httpClient }
}

// WithSilenceLimit sets how long a watch may hear nothing before it reconnects.
// A gateway sends a message at least every 10 seconds; the default is 25.
func WithSilenceLimit(limit time.Duration) Option {
	return func(c *Client) { c.silence = limit }
}

// WithQuickFailover makes a watch leave a frozen or unreachable gateway within 4 seconds.
// It costs the gateway a message a second for each watch, and a quiet watch yields an empty Update as often.
func WithQuickFailover() Option {
	return func(c *Client) { c.quick = true }
}

// WithBusyNotice calls notice, at most once for each export, replay or timeline, if a busy gateway keeps it waiting.
// With or without it, such a call waits until its context ends.
func WithBusyNotice(notice func()) Option {
	return func(c *Client) { c.onBusy = notice }
}

// New returns a client of the gateway at an http or https URL. It makes no connection yet.
func New(gatewayURL string, options ...Option) (*Client, error) {
	parsed, err := url.Parse(gatewayURL)
	if err != nil || parsed.Host == "" || (parsed.Scheme != "http" && parsed.Scheme != "https") {
		return nil, fmt.Errorf("the gateway's address %q is not a URL such as http://127.0.0.1:7700", gatewayURL)
	}
	c := &Client{url: strings.TrimRight(gatewayURL, "/"), silence: defaultSilence, onBusy: func() {}}
	for _, option := range options {
		option(c)
	}
	watching := c.http
	switch {
	case c.http == nil:
		if c.http, err = newHTTPClient(c.caFile, pingAfter); err != nil {
			return nil, err
		}
		if watching = c.http; c.quick {
			// Only watches can resume, so other calls do not use these connections, which time out quickly.
			if watching, err = newHTTPClient(c.caFile, quickPing); err != nil {
				return nil, err
			}
		}
	case c.caFile != "":
		return nil, errors.New("a CA file cannot apply to a given HTTP client: set that client's own TLS configuration")
	}
	c.sandboxes = Service(c, sandwatchv1connect.NewSandboxServiceClient)
	c.watches = sandwatchv1connect.NewSandboxServiceClient(authorizer{watching, c.token}, c.url)
	return c, nil
}

// Service returns a generated client that shares c's address, transport and credentials:
//
//	client.Service(c, sandwatchv1connect.NewSandboxServiceClient)
func Service[T any](c *Client, newClient func(connect.HTTPClient, string, ...connect.ClientOption) T) T {
	return newClient(authorizer{c.http, c.token}, c.url, connect.WithInterceptors(connect.UnaryInterceptorFunc(boundCall)))
}

// Get finds one sandbox by name. It fails with NotFound, or with FailedPrecondition when the name is ambiguous.
func (c *Client) Get(ctx context.Context, request *v1.GetSandboxRequest) (*v1.Sandbox, error) {
	response, err := c.sandboxes.GetSandbox(ctx, connect.NewRequest(request))
	if err != nil {
		return nil, err
	}
	return response.Msg.GetSandbox(), nil
}

// List returns all pages as one. Its revision is the first page's, so a watch from there misses nothing.
func (c *Client) List(ctx context.Context, filter *v1.Filter) (*v1.ListSandboxesResponse, error) {
	all := &v1.ListSandboxesResponse{}
	for token := ""; ; {
		request := &v1.ListSandboxesRequest{Filter: filter, PageSize: v1.MaxPageSize, PageToken: token}
		response, err := c.sandboxes.ListSandboxes(ctx, connect.NewRequest(request))
		if err != nil {
			return nil, err
		}
		page := response.Msg
		if token == "" {
			all.Revision, all.NoSuchWorkspace = page.GetRevision(), page.GetNoSuchWorkspace()
		}
		all.Sandboxes = append(all.Sandboxes, page.GetSandboxes()...)
		all.Stale = all.GetStale() || page.GetStale()
		all.Recording = all.GetRecording() || page.GetRecording()
		if token = page.GetNextPageToken(); token == "" {
			return all, nil
		}
	}
}

// Pipeline says whether answers are current and, if not, which component is unreachable.
func (c *Client) Pipeline(ctx context.Context) (*v1.GetPipelineResponse, error) {
	return call(ctx, c.sandboxes.GetPipeline, &v1.GetPipelineRequest{})
}

func newHTTPClient(caFile string, ping time.Duration) (*http.Client, error) {
	transport := &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: dialTimeout}).DialContext,
		TLSHandshakeTimeout: dialTimeout,
		IdleConnTimeout:     time.Minute,
		ForceAttemptHTTP2:   true,
		// Without pings, a watch would reconnect over the same dead HTTP/2 connection.
		HTTP2: &http.HTTP2Config{SendPingTimeout: ping, PingTimeout: min(ping, dialTimeout)},
	}
	if caFile != "" {
		pem, err := os.ReadFile(caFile)
		if err != nil {
			return nil, fmt.Errorf("cannot read the CA file: %w", err)
		}
		roots := x509.NewCertPool()
		if !roots.AppendCertsFromPEM(decodeText(pem)) {
			return nil, fmt.Errorf("the CA file %s holds no PEM certificate", caFile)
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots, MinVersion: tls.VersionTLS12}
	}
	// Go would carry the token along a redirect to another port or a subdomain.
	stay := func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &http.Client{Transport: transport, CheckRedirect: stay}, nil
}

// decodeText undoes the byte-order mark and the UTF-16 that Windows tools save with.
func decodeText(saved []byte) []byte {
	text, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), saved)
	if err != nil {
		return saved
	}
	return text
}
