package notifier

import (
	"math"

	"github.com/hashicorp/golang-lru/v2/simplelru"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const (
	statusCacheBytes = 32 << 20
	// maxCachedStatus keeps a few large statuses from pushing out many others.
	maxCachedStatus = 8 << 10
)

// statusCache has the records, without their evidence, of the blocked sandboxes that were written last.
// It spares a burst of notices a read of the store for each. It is not safe for concurrent use.
type statusCache struct {
	items *simplelru.LRU[fold.Key, *store.Item]
	bytes int
}

func newStatusCache() *statusCache {
	c := &statusCache{}
	c.items, _ = simplelru.NewLRU(math.MaxInt, func(_ fold.Key, item *store.Item) { c.bytes -= len(item.Record.GetStatus()) }) // The size is valid.
	return c
}

// observe takes each write of a record.
func (c *statusCache) observe(key fold.Key, item *store.Item, blocked bool) {
	c.items.Remove(key)
	if status := item.Record.GetStatus(); blocked && len(status) <= maxCachedStatus {
		c.items.Add(key, &store.Item{Revision: item.Revision, Record: &storev1.Record{Status: status}})
		c.bytes += len(status)
	}
	for c.bytes > statusCacheBytes {
		c.items.RemoveOldest()
	}
}

// peek returns nil if the record must be read from the store. It changes nothing.
func (c *statusCache) peek(key fold.Key) *store.Item {
	item, _ := c.items.Peek(key)
	return item
}
