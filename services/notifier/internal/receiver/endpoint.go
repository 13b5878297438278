package receiver

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/service/tlsfile"
)

const maxResponseBytes = 16 << 10

// RefusedError is an answer other than 2xx.
type RefusedError struct {
	Host   string
	Status int
	// RetryAfter is how long the receiver asked to be left alone, if it did.
	RetryAfter time.Duration
}

func (e *RefusedError) Error() string {
	text := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", e.Host, e.Status, http.StatusText(e.Status)))
	if e.Status/100 == 3 {
		text += ", and redirects are not followed; give the rule the final URL"
	}
	return text
}

// endpoint posts to one URL. Each has its own connections, so that a slow one holds up no other.
type endpoint struct {
	url           string
	client        *http.Client
	authorization *secretFile[string]
}

func newEndpoint(rule config.NotifyRule, address string, concurrency int) (e *endpoint, err error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost, transport.MaxResponseHeaderBytes, transport.DisableCompression = concurrency, maxResponseBytes, true
	if rule.CAFile != "" {
		roots, err := tlsfile.Roots(rule.CAFile)
		if err != nil {
			return nil, err
		}
		transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	}
	e = &endpoint{url: address, client: &http.Client{
		Transport:     transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if rule.AuthorizationFile != "" {
		e.authorization, err = openSecretFile("authorizationFile", rule.AuthorizationFile, parseAuthorization)
	}
	return e, err
}

func parseAuthorization(text string) (string, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, " ") || text != oneLine(text) {
		return "", errors.New(`it must hold one line, such as "Bearer TOKEN" or "Basic BASE64"`)
	}
	return text, nil
}

// post sends the request that fill completes. Its errors name only the host: a path or a query may hold a token.
func (e *endpoint) post(ctx context.Context, fill func(*http.Request) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, e.url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("User-Agent", "sandwatch")
	if e.authorization != nil {
		authorization, err := e.authorization.current()
		if err != nil {
			return err
		}
		request.Header.Set("Authorization", authorization)
	}
	if err := fill(request); err != nil {
		return err
	}
	response, err := e.client.Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer in time", request.URL.Host)
	}
	if failure, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("cannot reach %s: %w", request.URL.Host, failure.Err)
	}
	defer response.Body.Close()
	// Reading the answer lets the connection be used again.
	_, _ = io.CopyN(io.Discard, response.Body, maxResponseBytes)
	if response.StatusCode/100 == 2 {
		return nil
	}
	seconds, _ := strconv.ParseUint(response.Header.Get("Retry-After"), 10, 16) // Without one, the back-off decides.
	return &RefusedError{Host: request.URL.Host, Status: response.StatusCode, RetryAfter: time.Duration(seconds) * time.Second}
}
