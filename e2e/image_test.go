package e2e_test

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestACachedBootstrapImageDoesNotHideAFailedPull(t *testing.T) {
	for _, test := range []struct{ name, image, cause, kubeletSays, advice string }{
		{"a Docker Hub name with no namespace", cluster.DeniedImage, "image_library_namespace", "denied", "add_namespace"},
		{"an image on localhost", cluster.LocalImage, "image_localhost_registry", "connection refused", "push_to_registry"},
	} {
		t.Run(test.name, func(t *testing.T) {
			env := harness.New(t)
			env.Up()
			wait := env.Start("sandbox", "wait", "demo")
			placed := env.OpenShell(cluster.Sandbox{Name: "demo", Image: test.image})

			result := wait.Wait()
			require.Contains(t, env.AwaitEvents(placed.Object, "Pulled")[0].Message, "already present", "the trap is set")
			sandbox := env.Await("demo", harness.Cause(test.cause))
			blocker := harness.Blocker(sandbox, test.cause)
			hint := harness.Advice(blocker, test.advice)
			require.NotNil(t, hint, blocker)

			assert.Equal(t, 3, result.Code)
			assert.NotContains(t, result.Stderr+result.Stdout, "Image pulled")
			assert.Contains(t, result.Stderr, test.kubeletSays)
			assert.Contains(t, result.Stderr, hint.GetText())
			assert.Equal(t, v1.StepState_STEP_STATE_BLOCKED, harness.Step(sandbox, "pull"))
			assert.Equal(t, test.image, blocker.GetImage())
			assert.Equal(t, v1.Actor_ACTOR_USER, blocker.GetActor())
		})
	}
}

func TestAFailedPullKeepsItsMessageThroughBackOffs(t *testing.T) {
	env := harness.New(t)
	env.Up()
	placed := env.OpenShellOnePod(cluster.Sandbox{Name: "typo", Image: cluster.DeniedImage})
	env.Await("typo", harness.Cause("image_library_namespace"))

	// The kubelet goes from the error to a back-off, and then tries again.
	cluster.Eventually(t, "a back-off and a second pull", func() error {
		blocker := harness.Blocker(env.Get("typo"), "image_library_namespace")
		require.Contains(t, blocker.GetMessage(), "denied")
		require.NotNil(t, harness.Advice(blocker, "add_namespace"))
		if !slices.ContainsFunc(env.AwaitEvents(placed.Object, "Pulling"), func(e corev1.Event) bool { return e.Count > 1 }) {
			return errors.New("there has been one pull")
		}
		return nil
	})
	backOff := env.AwaitEvents(placed.Object, "BackOff")[0]
	require.NotContains(t, backOff.Message, "denied", "the back-off names no cause")

	env.DeleteSandbox(placed.Object)
	deleted := env.Await("typo", harness.Phase(v1.Phase_PHASE_DELETED))
	assert.Contains(t, harness.Blocker(deleted, "image_library_namespace").GetMessage(), "denied")
}

func TestACorrectedImageIsProgressingWhileItIsPulled(t *testing.T) {
	env := harness.New(t)
	env.Up()
	refuse := make(chan struct{})
	slowRegistry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		select {
		case <-refuse:
		case <-t.Context().Done():
		}
		http.Error(w, "", http.StatusNotFound)
	}))
	t.Cleanup(slowRegistry.Close)
	corrected := slowRegistry.Listener.Addr().String() + "/large:1"
	env.AgentSandbox(cluster.Sandbox{Name: "typo", Image: cluster.MissingImage})
	stateNamesTheTypo := func(pod *corev1.Pod) bool {
		return slices.ContainsFunc(pod.Status.ContainerStatuses, func(c corev1.ContainerStatus) bool {
			return c.State.Waiting != nil && strings.Contains(c.State.Waiting.Message, cluster.MissingImage)
		})
	}
	env.AwaitPod("typo", stateNamesTheTypo)
	env.Await("typo", harness.Verdict(v1.Verdict_VERDICT_NEEDS_ACTION))

	env.Kubectl("set", "image", "--namespace", env.Namespace, "pod/typo", "agent="+corrected)

	pulling := env.Await("typo", harness.Verdict(v1.Verdict_VERDICT_PROGRESSING))
	assert.Equal(t, "pulling image "+corrected, pulling.GetActivity())
	env.AwaitPod("typo", stateNamesTheTypo) // The kubelet still tells of the old image.
	close(refuse)
	env.Await("typo", func(sandbox *v1.Sandbox) bool {
		return slices.ContainsFunc(sandbox.GetBlockers(), func(b *v1.Blocker) bool { return strings.Contains(b.GetMessage(), corrected) })
	})
}

func TestAGoodImageIsPulledExactlyOnceAndShowsItsDigest(t *testing.T) {
	env := harness.Exclusive(t)
	env.Up()
	env.Nodes.EvictImage(cluster.WorkloadImage)

	for _, name := range []string{"pulled", "cached"} {
		wait := env.Start("sandbox", "wait", name)
		placed := env.OpenShell(cluster.Sandbox{Name: name})

		result := wait.Wait()
		require.Zero(t, result.Code)
		assert.Equal(t, 1, strings.Count(result.Stderr+result.Stdout, "Image pulled"), result.Stderr)

		fetched := slices.ContainsFunc(env.AwaitEvents(placed.Object, "Pulled"),
			func(e corev1.Event) bool { return strings.HasPrefix(e.Message, "Successfully pulled") })
		assert.Equal(t, name == "pulled", fetched, "whether the kubelet fetched the image for %q", name)

		_, digest, _ := strings.Cut(env.AwaitPod(placed.Object, cluster.PodReady).Status.ContainerStatuses[0].ImageID, "@")
		require.Regexp(t, `^sha256:[0-9a-f]{64}$`, digest)
		digests := map[string]string{}
		for _, pod := range env.Get(name).GetPods() {
			for _, image := range pod.GetImages() {
				digests[image.GetContainer()] = image.GetDigest()
			}
		}
		assert.Equal(t, digest, digests["agent"])
		assert.Regexp(t, `^sha256:`, digests["supervisor"])
		assert.NotEqual(t, digest, digests["supervisor"])
		assert.Contains(t, result.Stderr, digest)
	}
}

func TestAFailingBootstrapImageIsThePlatformsProblem(t *testing.T) {
	env := harness.New(t)
	env.Up()
	env.OpenShell(cluster.Sandbox{Name: "innocent", Bootstrap: cluster.MissingImage})

	sandbox := env.Await("innocent", harness.Cause("image_not_found"))

	blocker := harness.Blocker(sandbox, "image_not_found")
	assert.Equal(t, "openshell-sandbox-bootstrap", blocker.GetContainer())
	assert.Equal(t, cluster.MissingImage, blocker.GetImage())
	assert.Equal(t, v1.Actor_ACTOR_OPERATOR, blocker.GetActor())
	assert.Contains(t, blocker.GetExplanation(), "platform")
	assert.NotEqual(t, v1.StepState_STEP_STATE_DONE, harness.Step(sandbox, "pull"))
	assert.Contains(t, env.Output("sandbox", "get", "innocent"), "openshell-sandbox-bootstrap")
}
