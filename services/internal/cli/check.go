package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"google.golang.org/protobuf/proto"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
	"github.com/sandwatch/sandwatch/services/internal/manifest"
	"github.com/sandwatch/sandwatch/services/internal/text/textfile"
)

// warningLimit is how long create's check may take. The sandbox is on its way meanwhile.
const warningLimit = time.Second

func (a *app) checkCommand() *cobra.Command {
	c, file := &createFlags{spec: &v1.SandboxSpec{}}, ""
	command := &cobra.Command{
		Use:   "check --from IMAGE [flags] [-- COMMAND...] | -f FILE",
		Short: "Tell whether a sandbox would start, without creating it",
		Long: "Show the status that a sandbox would have, and what was not checked. Nothing is created.\n\n" +
			"Give create's flags, or a manifest with one Pod, Sandbox, SandboxClaim or Job. It exits with 3 if the sandbox would need action.",
		Example: "  sandwatch sandbox check --from docker.io/library/alpine:3 --memory 64Gi\n  sandwatch sandbox check -f sandbox.yaml",
		Args:    commandAfterDash, ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			c.spec.Command = args
			asked, err := a.checkRequest(command, c, file)
			if err != nil {
				return err
			}
			return a.check(command.Context(), asked)
		},
	}
	// These do nothing here. They let a create command be tried by changing one word.
	c.addWaitFlags(command)
	command.Flags().VisitAll(func(flag *pflag.Flag) { flag.Hidden = true })
	c.addSpecFlags(command)
	command.Flags().StringVarP(&file, "file", "f", "", "a manifest in YAML or JSON, or - for standard input")
	a.outputFlag(command, sandboxFormats)
	return command
}

func (a *app) checkRequest(command *cobra.Command, c *createFlags, file string) (*v1.CheckSandboxRequest, error) {
	if file == "" && c.spec.GetImage() == "" {
		return nil, Usagef("give an image with --from, or a manifest with -f")
	}
	if file == "" {
		create, err := c.request(a.connection)
		return checkOf(create), err
	}
	if c.name != "" || len(c.labels) > 0 || proto.Size(c.spec) > 0 {
		return nil, Usagef("a manifest describes the whole sandbox; give either -f or create's flags")
	}
	name, input, done, err := a.openInput(file)
	if err != nil {
		return nil, err
	}
	defer done()
	text, err := interruptibly(command.Context(), func() ([]byte, error) { return textfile.ReadAll(input, manifest.MaxBytes) })
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// The gateway gets only what it weighs, so environment values and Secrets stay on this machine.
	parsed, err := manifest.Parse(text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return &v1.CheckSandboxRequest{Workspace: a.workspace, Cluster: a.cluster, Namespace: a.namespace, Manifest: parsed.String()}, nil
}

func checkOf(create *v1.CreateSandboxRequest) *v1.CheckSandboxRequest {
	return &v1.CheckSandboxRequest{Name: create.GetName(), Workspace: create.GetWorkspace(), Cluster: create.GetCluster(), Spec: create.GetSpec()}
}

func (a *app) check(ctx context.Context, asked *v1.CheckSandboxRequest) error {
	gateway, err := a.client()
	if err != nil {
		return err
	}
	sandbox, err := gateway.Check(ctx, asked)
	if err != nil {
		return asUsage(err)
	}
	lines := a.stdout.Prediction(sandbox, time.Now())
	if a.layout != "" {
		// A row or a name alone would pass for a sandbox that exists.
		a.stderr.Note(display.Verdict(sandbox.GetVerdict()).Style, display.PredictionHeadline(sandbox))
		lines = a.table([]*v1.Sandbox{sandbox}, time.Now())
	}
	if err := a.print(sandbox, lines...); err != nil {
		return err
	}
	if sandbox.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION {
		return exitf(exitcode.NeedsAction, "%s would need action", sandbox.GetName())
	}
	return nil
}

// checkBeside starts a check of a sandbox that is about to be created. warn prints the answer if that is
// "needs action". A check that fails or is late says nothing: the sandbox's own status follows.
func (a *app) checkBeside(ctx context.Context, gateway *client.Client, create *v1.CreateSandboxRequest) (warn func()) {
	answer := make(chan *v1.Sandbox, 1)
	go func() {
		ctx, cancel := context.WithTimeout(ctx, warningLimit)
		defer cancel()
		asked := checkOf(create)
		asked.IgnoreExisting = true // The create may get there first.
		sandbox, _ := gateway.Check(ctx, asked)
		answer <- sandbox
	}()
	return func() {
		if sandbox := <-answer; sandbox.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION {
			_ = a.stderr.Print(a.stderr.PredictionWarning(sandbox)...)
		}
	}
}
