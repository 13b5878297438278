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

// maxCreators bounds memory. The caller who is forgotten first has been idle longest.
const maxCreators = 1 << 16

// quotas counts what each subject uses.
type quotas struct {
	config.Limits
	mu      sync.Mutex
	streams map[string]int
	creates *simplelru.LRU[string, *rate.Limiter]
}

func newQuotas(limits config.Limits) *quotas {
	creates, _ := simplelru.NewLRU[string, *rate.Limiter](maxCreators, nil) // It fails only for a size below 1.
	return &quotas{Limits: limits, streams: map[string]int{}, creates: creates}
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

// create lets a whole minute's allowance be used at once.
func (q *quotas) create(subject string) error {
	q.mu.Lock()
	defer q.mu.Unlock()
	limiter, known := q.creates.Get(subject)
	if !known {
		limiter = rate.NewLimiter(rate.Limit(q.CreatesPerMinute)/60, q.CreatesPerMinute)
		q.creates.Add(subject, limiter)
	}
	if limiter.Allow() {
		return nil
	}
	wait := time.Duration(math.Ceil((1-limiter.Tokens())/float64(limiter.Limit()))) * time.Second
	return rpcerror.Newf(connect.CodeResourceExhausted,
		"%q has reached the limit of %d creates a minute; try again in %s, or ask an operator to raise limits.createsPerMinute", subject, q.CreatesPerMinute, wait)
}
