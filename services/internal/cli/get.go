package cli

import (
	"cmp"
	"context"
	"slices"
	"time"

	"connectrpc.com/connect"
	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/history"
)

func (a *app) getCommand() *cobra.Command {
	command := &cobra.Command{
		Use:               "get NAME...",
		Aliases:           []string{"describe"},
		Short:             "Show a sandbox's steps, what blocks it, and what to change",
		Args:              someNames("give the name of each sandbox, or see them all with `sandwatch sandbox list`"),
		ValidArgsFunction: a.completeFrom(history.ShownName),
		RunE:              a.withGateway(a.get),
	}
	a.outputFlag(command, sandboxFormats)
	return command
}

// get goes on past a name that is missing or ambiguous, as kubectl does.
func (a *app) get(ctx context.Context, gateway *client.Client, names []string) error {
	var (
		sandboxes []*v1.Sandbox
		failure   error
	)
	fail := a.goOnPast(ctx, &failure)
	for _, name := range names {
		sandbox, err := gateway.Get(ctx, a.lookup(name))
		switch code := connect.CodeOf(err); {
		case err == nil:
			sandboxes = append(sandboxes, sandbox)
		case code == connect.CodeNotFound, code == connect.CodeFailedPrecondition:
			fail(a.lookupError(ctx, gateway, name, err))
		default:
			return err
		}
	}
	return cmp.Or(a.printFound(sandboxes, len(names) > 1), failure)
}

// printFound writes an array whenever several were asked for, so that a program knows the shape beforehand.
func (a *app) printFound(sandboxes []*v1.Sandbox, several bool) error {
	switch {
	case several && a.output != display.Table:
		return display.EncodeAll(a.stdout, a.output, sandboxes)
	case len(sandboxes) == 0:
		return nil
	case a.layout != "":
		defer a.stderr.Caveats(slices.ContainsFunc(sandboxes, (*v1.Sandbox).GetStale), slices.ContainsFunc(sandboxes, (*v1.Sandbox).GetRecording))
		return a.stdout.Print(a.tableInOrder(sandboxes, time.Now())...)
	}
	return a.print(sandboxes[0], a.stdout.Sandboxes(sandboxes, time.Now())...)
}
