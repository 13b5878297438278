package main

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
	"github.com/sandwatch/sandwatch/services/notifier"
)

const (
	blockedScene = "typo"
	noticeAfter  = 5 * time.Second
)

// notices blocks a fleet all at once. It times each signed webhook from when `after` has passed since its sandbox's facts were sent to the log.
func notices(ctx context.Context, r *run) ([]figure, error) {
	sandboxes := r.size(10_000, 100)
	before, blocking, err := r.workload.blockedFleet(sandboxes)
	if err != nil {
		return nil, err
	}
	s, err := r.newDeployment(ctx, storageOptions{})
	if err != nil {
		return nil, err
	}
	defer s.close()

	var late samples
	var dueAt sync.Map
	receiver := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, request *http.Request) {
		_, _ = io.Copy(io.Discard, request.Body)
		if due, first := dueAt.LoadAndDelete(request.Header.Get("ce-subject")); first {
			late.add(time.Since(due.(time.Time)))
		}
	}))
	defer receiver.Close()
	rule := config.NotifyRule{Name: "bench", Webhook: receiver.URL, After: new(duration.Value(noticeAfter)), SecretFile: filepath.Join(s.dir, "secret")}
	if err := errors.Join(os.WriteFile(rule.SecretFile, []byte("whsec_YmVuY2g="), 0o600), s.startProjector(ctx)); err != nil {
		return nil, err
	}
	s.sendHeartbeats(ctx)
	err = s.start(ctx, "notifier", func(ctx context.Context, ready func(bool)) error {
		return notifier.Run(ctx, notifier.Config{Bus: s.Bus, Rules: []config.NotifyRule{rule}, Logger: logger, Ready: ready})
	})
	if err != nil {
		return nil, err
	}
	publish := func(facts []*v1.Fact, sent func(*v1.Fact)) error {
		for batch := range slices.Chunk(facts, publishBatch) {
			for _, fact := range batch {
				sent(fact)
			}
			if _, errs := s.Log.AppendAll(ctx, batch); errs != nil {
				return errors.Join(errs...)
			}
		}
		return s.awaitFolded(ctx)
	}
	if err := errors.Join(publish(before, func(*v1.Fact) {}), s.awaitHeartbeat(ctx)); err != nil {
		return nil, err
	}

	err = publish(blocking, func(fact *v1.Fact) {
		// An informer dates a fact as it sends it.
		now := time.Now()
		fact.ObservedAt = timestamppb.New(now)
		dueAt.Store(fact.GetKey().GetNamespace()+"/"+fact.GetKey().GetId(), now.Add(noticeAfter))
	})
	if err != nil {
		return nil, err
	}
	took, err := r.timed("notices", func() error {
		return await(ctx, "every notice", func() (bool, error) { return late.count() == sandboxes, nil })
	})
	if err != nil {
		return nil, err
	}
	if late.millis(0.001) < 0 {
		return nil, errors.New("a notice left before its time")
	}
	const what = "webhook past `after`, 10,000 blocked at once"
	return []figure{
		{What: what + ", p99", Value: late.millis(99), Unit: "ms", AtMost: 2000},
		{What: what + ", median", Value: late.millis(50), Unit: "ms"},
		{What: "CPU for a notice, with NATS and the receiver", Value: took.cpuMicros(sandboxes), Unit: "µs"},
	}, nil
}

// awaitHeartbeat returns once the store has a heartbeat that is newer than its records.
func (s *deployment) awaitHeartbeat(ctx context.Context) error {
	bucket, err := s.Store.Active(ctx)
	if err != nil {
		return err
	}
	revision, err := bucket.Revision(ctx)
	if err != nil {
		return err
	}
	return await(ctx, "a heartbeat", func() (bool, error) {
		stored, err := bucket.Heartbeat(ctx, clusterName, nil)
		return stored.Revision > revision, err
	})
}

// blockedFleet returns the facts that make that many sandboxes, and then the one fact of each that blocks it.
func (w *workload) blockedFleet(sandboxes int) (before, blocking []*v1.Fact, err error) {
	scene, fleet := slices.Index(mix, blockedScene), fold.NewFleet()
	for step := range factsEach {
		fact := w.fact(scene, step)
		if fleet.Add(fact); !slices.ContainsFunc(fleet.Sandbox(fact.GetKey()).GetBlockers(), fold.Blocks) {
			continue
		}
		for i := range sandboxes {
			n := i*len(mix) + scene
			for earlier := range step {
				before = append(before, w.fact(n, earlier))
			}
			blocking = append(blocking, w.fact(n, step))
		}
		return before, blocking, nil
	}
	return nil, nil, errors.New("the recording's sandbox " + blockedScene + " is never blocked")
}
