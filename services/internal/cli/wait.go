package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
	"github.com/sandwatch/sandwatch/services/internal/cli/wait"
)

func (a *app) waitCommand() *cobra.Command {
	var options wait.Options
	command := &cobra.Command{
		Use:   "wait NAME",
		Short: "Show a sandbox's progress until it is ready",
		Long: "Show a sandbox's progress until it is ready. It never deletes anything.\n\n" +
			"It exits with 0 when the sandbox is ready, 3 when it needs action, has failed or was deleted,\n" +
			"and 4 after a timeout. It looks for 30 seconds for a sandbox that does not exist yet.",
		Args:              oneName,
		ValidArgsFunction: a.completeName,
		RunE: a.withGateway(func(ctx context.Context, gateway *client.Client, args []string) error {
			name, filter := args[0], a.filter()
			filter.Name, filter.IncludeDeleted = name, true
			target := wait.ForName(filter, options.Timeout, func() (*v1.Sandbox, error) { return gateway.Get(ctx, a.lookup(name)) })
			sandbox, outcome, err := wait.Follow(ctx, gateway, target, options, a.stderr)
			if err != nil {
				return a.lookupError(ctx, gateway, name, err)
			}
			return a.finishWait(name, sandbox, outcome, a.resumeHint(name, cmp.Or(sandbox.GetWorkspace(), a.workspace), outcome))
		}),
	}
	waitFlags(command, &options)
	a.outputFlag(command, outcomeFormats)
	return command
}

func waitFlags(command *cobra.Command, options *wait.Options) {
	command.Flags().Var(&options.Timeout, "timeout", "a budget for the whole wait (default: until 5 minutes pass with no change)")
	command.Flags().BoolVar(&options.FailFast, "fail-fast", false, `stop as soon as the verdict is "needs action"`)
}

// finishWait writes a wait's result, and turns its outcome into the command's error. next says what to do now.
func (a *app) finishWait(name string, sandbox *v1.Sandbox, outcome *wait.Outcome, next string) error {
	if a.output != display.Table && sandbox != nil {
		if err := a.stdout.Encode(a.output, sandbox); err != nil {
			return err
		}
	}
	switch {
	case outcome.Code != exitcode.OK && next != "":
		return exitf(outcome.Code, "%s %s; %s", name, outcome.Reason, next)
	case outcome.Code != exitcode.OK:
		return exitf(outcome.Code, "%s %s", name, outcome.Reason)
	case a.layout == namesOnly:
		return a.stdout.Print(display.Clean(name))
	case a.output == display.Table:
		return a.stdout.Print(display.Clean(name + " " + outcome.Reason))
	default:
		return nil
	}
}

// commandFor writes a `sandwatch sandbox` command that reaches the same sandbox from this shell.
func (a *app) commandFor(verb, name, workspace string) string {
	line := "sandwatch sandbox " + verb + " " + name
	for _, flag := range []struct{ name, value, variable, fallback string }{
		{"-w", workspace, "SANDWATCH_WORKSPACE", ""},
		{"--cluster", a.cluster, "SANDWATCH_CLUSTER", ""},
		{"--namespace", a.namespace, "SANDWATCH_NAMESPACE", ""},
		{"--gateway", a.gateway, "SANDWATCH_GATEWAY", a.savedGateway},
		{"--ca-file", a.caFile, "SANDWATCH_CA_FILE", ""},
	} {
		if flag.value != "" && flag.value != cmp.Or(a.getenv(flag.variable), flag.fallback) {
			line += " " + flag.name + " " + flag.value
		}
	}
	return "`" + line + "`"
}

// resumeHint tells how to go on with a wait that ended before the sandbox did.
func (a *app) resumeHint(name, workspace string, outcome *wait.Outcome) string {
	if outcome.Code != exitcode.TimedOut && outcome.Code != exitcode.Interrupted {
		return ""
	}
	return "resume with " + a.commandFor("wait", name, workspace)
}
