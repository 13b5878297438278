package cache

import (
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/auth"
)

// pageInfo counts a whole list, to place the page of a size that follows after. The caller holds the read lock.
func (c *Cache) pageInfo(x *index, f *filter, after *identity, size int, revision uint64) *v1.PageInfo {
	info := &v1.PageInfo{}
	// A ring of the last sandboxes before this page: those of the previous page, and the one that it follows.
	before := make([]identity, size+1)
	for it := range c.paced(x.candidates(f, f.wantsDeleted(), nil)) {
		if !f.matches(it) {
			continue
		}
		info.Total++
		if after != nil && compareListOrder(&it.identity, after) <= 0 {
			before[int(info.GetOffset())%len(before)] = it.identity
			info.Offset++
		}
	}
	if offset := int(info.GetOffset()); offset > size {
		info.PreviousPageToken = pageToken(&before[offset%len(before)], revision)
	}
	return info
}

// lacksWorkspace reports whether a filter names a workspace that its caller cannot know of.
// One that is forbidden looks like one that does not exist.
func (x *index) lacksWorkspace(f *filter) bool {
	workspace := f.GetWorkspace()
	if _, bound := f.caller.Workspaces[workspace]; workspace == "" || bound && workspace != auth.AllWorkspaces {
		return false
	}
	for range x.candidates(&filter{workspaces: []string{workspace}}, true, nil) {
		return !f.caller.MayView(workspace)
	}
	return true
}
