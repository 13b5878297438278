package notifier_test

import (
	"context"
	"errors"
	"net"
	"sync/atomic"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
	"github.com/sandwatch/sandwatch/services/notifier"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

// link is one client's way to a server, which can be cut.
type link struct {
	nats.InProcessConnProvider
	cut atomic.Bool
}

func (l *link) InProcessConn() (net.Conn, error) {
	if l.cut.Load() {
		return nil, errors.New("the link is cut")
	}
	return l.InProcessConnProvider.InProcessConn()
}

func (r *rig) sendingTo(to receiver.Receiver, b *bus.Bus) *service.Task {
	return r.run(func(ctx context.Context) {
		rules := []config.NotifyRule{{Name: "on-call", After: new(duration.Value(shortWait))}}
		assert.NoError(r.t, notifier.RunWith(ctx, notifier.Config{Bus: b, Rules: rules}, []receiver.Receiver{to}))
	})
}

func TestAReplicaThatWasCutOffResolvesWhatItWentOnRepeating(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(stuck){
		"it recovers":          func(s stuck) { s.pod.Ready() },
		"it goes":              func(s stuck) { s.pod.Delete() },
		"it has another cause": func(s stuck) { s.pod.Unschedulable(noCPU) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server, fromCutOff, fromOther := bustest.StartRestorable(t), make(forgetful, 1000), make(forgetful, 1000)
			r, way := rigOn(t, server.Bus), &link{InProcessConnProvider: server}
			own, err := bus.Connect(bus.Config{Options: []nats.Option{nats.InProcessServer(way)}})
			require.NoError(t, err)
			t.Cleanup(own.Close)
			r.sendingTo(fromCutOff, own)
			s := r.stuck("team", "x")
			for !next(t, fromCutOff).Repeat {
			}

			way.cut.Store(true)
			require.NoError(t, own.Conn.ForceReconnect())
			other := r.sendingTo(fromOther, r.Bus)
			change(s)
			r.publish(s.Story)
			for next(t, fromOther).Previous == nil {
			}
			other.Stop()
			for len(fromCutOff) > 0 {
				<-fromCutOff
			}
			outdated := next(t, fromCutOff)

			way.cut.Store(false)
			var last receiver.Notice
			eventually(t, func(c *assert.CollectT) {
				require.NotEmpty(c, fromCutOff)
				last = <-fromCutOff
				require.NotNil(c, last.Previous)
			})
			assert.Equal(t, "insufficient_memory", receiver.WorstBlocker(last.Previous).GetCauses()[0].GetCode())
			assert.True(t, last.Cleared || last.ID != outdated.ID)
		})
	}
}
