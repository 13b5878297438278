package e2e_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

func TestALinkMakesItAKubectlPlugin(t *testing.T) {
	env, address, plugins := harness.New(t), harness.FreeAddress(), t.TempDir()
	env.Start("demo", "--listen", address).AwaitOutput("too-big")
	require.NoError(t, os.Symlink(cluster.RepoPath(t, "bin/sandwatch"), filepath.Join(plugins, "kubectl-sandwatch")))
	kubectl := exec.Command("kubectl", "sandwatch", "sandbox", "list", "-n", "research", "--verdict", "needs-action", "-o", "name")
	kubectl.Env = []string{"PATH=" + plugins, "SANDWATCH_GATEWAY=http://" + address}

	output, err := kubectl.Output()

	require.NoError(t, err)
	assert.Equal(t, "crashing\n", string(output))
}
