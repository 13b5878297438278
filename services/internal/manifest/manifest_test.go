package manifest_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/manifest"
)

func pod(container string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: p}\nspec:\n  containers:\n  - {name: a, image: a, " + container + "}\n"
}

func TestNothingSecretIsKept(t *testing.T) {
	parsed, err := manifest.Parse([]byte(`
apiVersion: v1
kind: Secret
metadata: {name: s}
stringData: {key: hunter2}
---
apiVersion: agents.x-k8s.io/v1beta1
kind: Sandbox
metadata: {name: box, namespace: team, annotations: {kubectl.kubernetes.io/last-applied-configuration: hunter2}}
spec:
  podTemplate:
    spec:
      tolerations: [{key: a, value: kept}]
      containers:
      - name: a
        command: [run, hunter2]
        args: [hunter2]
        env: [{name: TOKEN, value: hunter2}]
        readinessProbe: {httpGet: {port: 80, httpHeaders: [{name: Authorization, value: hunter2}]}}
status: {message: hunter2}
`))
	require.NoError(t, err)
	assert.Equal(t, "team", parsed.Namespace)
	assert.Contains(t, string(parsed.Objects[0]), "kept")
	assert.NotContains(t, parsed.String(), "hunter2")

	again, err := manifest.Parse([]byte(parsed.String()))
	require.NoError(t, err)
	assert.Equal(t, parsed, again)
}

func TestWhatCannotBeCheckedIsRefusedByItsCauseAndQuotesNoSecret(t *testing.T) {
	aliases := "a: &a " + strings.Repeat("x", 10<<10) + "\nb: [" + strings.Repeat("*a,", 100) + "]"
	for text, want := range map[string]string{
		"":                                       "it is empty",
		"hunter2":                                "no apiVersion or no kind",
		"a:\n\tb: hunter2":                       "indented with a tab",
		pod("env: [{name: A, value: *hunter2}]"): "in quotes",
		pod("env: [{name: A, value: {{hunter2}}}]"):     "in quotes",
		pod("env: [{name: A, value: 4711}]"):            "env[0].value: expected text",
		pod("resouces: {}"):                             `did you mean "resources"?`,
		pod("resources: {limits: {memory: 1GB}}"):       "resources.limits.memory",
		pod("resources: {limits: {cpu: '1e99999999'}}"): "beyond what any cluster accepts",
		pod("") + "---\n" + pod(""):                     "check one at a time",
		"{apiVersion: apps/v1, kind: Deployment}":       "its first object is apps/v1 Deployment",
		"{apiVersion: v2, kind: Pod}":                   "its apiVersion should be v1",
		"{apiVersion: v1, kind: Pod}":                   "no metadata.name",
		aliases:                                         "once its aliases are followed",
		strings.Repeat("#", manifest.MaxBytes+1):        "limit of 128 KiB",
	} {
		_, err := manifest.Parse([]byte(text))
		require.ErrorContains(t, err, want, "%.200s", text)
		assert.NotRegexp(t, "hunter2|4711", err.Error())
	}
}
