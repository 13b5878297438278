package cache

import (
	"context"
	"net/http"
	"time"

	"connectrpc.com/connect"

	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
)

const (
	// These count encoded statuses. Decoding one and encoding it for a client takes a few times as much.
	answerBytes          = 32 << 20
	answerBytesPerCaller = 4 << 20
	// smallAnswerBytes need no budget, so ordinary sandboxes are served however many clients have stopped reading.
	smallAnswerBytes = 32 << 10

	budgetTimeout = 20 * time.Second
)

func errBusy() error {
	return rpcerror.Newf(connect.CodeUnavailable, "the gateway is busy with other large answers; try again, or make fewer calls at once")
}

// reserve takes room for an answer with that many bytes of statuses.
func (c *Cache) reserve(ctx context.Context, bytes int, timeout time.Duration) (release func(), err error) {
	if bytes <= smallAnswerBytes {
		return func() {}, nil
	}
	return c.answers.Acquire(ctx, access.CallerOf(ctx), bytes, timeout)
}

// reserveUntilWritten is reserve for a unary call, whose answer is written after its method has returned.
func (c *Cache) reserveUntilWritten(ctx context.Context, bytes int, timeout time.Duration) error {
	release, err := c.reserve(ctx, bytes, timeout)
	if err == nil {
		releaseOnceWritten(ctx, release)
	}
	return err
}

func releaseOnceWritten(ctx context.Context, release func()) {
	held := ctx.Value(reservationsKey{}).(*reservations)
	*held = append(*held, release)
}

type (
	reservations    []func()
	reservationsKey struct{}
)

// WithReservations must wrap the Service's handlers. It frees what a call has reserved, once its answer is written.
// The call's context would not do: its deadline can pass while a write is blocked.
func WithReservations(path string, next http.Handler) (string, http.Handler) {
	return path, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var held reservations
		defer func() {
			for _, release := range held {
				release()
			}
		}()
		next.ServeHTTP(w, request.WithContext(context.WithValue(request.Context(), reservationsKey{}, &held)))
	})
}
