// Package service has helpers for long-running services: background tasks, cancellable sleeps and logging of retries.
package service

import (
	"context"
	"log/slog"
	"sync"
	"time"
)

// Sleep waits for d, and reports false if ctx ended first.
func Sleep(ctx context.Context, d time.Duration) bool {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return false
	case <-timer.C:
		return true
	}
}

// WithGrace returns a context that ends d after ctx does, for work that should not be cut off by a shutdown.
func WithGrace(ctx context.Context, d time.Duration) (context.Context, context.CancelFunc) {
	lasting, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() { time.AfterFunc(d, cancel) })
	return lasting, func() { stop(); cancel() }
}

// Logger returns logger, or one that discards if it is nil.
func Logger(logger *slog.Logger) *slog.Logger {
	if logger == nil {
		return slog.New(slog.DiscardHandler)
	}
	return logger
}

// RetryLogger logs the failures of a retried operation at most once a minute, and logs its recovery.
type RetryLogger struct {
	Logger *slog.Logger
	// Action completes "cannot …".
	Action string

	mu       sync.Mutex
	loggedAt time.Time
}

// Observe takes the result of one attempt.
func (l *RetryLogger) Observe(ctx context.Context, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case ctx.Err() != nil:
	case err == nil && !l.loggedAt.IsZero():
		l.loggedAt = time.Time{}
		l.Logger.InfoContext(ctx, "can "+l.Action+" again")
	case err != nil && time.Since(l.loggedAt) > time.Minute:
		l.loggedAt = time.Now()
		l.Logger.WarnContext(ctx, "cannot "+l.Action+"; retrying", "error", err)
	}
}

// Task is a goroutine that can be stopped and waited for.
type Task struct {
	cancel context.CancelFunc
	done   chan struct{}
}

// Start runs work until ctx ends or Stop is called.
func Start(ctx context.Context, work func(context.Context)) *Task {
	ctx, cancel := context.WithCancel(ctx)
	task := &Task{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(task.done)
		work(ctx)
	}()
	return task
}

// Stop ends the task and waits for it. It does nothing to a nil task.
func (t *Task) Stop() {
	if t != nil {
		t.cancel()
		<-t.done
	}
}
