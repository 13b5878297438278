package cache

import (
	"context"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/require"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/internal/auth"
)

func TestAReportTakesNoneOfItsCallersRoomForStatuses(t *testing.T) {
	g, ctx := serviceOf(t)
	release, err := g.Cache.reserve(ctx, answerBytesPerCaller, time.Minute)
	require.NoError(t, err)
	defer release()

	_, err = g.GetReport(ctx, connect.NewRequest(&v1.GetReportRequest{}))

	require.NoError(t, err)
}

func TestAReportWaitsForItsTenantsLastOneAndNoOthers(t *testing.T) {
	g, ctx := serviceOf(t)
	release, err := g.Cache.reports.Acquire(ctx, operator(), 1, time.Minute)
	require.NoError(t, err)
	defer release()
	request := connect.NewRequest(&v1.GetReportRequest{})

	impatient, cancel := context.WithTimeout(ctx, 10*time.Millisecond)
	defer cancel()
	_, err = g.GetReport(impatient, request)
	require.ErrorIs(t, err, context.DeadlineExceeded)

	_, err = g.GetReport(access.WithCaller(ctx, &access.Caller{Identity: auth.Identity{Subject: "b", Workspaces: map[string]auth.Role{"b": auth.Viewer}}}), request)
	require.NoError(t, err)
}
