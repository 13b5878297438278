package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	watchHint      = "-w is --workspace here, and takes a name; to watch, use `sandwatch sandbox list --watch`"
	kubeconfigHint = "this command asks a gateway and reads no kubeconfig, so use --gateway or --cluster"
	scriptHint     = "for a script, use -o name or -o json"
)

// flagHints say what to use in place of a flag that kubectl has, and the command does not.
var flagHints = map[string]string{
	"context":        kubeconfigHint,
	"kubeconfig":     kubeconfigHint,
	"no-headers":     scriptHint,
	"sort-by":        scriptHint,
	"show-labels":    "`sandwatch sandbox get` shows labels",
	"field-selector": "`sandwatch sandbox list` takes --verdict, --cause and --search",
	"for":            "`sandwatch sandbox wait` always waits until it is ready",
	"watch":          "`sandwatch sandbox list --watch` and `sandwatch sandbox events --follow` show changes",
	"l":              "`sandwatch sandbox list` takes -l",
	"selector":       "`sandwatch sandbox list` takes --selector",
	"A":              "`sandwatch sandbox list` takes -A",
}

// commandHints are the commands that do the job of one of kubectl's.
var commandHints = map[string]string{
	"version": "sandwatch --version",
	"logs":    "sandwatch sandbox get",
	"run":     "sandwatch sandbox create",
}

// hintAtFlag adds a hint to the error for a flag from kubectl.
func hintAtFlag(command *cobra.Command, err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok && command.Flag("gateway") != nil {
		if hint := flagHints[unknown.GetSpecifiedName()]; hint != "" {
			return fmt.Errorf("%w; %s", err, hint)
		}
	}
	if empty, ok := errors.AsType[*pflag.ValueRequiredError](err); ok && empty.GetSpecifiedName() == "w" {
		return errors.New(watchHint)
	}
	return err
}

// workspaceValue refuses a flag for a name, so that kubectl's `-w -A` is not read as a workspace.
type workspaceValue string

func (w *workspaceValue) String() string { return string(*w) }

func (w *workspaceValue) Type() string { return "string" }

func (w *workspaceValue) Set(name string) error {
	if strings.HasPrefix(name, "-") {
		return errors.New(watchHint)
	}
	*w = workspaceValue(name)
	return nil
}
