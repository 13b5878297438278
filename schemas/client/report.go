package client

import (
	"context"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/schemas/sandwatch/v1/sandwatchv1connect"
)

// Report says what waiting cost over a window. List returns a row's sandboxes, given a filter with Waited.
func (c *Client) Report(ctx context.Context, request *v1.GetReportRequest) (*v1.GetReportResponse, error) {
	return call(ctx, Service(c, sandwatchv1connect.NewSandboxServiceClient).GetReport, request)
}
