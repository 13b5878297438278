package gateway

import (
	"context"
	"errors"
	"path"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
)

// callMetrics is the interceptor that counts calls. It sees only methods that exist, so its labels are bounded.
type callMetrics struct {
	requests *prometheus.CounterVec
	duration *prometheus.HistogramVec
	streams  *prometheus.GaugeVec
}

func newCallMetrics(registerer prometheus.Registerer) callMetrics {
	factory := promauto.With(registerer)
	return callMetrics{
		requests: factory.NewCounterVec(prometheus.CounterOpts{
			Name: "sandwatch_gateway_requests_total", Help: "Calls that have ended, streams included.",
		}, []string{"method", "code"}),
		duration: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: "sandwatch_gateway_request_duration_seconds", Help: "Time to answer calls that are not streams or waits.",
			Buckets: prometheus.ExponentialBuckets(0.001, 4, 8),
		}, []string{"method"}),
		streams: factory.NewGaugeVec(prometheus.GaugeOpts{
			Name: "sandwatch_gateway_open_streams", Help: "Watches, waits and other streams that are open.",
		}, []string{"method"}),
	}
}

func (m callMetrics) WrapUnary(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, call connect.AnyRequest) (connect.AnyResponse, error) {
		method, start := path.Base(call.Spec().Procedure), time.Now()
		if access.StaysOpen(call.Spec()) {
			// How long a wait takes says nothing of the gateway's speed.
			open := m.streams.WithLabelValues(method)
			open.Inc()
			defer open.Dec()
		} else {
			defer func() { m.duration.WithLabelValues(method).Observe(time.Since(start).Seconds()) }()
		}
		response, err := next(ctx, call)
		m.requests.WithLabelValues(method, codeLabel(ctx, err)).Inc()
		return response, err
	}
}

func (m callMetrics) WrapStreamingHandler(next connect.StreamingHandlerFunc) connect.StreamingHandlerFunc {
	return func(ctx context.Context, conn connect.StreamingHandlerConn) error {
		method := path.Base(conn.Spec().Procedure)
		open := m.streams.WithLabelValues(method)
		open.Inc()
		defer open.Dec()
		err := next(ctx, conn)
		m.requests.WithLabelValues(method, codeLabel(ctx, err)).Inc()
		return err
	}
}

func (callMetrics) WrapStreamingClient(next connect.StreamingClientFunc) connect.StreamingClientFunc {
	return next
}

// codeLabel does not count a caller's leaving, which is how every watch ends, as a failure of the gateway's.
func codeLabel(ctx context.Context, err error) string {
	switch {
	case err == nil:
		return "ok"
	case errors.Is(ctx.Err(), context.DeadlineExceeded):
		return connect.CodeDeadlineExceeded.String()
	case ctx.Err() != nil:
		return connect.CodeCanceled.String()
	}
	return connect.CodeOf(err).String()
}
