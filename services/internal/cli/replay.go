package cli

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/timeflag"
	"github.com/sandwatch/sandwatch/services/internal/history"
)

func (a *app) replayCommand() *cobra.Command {
	var (
		file  string
		until timeflag.TimeOrPosition
		live  bool
		state stateFlags
	)
	command := &cobra.Command{
		Use:   "replay [NAME]",
		Short: "Show each fact beside the change that it made, or every sandbox as it was",
		Long: "With a name, show each fact beside the change that it made, and then the status.\n" +
			"With none, list every sandbox. It changes nothing.",
		Example: "  sandwatch replay canary --until 03:00\n  sandwatch replay --until '2h ago' --blocked\n" +
			"  sandwatch replay canary --file canary.jsonl.gz",
		Args:              atMostOneName,
		ValidArgsFunction: a.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			if err := state.checkCause(); err != nil {
				return err
			}
			request := &v1.ReplayRequest{Scope: a.scope(args), Until: until.Moment}
			replay, now, err := a.replay(command.Context(), file, request)
			if err != nil {
				return err
			}
			if live {
				replay.Sandboxes = slices.DeleteFunc(replay.Sandboxes, func(s *v1.Sandbox) bool { return s.GetPhase() == v1.Phase_PHASE_DELETED })
			}
			at := replayedAt(replay, until.Moment, now)
			if state.any() && len(args) > 0 {
				a.stderr.Note(display.Faint, "note: --blocked, --cause and --verdict narrow only a replay with no name")
			} else if state.any() {
				replay.Sandboxes = slices.DeleteFunc(replay.Sandboxes, func(s *v1.Sandbox) bool { return !state.matches(s) })
			}
			return a.printReplay(request, replay, at)
		},
	}
	a.clientFlags(command)
	a.allWorkspacesFlag(command)
	a.outputFlag(command, sandboxFormats)
	command.Flags().StringVar(&file, "file", "", "read this `export`, or - for standard input, and ask no gateway")
	command.Flags().Var(&until, "until", `stop at this time or log position, such as 03:00, "2h ago" or 412`)
	command.Flags().BoolVar(&live, "live", false, "leave out the sandboxes that were deleted by then")
	state.add(command)
	return command
}

// replay also returns when the history ends: now, or at a file's last observation.
func (a *app) replay(ctx context.Context, file string, request *v1.ReplayRequest) (*v1.ReplayResponse, time.Time, error) {
	if file == "" {
		gateway, err := a.client()
		if err != nil {
			return nil, time.Time{}, err
		}
		replay, err := gateway.Replay(ctx, request)
		if err == nil && len(replay.GetSandboxes()) == 0 {
			a.checkWorkspace(ctx, gateway)
		}
		return replay, time.Now(), a.lookupError(ctx, gateway, request.GetScope().GetName(), err)
	}
	facts, endAt, err := a.readExport(ctx, file, request.GetScope())
	if err != nil {
		return nil, endAt, err
	}
	replay := &v1.ReplayResponse{}
	if until := request.GetUntil(); request.GetScope().GetName() != "" {
		replay = history.Replay(facts, until)
	} else {
		replay.Sandboxes, err = history.Fleet(history.Until(history.Of(facts), until))
		replay.Expired = history.BeginsAfter(facts, until)
	}
	for _, sandbox := range replay.GetSandboxes() {
		stripGeneralAdvice(sandbox)
	}
	return replay, endAt, err
}

// replayedAt is the time from which ages are counted.
func replayedAt(replay *v1.ReplayResponse, until *v1.Moment, endAt time.Time) time.Time {
	switch {
	case until == nil, until.GetTime() != nil && until.GetTime().AsTime().After(endAt):
		return endAt
	case until.GetTime() != nil:
		return until.GetTime().AsTime()
	}
	var newest time.Time
	for _, sandbox := range replay.GetSandboxes() {
		if at := sandbox.GetObservedAt().AsTime(); at.After(newest) {
			newest = at
		}
	}
	return newest
}

func (a *app) printReplay(request *v1.ReplayRequest, replay *v1.ReplayResponse, at time.Time) error {
	name, sandboxes := request.GetScope().GetName(), replay.GetSandboxes()
	if replay.GetExpired() {
		a.stderr.Expired()
	}
	if name != "" && len(sandboxes) == 0 && request.GetUntil() != nil {
		return fmt.Errorf("nothing was known of sandbox %q by then; `sandwatch sandbox events %s` shows when it began", name, name)
	}
	asOf := "As of " + display.Timestamp(at) + ":"
	if drawn := a.output == display.Table && a.layout != namesOnly && len(sandboxes) > 0; !drawn || name == "" {
		defer a.stderr.Caveats(replay.GetStale(), replay.GetRecording())
		if drawn {
			a.stderr.Note(display.Faint, asOf)
		}
		return a.printSandboxes(sandboxes, at)
	}
	lines := append(a.stdout.Effects(replay.GetEffects()), "", a.stdout.Paint(display.Faint, asOf))
	return a.stdout.Print(append(lines, a.stdout.Sandboxes(sandboxes, at)...)...)
}
