package client

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
)

// maxTokenFileBytes is what a gateway takes in all of a request's headers.
const maxTokenFileBytes = 64 << 10

// WithTokenFile sends the bearer token that a file holds at the time of each call and reconnection,
// such as a pod's projected service-account token, which the kubelet renews.
func WithTokenFile(path string) Option {
	return WithTokenSource(FileTokenSource(path))
}

// FileTokenSource reads a file that holds only a token, whenever it is asked. Its errors never quote the file.
func FileTokenSource(path string) TokenSource {
	return func(context.Context) (string, error) {
		saved, err := readAtMost(path, maxTokenFileBytes+1)
		if err != nil {
			return "", fmt.Errorf("cannot read the token: %w", err)
		}
		token := strings.TrimPrefix(strings.TrimSpace(string(decodeText(saved))), "Bearer ")
		switch {
		case len(saved) > maxTokenFileBytes:
			return "", fmt.Errorf("%s is over %d KiB, which no token is", path, maxTokenFileBytes>>10)
		case token == "":
			return "", fmt.Errorf("%s is empty, and should hold a token", path)
		case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
			return "", fmt.Errorf("%s has a space, a line break or another character that no token has; it must hold only the token", path)
		}
		return token, nil
	}
}

func readAtMost(path string, limit int64) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer func() { _ = file.Close() }()
	return io.ReadAll(io.LimitReader(file, limit))
}
