// Package cli is the sandwatch command: one file a command, on the flags, errors and output that they share.
// Commands that run servers are built elsewhere and handed to Main.
package cli

import (
	"context"
	"io"
	"os"
	"slices"

	"github.com/spf13/cobra"
	"google.golang.org/protobuf/proto"

	"github.com/sandwatch/sandwatch/services/internal/cli/display"
)

// Streams is a command's input, output and environment. Results go to Out; progress and errors go to Err.
type Streams struct {
	In       io.Reader
	Out, Err io.Writer
	// Env is the environment, as KEY=value. Nil means the process's own.
	Env []string
}

// app is what the commands of one run share.
type app struct {
	streams        Streams
	stdout, stderr *display.Screen
	connection
	outputChoice
}

// Main runs one command line, without the program's name, and returns the exit code.
// Cancel ctx to interrupt it.
func Main(ctx context.Context, args []string, streams Streams, extra ...*cobra.Command) int {
	if streams.Env == nil {
		streams.Env = os.Environ()
	}
	a := &app{
		streams:      streams,
		stdout:       display.NewScreen(streams.Out, streams.Env),
		stderr:       display.NewScreen(streams.Err, streams.Env),
		outputChoice: outputChoice{output: display.Table},
	}
	root := a.rootCommand()
	root.AddCommand(extra...)
	// Cobra reads os.Args when it is given nil.
	root.SetArgs(append([]string{}, args...))
	root.SetIn(streams.In)
	root.SetOut(streams.Out)
	root.SetErr(streams.Err)
	root.InitDefaultCompletionCmd(args...)

	started := false
	wrapCommands(root, &started)
	command, err := root.ExecuteContextC(ctx)
	if err != nil && !started {
		err = Usagef("%w; see `%s --help`", err, command.CommandPath())
	}
	return a.report(ctx, err)
}

// print writes a result in the chosen format: the lines for a person, or else the message.
func (a *app) print(message proto.Message, lines ...string) error {
	if a.output != display.Table {
		return a.stdout.Encode(a.output, message)
	}
	return a.stdout.Print(lines...)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "sandwatch",
		Short: "Tell why a Kubernetes sandbox is not starting",
		Long: "Sandwatch tells what a sandbox waits for, whether waiting will help, and what to change.\n\n" +
			"Every flag can also be set in the environment: --ca-file is SANDWATCH_CA_FILE.",
		Version:       Version(),
		SilenceErrors: true,
		SilenceUsage:  true,
		PersistentPreRunE: func(command *cobra.Command, _ []string) error {
			if err := a.readEnvironment(command); err != nil {
				return err
			}
			a.applyAllWorkspaces()
			return nil
		},
	}
	root.SetFlagErrorFunc(hintAtFlag)
	root.SetVersionTemplate("sandwatch {{.Version}}\n")
	root.AddCommand(
		a.sandboxCommand(),
		a.statusCommand(),
		a.loginCommand(),
		a.logoutCommand(),
		a.whoamiCommand(),
		a.explainCommand(),
		a.mcpCommand(),
		a.exportCommand(),
		a.replayCommand(),
	)
	return root
}

func (a *app) sandboxCommand() *cobra.Command {
	command := &cobra.Command{
		Use:     "sandbox",
		Aliases: []string{"sandboxes"},
		Short:   "List, inspect, wait for, check, create and delete sandboxes",
	}
	a.clientFlags(command)
	command.AddCommand(
		a.listCommand(),
		a.summaryCommand(),
		a.reportCommand(),
		a.getCommand(),
		a.waitCommand(),
		a.eventsCommand(),
		a.checkCommand(),
		a.createCommand(),
		a.deleteCommand(),
	)
	return command
}

// wrapCommands notes when a command's own code starts, since whatever fails before that is wrong usage,
// and makes every group of commands refuse a name that it does not know.
func wrapCommands(command *cobra.Command, started *bool) {
	if !command.Runnable() {
		command.Args = knownSubcommand
		command.RunE = func(command *cobra.Command, _ []string) error { return command.Help() }
	}
	if run := command.RunE; run != nil {
		command.RunE = func(command *cobra.Command, args []string) error {
			*started = true
			return run(command, args)
		}
	}
	for _, child := range command.Commands() {
		wrapCommands(child, started)
	}
}

func knownSubcommand(command *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	if instead := commandHints[args[0]]; instead != "" {
		return Usagef("unknown command %q (did you mean `%s`?)", args[0], instead)
	}
	command.SuggestionsMinimumDistance = 2
	if near := command.SuggestionsFor(args[0]); len(near) > 0 {
		return Usagef("unknown command %q (did you mean `%s %s`?)", args[0], command.CommandPath(), near[0])
	}
	for _, group := range command.Commands() {
		if found, _, err := group.Find(args[:1]); err == nil && found != group {
			return Usagef("unknown command %q (did you mean `%s`?)", args[0], found.CommandPath())
		}
	}
	return Usagef("unknown command %q", args[0])
}

// oneName is the argument rule of a command that takes a sandbox's name.
func oneName(_ *cobra.Command, args []string) error {
	if len(args) != 1 || args[0] == "" {
		return Usagef("give the name of one sandbox")
	}
	return nil
}

// someNames is the argument rule of a command that takes one name or more.
func someNames(hint string) cobra.PositionalArgs {
	return func(_ *cobra.Command, args []string) error {
		if len(args) == 0 || slices.Contains(args, "") {
			return Usagef("%s", hint)
		}
		return nil
	}
}

func atMostOneName(_ *cobra.Command, args []string) error {
	if len(args) > 1 || len(args) == 1 && args[0] == "" {
		return Usagef("give the name of one sandbox, or none for all; put a time with spaces in quotes")
	}
	return nil
}
