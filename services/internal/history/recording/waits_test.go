package recording

import (
	"cmp"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/waittest"
)

// On a real cluster the two differ by a second or two at each end, since Kubernetes' own time of a change is before it is observed.
func TestWaitsAgreeWithAReplayOfRealClusters(t *testing.T) {
	paths, err := filepath.Glob("testdata/*.jsonl*")
	require.NoError(t, err)
	for _, path := range append(paths, BuiltIn) {
		recording, err := Load(path, failOnWarning(t))
		require.NoError(t, err)
		byKey := map[fold.Key][]*v1.Fact{}
		for _, fact := range recording.facts {
			byKey[fold.KeyOf(fact.GetKey())] = append(byKey[fold.KeyOf(fact.GetKey())], fact)
		}
		blocked, differing := 0, 0
		for key, facts := range byKey {
			evidence, replay := &v1.Evidence{}, waittest.ReplayOf(facts)
			for _, fact := range facts {
				fold.Merge(evidence, fact)
			}
			status, _ := fold.Status(key.Proto(), evidence)
			waits, end, wrong := fold.Waits(key.Proto(), evidence, status, 4096), recording.endAt.Unix(), 0
			for second := replay[0].Second; second <= end; second++ {
				listed := ""
				for _, wait := range waits {
					if wait.GetSince() <= second && second < cmp.Or(wait.GetUntil(), end+1) {
						listed = wait.GetCause()
					}
				}
				replayed := waittest.Cause(replay.At(second))
				if replayed != "" {
					blocked++
				}
				if replayed != listed {
					wrong++
				}
			}
			differing += wrong
			assert.LessOrEqual(t, wrong, 2*len(waits)+1, "%s in %s has the waits %v", key.ID, path, waits)
		}
		t.Logf("%s: %d sandboxes were blocked for %d seconds, and %d differ", path, len(byKey), blocked, differing)
		assert.Positive(t, blocked, path)
	}
}
