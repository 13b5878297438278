package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/exitcode"
	"github.com/sandwatch/sandwatch/services/internal/cli/wait"
	"github.com/sandwatch/sandwatch/services/internal/request"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
	"github.com/sandwatch/sandwatch/services/internal/waiting"
)

// detachLimit bounds how long --detach waits for the sandbox to show, so that the next command finds it.
const detachLimit = 10 * time.Second

type createFlags struct {
	wait.Options
	name                   string
	spec                   *v1.SandboxSpec
	labels                 []string
	detach, rollback, keep bool
}

// flagOfField names the flags that are not called after the request's field.
var flagOfField = map[string]string{"spec.image": "--from", "spec.labels": "--label", "spec.command": "the command"}

func (a *app) createCommand() *cobra.Command {
	c := &createFlags{spec: &v1.SandboxSpec{}}
	command := &cobra.Command{
		Use:   "create --from IMAGE [flags] [-- COMMAND...]",
		Short: "Create a sandbox and show its progress until it is ready",
		Long: "Create a sandbox and show its progress until it is ready. It needs a provisioner.\n\n" +
			"The sandbox must stay ready for " + duration.Format(wait.MinSettleTime) + ", because a command that fails at once can look ready for a moment.\n" +
			"After a slow start that is longer, up to " + duration.Format(wait.MaxSettleTime) + ". A command that completes with 0 is a success at once.\n\n" +
			"A sandbox that waits for room is never deleted unless --rollback is given. One whose image cannot be\n" +
			"pulled as written, or that the cluster refuses, is rolled back unless --keep is given.",
		Example:           "  sandwatch sandbox create --name demo --from docker.io/library/alpine:3 --memory 512Mi",
		Args:              commandAfterDash,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(command *cobra.Command, args []string) error {
			c.spec.Command = args
			create, err := c.request(a.connection)
			if err != nil {
				return err
			}
			return a.create(command.Context(), c, create)
		},
	}
	c.addSpecFlags(command)
	c.addWaitFlags(command)
	a.outputFlag(command, outcomeFormats)
	return command
}

func commandAfterDash(command *cobra.Command, args []string) error {
	if len(args) > 0 && command.ArgsLenAtDash() != 0 {
		return Usagef("unexpected %q: give the name with --name, the image with --from, and a command after --", args[0])
	}
	return nil
}

// addSpecFlags adds the flags that describe the sandbox.
func (c *createFlags) addSpecFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&c.spec.Image, "from", "", "the sandbox's `image`")
	flags.StringVar(&c.name, "name", "", "the sandbox's name (default: a random one)")
	flags.StringVar(&c.spec.Cpu, "cpu", "", "its CPU, such as 2 or 500m")
	flags.StringVar(&c.spec.Memory, "memory", "", "its memory, such as 512Mi or 2Gi")
	flags.Int32Var(&c.spec.Gpu, "gpu", 0, "its `number` of GPUs")
	flags.StringVar(&c.spec.Template, "template", "", `one of the provisioner's templates (default "default")`)
	flags.StringSliceVar(&c.labels, "label", nil, "a label for its pods, as `KEY=VALUE`; may be repeated")
}

// addWaitFlags adds the flags that say what to do once it is requested.
func (c *createFlags) addWaitFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.BoolVar(&c.detach, "detach", false, "return once the request is recorded")
	flags.BoolVar(&c.rollback, "rollback", false, "delete the sandbox after any failure or timeout")
	flags.BoolVar(&c.keep, "keep", false, "keep the sandbox even if it cannot work as written")
	waitFlags(command, &c.Options)
}

