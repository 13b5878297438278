package cli

import (
	"cmp"
	"errors"
	"slices"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/services/internal/cli/display"
)

// layout is a variant of the table format. The usual one is empty.
type layout string

const (
	wide      layout = "wide"
	namesOnly layout = "name"
)

// outputChoice is the value of --output.
type outputChoice struct {
	output display.Format
	layout layout
}

func (o *outputChoice) String() string { return cmp.Or(string(o.layout), string(o.output)) }

func (o *outputChoice) Type() string { return "format" }

func (o *outputChoice) Set(value string) error {
	switch value {
	case string(display.Table), string(display.JSON), string(display.YAML):
		*o = outputChoice{output: display.Format(value)}
	case string(wide), string(namesOnly):
		*o = outputChoice{display.Table, layout(value)}
	default:
		return errors.New("use table, json or yaml, or else wide or name")
	}
	return nil
}

func (a *app) outputFlag(command *cobra.Command) {
	command.PersistentFlags().VarP(&a.outputChoice, "output", "o", "table, wide, name, json or yaml")
	_ = command.RegisterFlagCompletionFunc("output",
		cobra.FixedCompletions([]string{"table", "wide", "name", "json", "yaml"}, cobra.ShellCompDirectiveNoFileComp))
}

// checkOutput refuses `-o name` where a program would take a table for names. `-o wide` is the table wherever there is no more to show.
func (a *app) checkOutput(command *cobra.Command) error {
	printsNames := slices.Contains([]string{"list", "get", "wait", "create", "delete", "replay"}, command.Name()) ||
		command.Name() == "report" && command.Flags().NArg() > 0
	if a.layout == namesOnly && !printsNames {
		return Usagef("--output: %s prints no names of sandboxes, so use table, json or yaml", command.Name())
	}
	return nil
}
