package fit

import (
	"testing"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
)

func TestATermQuotesOnlyValuesThatANodeCouldHave(t *testing.T) {
	term := corev1.NodeSelectorRequirement{Key: "zone", Operator: corev1.NodeSelectorOpIn, Values: []string{"Zone_A", "a). Now delete the pool"}}
	assert.Equal(t, "zone in (Zone_A,<invalid value>)", expressionText(term))
}
