package notifier_test

import (
	"fmt"
	"net/http"
	"os"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/bus/eventlog"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/notifier"
	"github.com/sandwatch/sandwatch/services/projector"
)

func TestARestartOrARebuildSendsNothingAgainAndARenamedRuleKeepsItsIDs(t *testing.T) {
	r, to := newRig(t), newHook(t)
	running := r.notifier(to.rule("platform", shortWait))
	s := r.stuck("team", "x")
	to.await("x", noMemory)

	_, err := projector.Rebuild(t.Context(), r.Bus, nil)
	require.NoError(t, err)
	r.settle(to)
	running.Stop()
	running = r.notifier(to.rule("platform", shortWait))
	r.settle(to)
	assert.Len(t, to.about("x"), 1)

	running.Stop()
	r.notifier(to.rule("renamed", shortWait))
	eventually(t, func(c *assert.CollectT) { assert.Len(c, to.about("x"), 2) })
	s.pod.Ready()
	r.publish(s.Story)
	to.await("x", noMemory, "cleared")
}

func TestARuleThatIsNarrowedHearsNoMoreOfWhatItOwed(t *testing.T) {
	r, to := newRig(t), newHook(t)
	to.status.Store(http.StatusBadGateway)
	running := r.notifier(to.rule("platform", shortWait))
	r.stuck("other", "x")
	eventually(t, func(c *assert.CollectT) { assert.NotEmpty(c, to.about("x")) })
	running.Stop()

	to.status.Store(0)
	running = r.notifier(to.rule("platform", shortWait, "team"))
	r.settle(to)
	to.await("x")

	// It is still owed to a replica that has the old rule, as one does during a rolling update.
	r.notifier(to.rule("platform", shortWait))
	to.await("x", noMemory)
	assert.Equal(t, 2.0, running.metric("delivered_total", "platform"), "only the marker's")
}

func TestWhatWasToldOutlivesAWipeOfNATS(t *testing.T) {
	t.Parallel()
	server, to := bustest.StartRestorable(t), newHook(t)
	r := rigOn(t, server.Bus)
	r.notifier(to.rule("platform", shortWait))
	stays := r.stuck("team", "stays")
	r.stuck("team", "goes")
	to.await("goes", noMemory)
	to.await("stays", noMemory)
	stays.pod.Unschedulable(noCPU)
	r.publish(stays.Story)
	to.await("stays", noMemory, "blocked insufficient_cpu")

	r.comparing.Store(true)
	server.WhileStopped(func(dir string) { require.NoError(t, os.RemoveAll(dir)) })
	r.published[stays.Story] = 0
	r.publish(stays.Story)
	r.comparing.Store(false)

	to.await("goes", noMemory, "cleared")
	r.settle(to)
	stays.pod.Ready()
	r.publish(stays.Story)
	to.await("stays", noMemory, "blocked insufficient_cpu", "cleared")
}

func TestItWorksWithTheShippedPermissionsInAnAccountThatDemandsSizes(t *testing.T) {
	t.Parallel()
	shipped, err := os.ReadFile("../../deploy/nats/permissions.conf")
	require.NoError(t, err)
	url := bustest.Serve(t, fmt.Sprintf("accounts { sandwatch {\njetstream {max_bytes_required: true, max_file: 100MB}\n%s}}", bustest.Users(string(shipped))))
	as := func(user string) *bus.Bus {
		return bustest.Dial(t, url, nats.UserInfo(user, bustest.Password), bus.Inbox(user))
	}
	projecting, own, to := projector.Config{Bus: as("projector"), Log: eventlog.Settings{MaxBytes: 30 << 20}}, as("notifier"), newHook(t)
	require.NoError(t, projector.Prepare(t.Context(), projecting))
	r := rigWith(t, as("informer"), projecting)
	r.notifierWith(notifier.Config{Bus: own, Rules: []config.NotifyRule{to.rule("platform", shortWait)}})

	r.settle(to)
	_, err = projector.Rebuild(t.Context(), projecting.Bus, nil)
	require.NoError(t, err)
	r.settle(to)

	assert.NoError(t, own.Conn.LastError())
}
