package recording

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

// A sandbox learns from those that have started, so their evidence must still show how they waited.
func TestASandboxThatHasStartedStillShowsItsQueueAndItsScaleUp(t *testing.T) {
	for path, shows := range map[string]func(*storev1.Likeness) bool{
		"testdata/karpenter-scenes.jsonl.gz": func(l *storev1.Likeness) bool { return l.GetScaleUp() && l.GetRefused() },
		"testdata/kueue-scenes.jsonl.gz":     func(l *storev1.Likeness) bool { return l.GetQueue() != 0 },
	} {
		recording, err := Load(path, failOnWarning(t))
		require.NoError(t, err)
		evidence, showed, started := map[fold.Key]*v1.Evidence{}, map[string]bool{}, 0
		for _, fact := range recording.facts {
			key := fold.KeyOf(fact.GetKey())
			if evidence[key] == nil {
				evidence[key] = &v1.Evidence{}
			}
			fold.Merge(evidence[key], fact)
			status, _ := fold.Status(fact.GetKey(), evidence[key])
			if len(status.GetPods()) == 0 || status.GetInterruption() != nil {
				continue
			}
			now := shows(fold.Likeness(fact.GetKey(), evidence[key]))
			if status.GetScheduling().GetState() != v1.SchedulingState_SCHEDULING_STATE_SCHEDULED {
				showed[status.GetAttempt()] = now
			} else if showed[status.GetAttempt()] {
				started++
				assert.True(t, now, key)
			}
		}
		assert.Positive(t, started, path)
	}
}
