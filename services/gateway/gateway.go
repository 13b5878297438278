// Package gateway answers clients from an in-memory index of the store, over gRPC and HTTP/JSON on one port.
// It holds no cluster credentials and no state of its own, so any number may run.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/cache"
	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/freshness"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const (
	// DefaultStaleAfter is how old the newest heartbeat may be before answers say that they are stale.
	DefaultStaleAfter = freshness.DefaultStaleAfter

	// GCPercent suits a process that runs only a gateway. Its heap is mostly encoded statuses, which cost
	// a collection nothing to scan, so it need not be left to double.
	GCPercent = 50

	shutdownTimeout = 5 * time.Second
)

// Access says who may call a gateway.
type Access = access.Config

// Config configures a gateway. Bus and Listener are required.
type Config struct {
	Bus      *bus.Bus
	Listener net.Listener
	Access   Access
	// Probes serves /healthz, /readyz and /metrics on the gateway's own port.
	Probes http.Handler
	// StaleAfter is DefaultStaleAfter when zero.
	StaleAfter time.Duration
	// DrainFor is how long it goes on serving once it is no longer ready, for load balancers to notice.
	DrainFor time.Duration

	Logger  *slog.Logger
	Metrics prometheus.Registerer
	Ready   func(bool)
}

type gateway struct {
	Config
	cache   *cache.Cache
	monitor *pipeline.Monitor

	draining atomic.Bool
	// closing is closed when streams must end, so that their clients resume on another replica.
	closing chan struct{}
}

// Run serves until ctx ends, and then drains.
func Run(ctx context.Context, config Config) error {
	config.Logger = service.Logger(config.Logger)
	config.StaleAfter = cmp.Or(config.StaleAfter, DefaultStaleAfter)
	config.Access.Limits = config.Access.Limits.WithDefaults()
	g := &gateway{Config: config, cache: cache.New(config.Bus.Store, config.Metrics, time.Now()), closing: make(chan struct{})}
	if err := g.Access.CheckExposure(g.Listener.Addr(), g.Logger); err != nil {
		return err
	}
	g.monitor = pipeline.NewMonitor(g.Bus, g.StaleAfter, g.cache.SetFreshness)

	// Answers stay current while it drains.
	background := context.WithoutCancel(ctx)
	failed := make(chan error, 3)
	defer service.Start(background, func(ctx context.Context) { failed <- g.monitor.Run(ctx) }).Stop()
	defer service.Start(background, func(ctx context.Context) {
		failed <- g.cache.Follow(ctx, g.Bus, g.monitor, g.Logger, g.reportReadiness)
	}).Stop()
	if g.Access.Authenticator != nil {
		defer service.Start(background, g.Access.Authenticator.Run).Stop()
	}

	server := g.server()
	go func() { failed <- g.serve(server) }()

	var err error
	select {
	case err = <-failed:
	case <-ctx.Done():
		g.draining.Store(true)
		g.reportReadiness()
		service.Sleep(background, g.DrainFor)
	}
	close(g.closing)
	shutdown, cancel := context.WithTimeout(background, shutdownTimeout)
	defer cancel()
	if server.Shutdown(shutdown) != nil {
		// Some client has stopped reading.
		err = errors.Join(err, server.Close())
	}
	return err
}

// ready stays true while NATS is unreachable: a stale answer that says so is better than none.
func (g *gateway) ready() bool { return g.cache.Loaded() && !g.draining.Load() }

func (g *gateway) reportReadiness() {
	if g.Ready != nil {
		g.Ready(g.ready())
	}
}
