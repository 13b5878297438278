package main

import (
	"encoding/csv"
	"fmt"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const (
	defaultTrace = "../shared/corpus/waits.csv"
	traceCredit  = "data: Alibaba's cluster-trace-gpu-v2023 (Weng et al., USENIX ATC 2023)"
	// traceEpoch is the Unix time that stands for the trace's zero.
	traceEpoch = 1_700_000_000
)

// traceColumns are a pod's shape and then its times, in seconds.
var traceColumns = []string{"cpu_milli", "memory_mib", "num_gpu", "gpu_milli", "creation_time", "scheduled_time", "deletion_time"}

// tracedWait is one pod's wait for a node. It was abandoned unless it was scheduled.
type tracedWait struct {
	name             string
	shape            uint64
	created, seconds int64
	scheduled        bool
}

func readTrace(path string) ([]*tracedWait, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	lines, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(string(data), "\ufeff"))).ReadAll()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	var columns []int
	for _, name := range traceColumns {
		if len(lines) == 0 || !slices.Contains(lines[0], name) {
			return nil, fmt.Errorf("%s has no column %s; it must be UTF-8, with commas", path, name)
		}
		columns = append(columns, slices.Index(lines[0], name))
	}
	var waits []*tracedWait
	shapes := map[[4]string]uint64{}
	for n, line := range lines[1:] {
		shape := [4]string{line[columns[0]], line[columns[1]], line[columns[2]], line[columns[3]]}
		if shapes[shape] == 0 {
			shapes[shape] = uint64(len(shapes) + 1)
		}
		w, ended := &tracedWait{name: strconv.Itoa(n), shape: shapes[shape], scheduled: line[columns[5]] != ""}, line[columns[6]]
		if w.scheduled {
			ended = line[columns[5]]
		}
		from, fromErr := strconv.ParseFloat(line[columns[4]], 64)
		to, toErr := strconv.ParseFloat(ended, 64)
		if ordered := from >= 0 && to >= from && to <= math.MaxInt32; fromErr != nil || toErr != nil || !ordered {
			return nil, fmt.Errorf("%s, line %d: a wait cannot last from %q to %q", path, n+2, line[columns[4]], ended)
		}
		w.created, w.seconds = int64(from), int64(to)-int64(from)
		waits = append(waits, w)
	}
	return waits, nil
}

// recordAt returns what the store would hold of the pod at a time. The trace ends with the node, so the later steps take no time.
func (w *tracedWait) recordAt(now int64, position uint64) (fold.Key, *storev1.Record, *v1.Sandbox) {
	created, ended := &timestamppb.Timestamp{Seconds: traceEpoch + w.created}, &timestamppb.Timestamp{Seconds: traceEpoch + w.created + w.seconds}
	status := &v1.Sandbox{Cluster: clusterName, Workspace: "trace", CreatedAt: created, Steps: []*v1.Step{
		{Id: v1.StepRequest, State: v1.StepState_STEP_STATE_DONE, StartedAt: created, FinishedAt: created},
		{Id: v1.StepSchedule, State: v1.StepState_STEP_STATE_BLOCKED, StartedAt: created},
		{Id: v1.StepPull, State: v1.StepState_STEP_STATE_PENDING},
		{Id: v1.StepStart, State: v1.StepState_STEP_STATE_PENDING},
	}}
	switch {
	case now < w.created+w.seconds:
		status.Phase, status.Verdict = v1.Phase_PHASE_PROVISIONING, v1.Verdict_VERDICT_WAITING
		status.Blockers = []*v1.Blocker{{Step: v1.StepSchedule, Verdict: v1.Verdict_VERDICT_WAITING}}
	case w.scheduled:
		status.Phase, status.ReadyAt = v1.Phase_PHASE_READY, ended
		for _, step := range status.GetSteps()[1:] {
			step.State, step.FinishedAt = v1.StepState_STEP_STATE_DONE, ended
		}
	default:
		status.Phase, status.EndedAt = v1.Phase_PHASE_DELETED, ended
	}
	record := &storev1.Record{LastPosition: position, Likeness: &storev1.Likeness{Shape: w.shape}}
	return fold.Key{Cluster: clusterName, Namespace: "trace", ID: w.name}, record, status
}
