package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/timeflag"
)

var reportGroupings = []string{"cause", "workspace", "image", "node"}

func (a *app) reportCommand() *cobra.Command {
	var (
		since, until  timeflag.Time
		by, selector  string
		allWorkspaces bool
	)
	command := &cobra.Command{
		Use:   "report [ROW]",
		Short: "Show what waiting cost, or list the sandboxes of one row",
		Example: "  sandwatch sandbox report --since 7d --by workspace\n" +
			"  sandwatch sandbox report --since 7d insufficient_gpu",
		Args: cobra.MaximumNArgs(1),
		RunE: a.withGateway(func(ctx context.Context, gateway *client.Client, args []string) error {
			now := time.Now()
			if err := since.CheckPast(now); err != nil {
				return Usagef("--since: %w", err)
			}
			if !slices.Contains(reportGroupings, by) {
				return Usagef("--by: %q is not one of %s", by, strings.Join(reportGroupings, ", "))
			}
			end := cmp.Or(until.GetTime(), timestamppb.New(now)).AsTime()
			start := cmp.Or(since.GetTime(), timestamppb.New(end.Add(-24*time.Hour)))
			if start.GetSeconds() >= end.Unix() {
				return Usagef("--since must be before --until, or before now; both count back from now, as in --since 48h --until 24h")
			}
			filter := a.filter()
			if filter.Selector = selector; allWorkspaces {
				filter.Workspace = ""
			}
			if len(args) > 0 {
				filter.Waited = &v1.Waited{Since: start, Until: until.GetTime()}
				return a.listReportRow(ctx, gateway, filter, by, args[0])
			}
			report, err := gateway.Report(ctx, &v1.GetReportRequest{
				Since: start, Until: until.GetTime(), By: by,
				Workspace: filter.GetWorkspace(), Cluster: filter.GetCluster(), Namespace: filter.GetNamespace(), Selector: selector,
			})
			if err != nil {
				return asUsage(err)
			}
			defer a.stderr.Caveats(report.GetStale(), report.GetRecording())
			defer a.noteNoSuchWorkspace(report.GetNoSuchWorkspace(), filter)
			if report.GetNoSuchWorkspace() {
				return a.print(report)
			}
			return a.print(report, a.stdout.Report(report, now.Location())...)
		}),
	}
	flags := command.Flags()
	flags.Var(&since, "since", "where the window begins, such as 7d (default a day before its end)")
	flags.Var(&until, "until", "where it ends, such as 03:00 (default now)")
	flags.StringVar(&by, "by", "cause", "what the rows are: "+strings.Join(reportGroupings, ", "))
	_ = command.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(reportGroupings, cobra.ShellCompDirectiveNoFileComp))
	flags.BoolVarP(&allWorkspaces, "all-workspaces", "A", false, "every workspace, even if a default is set")
	flags.StringVarP(&selector, "selector", "l", "", "only sandboxes whose labels match, such as team=a")
	return command
}

func (a *app) listReportRow(ctx context.Context, gateway *client.Client, filter *v1.Filter, by, row string) error {
	switch by {
	case "cause":
		filter.Waited.Cause = row
	case "workspace":
		filter.Workspace = row
	case "image":
		filter.Waited.Image = row
	case "node":
		filter.Waited.Node = row
	}
	list, err := gateway.List(ctx, filter)
	if err != nil {
		return asUsage(err)
	}
	defer a.stderr.Caveats(list.GetStale(), list.GetRecording())
	defer a.noteNoSuchWorkspace(list.GetNoSuchWorkspace(), filter)
	return a.printSandboxes(list.GetSandboxes(), time.Now())
}
