package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime"
	"runtime/debug"
	"runtime/pprof"
	"slices"
	"sync"
	"time"

	"github.com/sandwatch/sandwatch/services/internal/service"
)

const (
	waitLimit  = 10 * time.Minute
	pollPause  = 20 * time.Millisecond
	changeRate = 200 // a second
	mebibyte   = 1 << 20
)

// run is what the rows of one run share.
type run struct {
	scale                 float64
	binary, profiles, dir string
	trace                 string
	workload              *workload

	// servers are the NATS processes that are running.
	servers   []*child
	fleet     *deployment
	fleetCost cost
}

// size scales a count, and keeps it at or above least.
func (r *run) size(full, least int) int { return max(int(float64(full)*r.scale), least) }

// cost is what a piece of work took of the clock, and of the CPUs in this process and in NATS.
type cost struct{ wall, cpu time.Duration }

func (c cost) perSecond(count int) float64 { return float64(count) / c.wall.Seconds() }

func (c cost) cpuMicros(count int) float64 { return float64(c.cpu.Microseconds()) / float64(count) }

// timed runs work from a collected heap. With no name it is never profiled.
func (r *run) timed(name string, work func() error) (cost, error) {
	runtime.GC()
	if r.profiles != "" && name != "" {
		file, err := os.Create(filepath.Join(r.profiles, name+".pprof"))
		if err != nil {
			return cost{}, err
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return cost{}, err
		}
		defer pprof.StopCPUProfile()
	}
	began, cpu := time.Now(), r.cpuTime()
	err := work()
	took := cost{time.Since(began), r.cpuTime() - cpu}
	if err == nil && name != "" {
		err = r.profileHeap(name)
	}
	return took, err
}

// withBaseline measures a baseline before and after a figure, and takes the mean: a virtual machine's speed drifts.
func withBaseline(baseline, figure func() (cost, error)) (measured, against cost, err error) {
	var costs [3]cost
	for i, measure := range []func() (cost, error){baseline, figure, baseline} {
		if costs[i], err = measure(); err != nil {
			return cost{}, cost{}, err
		}
	}
	return costs[1], cost{(costs[0].wall + costs[2].wall) / 2, (costs[0].cpu + costs[2].cpu) / 2}, nil
}

func (r *run) cpuTime() time.Duration {
	used := cpuTime()
	for _, server := range r.servers {
		used += server.cpuTime()
	}
	return used
}

func (r *run) profileHeap(name string) error {
	if r.profiles == "" {
		return nil
	}
	file, err := os.Create(filepath.Join(r.profiles, name+".heap.pprof"))
	if err != nil {
		return err
	}
	return errors.Join(pprof.WriteHeapProfile(file), file.Close())
}

// pauseCollector keeps this process's garbage collections out of the latencies of another that it measures.
func pauseCollector() (resume func()) {
	runtime.GC()
	percent := debug.SetGCPercent(-1)
	return func() { debug.SetGCPercent(percent) }
}

func await(ctx context.Context, what string, holds func() (bool, error)) error {
	for deadline := time.Now().Add(waitLimit); time.Now().Before(deadline); {
		if done, err := holds(); done || err != nil {
			return err
		}
		if !service.Sleep(ctx, pollPause) {
			return context.Cause(ctx)
		}
	}
	return fmt.Errorf("gave up waiting for %s", what)
}

// paced starts each call on time whether or not the earlier ones have ended, so that a stall counts against all that it delays.
func paced(ctx context.Context, count int, perSecond float64, call func(int) error) error {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	var calls sync.WaitGroup
	began := time.Now()
	for i := range count {
		if !service.Sleep(ctx, time.Until(began.Add(time.Duration(float64(i)/perSecond*float64(time.Second))))) {
			break
		}
		calls.Go(func() {
			if err := call(i); err != nil {
				fail(err)
			}
		})
	}
	calls.Wait()
	return context.Cause(ctx)
}

// samples collects durations. It is safe for concurrent use.
type samples struct {
	mu   sync.Mutex
	list []time.Duration
}

func (s *samples) add(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.list = append(s.list, d)
}

func (s *samples) time(work func() error) error {
	began := time.Now()
	err := work()
	s.add(time.Since(began))
	return err
}

func (s *samples) count() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.list)
}

// millis returns a percentile, by nearest rank.
func (s *samples) millis(percentile float64) float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	slices.Sort(s.list)
	return s.list[int(math.Ceil(percentile*float64(len(s.list))/100))-1].Seconds() * 1000
}

var errEndedEarly = errors.New("it ended before the measurement did")
