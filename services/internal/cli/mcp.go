package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/schemas/client"
	"github.com/sandwatch/sandwatch/services/internal/cli/dump"
	"github.com/sandwatch/sandwatch/services/internal/cli/mcpserver"
)

func (a *app) mcpCommand() *cobra.Command {
	var configPath string
	command := &cobra.Command{
		Use:   "mcp",
		Short: "Give an AI agent read-only tools, over the Model Context Protocol",
		Long: "Serve the Model Context Protocol on standard input and output. An agent starts it; docs/agents.md says how.\n\n" +
			"Its tools only read, and ask the gateway with your own login or --token.\n" +
			"--workspace, --cluster and --namespace apply to a call that does not give its own.",
		Args: cobra.NoArgs,
		RunE: a.withGateway(func(ctx context.Context, gateway *client.Client, _ []string) error {
			explainer, err := dump.NewExplainer(configPath)
			if err != nil {
				return err
			}
			return mcpserver.Run(ctx, mcpserver.Config{
				Gateway: gateway, Explainer: explainer, DescribeError: a.describe, Version: Version(),
				Defaults: mcpserver.Scope{Workspace: a.workspace, Cluster: a.cluster, Namespace: a.namespace},
			}, a.streams.In, a.streams.Out)
		}),
	}
	a.gatewayFlags(command)
	a.scopeFlags(command)
	command.Flags().StringVar(&configPath, "config", "", "the configuration `file`, for the profiles, cluster and autoscaler that explain uses")
	return command
}
