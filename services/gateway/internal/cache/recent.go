package cache

import (
	"cmp"
	"context"
	"slices"
	"time"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
)

// maxRecent and MaxMessageBytes bound what one call of Recent decodes.
const maxRecent = 64

// Recent returns the newest few sandboxes of a workspace that are live, or were deleted since then. If causes are given,
// each has a blocker with one of them; otherwise each has been ready.
func (c *Cache) Recent(ctx context.Context, caller *access.Caller, cluster, workspace string, since time.Time, causes ...string) ([]*v1.Sandbox, error) {
	f, err := newFilter(caller, &v1.Filter{Cluster: cluster, Workspace: workspace, IncludeDeleted: true})
	if err != nil {
		return nil, err
	}
	wanted := func(it *item) bool {
		if len(causes) == 0 {
			return it.readyAt != 0 && f.matches(it)
		}
		return it.causes != "" && f.matches(it) && slices.ContainsFunc(causes, it.hasCause)
	}
	var newest []*item
	fresh, err := c.read(func(x *index) {
		consider := func(it *item) {
			if !wanted(it) {
				return
			}
			if at, _ := slices.BinarySearchFunc(newest, it, func(a, b *item) int { return cmp.Compare(b.createdAt, a.createdAt) }); at < maxRecent {
				newest = slices.Insert(newest[:min(len(newest), maxRecent-1)], at, x.forAnswer(it))
			}
		}
		for it := range c.paced(x.candidates(f, false, nil)) {
			consider(it)
		}
		for it := range c.paced(x.deletedSince(since.Unix())) {
			consider(it)
		}
	})
	for sizeOf(newest) > MaxMessageBytes {
		newest = newest[:len(newest)-1]
	}
	if err == nil {
		newest, err = c.fetch(ctx, caller, newest, wanted)
	}
	if err != nil {
		return nil, err
	}
	var statuses []*v1.Sandbox
	for _, it := range newest {
		statuses = append(statuses, c.present(it, caller, fresh))
	}
	return statuses, nil
}
