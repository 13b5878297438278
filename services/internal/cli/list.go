package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
)

func (a *app) listCommand() *cobra.Command {
	var (
		allWorkspaces, deleted, watch bool
		mainCause, selector, query    string
		state                         stateFlags
	)
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List sandboxes, with what blocks each",
		Args:    cobra.NoArgs,
		RunE: a.withGateway(func(ctx context.Context, gateway *client.Client, _ []string) error {
			filter := a.filter()
			filter.Blocked, filter.Cause, filter.Verdict = state.blocked, state.cause, v1.Verdict(state.verdict)
			filter.MainCause, filter.Selector, filter.Query, filter.IncludeDeleted = mainCause, selector, query, deleted
			if allWorkspaces {
				filter.Workspace = ""
			}
			if watch {
				return asUsage(a.watchList(ctx, gateway, filter))
			}
			list, err := gateway.List(ctx, filter)
			if err != nil {
				return asUsage(err)
			}
			defer a.stderr.Caveats(list.GetStale(), list.GetRecording())
			defer a.noteNoSuchWorkspace(list.GetNoSuchWorkspace(), filter)
			return a.printSandboxes(list.GetSandboxes(), time.Now())
		}),
	}
	flags := command.Flags()
	flags.BoolVarP(&allWorkspaces, "all-workspaces", "A", false, "every workspace, even if a default is set")
	state.add(command)
	causeFlag(command, &mainCause, "main-cause", "only sandboxes that the summary counts under this cause `code`")
	flags.StringVarP(&selector, "selector", "l", "", "only sandboxes whose labels match, such as team=a")
	flags.StringVar(&query, "search", "", "only sandboxes that this `text` finds: a part of a name, WORKSPACE/NAME, or a pod's name")
	flags.BoolVar(&deleted, "deleted", false, "deleted sandboxes too")
	flags.BoolVar(&watch, "watch", false, "keep showing changes")
	return command
}

// noSandboxes warns of a habit from kubectl: a platform such as OpenShell keeps many workspaces in one namespace.
func (a *app) noSandboxes() string {
	const none = "No sandboxes found."
	if a.namespace == "" || a.workspace != "" {
		return none
	}
	return fmt.Sprintf("%s Only the Kubernetes namespace %q was searched; for a workspace, use --workspace.", none, a.namespace)
}

func (a *app) noteNoSuchWorkspace(absent bool, filter *v1.Filter) {
	if absent {
		a.stderr.Note(display.Yellow, fmt.Sprintf("No such workspace: %q has no sandboxes, or you may not see it.", filter.GetWorkspace()))
	}
}

func (a *app) printSandboxes(sandboxes []*v1.Sandbox, now time.Time) error {
	switch {
	case a.output != display.Table:
		return display.EncodeAll(a.stdout, a.output, sandboxes)
	case len(sandboxes) == 0:
		a.stderr.Note(display.Plain, a.noSandboxes())
		return nil
	default:
		return a.stdout.Print(a.table(sandboxes, now)...)
	}
}

// table draws sandboxes in the chosen layout.
func (a *app) table(sandboxes []*v1.Sandbox, now time.Time) []string {
	switch a.layout {
	case wide:
		return a.stdout.WideList(sandboxes, now)
	case namesOnly:
		return display.Names(sandboxes)
	}
	return a.stdout.List(sandboxes, now)
}
