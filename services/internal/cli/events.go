package cli

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/history"
)

func (a *app) eventsCommand() *cobra.Command {
	var (
		file   string
		follow bool
	)
	command := &cobra.Command{
		Use:               "events NAME",
		Short:             "Show what happened to a sandbox, in every pod and attempt, even if it is deleted",
		Args:              oneName,
		ValidArgsFunction: a.completeName,
		RunE: func(command *cobra.Command, args []string) error {
			if file == "" {
				return a.streamEvents(command.Context(), &v1.StreamTimelineRequest{Scope: a.scope(args), Follow: follow})
			}
			if follow {
				return Usagef("a file does not change, so give either --file or --follow")
			}
			facts, endAt, err := a.readExport(command.Context(), file, a.scope(args))
			if err != nil {
				return err
			}
			timeline := history.NewTimeline(facts).Take()
			for _, attempt := range timeline.GetAttempts() {
				stripGeneralAdvice(attempt.GetSandbox())
			}
			return a.printTimeline(timeline, endAt)
		},
	}
	command.Flags().BoolVarP(&follow, "follow", "f", false, "keep showing what happens")
	command.Flags().StringVar(&file, "file", "", "read this `export`, or - for standard input, and ask no gateway")
	a.outputFlag(command, plainFormats)
	return command
}

func (a *app) streamEvents(ctx context.Context, request *v1.StreamTimelineRequest) error {
	gateway, err := a.client()
	if err != nil {
		return err
	}
	timeline := display.NewTimeline(a.stdout)
	var last *v1.StreamTimelineResponse
	for batch, err := range gateway.Timeline(ctx, request) {
		switch {
		case err != nil:
			return a.lookupError(ctx, gateway, request.GetScope().GetName(), err)
		case !request.GetFollow():
			return a.printTimeline(batch, time.Now())
		case last == nil && batch.GetExpired():
			a.stderr.Expired()
		}
		if a.output == display.Table {
			err = a.stdout.Print(timeline.Update(batch)...)
		} else if len(batch.GetAttempts())+len(batch.GetEntries()) > 0 || batch.GetStale() != last.GetStale() {
			err = a.stdout.EncodeNext(a.output, batch)
		}
		if err != nil {
			return err
		}
		a.stderr.Caveats(batch.GetStale() && !last.GetStale(), batch.GetRecording() && last == nil)
		last = batch
	}
	return nil
}

func (a *app) printTimeline(timeline *v1.StreamTimelineResponse, now time.Time) error {
	if timeline.GetExpired() {
		a.stderr.Expired()
	}
	defer a.stderr.Caveats(timeline.GetStale(), timeline.GetRecording())
	if a.output != display.Table {
		timeline.CaughtUp = false
		return a.stdout.Encode(a.output, timeline)
	}
	return a.stdout.Print(display.NewTimeline(a.stdout).All(timeline, now)...)
}
