package cache

import (
	"context"

	"github.com/sandwatch/sandwatch/services/gateway/internal/pipeline"
	"github.com/sandwatch/sandwatch/services/internal/fold/abridge"
)

// abridgedTextBytes leaves room in one message for an example of every cause and verdict.
const abridgedTextBytes = 1 << 10

// addExamples gives each of a summary's groups its example's status. It reports false if one has left its group meanwhile.
// If they would not fit one message, the large ones are abridged.
func (c *Cache) addExamples(ctx context.Context, f *filter, groups []*causeGroup, fresh pipeline.Freshness) (complete bool, err error) {
	total := 0
	for _, group := range groups {
		total += group.example.size()
	}
	release, err := c.reserve(ctx, min(total, MaxMessageBytes), budgetTimeout)
	if err != nil {
		return false, err
	}
	// One at a time, so that a large one is held whole only for a moment.
	for _, group := range groups {
		found, err := c.fetch(ctx, f.caller, []*item{group.example}, func(now *item) bool {
			return f.matchesEvenIfDeleted(now) && now.mainCause() == group.example.mainCause()
		})
		if len(found) == 0 {
			release()
			return false, err
		}
		if group.shown = c.present(found[0], f.caller, fresh); total > MaxMessageBytes && found[0].size() > MaxMessageBytes/len(groups) {
			abridge.Example(group.shown, abridgedTextBytes)
		}
	}
	releaseOnceWritten(ctx, release)
	return true, nil
}
