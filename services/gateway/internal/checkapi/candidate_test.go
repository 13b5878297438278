package checkapi

import (
	"testing"
	"testing/synctest"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/internal/auth"
)

func TestManifestsTakeTurnsToBeParsed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c := &Checker{Parses: NewParseBudget()}
		userOf := func(workspace string) *access.Caller {
			return &access.Caller{Identity: auth.Identity{Subject: workspace, Workspaces: map[string]auth.Role{workspace: auth.User}}}
		}
		parse := func(workspace, text string) error {
			_, err := c.candidateOf(t.Context(), userOf(workspace), &v1.CheckSandboxRequest{Manifest: text})
			return err
		}
		occupy := func(workspace string) (release func()) {
			release, err := c.Parses.Acquire(t.Context(), userOf(workspace), maxParsesPerCaller, parseWait)
			require.NoError(t, err)
			return release
		}
		const pod = "{apiVersion: v1, kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: alpine}]}}"

		release := occupy("noisy")
		assert.Equal(t, connect.CodeResourceExhausted, connect.CodeOf(parse("noisy", pod)))
		for range maxParses {
			assert.NoError(t, parse("quiet", pod), "one caller cannot take every turn")
			assert.Equal(t, connect.CodeInvalidArgument, connect.CodeOf(parse("quiet", "{")), "a bad manifest gives its turn back")
		}

		defer occupy("other")()
		assert.ErrorContains(t, parse("quiet", pod), "busy reading other manifests")
		time.AfterFunc(parseWait/2, release)
		assert.NoError(t, parse("quiet", pod), "it waits for its turn")
	})
}
