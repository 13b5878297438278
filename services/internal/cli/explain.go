package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/dump"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
)

// explainMemory is a soft limit on the heap. The program's own code takes about 40 MiB more.
const explainMemory = 180 << 20

func (a *app) explainCommand() *cobra.Command {
	var message diagnose.Message
	var configPath string
	command := &cobra.Command{
		Use:   "explain FILE|- | --message TEXT",
		Short: "Explain saved kubectl output, or one message, with no server",
		Example: "  kubectl get pods,events,nodes,pvc -A -o json | sandwatch explain -\n" +
			"  kubectl describe pod NAME | sandwatch explain -\n" +
			"  kubectl get events | sandwatch explain -\n" +
			"  sandwatch explain --message '0/3 nodes are available: 3 Insufficient memory.'",
		// This runs before the environment is read, so a SANDWATCH_IMAGE meant for another command does no harm.
		Args: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) > 1:
				return Usagef("give one file; to explain several together, join them: cat A B | sandwatch explain -")
			case len(args) == 1 && slices.ContainsFunc([]string{"message", "reason", "image"}, command.Flags().Changed):
				return Usagef("give either a file, or --message with its --reason and --image")
			}
			return nil
		},
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case len(args) == 1:
				return a.explainFile(command.Context(), args[0], configPath)
			case strings.TrimSpace(message.Text+message.Reason) == "":
				return Usagef("give a file of kubectl output, - for standard input, or --message")
			case a.layout == namesOnly:
				return Usagef("--output: a message names no sandbox, so use %s", plainFormats)
			}
			return a.explainMessage(message)
		},
	}
	flags := command.Flags()
	flags.StringVar(&message.Text, "message", "", "the `text` of one Event, condition or error")
	flags.StringVar(&message.Reason, "reason", "", "that message's reason, such as FailedScheduling")
	flags.StringVar(&message.Image, "image", "", "the image `reference` that it is about, if it names none")
	flags.StringVar(&configPath, "config", "", "the configuration `file`, for its profiles, cluster and autoscaler")
	a.outputFlag(command, sandboxFormats)
	return command
}

func (a *app) explainMessage(message diagnose.Message) error {
	blocker := dump.ExplainMessage(message)
	var causes []string
	for _, cause := range blocker.GetCauses() {
		name := cause.GetCode()
		if cause.GetNodes() > 0 && blocker.GetTotalNodes() > 0 {
			name += fmt.Sprintf(" (%d of %d nodes)", cause.GetNodes(), blocker.GetTotalNodes())
		}
		causes = append(causes, name)
	}
	verdict := display.Verdict(blocker.GetVerdict())
	title := a.stdout.Paint(display.Bold, strings.Join(causes, ", ")) + " · " + a.stdout.Paint(verdict.Style, verdict.Text)
	return a.print(blocker, append([]string{title}, a.stdout.Blocker("    ", blocker)...)...)
}

func (a *app) explainFile(ctx context.Context, path, configPath string) error {
	explainer, err := dump.NewExplainer(configPath)
	if err != nil {
		return err
	}
	var saved *dump.Dump
	// The collector would otherwise let the heap grow to twice what a large input keeps.
	limit := debug.SetMemoryLimit(-1)
	defer debug.SetMemoryLimit(limit)
	debug.SetMemoryLimit(min(limit, explainMemory))
	results, err := interruptibly(ctx, func() (_ []*dump.Result, err error) {
		if saved, err = a.readDump(path); err != nil {
			return nil, err
		}
		return explainer.Sandboxes(saved), nil
	})
	if err != nil {
		return err
	}
	defer func() {
		for _, note := range saved.Notes {
			a.stderr.Note(display.Faint, "note: "+note)
		}
	}()
	if a.output != display.Table {
		return cmp.Or(display.EncodeEach(a.stdout, a.output, statuses(ctx, results)), ctx.Err())
	}
	if a.layout != "" {
		return cmp.Or(a.printSandboxes(slices.Collect(statuses(ctx, results)), saved.SavedAt()), ctx.Err())
	}
	return cmp.Or(a.printExplanation(ctx, results, saved.SavedAt()), ctx.Err())
}

func (a *app) readDump(path string) (*dump.Dump, error) {
	name, input, done, err := a.openInput(path)
	if errors.Is(err, fs.ErrNotExist) && strings.Contains(path, " ") {
		return nil, fmt.Errorf("%w; to explain a message, give it to --message", err)
	} else if err != nil {
		return nil, err
	}
	defer done()
	saved, err := dump.Read(input)
	if failed, ok := errors.AsType[*fs.PathError](err); ok {
		err = failed.Err
	}
	if err != nil {
		return nil, fmt.Errorf("cannot explain %s: %w", name, err)
	}
	return saved, nil
}

// statuses works out one status at a time, until ctx ends. It empties each result, to free what that holds.
func statuses(ctx context.Context, results []*dump.Result) iter.Seq[*v1.Sandbox] {
	return func(yield func(*v1.Sandbox) bool) {
		for _, result := range results {
			if ctx.Err() != nil || !yield(result.Status()) {
				return
			}
			*result = dump.Result{}
		}
	}
}

// printExplanation draws in full the sandboxes that have something to explain, the worst first, and lists the rest.
func (a *app) printExplanation(ctx context.Context, results []*dump.Result, now time.Time) error {
	slices.SortStableFunc(results, func(a, b *dump.Result) int { return cmp.Compare(b.Verdict, a.Verdict) })
	var drawn, stateless, rest []*dump.Result
	for _, result := range results {
		switch unblocked := !result.Blocked && result.Verdict == v1.Verdict_VERDICT_UNSPECIFIED; {
		case unblocked && result.Phase == v1.Phase_PHASE_UNSPECIFIED:
			// It is known only from Events, so there is no state to draw.
			stateless = append(stateless, result)
		case unblocked && len(results) > 1:
			rest = append(rest, result)
		default:
			drawn = append(drawn, result)
		}
	}
	// gap is the empty line that goes before the next lines, if any follow.
	var gap []string
	for sandbox := range statuses(ctx, drawn) {
		if err := a.stdout.Print(append(gap, a.stdout.Sandbox(sandbox, now)...)...); err != nil {
			return err
		}
		gap = []string{""}
	}
	for sandbox := range statuses(ctx, stateless) {
		if err := a.stdout.Print(append(gap, display.Wrap("", sandbox.GetName()+": "+sandbox.GetDetail(), a.stdout.Width())...)...); err != nil {
			return err
		}
		gap = nil
	}
	if len(rest) == 0 {
		return nil
	}
	if len(stateless) > 0 {
		gap = []string{""}
	}
	slices.SortFunc(rest, func(a, b *dump.Result) int {
		return cmp.Or(cmp.Compare(a.Workspace, b.Workspace), cmp.Compare(a.ShownName, b.ShownName), cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.ID, b.ID))
	})
	err := a.stdout.Print(append(gap, "Nothing blocks these:")...)
	for lines := range slices.Chunk(a.stdout.ListInOrder(statuses(ctx, rest), now), 1000) {
		err = cmp.Or(err, a.stdout.Print(lines...))
	}
	return err
}
