package notifier

import (
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/freshness"
)

func TestADraftIsUsedOnlyForTheStatusThatItWasMadeOf(t *testing.T) {
	d, record := drafts{bytes: new(atomic.Int64)}, &store.Item{}
	bodyFor := func(s snapshot, revision uint64) string {
		d.keep(fold.Key{}, draft{of: record, revision: 1, body: []byte("body")})
		return string(d.take(fold.Key{}, s).bodyOf(&v1.Sandbox{Revision: revision}))
	}
	assert.Equal(t, "body", bodyFor(snapshot{cached: record}, 1))
	assert.Empty(t, bodyFor(snapshot{cached: &store.Item{}}, 1), "the record was written again")
	assert.Empty(t, bodyFor(snapshot{cached: record}, 2), "the store is ahead of the index")
	assert.Empty(t, bodyFor(snapshot{cached: record, flags: freshness.Flags{Recording: true}}, 1))
	assert.Zero(t, d.bytes.Load())
}
