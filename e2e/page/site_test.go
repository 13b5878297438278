package page_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

// site is NATS, a projector and a gateway, behind a proxy that can answer in the gateway's place.
type site struct {
	*harness.Env
	t           *testing.T
	nats, proxy *harness.Server
	relay       *httputil.ReverseProxy
	tokenFile   string

	mu       sync.Mutex
	standIns map[string]http.HandlerFunc
	calls    map[string]int
}

// newSite asks for tokens if it is given bindings.
func newSite(t *testing.T, bindings ...string) *site {
	s := &site{Env: harness.WithoutCluster(t), t: t, standIns: map[string]http.HandlerFunc{}, calls: map[string]int{}}
	s.nats = s.NATS().AwaitReady()
	s.Serve("projector", s.nats.URL)
	var args []string
	if len(bindings) > 0 {
		s.tokenFile = s.File("tokens.yaml", "")
		args = []string{"--config", s.File("config.yaml", fmt.Sprintf("access: {tokenFile: %q, bindings: [%s]}", s.tokenFile, strings.Join(bindings, ", ")))}
	}
	gateway, err := url.Parse(s.Serve("gateway", s.nats.URL, args...).AwaitReady().URL)
	require.NoError(t, err)
	s.relay = httputil.NewSingleHostReverseProxy(gateway)
	s.relay.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	proxy := httptest.NewServer(s)
	t.Cleanup(proxy.Close)
	s.proxy = &harness.Server{URL: proxy.URL}
	return s
}

// ServeHTTP is the proxy.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	// An HTTP/1 server closes a request's body once its answer begins, which would cut off a relay that is still reading it.
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
	s.mu.Lock()
	method := path.Base(r.URL.Path)
	standIn := s.standIns[method]
	s.calls[method]++
	s.mu.Unlock()
	if standIn == nil {
		standIn = s.relay.ServeHTTP
	}
	standIn(w, r)
}

func (s *site) browse(path string) *harness.Browser { return s.Browse(s.proxy, path) }

func (s *site) playDemo() { s.Play(s.nats.URL, "built-in") }

func (s *site) play(r *recording) { s.Play(s.nats.URL, s.File("facts.jsonl", r.lines.String())) }

// newToken returns once the gateway accepts the token.
func (s *site) newToken(subject string) string {
	token := strings.TrimSpace(s.Output("token", "new", subject, "--file", s.tokenFile))
	cluster.Eventually(s.t, "the token to work", func() error {
		if result := s.Run("whoami", "--token", token); !strings.Contains(result.Stdout, subject) {
			return errors.New(result.Stderr)
		}
		return nil
	})
	return token
}

func (s *site) editTokens(old, replacement string) {
	text, err := os.ReadFile(s.tokenFile)
	require.NoError(s.t, err)
	require.Contains(s.t, string(text), old)
	require.NoError(s.t, os.WriteFile(s.tokenFile, []byte(strings.Replace(string(text), old, replacement, 1)), 0o600))
}

// answer has the proxy answer a method itself, until undo is called.
func (s *site) answer(method string, standIn http.HandlerFunc) (undo func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.standIns[method] = standIn
	return func() { s.answer(method, nil) }
}

// stall holds a method's calls, and fails them when undo is called.
func (s *site) stall(method string) (undo func()) {
	released := make(chan struct{})
	restore := s.answer(method, func(w http.ResponseWriter, _ *http.Request) {
		<-released
		w.WriteHeader(http.StatusServiceUnavailable)
	})
	undo = sync.OnceFunc(func() {
		restore()
		close(released)
	})
	s.t.Cleanup(undo)
	return undo
}

func (s *site) callsOf(method string) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.calls[method]
}

func status(code int) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) }
}

// href returns the path that the first link to match a selector leads to.
func href(page *harness.Browser, selector string) string {
	page.Await(selector, ".")
	return strings.TrimPrefix(page.Eval(fmt.Sprintf("document.querySelector(%q).getAttribute('href')", selector)), ".")
}
