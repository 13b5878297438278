package mcpserver

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/diagnose/placement"
)

func TestAnAutoscalersMessageIsKeptOutOfTheAdvice(t *testing.T) {
	const said = "the cloud said (twice) to raise a quota"
	now := timestamppb.Now()
	blockers := placement.Unscheduled(placement.Pending{
		Message: "0/1 nodes are available: 1 Insufficient cpu.", Clock: &diagnose.Clock{Now: now.AsTime()},
		Events: []*v1.Event{{Reason: "Nominated", Message: "Pod should schedule on: nodeclaim/gpu-1", FirstAt: now, LastAt: now}},
		Fit:    &v1.NodeFit{PoolsKnown: true, Launch: &v1.Launch{Pool: "gpu", Name: "gpu-1", Message: said, CreatedAt: now}},
	})
	answer := newBlockerAnswer(blockers[len(blockers)-1])
	require.Len(t, answer.Advice, 1)
	assert.Equal(t, "Nothing to do: the pool gpu is adding gpu-1.", answer.Advice[0].Text)
	assert.Contains(t, fmt.Sprint(answer.ClusterText), said)
}
