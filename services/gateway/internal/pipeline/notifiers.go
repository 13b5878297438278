package pipeline

import (
	"context"
	"maps"
	"slices"
	"strings"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
)

// notifierHealth describes the notifiers as one part. They are optional, so none is no fault unless one has died.
// A receiver that fails is only a warning: it is somebody else's, and every answer is still right.
func (m *Monitor) notifierHealth(ctx context.Context) []*v1.Part {
	byReplica, err := m.bus.Store.Notices().Reports(ctx)
	if err != nil || len(byReplica) == 0 {
		return nil
	}
	reports := slices.SortedFunc(maps.Values(byReplica), func(a, b *storev1.NotifierReport) int {
		return b.GetSentAt().AsTime().Compare(a.GetSentAt().AsTime())
	})
	part := &v1.Part{Name: "notifier", Healthy: store.IsRunning(reports[0]), LastSeenAt: reports[0].GetSentAt()}
	if !part.GetHealthy() {
		part.Detail = "it has stopped reporting, so no notices are sent"
		return []*v1.Part{part}
	}
	served, warnings := map[string]bool{}, map[string]string{}
	for _, report := range reports {
		for _, rule := range report.GetRules() {
			if store.IsRunning(report) {
				served[rule] = true
			} else if !served[rule] {
				warnings["rule "+rule] = "rule " + rule + ": its notifier has stopped reporting"
			}
		}
		for _, warning := range report.GetWarnings() {
			// Replicas word the same trouble with different figures.
			if rule, _, _ := strings.Cut(warning, ":"); store.IsRunning(report) && warnings[rule] == "" {
				warnings[rule] = warning
			}
		}
	}
	part.Detail = "serving the rules " + strings.Join(slices.Sorted(maps.Keys(served)), ", ")
	part.Warnings = slices.Sorted(maps.Values(warnings))
	return []*v1.Part{part}
}
