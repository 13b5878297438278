package e2e_test

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

func TestTheAPIPagesExamplesPrintWhatItSays(t *testing.T) {
	env := harness.New(t)
	address := harness.FreeAddress()
	env.Start("demo", "--listen", address).AwaitOutput("too-big")
	page, err := os.ReadFile(cluster.RepoPath(t, "docs/api.md"))
	require.NoError(t, err)
	examples := regexp.MustCompile("(?s)```sh\n(.*?)\n# … (.*?)\n```").FindAllStringSubmatch(string(page), -1)
	require.Len(t, examples, strings.Count(string(page), "```sh"), "each example ends with what it prints")
	python := regexp.MustCompile("(?s)```python\n(.*?)```").FindStringSubmatch(string(page))
	require.NotNil(t, python)
	onThisGateway := strings.NewReplacer("127.0.0.1:7700", address)
	saved := strings.NewReplacer("wait.py", env.File("wait.py", onThisGateway.Replace(python[1])))

	for _, example := range examples {
		shell := exec.Command("bash", "-e", "-c", saved.Replace(onThisGateway.Replace(example[1])))
		shell.Dir = cluster.RepoPath(t, ".")

		output, err := shell.CombinedOutput()

		require.NoError(t, err, "%s\n%s", example[1], output)
		assert.Contains(t, string(output), example[2], example[1])
	}
}
