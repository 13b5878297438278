package page_test

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sandwatch/sandwatch/e2e/harness"
)

func TestThePageKeepsATokenToItsOwnPath(t *testing.T) {
	s := newSite(t, "{subject: ana, role: operator}", "{subject: ben, role: operator}", "{subject: root, role: operator}")
	ana, ben, root := s.newToken("ana"), s.newToken("ben"), s.newToken("root")

	// One gateway is behind every path, so a token that strayed would work, and show its user's name.
	var mu sync.Mutex
	sent := map[string]map[string]bool{}
	mux := http.NewServeMux()
	for _, path := range []string{"/", "/a/", "/b/"} {
		sent[path] = map[string]bool{}
		mux.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
				mu.Lock()
				sent[path][token] = true
				mu.Unlock()
			}
			http.StripPrefix(strings.TrimSuffix(path, "/"), s).ServeHTTP(w, r)
		})
	}
	front := httptest.NewServer(mux)
	t.Cleanup(front.Close)
	page := s.Browse(&harness.Server{URL: front.URL}, "/")
	opensAs := func(path, want string) {
		page.Visit(path)
		page.Await("#account, .sign-in h1", want)
	}

	for _, storage := range []string{"sessionStorage", "localStorage"} {
		t.Run("an earlier release's token in "+storage+" is the root's", func(t *testing.T) {
			page.For(t).Eval(fmt.Sprintf("(sessionStorage.clear(), %s.setItem('sandwatch.token', %q))", storage, root))
			opensAs("/a/", "Sign in")
			opensAs("/", "^root")
		})
	}
	t.Run("each path has its own sign-in", func(t *testing.T) {
		page.For(t).Visit("/a/")
		page.Click("[type=checkbox]")
		signIn(page, ana)
		page.Await("#account", "^ana")

		other := page.NewWindow("/b/")
		signIn(other, ben)
		other.Await("#account", "^ben")
		opensAs("/b/", "^ben")
		opensAs("/a/", "^ana")

		other.Click("#sign-out")
		other.Await("h1", "Sign in")
		opensAs("/b/", "Sign in")
		opensAs("/a/", "^ana")
		opensAs("/", "^root")
	})

	mu.Lock()
	defer mu.Unlock()
	for path, token := range map[string]string{"/": root, "/a/": ana, "/b/": ben} {
		assert.Equal(t, []string{token}, slices.Collect(maps.Keys(sent[path])), "the tokens sent to %s", path)
	}
}
