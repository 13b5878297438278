package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/history/recording"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

const maxShownSandboxes = 30

func demoCommand() *cobra.Command {
	s := settings{logLevel: "warn", logFormat: "text"}
	command := &cobra.Command{
		Use:   "demo",
		Short: "Serve a recorded cluster; needs nothing",
		Long: "Play a recording through the real log, projector and gateway, with its times moved to the present.\n" +
			"Its data is in a temporary directory, which goes when it stops.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error { return runDemo(command, &s) },
	}
	command.Flags().StringVar(&s.recording, "file", recording.BuiltIn, "play this `export`")
	command.Flags().StringVar(&s.listen, "listen", defaultGateway, "the address to serve on")
	return command
}

// preparePlayer returns what runs in place of an informer when it is given a recording.
func preparePlayer(s *settings) (runner, error) {
	recorded, err := recording.Load(s.recording, func(warning string) { s.logger.Warn(warning) })
	return func(ctx context.Context, deps dependencies) error {
		return recording.Run(ctx, recording.Config{Bus: deps.bus, Recording: recorded, Logger: deps.logger, Ready: deps.ready})
	}, err
}

func runDemo(command *cobra.Command, s *settings) (err error) {
	s.recording = cmp.Or(s.recording, recording.BuiltIn)
	if err := s.load(command.ErrOrStderr()); err != nil {
		return err
	}
	process, err := newProcess(s, informerSpec, projectorSpec, gatewaySpec)
	if err != nil {
		return err
	}
	listener, err := listen(command.Context(), s.listen)
	if err != nil {
		return err
	}
	defer func() { _ = listener.Close() }()

	dir, err := os.MkdirTemp("", "sandwatch-demo-")
	if err != nil {
		return fmt.Errorf("%w; set TMPDIR to a directory that can be written", err)
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()
	embedded, err := bus.Embed(bus.EmbeddedConfig{Dir: dir, Logger: s.logger})
	if err != nil {
		return err
	}
	defer embedded.Close()

	group, ctx := errgroup.WithContext(command.Context())
	group.Go(func() error { return process.runEmbedded(ctx, s, embedded, "sandwatch-demo", listener) })
	group.Go(func() error {
		address := dialAddress(listener.Addr())
		sandboxes, err := awaitPlayed(ctx, address)
		if ctx.Err() != nil || err != nil {
			return err
		}
		out := display.NewScreen(command.OutOrStdout(), os.Environ())
		return out.Print(welcome(out, s.recording, address, sandboxes)...)
	})
	return group.Wait()
}

// dialAddress turns "every address" into one that can be dialled.
func dialAddress(address net.Addr) string {
	if tcp, ok := address.(*net.TCPAddr); ok && tcp.IP.IsUnspecified() {
		return fmt.Sprint("127.0.0.1:", tcp.Port)
	}
	return address.String()
}

// awaitPlayed asks the gateway, as any client would, until its answer covers the whole recording.
func awaitPlayed(ctx context.Context, address string) ([]*v1.Sandbox, error) {
	gateway, err := client.New("http://" + address)
	for err == nil && service.Sleep(ctx, 20*time.Millisecond) {
		// Listing a large recording again and again would slow its playing. Any one name tells whether it is done.
		if summary, err := gateway.Summary(ctx, &v1.GetSummaryRequest{Filter: &v1.Filter{Name: "any"}}); err != nil || summary.GetStale() {
			continue
		}
		if list, err := gateway.List(ctx, &v1.Filter{IncludeDeleted: true}); err == nil && !list.GetStale() {
			return list.GetSandboxes(), nil
		}
	}
	return nil, err
}

func welcome(out *display.Screen, source, address string, sandboxes []*v1.Sandbox) []string {
	if source == recording.BuiltIn {
		source = "a real Kubernetes cluster"
	}
	lines := display.Wrap("", "This is a recording of "+source+", with its times moved to the present. Nothing in it will change.", out.Width())
	// The worst come first, so that a cut list still shows them. Those that ran and were deleted would only crowd it.
	slices.SortStableFunc(sandboxes, func(a, b *v1.Sandbox) int { return int(b.GetVerdict() - a.GetVerdict()) })
	listed := slices.DeleteFunc(slices.Clone(sandboxes), func(s *v1.Sandbox) bool { return s.GetPhase() == v1.Phase_PHASE_DELETED && !s.GetNeverReady() })
	if len(listed) == 0 {
		listed = sandboxes
	}
	shown := listed[:min(len(listed), maxShownSandboxes)]
	lines = append(append(lines, ""), out.List(shown, time.Now())...)
	if more := len(listed) - len(shown); more > 0 {
		lines = append(lines, fmt.Sprintf("… and %d more", more))
	}

	lines = append(lines, "", "Serving on "+out.Paint(display.Bold, "http://"+address)+" until Ctrl-C.",
		"Open that address in a browser for the live page or, in another terminal, try:", "")
	try := func(words ...any) {
		line := fmt.Sprint("  ", os.Args[0], " ", fmt.Sprint(words...))
		if address != defaultGateway {
			line += " --gateway http://" + address
		}
		lines = append(lines, out.Paint(display.Cyan, display.Clean(line)))
	}
	try("sandbox summary --since 24h")
	try("sandbox report --since 1h")
	try("sandbox list")
	if len(sandboxes) > 0 {
		neverReady := sandboxes[max(0, slices.IndexFunc(sandboxes, func(s *v1.Sandbox) bool { return s.GetNeverReady() && len(s.GetBlockers()) > 0 }))]
		try("sandbox get ", sandboxes[0].GetName())
		for _, sandbox := range slices.Backward(sandboxes[1:]) {
			if sandbox.GetEstimate() != nil {
				try("sandbox get ", sandbox.GetName())
				break
			}
		}
		try("sandbox events ", neverReady.GetName())
		try("replay ", neverReady.GetName())
	}
	return lines
}
