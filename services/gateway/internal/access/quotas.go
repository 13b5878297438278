package access

import (
	"math"
	"sync"
	"time"

	"connectrpc.com/connect"
	"github.com/hashicorp/golang-lru/v2/simplelru"
	"golang.org/x/time/rate"

	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/config"
)

// maxAllowances bounds memory. The caller who is forgotten first has been idle longest.
const maxAllowances = 1 << 16

// quotas counts what each subject uses.
type quotas struct {
	config.Limits
	mu      sync.Mutex
	streams map[string]int
	rates   *simplelru.LRU[allowance, *rate.Limiter]
}

// allowance is for one subject's calls of one kind.
type allowance struct{ subject, calls string }

func newQuotas(limits config.Limits) *quotas {
	rates, _ := simplelru.NewLRU[allowance, *rate.Limiter](maxAllowances, nil) // It fails only for a size below 1.
	return &quotas{Limits: limits, streams: map[string]int{}, rates: rates}
}

// openStream counts a stream until it is released.
func (q *quotas) openStream(subject string) (release func(), err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.streams[subject] >= q.StreamsPerCaller {
		return nil, rpcerror.Newf(connect.CodeResourceExhausted,
			"%q has reached the limit of %d open watches, waits and exports; close one, or ask an operator to raise limits.streamsPerCaller", subject, q.StreamsPerCaller)
	}
	q.streams[subject]++
	return func() {
		q.mu.Lock()
		defer q.mu.Unlock()
		if q.streams[subject]--; q.streams[subject] == 0 {
			delete(q.streams, subject)
		}
	}, nil
}

func (q *quotas) create(subject string) error { return q.spend(subject, "creates", q.CreatesPerMinute) }

func (q *quotas) check(subject string) error { return q.spend(subject, "checks", q.ChecksPerMinute) }

// spend lets a whole minute's allowance be used at once.
func (q *quotas) spend(subject, calls string, perMinute int) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	limiter, known := q.rates.Get(allowance{subject, calls})
	if !known {
		limiter = rate.NewLimiter(rate.Limit(perMinute)/60, perMinute)
		q.rates.Add(allowance{subject, calls}, limiter)
	}
	if limiter.Allow() {
		return nil
	}
	wait := time.Duration(math.Ceil((1-limiter.Tokens())/float64(limiter.Limit()))) * time.Second
	return rpcerror.Newf(connect.CodeResourceExhausted,
		"%q has reached the limit of %d %s a minute; try again in %s, or ask an operator to raise limits.%sPerMinute", subject, perMinute, calls, wait, calls)
}
