package diagnose

import (
	"cmp"
	"slices"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// OtherPoolCauses are those for which a node that is not meant for a pod refuses it.
var OtherPoolCauses = []string{CauseUntoleratedTaint, CauseNodeSelector, CauseNodeUnschedulable}

// MainCause returns the one code under which a blocker is counted.
//
// In a cluster of several pools, most nodes refuse a pod only because they are not meant for it. So the cause is
// what stopped it on the nodes that it may use, if there are any, and then whatever ruled out the most nodes.
func MainCause(blocker *v1.Blocker) string {
	if len(blocker.GetCauses()) == 0 {
		return CauseUnknown
	}
	relevance := func(cause *v1.Cause) int {
		if slices.Contains(OtherPoolCauses, cause.GetCode()) {
			return 0
		}
		return 1
	}
	return slices.MaxFunc(blocker.GetCauses(), func(a, b *v1.Cause) int {
		return cmp.Or(cmp.Compare(relevance(a), relevance(b)), cmp.Compare(a.GetNodes(), b.GetNodes()))
	}).GetCode()
}

// HasCause reports whether a blocker has any of the causes.
func HasCause(b *v1.Blocker, codes ...string) bool {
	return slices.ContainsFunc(b.GetCauses(), func(c *v1.Cause) bool { return slices.Contains(codes, c.GetCode()) })
}

// RoomCauses are those of a node that is short of a resource.
var RoomCauses = []string{
	CauseInsufficientCPU, CauseInsufficientMemory, CauseInsufficientGPU,
	CauseInsufficientStorage, CauseInsufficientResource, CauseTooManyPods,
}

// LacksRoom reports whether the scheduler found any node short of a resource.
func LacksRoom(b *v1.Blocker) bool { return HasCause(b, RoomCauses...) }

// HasOnlyCauses reports whether a blocker has none but these causes.
func HasOnlyCauses(b *v1.Blocker, codes ...string) bool {
	return !slices.ContainsFunc(b.GetCauses(), func(c *v1.Cause) bool { return !slices.Contains(codes, c.GetCode()) })
}
