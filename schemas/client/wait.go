package client

import (
	"cmp"
	"context"
	"math"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

const (
	// waitTries is how many calls in a row may fail at once, before the gateway counts as unreachable.
	waitTries = 6
	// A call that has lasted this long was being served.
	servedAfter = time.Second
)

// Wait returns when a sandbox is ready, needs action or has ended, or when the request's time is up, which is no error.
// If its gateway goes away or its token expires, it calls again with the time that is left.
func (c *Client) Wait(ctx context.Context, request *v1.WaitSandboxRequest) (*v1.WaitSandboxResponse, error) {
	request = proto.CloneOf(request)
	end := time.Now().Add(time.Duration(cmp.Or(request.GetTimeoutSeconds(), v1.DefaultWaitSeconds)) * time.Second)
	for failures := 0; ; failures++ {
		began := time.Now()
		bounded, cancel := context.WithTimeout(ctx, max(time.Until(end), 0)+callTimeout)
		response, err := call(bounded, c.sandboxes.WaitSandbox, request)
		cancel()
		served, code := time.Since(began) >= servedAfter && began.Before(end), connect.CodeOf(err)
		if served {
			failures = 0
		}
		mayPass := code == connect.CodeUnavailable || served && code == connect.CodeUnauthenticated
		if !mayPass || failures+1 == waitTries || !sleep(ctx, jittered(firstBackOff<<failures)) {
			return response, err
		}
		request.TimeoutSeconds = max(1, int32(math.Ceil(time.Until(end).Seconds())))
	}
}
