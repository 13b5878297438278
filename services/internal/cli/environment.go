package cli

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// getenv reads the run's environment. As in a process's, the last entry wins.
func (a *app) getenv(name string) string {
	for _, entry := range slices.Backward(a.streams.Env) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// readEnvironment gives each flag that the command line left alone the value of its SANDWATCH_* variable.
func (a *app) readEnvironment(command *cobra.Command) error {
	var failure error
	flags := command.Flags()
	workspaceGiven := flags.Changed("workspace")
	flags.VisitAll(func(flag *pflag.Flag) {
		if flag.Changed || flag.Name == "help" || flag.Name == "version" || flag.Name == "all-workspaces" && workspaceGiven {
			return
		}
		variable := "SANDWATCH_" + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
		if value := a.getenv(variable); value != "" {
			if err := flags.Set(flag.Name, value); err != nil && failure == nil {
				failure = Usagef("%s: %w", variable, err)
			}
		}
	})
	return failure
}
