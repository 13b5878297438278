package cli

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
	"github.com/sandwatch/sandwatch/services/internal/cli/wait"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
)

// deletionLimit is twice Kubernetes' default grace period.
const deletionLimit = time.Minute

type deleteFlags struct {
	detach  bool
	timeout duration.Value
}

func (a *app) deleteCommand() *cobra.Command {
	d := deleteFlags{timeout: duration.Value(deletionLimit)}
	command := &cobra.Command{
		Use:               "delete NAME...",
		Aliases:           []string{"rm"},
		Short:             "Delete sandboxes that Sandwatch created",
		Args:              someNames("give the name of each sandbox to delete"),
		ValidArgsFunction: a.completeFrom((*v1.Sandbox).GetName),
		RunE: func(command *cobra.Command, names []string) error {
			if d.timeout == 0 {
				return Usagef("--timeout must be above zero; give --detach not to wait")
			}
			return a.delete(command.Context(), d, names)
		},
	}
	command.Flags().BoolVar(&d.detach, "detach", false, "return once the deletion is recorded")
	command.Flags().Var(&d.timeout, "timeout", "how long to wait for the pods to go")
	a.outputFlag(command, outcomeFormats)
	return command
}

// delete requests every deletion before it waits for any, and goes on past one that fails.
func (a *app) delete(ctx context.Context, d deleteFlags, names []string) error {
	gateway, err := a.client()
	if err != nil {
		return err
	}
	var (
		responses []*v1.DeleteSandboxResponse
		failure   error
	)
	fail := a.goOnPast(ctx, &failure)
	for _, name := range names {
		response, err := gateway.Delete(ctx, &v1.DeleteSandboxRequest{Name: name, Workspace: a.workspace, Cluster: a.cluster, Namespace: a.namespace})
		if err != nil {
			fail(err)
			continue
		}
		responses = append(responses, response)
	}
	deadline := time.Now().Add(time.Duration(d.timeout))
	for _, response := range responses {
		if err := a.confirmDeletion(ctx, gateway, d, response, deadline); err != nil {
			fail(err)
		}
	}
	if a.output != display.Table {
		if err := display.EncodeAll(a.stdout, a.output, responses); err != nil {
			fail(err)
		}
	}
	return failure
}

func (a *app) confirmDeletion(ctx context.Context, gateway *client.Client, d deleteFlags, response *v1.DeleteSandboxResponse, deadline time.Time) error {
	name, state := response.GetKey().GetId(), "is being deleted"
	if response.GetNoProvisioner() {
		return exitf(exitcode.Error, "no provisioner is running; %s will be deleted when one starts", name)
	}
	if !d.detach {
		err := wait.Attempt{Key: response.GetKey(), ID: response.GetAttempt()}.AwaitDeletion(ctx, gateway, time.Until(deadline))
		if errors.Is(err, context.DeadlineExceeded) {
			return exitf(exitcode.TimedOut, "%s is still being deleted after %s; that goes on without this command", name, d.timeout)
		}
		if err != nil {
			return err
		}
		state = "is deleted"
	}
	switch {
	case a.output != display.Table:
		return nil
	case a.layout == namesOnly:
		return a.stdout.Print(display.Clean(name))
	}
	return a.stdout.Print(display.Clean(name + " " + state))
}
