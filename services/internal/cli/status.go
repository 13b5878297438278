package cli

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func (a *app) statusCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "status",
		Short: "Say whether the pipeline is healthy and, if not, which part is down",
		Args:  cobra.NoArgs,
		RunE: a.withGateway(func(ctx context.Context, gateway *client.Client, _ []string) error {
			pipeline, err := gateway.Pipeline(ctx)
			if err != nil {
				return err
			}
			if err := a.print(pipeline, a.stdout.Pipeline(pipeline, time.Now())...); err != nil || pipeline.GetHealthy() {
				return err
			}
			return unhealthy(pipeline)
		}),
	}
	a.gatewayFlags(command)
	a.outputFlag(command, plainFormats)
	return command
}

func unhealthy(pipeline *v1.GetPipelineResponse) error {
	var names []string
	for _, part := range pipeline.GetParts() {
		if !part.GetHealthy() && !slices.Contains(names, part.GetName()) {
			names = append(names, part.GetName())
		}
	}
	return errors.New(strings.TrimSuffix("the pipeline is not healthy: "+strings.Join(names, ", "), ": "))
}
