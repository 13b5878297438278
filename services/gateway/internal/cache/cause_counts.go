package cache

import (
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// causeCounts counts the sandboxes that Filter.cause lists. Its keys are whole sets of causes, of which there are few.
type causeCounts map[string]int32

func (c causeCounts) add(it *item) {
	if it.causes != "" && !it.deleted() {
		c[it.causes]++
	}
}

// addTo sets each group's AnyCauseCount.
func (c causeCounts) addTo(groups []*v1.CauseGroup) {
	byCause := map[string]int32{}
	for causes, count := range c {
		for cause := range strings.FieldsSeq(causes) {
			byCause[cause] += count
		}
	}
	for _, group := range groups {
		group.AnyCauseCount = byCause[group.GetCause()]
	}
}
