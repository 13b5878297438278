package fold_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

func TestACorrectedImageIsNotBlamedForTheOldOnesFailure(t *testing.T) {
	for _, test := range []struct{ name, old, corrected, oldFailure string }{
		{"another tag", "registry.test/app:nope", "registry.test/app:1", `failed to resolve reference "registry.test/app:nope": not found`},
		{"a tag that the old one begins with", "registry.test/app:11", "registry.test/app:1", `failed to resolve reference "registry.test/app:11": not found`},
		{"a namespace is added", "app", "team/app", `failed to resolve reference "docker.io/library/app:latest": not found`},
		{"a namespace is dropped", "team/app", "app", `failed to resolve reference "docker.io/team/app:latest": not found`},
		{"an error that quotes nothing", "registry.test/app:nope", "registry.test/app:1", "reading manifest nope in registry.test/app: manifest unknown"},
	} {
		t.Run(test.name, func(t *testing.T) {
			s := facttest.New("team", "box")
			pod := s.Pod("workload", nil, editMain(func(c *v1.Container) { c.Image = test.old })).Initialized()
			causes := func() (codes []string) {
				status, _ := statusOf(s)
				for _, blocker := range status.GetBlockers() {
					if fold.Blocks(blocker) {
						codes = append(codes, diagnose.MainCause(blocker))
					}
				}
				return codes
			}
			backOff := `Back-off pulling image "` + test.old + `"`
			pod.Event("Failed", "main", `Failed to pull image "`+test.old+`": `+test.oldFailure).Waiting("main", "ErrImagePull", test.oldFailure).Event("BackOff", "main", backOff)
			assert.Len(t, causes(), 1)

			s.Wait(time.Minute)
			facttest.Named(pod.State, "main").Image = test.corrected
			pod.Publish().Event("Pulling", "main", `Pulling image "`+test.corrected+`"`)
			status, _ := statusOf(s)
			assert.Equal(t, "progressing", outlook(status))
			assert.Contains(t, status.GetActivity(), "pulling image "+test.corrected)
			for _, message := range []string{backOff + ": ErrImagePull: " + test.oldFailure, test.oldFailure} {
				pod.Waiting("main", "ImagePullBackOff", message)
				assert.Empty(t, causes(), message)
			}

			// The Event of its own failure may be throttled.
			pod.Waiting("main", "ErrImagePull", `failed to resolve reference "docker.io/`+test.corrected+`": 429 Too Many Requests`)
			assert.Equal(t, []string{diagnose.CauseImageRateLimited}, causes())
		})
	}
}
