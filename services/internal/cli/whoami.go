package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/auth"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/login"
)

func (a *app) whoamiCommand() *cobra.Command {
	var printToken bool
	command := &cobra.Command{
		Use: "whoami", Short: "Say who the gateway takes you for, and your roles", Args: cobra.NoArgs,
		RunE: a.withGateway(func(ctx context.Context, gateway *client.Client, _ []string) error {
			caller, err := gateway.Caller(ctx)
			if err != nil {
				return err
			}
			if printToken {
				return a.printToken(ctx)
			}
			return a.print(caller, describeCaller(login.Key(a.gateway), caller)...)
		}),
	}
	command.Flags().BoolVar(&printToken, "print-token", false, "print your token instead, for the page or for curl")
	a.gatewayFlags(command)
	a.outputFlag(command, plainFormats)
	return command
}

func (a *app) printToken(ctx context.Context) error {
	source, err := a.givenCredentials()
	if err != nil {
		return err
	}
	if source == nil {
		source = login.Locate(a.getenv).Source(a.gateway)
	}
	token, err := source(ctx)
	if err != nil {
		return err
	}
	if token == "" {
		return fmt.Errorf("%s has no authentication, so you need no token", login.Key(a.gateway))
	}
	return a.stdout.Print(display.Clean(token))
}

func describeCaller(gateway string, caller *v1.GetCallerResponse) []string {
	if caller.GetSubject() == "" {
		return []string{display.Clean(gateway + " has no authentication, so you are an operator.")}
	}
	who := caller.GetSubject()
	if len(caller.GetGroups()) > 0 {
		who += " (groups: " + strings.Join(caller.GetGroups(), ", ") + ")"
	}
	var roles []string
	for _, held := range caller.GetWorkspaces() {
		roles = append(roles, held.GetRole()+" in "+strings.ReplaceAll(held.GetWorkspace(), auth.AllWorkspaces, "every workspace"))
	}
	if caller.GetOperator() {
		roles = []string{"operator"}
	}
	lines := []string{
		display.Clean("Signed in to " + gateway + " as " + who + "."),
		display.Clean("Roles: " + cmp.Or(strings.Join(roles, ", "), "none; ask an operator for a binding") + "."),
	}
	if caller.GetGroupsOmitted() && !caller.GetOperator() {
		lines = append(lines, "You are in too many groups for the issuer to put them in the token (group overage). If a role is missing, "+auth.GroupOverageFix+".")
	}
	return lines
}
