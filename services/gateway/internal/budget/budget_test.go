package budget

import (
	"errors"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/internal/auth"
)

func viewerOf(workspace string) *access.Caller {
	return &access.Caller{Identity: auth.Identity{Subject: workspace, Workspaces: map[string]auth.Role{workspace: auth.Viewer}}}
}

func TestATenantGetsNoLargerShareByHavingMoreSubjects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const total, perCaller, each = 32, 4, 2
		b := New(total, perCaller, func() error { return errors.New("busy") })
		var releases []func()
		for n := range total / each {
			member := viewerOf("noisy")
			member.Subject = fmt.Sprint("member-", n)
			if release, err := b.Acquire(t.Context(), member, each, time.Second); err == nil {
				releases = append(releases, release)
			}
		}
		assert.Len(t, releases, 3)

		release, err := b.Acquire(t.Context(), viewerOf("quiet"), perCaller, time.Second)
		require.NoError(t, err)

		for _, release := range append(releases, release) {
			release()
		}
		assert.True(t, b.total.TryAcquire(total))
		assert.Empty(t, b.callers.byKey)
		assert.Empty(t, b.tenants.byKey)
	})
}
