package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/history"
)

// workspaceCheckLimit is how long a note may hold up the answer.
const workspaceCheckLimit = 5 * time.Second

func (a *app) listCommand() *cobra.Command {
	var (
		deleted, watch             bool
		mainCause, selector, query string
		state                      stateFlags
	)
	command := &cobra.Command{
		Use:     "list",
		Aliases: []string{"ls"},
		Short:   "List sandboxes, with what blocks each",
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return Usagef("unexpected %q: list takes no names; use --search, or `sandwatch sandbox get`", args[0])
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: a.withGateway(func(ctx context.Context, gateway *client.Client, _ []string) error {
			filter := a.filter()
			filter.Blocked, filter.Cause, filter.Verdict = state.blocked, state.cause, v1.Verdict(state.verdict)
			filter.MainCause, filter.Selector, filter.Query, filter.IncludeDeleted = mainCause, selector, query, deleted
			if watch {
				a.checkWorkspace(ctx, gateway)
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
	a.allWorkspacesFlag(command)
	a.outputFlag(command, sandboxFormats)
	state.add(command)
	causeFlag(command, &mainCause, "main-cause", "only sandboxes that the summary counts under this cause `code`")
	flags.StringVarP(&selector, "selector", "l", "", "only sandboxes whose labels match, such as team=a")
	flags.StringVar(&query, "search", "", "only sandboxes that this `text` finds: a part of a name, WORKSPACE/NAME, or a pod's name")
	flags.BoolVar(&deleted, "deleted", false, "deleted sandboxes too")
	flags.BoolVar(&watch, "watch", false, "keep showing changes")
	return command
}

func (a *app) noSandboxes() string {
	return strings.TrimSpace("No sandboxes found. " + a.narrowedBy())
}

// narrowedBy says why an answer may be empty. With kubectl's habits -n is given a workspace, but a platform such as
// OpenShell keeps many of those in one namespace.
func (a *app) narrowedBy() string {
	switch {
	case a.namespace != "" && a.workspace == "":
		return fmt.Sprintf("Only the Kubernetes namespace %q was searched; for a workspace, use --workspace.", a.namespace)
	case a.cluster != "":
		return fmt.Sprintf("Only the cluster %q was searched.", a.cluster)
	}
	return ""
}

func (a *app) noteNoSuchWorkspace(absent bool, filter *v1.Filter) {
	if absent {
		a.stderr.Note(display.Yellow, fmt.Sprintf("No such workspace: %q has no sandboxes, or you may not see it.", filter.GetWorkspace()))
	}
}

// checkWorkspace is noteNoSuchWorkspace for answers that do not say. A failed list only means that there is no note.
func (a *app) checkWorkspace(ctx context.Context, gateway *client.Client) {
	if filter := a.filter(); filter.GetWorkspace() != "" {
		ctx, cancel := context.WithTimeout(ctx, workspaceCheckLimit)
		defer cancel()
		// Any one name keeps the list short.
		filter.Name = "any"
		list, _ := gateway.List(ctx, filter)
		a.noteNoSuchWorkspace(list.GetNoSuchWorkspace(), filter)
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
	return a.tableInOrder(history.SortByShownName(sandboxes), now)
}

func (a *app) tableInOrder(sandboxes []*v1.Sandbox, now time.Time) []string {
	switch a.layout {
	case wide:
		return a.stdout.WideList(sandboxes, now)
	case namesOnly:
		return display.Names(sandboxes)
	}
	return a.stdout.ListInOrder(slices.Values(sandboxes), now)
}
