package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/services/internal/cli/display"
)

// layout is a variant of the table format. The usual one is empty.
type layout string

const (
	wide      layout = "wide"
	namesOnly layout = "name"
)

// formats is what a command's --output offers.
type formats []string

var (
	// sandboxFormats are for a result that is sandboxes.
	sandboxFormats = formats{"table", "wide", "name", "json", "yaml"}
	// outcomeFormats are for a line on what became of a sandbox.
	outcomeFormats = formats{"table", "name", "json", "yaml"}
	// plainFormats are for any other result.
	plainFormats = formats{"table", "json", "yaml"}
)

func (f formats) String() string {
	return strings.Join(f[:len(f)-1], ", ") + " or " + f[len(f)-1]
}

// outputChoice is what --output asked for.
type outputChoice struct {
	output display.Format
	layout layout
}

// outputValue is one command's --output.
type outputValue struct {
	*outputChoice
	offered formats
}

func (o outputValue) String() string { return cmp.Or(string(o.layout), string(o.output)) }

func (o outputValue) Type() string { return "format" }

func (o outputValue) Set(value string) error {
	switch isLayout := value == string(wide) || value == string(namesOnly); {
	case slices.Contains(o.offered, value) && isLayout:
		*o.outputChoice = outputChoice{display.Table, layout(value)}
	case slices.Contains(o.offered, value):
		*o.outputChoice = outputChoice{output: display.Format(value)}
	case value == string(wide):
		// There is no more to show, and a table cannot mislead a program as it would in place of names.
		*o.outputChoice = outputChoice{output: display.Table}
	case value == string(namesOnly):
		return fmt.Errorf("this command prints no names of sandboxes, so use %s", o.offered)
	default:
		return fmt.Errorf("use %s", o.offered)
	}
	return nil
}

// outputFlag declares the formats that a command takes.
func (a *app) outputFlag(command *cobra.Command, offered formats) {
	command.Flags().VarP(outputValue{&a.outputChoice, offered}, "output", "o", offered.String())
	_ = command.RegisterFlagCompletionFunc("output", cobra.FixedCompletions(offered, cobra.ShellCompDirectiveNoFileComp))
}
