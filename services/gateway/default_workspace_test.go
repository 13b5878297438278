package gateway_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
)

func TestAUserOfOneWorkspaceCreatesInIt(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	create := &v1.CreateSandboxRequest{Spec: &v1.SandboxSpec{Image: "registry.example/agent"}}

	created, err := y.as("user").Create(t.Context(), create)
	require.NoError(t, err)
	assert.Equal(t, "team-a", created.GetKey().GetNamespace(), "the workspace that they only view does not count")

	_, err = y.as("operator").Create(t.Context(), create)
	assert.ErrorContains(t, err, `"default"`, "whoever may use several gets the default, which no provisioner serves here")
}

func TestAUserOfOneWorkspaceDeletesInItBeforeTheSandboxShows(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	y.stopProjector()
	created, err := y.as("user").Create(t.Context(), &v1.CreateSandboxRequest{Name: "brief", Spec: &v1.SandboxSpec{Image: "registry.example/agent"}})
	require.NoError(t, err)

	deleted, err := y.as("user").Delete(t.Context(), &v1.DeleteSandboxRequest{Name: "brief"})

	require.NoError(t, err)
	assert.Equal(t, created.GetAttempt(), deleted.GetAttempt())
}
