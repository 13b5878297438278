package faults_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// receiver takes the webhooks of one rule for each workspace, at /WORKSPACE.
type receiver struct {
	t *testing.T
	// link is the notifiers' way to it.
	link *harness.Proxy

	mu sync.Mutex
	// told has, by workspace, name and attempt, the notices that it has taken. Each id counts once.
	told    map[[3]string][]notice
	repeats int
}

type notice struct {
	id      string
	cleared bool
	// condition is a blocked notice's verdict and causes.
	condition string
}

func newReceiver(t *testing.T, env *harness.Env) *receiver {
	r := &receiver{t: t, told: map[[3]string][]notice{}}
	server := httptest.NewServer(r)
	t.Cleanup(server.Close)
	r.link = env.Proxy(server.Listener.Addr().String())
	return r
}

func (r *receiver) config(workspaces ...string) string {
	text := "notify:\n"
	for _, workspace := range workspaces {
		text += fmt.Sprintf("  - {name: %s, workspaces: [%[1]s], webhook: 'http://%s/%[1]s', after: 1s}\n", workspace, r.link.Address)
	}
	return text
}

func (r *receiver) ServeHTTP(_ http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	sandbox := &v1.Sandbox{}
	if err != nil || !assert.NoError(r.t, protojson.Unmarshal(body, sandbox)) {
		return
	}
	assert.Equal(r.t, "/"+sandbox.GetWorkspace(), request.URL.Path, "a rule heard of another workspace")
	assert.False(r.t, sandbox.GetStale())
	next := notice{id: request.Header.Get("ce-id"), cleared: strings.HasSuffix(request.Header.Get("ce-type"), ".cleared")}
	if !next.cleared {
		next.condition = fmt.Sprint(sandbox.GetVerdict(), sandbox.GetBlockers()[0].GetCauses())
	}

	r.mu.Lock()
	defer r.mu.Unlock()
	key := [3]string{sandbox.GetWorkspace(), sandbox.GetName(), sandbox.GetAttempt()}
	earlier := r.told[key]
	if slices.ContainsFunc(earlier, func(n notice) bool { return n.id == next.id }) {
		r.repeats++
		return
	}
	if len(earlier) == 0 {
		assert.False(r.t, next.cleared, "%v was cleared, and never told", key)
	} else if !next.cleared {
		assert.NotEqual(r.t, earlier[len(earlier)-1].condition, next.condition, "%v was told twice, under a new id", key)
	}
	// Whatever fails, it stays blocked.
	assert.False(r.t, next.cleared && sandbox.GetName() == canaryName, "the canary was cleared")
	r.told[key] = append(earlier, next)
}

// agree returns an error unless the sandboxes that it believes to be blocked are just those that are.
func (r *receiver) agree(sandboxes []*v1.Sandbox) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	blocked := map[[3]string]bool{}
	for _, sandbox := range sandboxes {
		key := [3]string{sandbox.GetWorkspace(), sandbox.GetName(), sandbox.GetAttempt()}
		if blocked[key] = sandbox.GetVerdict() > v1.Verdict_VERDICT_PROGRESSING; blocked[key] && len(r.told[key]) == 0 {
			return fmt.Errorf("%v is blocked, and was not told", key)
		}
	}
	for key, notices := range r.told {
		if notices[len(notices)-1].cleared == blocked[key] {
			return fmt.Errorf("%v has blocked=%t, and its notices are %v", key, blocked[key], notices)
		}
	}
	return nil
}

func (r *receiver) report() {
	r.mu.Lock()
	defer r.mu.Unlock()
	byWorkspace := map[string]int{}
	for key, notices := range r.told {
		byWorkspace[key[0]] += len(notices)
	}
	assert.Len(r.t, byWorkspace, 2, "a rule heard nothing")
	r.t.Logf("The receiver took these notices, by workspace: %v. %d came again under the same id.", byWorkspace, r.repeats)
}
