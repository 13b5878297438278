package estimate

const (
	maxPerTenant = 2048
	// MaxEntries is for all workspaces together, besides what the smaller tiers keep of the quiet ones.
	MaxEntries = 8 * maxPerTenant
)

// limits are in entries. Those have one size, so they bound an index in bytes too.
type limits struct{ perTenant, inAll int }

// tierLimits make the busiest give way first: 8 workspaces can fill the first tier, but it takes 32 to fill the next, and 128 the last.
//
// Evicting from whichever workspace has the most would make replicas differ. When a quiet one's records expired,
// a new replica would give their places to entries that an old one had dropped.
var tierLimits = [...]limits{{maxPerTenant, MaxEntries}, {256, 32 * 256}, {32, 128 * 32}}

// tier holds the entries with the highest positions: so many for each workspace of a cluster, and so many in all.
type tier struct {
	limits
	all      entries
	byTenant lists
}

// add returns the entry that must be removed to make room, if any. It can be the new one.
func (t *tier) add(e *entry) (displaced *entry) {
	t.all.insert(e, byPosition)
	t.byTenant.insert(e.tenant, e, byPosition)
	if own := t.byTenant.get(e.tenant); len(own) > t.perTenant {
		return own[0]
	}
	if len(t.all.sorted) > t.inAll {
		return t.all.sorted[0]
	}
	return nil
}

func (t *tier) remove(e *entry) {
	t.all.remove(e, byPosition)
	t.byTenant.remove(e.tenant, e, byPosition)
}
