package cache

import (
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/require"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
)

func TestAReportTakesNoneOfItsCallersRoomForStatuses(t *testing.T) {
	m, ctx := newTestCache(t), access.WithCaller(t.Context(), operator())
	m.serve(emptyIndex(1))
	release, err := m.reserve(ctx, answerBytesPerCaller, time.Minute)
	require.NoError(t, err)
	defer release()

	_, err = (&Service{Cache: m.Cache}).GetReport(ctx, connect.NewRequest(&v1.GetReportRequest{}))

	require.NoError(t, err)
}
