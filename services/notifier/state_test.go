package notifier

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestThePipelinesDelayIsNotAddedToAfterButAWrongClockIsIgnored(t *testing.T) {
	arrived := time.Now()
	for observed, want := range map[time.Duration]time.Duration{-2 * time.Second: -2 * time.Second, -time.Minute: 0, time.Second: 0} {
		status := &v1.Sandbox{ObservedAt: timestamppb.New(arrived.Add(observed))}
		assert.Equal(t, want, observedBy(status, arrived).Sub(arrived), observed)
	}
	assert.Equal(t, arrived, observedBy(nil, arrived))
}
