package main

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

const (
	reportNodes  = 5000
	reportImages = 1000
	waitsEach    = 2
)

// dayReport times a report on a day in which every sandbox waited twice, and then started. The log is empty, so it cannot be read.
// The index's size is what the gateway takes beyond one whose records have no waits or starts.
func dayReport(ctx context.Context, r *run) ([]figure, error) {
	count, end := r.fleetSize(), time.Now().Add(-time.Hour)
	serve := func(withWaits bool) (*servedFleet, func(), error) {
		s, err := r.newDeployment(ctx, storageOptions{})
		if err != nil {
			return nil, nil, err
		}
		var gateway *servedFleet
		if err = s.storeDeleted(ctx, r.workload, count, func(n int, status *v1.Sandbox, record *storev1.Record) {
			liveThrough(n, end.Add(-time.Duration(n+1)*(23*time.Hour/time.Duration(count))-time.Hour), status, record)
			if !withWaits {
				record.Waits, record.FirstStart = nil, nil
			}
		}); err == nil {
			gateway, err = r.serve(ctx, s, count)
		}
		if err != nil {
			s.close()
			return nil, nil, err
		}
		return gateway, func() { gateway.stop(); s.close() }, nil
	}
	bare, stop, err := serve(false)
	if err != nil {
		return nil, err
	}
	stop()
	gateway, stop, err := serve(true)
	if err != nil {
		return nil, err
	}
	defer stop()

	var figures []figure
	for _, by := range []string{"cause", "node"} {
		var times samples
		for range 10 {
			if err := times.time(func() error {
				report, err := gateway.Report(ctx, &v1.GetReportRequest{Until: timestamppb.New(end), By: by})
				if waited, ready := report.GetTotal().GetRecovered(), len(report.GetTimeToReady()); err == nil && (int(waited) != count || ready == 0) {
					err = fmt.Errorf("the report counts %d of %d sandboxes", waited, count)
				}
				return err
			}); err != nil {
				return nil, err
			}
		}
		figures = append(figures, figure{What: fmt.Sprintf("a day's report by %s, %d sandboxes, the slowest of 10", by, count), Value: times.millis(100), Unit: "ms", AtMost: 1000})
	}
	return append(figures,
		figure{What: "the report's index, live heap for a sandbox", Value: (gateway.Live - bare.Live) / float64(count), Unit: "B"},
		figure{What: "the report's index, memory held for a sandbox", Value: (gateway.Held - bare.Held) / float64(count), Unit: "B", AtMost: 256},
	), nil
}

// liveThrough gives the nth sandbox its waits, its start and its end, within an hour.
func liveThrough(n int, createdAt time.Time, status *v1.Sandbox, record *storev1.Record) {
	causes := []string{diagnose.CauseInsufficientCPU, diagnose.CauseInsufficientGPU, diagnose.CauseImageUnauthorized, diagnose.CauseCrashLoop, diagnose.CauseProbeFailing}
	node, at := fmt.Sprint("gke-sandboxes-pool-1-", n%reportNodes), createdAt.Unix()
	status.Image = fmt.Sprintf("registry.example/agents/task-%d:1", n%reportImages)
	for i := range waitsEach {
		wait := &storev1.Wait{
			Cause: causes[(n/7+i)%len(causes)], Since: at, Until: at + 1 + int64(n%601),
			Outcome: storev1.WaitOutcome_WAIT_OUTCOME_RECOVERED, Image: status.GetImage(), Node: node,
		}
		record.Waits, at = append(record.Waits, wait), wait.GetUntil()
	}
	record.FirstStart = &storev1.FirstStart{Node: node, StepMillis: []uint32{0, uint32(n%601) * 1000, uint32(n % 9001), 1000}}
	status.CreatedAt, status.NeverReady = &timestamppb.Timestamp{Seconds: createdAt.Unix()}, false
	status.ReadyAt, status.EndedAt = &timestamppb.Timestamp{Seconds: at + 1}, &timestamppb.Timestamp{Seconds: at + 600}
}
