package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/types/known/timestamppb"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/bus/wire"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// deletedSandboxes measures a gateway on a store of deleted sandboxes alone. There are enough of them that what
// it needs in any case, and the statuses that it keeps of the last few, are a small part of its memory.
func deletedSandboxes(ctx context.Context, r *run) ([]figure, error) {
	count := r.size(1_000_000, workspaces*fullPage)
	s, err := r.newDeployment(ctx, storageOptions{})
	if err != nil {
		return nil, err
	}
	defer s.close()
	if err := s.storeDeleted(ctx, r.workload, count, func(int, *v1.Sandbox, *storev1.Record) {}); err != nil {
		return nil, err
	}
	gateway, err := r.serve(ctx, s, count)
	if err != nil {
		return nil, err
	}
	defer gateway.stop()

	var gets, pages samples
	random := rand.New(rand.NewPCG(1, 1))
	for i := range r.size(1000, 200) {
		n := random.IntN(count)
		if err = gets.time(func() error { return gateway.get(ctx, n) }); err == nil && i%10 == 0 {
			err = pages.time(func() error { return gateway.list(ctx, n) })
		}
		if err != nil {
			return nil, err
		}
	}
	return []figure{
		{What: "gateway memory held for a deleted sandbox", Value: gateway.Held / float64(count), Unit: "B", AtMost: 256},
		{What: "gateway live heap for a deleted sandbox", Value: gateway.Live / float64(count), Unit: "B"},
		{What: fmt.Sprintf("gateway ready, %d deleted sandboxes", count), Value: gateway.ReadyIn.Seconds(), Unit: "s"},
		{What: "get of a deleted sandbox, from the store, p99", Value: gets.millis(99), Unit: "ms"},
		{What: "get of a deleted sandbox, from the store, median", Value: gets.millis(50), Unit: "ms"},
		{What: "a page of deleted sandboxes, from the store, median", Value: pages.millis(50), Unit: "ms"},
	}, nil
}

// storeDeleted writes copies of the recording's deleted sandbox straight into the store, with no evidence, which a gateway never keeps.
func (s *deployment) storeDeleted(ctx context.Context, w *workload, count int, edit func(n int, status *v1.Sandbox, record *storev1.Record)) error {
	bucket, err := s.Store.Active(ctx)
	if err != nil {
		return err
	}
	fleet := fold.NewFleet()
	for _, facts := range w.whole {
		for _, fact := range facts {
			fleet.Add(fact)
		}
	}
	recorded := slices.DeleteFunc(fleet.Sandboxes(), func(status *v1.Sandbox) bool { return status.GetPhase() != v1.Phase_PHASE_DELETED })
	if len(recorded) == 0 {
		return errors.New("the recording has no deleted sandbox")
	}
	status := recorded[0]
	status.Labels = maps.Clone(status.GetLabels())
	created, ended := status.GetCreatedAt().GetSeconds(), status.GetEndedAt().GetSeconds()

	var writes []store.Write
	for n := range count {
		status.Name, status.Workspace, status.Namespace = sandboxName(n), workspaceOf(n), workspaceOf(n)
		status.Id = status.GetWorkspace() + "--" + status.GetName()
		status.Labels[idLabel], status.Labels[nameLabel], status.Labels[workspaceLabel] = fmt.Sprintf("x%035d", n), status.GetName(), status.GetWorkspace()
		status.CreatedAt, status.EndedAt = &timestamppb.Timestamp{Seconds: created + int64(n)}, &timestamppb.Timestamp{Seconds: ended + int64(n)}
		record := &storev1.Record{Gone: true, LastPosition: uint64(n + 1)}
		edit(n, status, record)
		record.Status = wire.EncodeUnchecked(nil, status)
		writes = append(writes, store.Write{Item: store.Item{
			Key:    &v1.SandboxKey{Cluster: clusterName, Namespace: status.GetNamespace(), Id: status.GetId()},
			Record: record,
		}})
		if len(writes) < publishBatch && n < count-1 {
			continue
		}
		for _, result := range bucket.PutAll(ctx, writes) {
			if result.Err != nil {
				return result.Err
			}
		}
		writes = writes[:0]
	}
	return nil
}
