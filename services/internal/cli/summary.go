package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/timeflag"
)

func (a *app) summaryCommand() *cobra.Command {
	var (
		since    timeflag.Time
		selector string
	)
	command := &cobra.Command{
		Use:   "summary",
		Short: "Count sandboxes, and group the stuck ones by cause",
		Args:  cobra.NoArgs,
		RunE: a.withGateway(func(ctx context.Context, gateway *client.Client, _ []string) error {
			if err := since.CheckPast(time.Now()); err != nil {
				return Usagef("--since: %w", err)
			}
			request := &v1.GetSummaryRequest{Filter: a.filter(), Since: since.GetTime()}
			request.Filter.Selector = selector
			summary, err := gateway.Summary(ctx, request)
			if err != nil {
				return asUsage(err)
			}
			defer a.stderr.Caveats(summary.GetStale(), summary.GetRecording())
			defer a.noteNoSuchWorkspace(summary.GetNoSuchWorkspace(), request.GetFilter())
			if a.output == display.Table && summary.GetTotal() == 0 {
				a.stderr.Note(display.Plain, a.noSandboxes())
				return nil
			}
			return a.print(summary, a.stdout.Summary(summary, time.Now())...)
		}),
	}
	flags := command.Flags()
	flags.Var(&since, "since", "deleted sandboxes too, as far back as this, such as 24h")
	a.allWorkspacesFlag(command)
	a.outputFlag(command, plainFormats)
	flags.StringVarP(&selector, "selector", "l", "", "only sandboxes whose labels match, such as team=a")
	return command
}
