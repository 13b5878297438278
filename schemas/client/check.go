package client

import (
	"context"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Check returns the status that a sandbox would have, and creates nothing. VERDICT_PROGRESSING means that it would start.
func (c *Client) Check(ctx context.Context, request *v1.CheckSandboxRequest) (*v1.Sandbox, error) {
	response, err := call(ctx, c.sandboxes.CheckSandbox, request)
	return response.GetSandbox(), err
}
