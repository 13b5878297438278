package notifier

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

type metrics struct {
	delivered, failures, dropped *prometheus.CounterVec
	owed, queueWait              *prometheus.GaugeVec
	sendSeconds                  *prometheus.HistogramVec
}

func newMetrics(registerer prometheus.Registerer) *metrics {
	const prefix = "sandwatch_notifier_"
	factory := promauto.With(registerer)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: prefix + name, Help: help}, append([]string{"rule"}, labels...))
	}
	gauge := func(name, help string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: prefix + name, Help: help}, []string{"rule"})
	}
	return &metrics{
		delivered: counter("delivered_total", "Notices that a receiver took from this notifier.", "type"),
		failures:  counter("failures_total", "Attempts that a receiver refused or did not answer."),
		dropped:   counter("dropped_total", "Notices that were given up after a day of attempts."),
		owed:      gauge("undelivered_notices", "Notices that a receiver has yet to take. Every replica reports them all."),
		queueWait: gauge("queue_wait_seconds", "The longest that a sandbox has lately waited for its turn."),
		sendSeconds: factory.NewHistogramVec(prometheus.HistogramOpts{
			Name: prefix + "send_seconds", Help: "How long a receiver took to answer.",
		}, []string{"rule"}),
	}
}

type ruleMetrics struct {
	blocked, cleared, repeated, failures, dropped prometheus.Counter
	owed, queueWait                               prometheus.Gauge
	sendSeconds                                   prometheus.Observer
}

func (m *metrics) forRule(name string) ruleMetrics {
	return ruleMetrics{
		blocked: m.delivered.WithLabelValues(name, "blocked"), cleared: m.delivered.WithLabelValues(name, "cleared"),
		repeated: m.delivered.WithLabelValues(name, "repeated"), failures: m.failures.WithLabelValues(name), dropped: m.dropped.WithLabelValues(name),
		owed: m.owed.WithLabelValues(name), queueWait: m.queueWait.WithLabelValues(name), sendSeconds: m.sendSeconds.WithLabelValues(name),
	}
}

func (m ruleMetrics) observe(notice receiver.Notice, took time.Duration, err error) {
	switch m.sendSeconds.Observe(took.Seconds()); {
	case err != nil:
		m.failures.Inc()
	case notice.Repeat:
		m.repeated.Inc()
	case notice.Cleared:
		m.cleared.Inc()
	default:
		m.blocked.Inc()
	}
}
