package harness

import (
	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// EqualButForEstimates compares two statuses without what depends on the moment of the answer.
func EqualButForEstimates(a, b *v1.Sandbox) bool {
	a, b = proto.CloneOf(a), proto.CloneOf(b)
	a.Estimate, a.UnusuallyLong = b.GetEstimate(), b.GetUnusuallyLong()
	return proto.Equal(a, b)
}
