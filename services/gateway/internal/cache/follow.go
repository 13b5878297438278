package cache

import (
	"context"
	"log/slog"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/bus/store"
)

// Follow keeps the cache a copy of the store, and calls loaded each time that a generation begins to serve.
// It returns when ctx ends, or with an error that retrying cannot help.
func (c *Cache) Follow(ctx context.Context, b *bus.Bus, monitor *pipeline.Monitor, logger *slog.Logger, loaded func()) error {
	newView := func(generation uint64) store.View {
		x := newIndex(b.Store.Bucket(generation))
		// Heartbeats that are read while it loads say nothing of the copy that serves meanwhile.
		var early []*storev1.Heartbeat
		serving, records := false, pipeline.NewRecords()
		return store.View{
			Apply: func(change store.Change) {
				switch c.apply(x, change); {
				case change.Item != nil:
					records.Observe(change.Item)
				case change.Heartbeat == nil:
				case serving:
					monitor.Stored(change.Heartbeat)
				default:
					early = append(early, change.Heartbeat)
				}
			},
			Serve: func(resumableFrom uint64) {
				x.resume.from = resumableFrom
				c.serve(x)
				monitor.SetRecords(records)
				monitor.Stored(early...)
				serving, early = true, nil
				loaded()
			},
		}
	}
	return b.Store.FollowWhileReadable(ctx, store.Follower{Logger: logger, Log: b.Log, NewView: newView, RolledBack: monitor.RolledBack})
}
