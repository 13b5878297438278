package cli

import (
	"github.com/spf13/cobra"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/timeflag"
	"github.com/sandwatch/sandwatch/services/internal/history/exportfile"
)

func (a *app) exportCommand() *cobra.Command {
	var since, until timeflag.TimeOrPosition
	command := &cobra.Command{
		Use:   "export [NAME]",
		Short: "Write facts as CloudEvents, one JSON object a line",
		Long: "Write the facts about one sandbox, a workspace or everything, as a file for `replay --file` and `demo --file`.\n" +
			"It shows names, labels, images, nodes, Kubernetes' messages and failed containers' output, and no pod's environment.",
		Example:           "  sandwatch export canary > canary.jsonl\n  sandwatch export -w team-a --since '2h ago' | gzip > team-a.jsonl.gz",
		Args:              atMostOneName,
		ValidArgsFunction: a.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			if since.GetTime() != nil && until.GetTime() != nil && since.GetTime().AsTime().After(until.GetTime().AsTime()) ||
				until.GetPosition() > 0 && since.GetPosition() > until.GetPosition() {
				return Usagef("--since is later than --until; swap them")
			}
			gateway, err := a.client()
			if err != nil {
				return err
			}
			empty, last := true, &v1.ExportResponse{}
			for piece, err := range gateway.Export(command.Context(), &v1.ExportRequest{Scope: a.scope(args), Since: since.Moment, Until: until.Moment}) {
				if err == nil {
					_, err = a.streams.Out.Write(display.EscapeControls([]byte(piece.GetLines())))
				}
				if err != nil {
					return a.lookupError(command.Context(), gateway, a.scope(args).GetName(), err)
				}
				empty, last = empty && piece.GetLines() == "", piece
			}
			if empty {
				a.stderr.Note(display.Plain, "No facts found.")
			}
			if last.GetWithheld() {
				a.stderr.Note(display.Yellow, "warning: this export "+exportfile.Withheld)
			}
			a.stderr.Caveats(last.GetStale(), last.GetRecording())
			return nil
		},
	}
	a.gatewayFlags(command)
	a.scopeFlags(command)
	command.Flags().Var(&since, "since", "begin at this time or log position, with checkpoints for what came before")
	command.Flags().Var(&until, "until", "end at this time or log position")
	return command
}