// request checks the flags, and builds the request from them.
func (c *createFlags) request(scope connection) (*v1.CreateSandboxRequest, error) {
	switch {
	case c.rollback && c.keep:
		return nil, Usagef("--rollback and --keep contradict each other; give one")
	case c.detach && (c.rollback || c.FailFast):
		return nil, Usagef("--detach does not wait, so it cannot fail fast or roll back; give one or the other")
	case scope.workspace != "" && scope.namespace != "" && scope.workspace != scope.namespace:
		return nil, Usagef("a new sandbox's workspace is its namespace; give only --workspace")
	}
	c.spec.Labels = map[string]string{}
	for _, label := range c.labels {
		key, value, ok := strings.Cut(label, "=")
		if !ok {
			return nil, Usagef("--label: %q is not KEY=VALUE", label)
		}
		c.spec.Labels[key] = value
	}
	create := &v1.CreateSandboxRequest{Name: c.name, Workspace: cmp.Or(scope.workspace, scope.namespace), Cluster: scope.cluster, Spec: c.spec}
	if wrong, ok := errors.AsType[*request.FieldError](request.Validate(create)); ok {
		flag := cmp.Or(flagOfField[wrong.Field], "--"+strings.TrimPrefix(wrong.Field, "spec."))
		return nil, Usagef("%s: %s", flag, wrong.Problem)
	}
	return create, nil
}

func (a *app) create(ctx context.Context, c *createFlags, create *v1.CreateSandboxRequest) error {
	gateway, err := a.client()
	if err != nil {
		return err
	}
	warn := a.checkBeside(ctx, gateway, create)
	created, err := gateway.Create(ctx, create)
	if err != nil {
		return err
	}
	warn()
	attempt := wait.Attempt{Key: created.GetKey(), ID: created.GetAttempt()}
	name, workspace := attempt.Key.GetId(), attempt.Key.GetNamespace()
	if c.detach {
		return a.detach(ctx, gateway, attempt)
	}

	sandbox, outcome, err := wait.Follow(ctx, gateway, attempt.Target(), c.Options, a.stderr)
	if err != nil {
		return fmt.Errorf("%s was requested, but: %w", name, err)
	}
	failed := outcome.Code == exitcode.NeedsAction || outcome.Code == exitcode.TimedOut
	switch {
	case !failed || waiting.Deleted(sandbox):
	case c.rollback || outcome.BadRequest && !c.keep:
		return a.finishWait(name, sandbox, outcome, a.rollBack(ctx, gateway, attempt, outcome))
	case outcome.Code == exitcode.NeedsAction:
		return a.finishWait(name, sandbox, outcome, "it is kept; remove it with "+a.commandFor("delete", name, workspace))
	}
	return a.finishWait(name, sandbox, outcome, a.resumeHint(name, workspace, outcome))
}

func (a *app) detach(ctx context.Context, gateway *client.Client, attempt wait.Attempt) error {
	sandbox, err := attempt.AwaitVisible(ctx, gateway, detachLimit)
	if err != nil {
		// The request is on the log, so it will be carried out; only its status is late.
		sandbox = attempt.Placeholder(v1.Phase_PHASE_PROVISIONING)
		sandbox.Stale = true
		a.stderr.Caveats(true, false)
	}
	return a.print(sandbox, display.Clean(attempt.Key.GetId()))
}

// rollBack deletes a sandbox that has failed, and says how that went.
func (a *app) rollBack(ctx context.Context, gateway *client.Client, attempt wait.Attempt, outcome *wait.Outcome) string {
	name, workspace := attempt.Key.GetId(), attempt.Key.GetNamespace()
	reason := "rolled back after a failure"
	if outcome.Code == exitcode.TimedOut {
		reason = "rolled back after a timeout"
	}
	response, err := gateway.Delete(ctx, &v1.DeleteSandboxRequest{
		Name: name, Workspace: workspace, Cluster: attempt.Key.GetCluster(), Attempt: attempt.ID, Reason: reason,
	})
	if err != nil {
		return fmt.Sprintf("the rollback failed (%s); remove it with %s", a.describe(err), a.commandFor("delete", name, workspace))
	}
	if response.GetNoProvisioner() {
		return "it will be rolled back when a provisioner runs"
	}
	if err := attempt.AwaitDeletion(ctx, gateway, deletionLimit); err != nil {
		return "it is being rolled back"
	}
	return "it was rolled back"
}
