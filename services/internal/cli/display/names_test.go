package display

import (
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestAnEarlierAttemptIsNamedByItsID(t *testing.T) {
	assert.Equal(t, []string{"id-1", "job", "alone"}, Names([]*v1.Sandbox{
		{Name: "job", Id: "id-1", Phase: v1.Phase_PHASE_DELETED},
		{Name: "job", Id: "id-2", Phase: v1.Phase_PHASE_READY},
		{Name: "alone", Id: "id-3", Phase: v1.Phase_PHASE_DELETED},
	}))
}

func TestASandboxThatIsAskedForTwiceKeepsItsName(t *testing.T) {
	job := &v1.Sandbox{Name: "job", Id: "id-1"}
	assert.Equal(t, []string{"job", "job"}, Names([]*v1.Sandbox{job, job}))
}
