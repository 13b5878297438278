package notifier

import (
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/notifier/internal/receiver"
)

func TestAFailingSandboxBacksOffAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, refused, other := newPacer(0), fold.Key{ID: "refused"}, fold.Key{ID: "other"}
		for _, seconds := range []float64{0.5, 1, 2, 4, 8, 16, 30, 30} {
			p.observe(refused, 0, errors.New("no"))
			assert.InDelta(t, 1.1*seconds, time.Until(p.retryAt(refused)).Seconds(), 0.1*seconds)
		}
		assert.Zero(t, p.retryAt(other))

		began := time.Now()
		p.rest(t.Context())
		assert.Equal(t, downInterval, time.Since(began), "after so many failures in a row")
		p.observe(other, 0, nil)
		p.rest(t.Context())
		assert.Equal(t, downInterval, time.Since(began))

		p.observe(refused, 0, &receiver.RefusedError{Status: 429, RetryAfter: 2 * time.Minute})
		assert.Equal(t, 2*time.Minute, time.Until(p.retryAt(refused)))
	})
}

func TestASandboxThatFlapsGetsANoticeAMinute(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p, key, began := newPacer(3), fold.Key{ID: "x"}, time.Now()
		for range 5 {
			time.Sleep(time.Until(p.allowedAt(key)))
			p.spend(key)
		}
		assert.InDelta(t, 120, time.Since(began).Seconds(), 0.01)
	})
}
