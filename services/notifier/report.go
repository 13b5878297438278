package notifier

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
)

const (
	lateAfter = 10 * time.Second
	// All replicas' reports share one message.
	maxWarnings     = 10
	maxWarningBytes = 600
)

// report keeps this replica's report in the bucket, where gateways read it for `sandwatch status`, and removes it at the end.
func (n *notifier) report(ctx context.Context) {
	bucket := n.Bus.Store.Notices()
	for more := true; more; more = service.Sleep(ctx, store.NotifierReportInterval) {
		report := &storev1.NotifierReport{SentAt: timestamppb.Now()}
		for _, rule := range n.rules {
			report.Rules = append(report.Rules, rule.Name)
			if warning := rule.measure(); warning != "" && len(report.GetWarnings()) < maxWarnings {
				report.Warnings = append(report.Warnings, observe.Cut("rule "+rule.Name+": "+warning, maxWarningBytes))
			}
		}
		// The rules log it if NATS takes no writes.
		_ = bucket.ChangeReports(ctx, func(reports map[string]*storev1.NotifierReport) {
			maps.DeleteFunc(reports, func(_ string, other *storev1.NotifierReport) bool {
				return !store.IsRunning(other) && slices.Equal(other.GetRules(), report.GetRules())
			})
			reports[n.replica] = report
		})
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	_ = bucket.ChangeReports(ctx, func(reports map[string]*storev1.NotifierReport) { delete(reports, n.replica) })
}

// measure sets the rule's gauges, and says what is wrong with its receiver, if anything.
func (r *rule) measure() (warning string) {
	owed, wait, health := r.ledger.owedCount(), r.tenants.takeLongestWait(), r.pacer.health()
	r.metrics.owed.Set(float64(owed))
	r.metrics.queueWait.Set(wait.Seconds())
	switch {
	case health.failure != nil:
		return fmt.Sprintf("failing for %s, with %d undelivered: %v", duration.Format(time.Since(health.failingSince)), owed, health.failure)
	case wait > lateAfter:
		return fmt.Sprintf("its receiver does not keep up, so notices leave %s late", duration.Format(wait))
	case health.slow:
		return fmt.Sprintf("its receiver is slow, and takes over %s to answer", slowAnswer)
	}
	return ""
}
