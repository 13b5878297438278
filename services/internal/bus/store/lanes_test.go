package store

import (
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFullLaneDelaysNoOther(t *testing.T) {
	l, release := newLanes(), make(chan struct{})
	var jobs sync.WaitGroup
	accepted := 0
	for ; l.start("slow", 0, func() { <-release; jobs.Done() }); accepted++ {
		jobs.Add(1)
	}
	assert.Equal(t, maxLaneBytes/jobOverhead, accepted)

	assert.True(t, l.start("other", 0, func() { close(release) }))
	jobs.Wait()
}
