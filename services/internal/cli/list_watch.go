package cli

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/wait"
	"github.com/sandwatch/sandwatch/services/internal/history"
)

// listFrameInterval bounds the work of redrawing a busy fleet.
const listFrameInterval = 250 * time.Millisecond

func (a *app) watchList(ctx context.Context, gateway *client.Client, filter *v1.Filter) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := wait.Watch(ctx, gateway, filter, false)
	if a.output == display.Table && a.stdout.Live() {
		return a.redrawList(ctx, results)
	}
	return a.streamList(ctx, results)
}

// redrawList keeps one table up to date in place.
func (a *app) redrawList(ctx context.Context, results <-chan wait.WatchResult) error {
	var (
		view   = client.View{}
		region = display.NewRegion(a.stdout)
		last   *client.Update
	)
	table := func() []string {
		if last == nil {
			return nil
		}
		var lines []string
		for _, note := range watchNotes(*last) {
			lines = append(lines, a.stdout.Paint(display.Yellow, "! "+note))
		}
		if len(view) == 0 {
			return append(lines, a.noSandboxes())
		}
		return append(lines, a.table(view.Sorted(), time.Now())...)
	}
	defer func() { region.Close(table()) }()
	frames := time.NewTicker(listFrameInterval)
	defer frames.Stop()
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case next := <-results:
			if next.Err != nil {
				return next.Err
			}
			view.Apply(next.Update)
			last = &next.Update
		case <-frames.C:
			region.Draw(nil, table())
		}
	}
}

// streamList writes one line, or one document, a change.
func (a *app) streamList(ctx context.Context, results <-chan wait.WatchResult) error {
	shown, noted := map[client.Key]listedRow{}, map[string]bool{}
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case next := <-results:
			if next.Err != nil {
				return next.Err
			}
			notes := map[string]bool{}
			for _, note := range watchNotes(next.Update) {
				if notes[note] = true; !noted[note] {
					a.stderr.Note(display.Yellow, "! "+note)
				}
			}
			if (noted[display.StaleNote] || noted[display.DisconnectedNote]) && !next.Stale {
				a.stderr.Note(display.Plain, "! up to date again")
			}
			noted = notes
			if err := a.printChanges(shown, next.Update); err != nil {
				return err
			}
		}
	}
}

// listedRow is what a streamed list last said about a sandbox.
type listedRow struct {
	name, line string
	claimed    bool
}

func (a *app) printChanges(shown map[client.Key]listedRow, update client.Update) error {
	gone := map[client.Key]listedRow{}
	if update.Snapshot {
		gone = maps.Clone(shown)
	}
	for _, removed := range update.Removed {
		key := client.Key{Cluster: removed.GetCluster(), Namespace: removed.GetNamespace(), ID: removed.GetId()}
		if was, ok := shown[key]; ok {
			gone[key] = was
		}
	}
	for _, sandbox := range update.Sandboxes {
		key, line := client.KeyOf(sandbox), a.changeLine(sandbox)
		var err error
		if a.output != display.Table {
			err = a.stdout.EncodeNext(a.output, sandbox)
		} else if line != shown[key].line {
			err = a.stdout.Print(line)
		}
		if err != nil {
			return err
		}
		shown[key] = listedRow{sandbox.GetWorkspace() + "/" + history.ShownName(sandbox), line, sandbox.GetClaim() != ""}
		delete(gone, key)
	}
	for key, was := range gone {
		delete(shown, key)
		// A claim's own key goes when it adopts a warm sandbox, which is then listed under the same name.
		if was.claimed && slices.ContainsFunc(slices.Collect(maps.Values(shown)), func(other listedRow) bool { return other.name == was.name }) {
			continue
		}
		// What a program reads holds only sandboxes.
		screen := a.stdout
		if a.output != display.Table || a.layout == namesOnly {
			screen = a.stderr
		}
		if err := screen.Print(display.Clean(was.name) + "  no longer listed"); err != nil {
			return err
		}
	}
	return nil
}

func (a *app) changeLine(sandbox *v1.Sandbox) string {
	switch a.layout {
	case wide:
		return display.WideChange(sandbox)
	case namesOnly:
		return display.Clean(history.ShownName(sandbox))
	}
	return display.Change(sandbox)
}

func watchNotes(update client.Update) []string {
	var notes []string
	if update.Disconnected != nil {
		notes = append(notes, display.DisconnectedNote)
	} else if update.Stale {
		notes = append(notes, display.StaleNote)
	}
	if update.Recording {
		notes = append(notes, display.RecordingNote)
	}
	return notes
}
