package cli

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/text/enum"
)

// stateFlags choose sandboxes by what blocks them, in a list or a replay.
type stateFlags struct {
	blocked bool
	cause   string
	verdict verdictValue
}

func (f *stateFlags) add(command *cobra.Command) {
	command.Flags().BoolVar(&f.blocked, "blocked", false, "only sandboxes with a blocker")
	causeFlag(command, &f.cause, "cause", "only sandboxes blocked by this cause `code`, such as insufficient_memory")
	command.Flags().Var(&f.verdict, "verdict", "only sandboxes with this verdict: "+strings.Join(verdictNames, ", "))
	_ = command.RegisterFlagCompletionFunc("verdict", cobra.FixedCompletions(verdictNames, cobra.ShellCompDirectiveNoFileComp))
}

func causeFlag(command *cobra.Command, code *string, name, usage string) {
	command.Flags().StringVar(code, name, "", usage)
	_ = command.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(causeCodes(), cobra.ShellCompDirectiveNoFileComp))
}

func causeCodes() (codes []string) {
	for _, cause := range diagnose.Causes() {
		codes = append(codes, cause.Code)
	}
	return codes
}

func (f *stateFlags) any() bool { return *f != stateFlags{} }

// checkCause is for a filter that no gateway sees. A list leaves this to its gateway, which may know newer codes.
func (f *stateFlags) checkCause() error {
	if f.cause != "" && diagnose.Lookup(f.cause).Code != f.cause {
		return Usagef("--cause: there is no cause %q; docs/causes.md lists the codes", f.cause)
	}
	return nil
}

// matches chooses as a list does. A deleted sandbox keeps its last blockers, but is not blocked.
func (f *stateFlags) matches(sandbox *v1.Sandbox) bool {
	hasCause := func(blocker *v1.Blocker) bool { return diagnose.HasCause(blocker, f.cause) }
	return sandbox.GetPhase() != v1.Phase_PHASE_DELETED &&
		(!f.blocked || slices.ContainsFunc(sandbox.GetBlockers(), fold.Blocks)) &&
		(f.cause == "" || slices.ContainsFunc(sandbox.GetBlockers(), hasCause)) &&
		(f.verdict == 0 || sandbox.GetVerdict() == v1.Verdict(f.verdict))
}

var verdictNames = []string{"progressing", "waiting", "unknown", "needs-action"}

// verdictValue takes a verdict as a table, JSON or a metric writes it.
type verdictValue v1.Verdict

func (v *verdictValue) String() string {
	return strings.ReplaceAll(enum.Words(v1.Verdict(*v)), " ", "-")
}

func (v *verdictValue) Type() string { return "verdict" }

func (v *verdictValue) Set(text string) error {
	name := strings.NewReplacer("-", "_", " ", "_").Replace(strings.ToUpper(text))
	*v = verdictValue(v1.Verdict_value["VERDICT_"+strings.TrimPrefix(name, "VERDICT_")])
	if *v == 0 {
		return errors.New("use one of " + strings.Join(verdictNames, ", "))
	}
	return nil
}
