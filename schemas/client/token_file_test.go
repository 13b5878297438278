package client_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestAWatchGoesOnWithTheRenewedTokenOfAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "token")
	require.NoError(t, os.WriteFile(path, []byte("first"), 0o600))
	c := (&script{connections: []connection{
		func(_ context.Context, request *watchRequest, stream *watchStream) error {
			assert.Equal(t, "Bearer first", request.Header().Get("Authorization"))
			assert.NoError(t, stream.Send(&v1.WatchSandboxesResponse{Revision: 1}))
			assert.NoError(t, os.WriteFile(path, []byte("second"), 0o600))
			return connect.NewError(connect.CodeUnauthenticated, errors.New("expired"))
		},
		func(_ context.Context, request *watchRequest, stream *watchStream) error {
			assert.Equal(t, "Bearer second", request.Header().Get("Authorization"))
			return stream.Send(&v1.WatchSandboxesResponse{Revision: 2})
		},
	}}).dial(t, client.WithTokenFile(path))
	assert.Equal(t, []string{"@1", "disconnected", "back with @2"}, transcript(t, c, 3))
}

func TestATokenFileReadsHoweverItWasSavedOrSaysWhyNot(t *testing.T) {
	read := func(content string) (string, error) {
		path := filepath.Join(t.TempDir(), "token")
		require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
		return client.FileTokenSource(path)(t.Context())
	}
	for _, content := range []string{"ab", "\xef\xbb\xbfab\r\n", "\xff\xfea\x00b\x00\n\x00", "Bearer ab\n"} {
		token, err := read(content)
		assert.NoError(t, err)
		assert.Equal(t, "ab", token)
	}
	for content, want := range map[string]string{"\n": "is empty", "hunter2\nhunter3": "only the token", strings.Repeat("hunter2", 10_000): "over 64 KiB"} {
		_, err := read(content)
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter")
	}
}
