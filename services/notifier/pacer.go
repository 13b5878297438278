package notifier

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

const (
	firstBackoff  = 500 * time.Millisecond
	maxBackoff    = 30 * time.Second
	maxRetryAfter = 10 * time.Minute
	// After downAfter failures in a row a receiver counts as down, and gets one attempt each downInterval until it takes one.
	downAfter    = 8
	downInterval = 100 * time.Millisecond
	// slowAnswer is how long a receiver may take before it is reported, for slowMemory.
	slowAnswer = 3 * time.Second
	slowMemory = time.Minute
)

// pacer decides when a receiver may be sent to. It backs off for each sandbox, so that a notice which is always refused holds up no other.
type pacer struct {
	sandboxBurst int
	ticks        <-chan time.Time

	mu        sync.Mutex
	backoffs  map[fold.Key]backoff
	allowance map[fold.Key]*rate.Limiter
	inARow    int
	// up is closed when a receiver that was down takes a notice.
	up           chan struct{}
	lastError    error
	failingSince time.Time
	slowAt       time.Time
}

type backoff struct {
	delay   time.Duration
	retryAt time.Time
}

func newPacer(sandboxBurst int) *pacer {
	return &pacer{
		sandboxBurst: sandboxBurst, ticks: time.Tick(downInterval), up: make(chan struct{}),
		backoffs: map[fold.Key]backoff{}, allowance: map[fold.Key]*rate.Limiter{},
	}
}

// observe takes the result of one attempt.
func (p *pacer) observe(key fold.Key, took time.Duration, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := time.Now()
	if err == nil {
		if took > slowAnswer {
			p.slowAt = now
		}
		if p.inARow >= downAfter {
			close(p.up)
			p.up = make(chan struct{})
		}
		p.inARow = 0
		delete(p.backoffs, key)
		return
	}
	if len(p.backoffs) == 0 {
		p.failingSince = now
	}
	p.inARow, p.lastError = p.inARow+1, err
	delay := min(max(2*p.backoffs[key].delay, firstBackoff), maxBackoff)
	pause := wait.Jitter(delay, 0.2)
	if refusal, ok := errors.AsType[*receiver.RefusedError](err); ok {
		pause = max(pause, min(refusal.RetryAfter, maxRetryAfter))
	}
	p.backoffs[key] = backoff{delay, now.Add(pause)}
}

func (p *pacer) retryAt(key fold.Key) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.backoffs[key].retryAt
}

// settled ends a sandbox's back-off, when nothing is left to send: another replica may have delivered it.
func (p *pacer) settled(key fold.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.backoffs, key)
}

// rest holds a worker that has failed, while the receiver is down.
func (p *pacer) rest(ctx context.Context) {
	p.mu.Lock()
	down, up := p.inARow >= downAfter, p.up
	p.mu.Unlock()
	if down {
		select {
		case <-ctx.Done():
		case <-up:
		case <-p.ticks:
		}
	}
}

// allowedAt is when a sandbox may have its next new notice.
func (p *pacer) allowedAt(key fold.Key) time.Time {
	p.mu.Lock()
	defer p.mu.Unlock()
	if limiter := p.allowance[key]; limiter != nil {
		return time.Now().Add(time.Duration((1 - limiter.Tokens()) * float64(time.Minute)))
	}
	return time.Time{}
}

// spend counts a new notice against its sandbox's allowance.
func (p *pacer) spend(key fold.Key) {
	if p.sandboxBurst == 0 {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.allowance[key] == nil {
		p.allowance[key] = rate.NewLimiter(rate.Every(time.Minute), p.sandboxBurst)
	}
	p.allowance[key].Reserve()
}

func (p *pacer) forget(key fold.Key) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.allowance, key)
}

// health is how a receiver is doing.
type health struct {
	// failure is the newest, and nil unless some notice waits for a retry.
	failure      error
	failingSince time.Time
	slow         bool
}

func (p *pacer) health() health {
	p.mu.Lock()
	defer p.mu.Unlock()
	h := health{slow: time.Since(p.slowAt) < slowMemory}
	if len(p.backoffs) > 0 {
		h.failure, h.failingSince = p.lastError, p.failingSince
	}
	return h
}
