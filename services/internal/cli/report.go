package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/timeflag"
)

var reportGroupings = []string{"cause", "workspace", "image", "node"}

func (a *app) reportCommand() *cobra.Command {
	var (
		since, until timeflag.Time
		by, selector string
	)
	command := &cobra.Command{
		Use:   "report [ROW]",
		Short: "Show what waiting cost, or list the sandboxes of one row",
		Example: "  sandwatch sandbox report --since 7d --by workspace\n" +
			"  sandwatch sandbox report --since 7d insufficient_gpu",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 1 || slices.Contains(args, "") {
				return Usagef("give the name of one row, or none for the report; put a time with spaces in quotes")
			}
			return nil
		},
		ValidArgsFunction: func(_ *cobra.Command, args []string, _ string) ([]string, cobra.ShellCompDirective) {
			if len(args) > 0 || by != "cause" {
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return causeCodes(), cobra.ShellCompDirectiveNoFileComp
		},
		RunE: a.withGateway(func(ctx context.Context, gateway *client.Client, args []string) error {
			now := time.Now()
			if err := since.CheckPast(now); err != nil {
				return Usagef("--since: %w", err)
			}
			if !slices.Contains(reportGroupings, by) {
				return Usagef("--by: %q is not one of %s", by, strings.Join(reportGroupings, ", "))
			}
			if a.layout == namesOnly && len(args) == 0 {
				return Usagef("--output: only a row has names of sandboxes; add its %s, or use %s", by, plainFormats)
			}
			end := now
			if until.GetTime() != nil && until.GetTime().AsTime().Before(now) {
				end = until.GetTime().AsTime()
			}
			start := cmp.Or(since.GetTime(), timestamppb.New(end.Add(-24*time.Hour)))
			if start.GetSeconds() >= end.Unix() {
				return Usagef("--since must be before --until, or before now; both count back from now, as in --since 48h --until 24h")
			}
			filter := a.filter()
			filter.Selector = selector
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
			if a.output == display.Table && len(report.GetGroups())+len(report.GetTimeToReady()) == 0 && a.narrowedBy() != "" {
				defer a.stderr.Note(display.Yellow, a.narrowedBy())
			}
			return a.print(report, a.stdout.Report(report, now.Location())...)
		}),
	}
	flags := command.Flags()
	flags.Var(&since, "since", "where the window begins, such as 7d (default a day before its end)")
	flags.Var(&until, "until", "where it ends, such as 03:00 (default now)")
	flags.StringVar(&by, "by", "cause", "what the rows are: "+strings.Join(reportGroupings, ", "))
	_ = command.RegisterFlagCompletionFunc("by", cobra.FixedCompletions(reportGroupings, cobra.ShellCompDirectiveNoFileComp))
	a.allWorkspacesFlag(command)
	a.outputFlag(command, sandboxFormats)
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
	if by == "cause" && connect.CodeOf(err) == connect.CodeInvalidArgument && !slices.Contains(causeCodes(), row) {
		err = fmt.Errorf("%w; for other rows, give --by workspace, image or node", err)
	}
	if err != nil {
		return asUsage(err)
	}
	defer a.stderr.Caveats(list.GetStale(), list.GetRecording())
	defer a.noteNoSuchWorkspace(list.GetNoSuchWorkspace(), filter)
	return a.printSandboxes(list.GetSandboxes(), time.Now())
}
