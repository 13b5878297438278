package notifier_test

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/projector"
)

func TestADeadReceiverOrABusyWorkspaceLeavesRoomForTheOthers(t *testing.T) {
	t.Parallel()
	// The bucket gets a quarter of the log's size, half of that is for what is owed, and eight rules share it.
	const logBytes, rules, sandboxes = 4 << 20, 8, 60
	const part = logBytes / 4 / 2 / rules
	b := bustest.Dial(t, bustest.Serve(t, "no_auth_user: u\naccounts { sandwatch {\njetstream {max_bytes_required: true, max_file: 100MB}\nusers: [{user: u, password: p}]\n}}"))
	projecting := projector.Config{Bus: b, Log: eventlog.Settings{MaxBytes: logBytes}}
	require.NoError(t, projector.Prepare(t.Context(), projecting))
	r, dead, alive := rigWith(t, b, projecting), newHook(t), newHook(t)
	dead.status.Store(http.StatusServiceUnavailable)
	all := append(dead.idleRules(rules-2), dead.rule("dead", shortWait), alive.rule("alive", shortWait))
	r.notifier(all...)

	for i := range sandboxes {
		r.stuck("busy", fmt.Sprint("x", i))
	}
	for i := range sandboxes {
		alive.await(fmt.Sprint("x", i), noMemory)
	}
	r.stuck("team", "quiet")
	eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, dead.about("quiet")) })
	owed, bytes := 0, 0
	for stored, err := range r.Store.Notices().Scan(t.Context(), "webhook-dead") {
		require.NoError(t, err)
		owed, bytes = owed+1, bytes+proto.Size(stored.Notice)
	}
	assert.Less(t, owed, sandboxes/2)
	assert.Less(t, bytes, part/2)

	dead.status.Store(0)
	for i := range sandboxes {
		dead.await(fmt.Sprint("x", i), noMemory)
	}
}

// idleRules are for a workspace that has no sandbox.
func (h *hook) idleRules(count int) (rules []config.NotifyRule) {
	for i := range count {
		rules = append(rules, h.rule(fmt.Sprint("idle-", i), shortWait, "empty"))
	}
	return rules
}
