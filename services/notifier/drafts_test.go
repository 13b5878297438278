package notifier

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/freshness"
)

func TestADraftIsUsedOnlyForTheStatusThatItWasMadeOf(t *testing.T) {
	d, record := drafts{bytes: new(atomic.Int64)}, &store.Item{}
	bodyFor := func(s snapshot, told *storev1.Notice) string {
		d.keep(fold.Key{}, draft{of: record, notice: &storev1.Notice{Status: []byte("status")}, body: []byte("body")})
		return string(d.take(fold.Key{}, told, s).body)
	}
	assert.Equal(t, "body", bodyFor(snapshot{cached: record}, nil))
	assert.Empty(t, bodyFor(snapshot{cached: &store.Item{}}, nil), "the record was written again")
	assert.Empty(t, bodyFor(snapshot{cached: record}, &storev1.Notice{}), "another replica has told something")
	assert.Empty(t, bodyFor(snapshot{cached: record, flags: freshness.Flags{Recording: true}}, nil))
	assert.Zero(t, d.bytes.Load())
}
