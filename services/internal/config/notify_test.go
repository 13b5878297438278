package config_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestANotifyRuleWaitsHalfAMinuteUnlessItSaysOtherwise(t *testing.T) {
	file, err := load(t, "notify: [{name: a, webhook: 'https://a.test'}, {name: b, kubernetesEvents: true, after: 0}]")
	require.NoError(t, err)
	assert.Equal(t, 30*time.Second, file.Notify[0].Wait())
	assert.Zero(t, file.Notify[1].Wait())
}

func TestAMistakeInANotifyRuleIsNamed(t *testing.T) {
	for rules, want := range map[string]string{
		"{webhook: 'http://a'}": "needs a name",
		"{name: a}":             "exactly one of",
		"{name: a, webhook: 'http://a', alertmanager: 'http://b'}":             "exactly one of",
		"{name: a, webhook: 'http://a', kubernetesEvents: true}":               "exactly one of",
		"{name: a, webhook: 'a:9093/hunter2'}":                                 "not a URL",
		"{name: a, webhook: 'http://me:hunter2@a'}":                            "authorizationFile",
		"{name: a, alertmanager: 'http://a', output: true}":                    "only for a webhook",
		"{name: a, webhook: 'http://a', workspaces: []}":                       "workspaces is empty",
		"{name: a, webhook: 'http://a', workspaces: ['a, b']}":                 "is not a name",
		"{name: a, webhook: 'http://a', after: 10}":                            "notify[0].after",
		"{name: a, webhook: 'http://a', secret: hunter2}":                      `unknown key "notify[0].secret"`,
		"{name: a, kubernetesEvents: true}, {name: a, kubernetesEvents: true}": "notify[1]: another rule is named",
	} {
		_, err := load(t, "notify: ["+rules+"]")
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}
