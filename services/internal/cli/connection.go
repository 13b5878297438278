package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/cli/login"
)

const defaultGateway = "http://127.0.0.1:7700"

// connection holds the client flags: which gateway to ask, as whom, and about which sandboxes.
type connection struct {
	gateway, token, caFile        string
	tokenFile                     string
	workspace, cluster, namespace string
	allWorkspaces                 bool
	// savedGateway is the one that needs no flag. It is set by client.
	savedGateway string
}

// clientFlags gives a command, and those below it, the flags that choose a gateway and sandboxes.
func (a *app) clientFlags(command *cobra.Command) {
	a.gatewayFlags(command)
	a.scopeFlags(command)
}

func (a *app) gatewayFlags(command *cobra.Command) {
	command.PersistentFlags().StringVar(&a.gateway, "gateway", "", "the gateway's `URL` (default: the last login's, or "+defaultGateway+")")
	a.credentialFlags(command)
}

func (a *app) credentialFlags(command *cobra.Command) {
	flags := command.PersistentFlags()
	flags.StringVar(&a.token, "token", "", "a bearer token for the gateway")
	// Not --token-file: that, and its variable, name a gateway's file of hashes.
	flags.StringVar(&a.tokenFile, "bearer-token-file", "", "a `file` to read the token from for each call, such as a pod's projected token")
	flags.StringVar(&a.caFile, "ca-file", "", "a PEM `file` with the certificates to trust")
}

func (a *app) scopeFlags(command *cobra.Command) {
	flags := command.PersistentFlags()
	flags.VarP((*workspaceValue)(&a.workspace), "workspace", "w", "only this workspace")
	flags.StringVar(&a.cluster, "cluster", "", "only this cluster")
	flags.StringVarP(&a.namespace, "namespace", "n", "", "only this Kubernetes namespace")
	_ = command.RegisterFlagCompletionFunc("workspace", a.completeFrom((*v1.Sandbox).GetWorkspace))
	_ = command.RegisterFlagCompletionFunc("namespace", a.completeFrom((*v1.Sandbox).GetNamespace))
}

// allWorkspacesFlag also answers to kubectl's name for -A.
func (a *app) allWorkspacesFlag(command *cobra.Command) {
	command.Flags().BoolVarP(&a.allWorkspaces, "all-workspaces", "A", false, "every workspace, even if a default is set")
	command.Flags().SetNormalizeFunc(func(_ *pflag.FlagSet, name string) pflag.NormalizedName {
		if name == "all-namespaces" {
			return "all-workspaces"
		}
		return pflag.NormalizedName(name)
	})
}

// applyAllWorkspaces says so when a namespace still applies, since kubectl's -A would drop it.
func (a *app) applyAllWorkspaces() {
	if !a.allWorkspaces {
		return
	}
	if a.workspace = ""; a.namespace != "" {
		a.stderr.Note(display.Faint, fmt.Sprintf("note: -A keeps to the namespace %q; for all of them, give --namespace=''", a.namespace))
	}
}

// client returns a client of the chosen gateway. Return its errors as they are: Main words them.
func (a *app) client() (*client.Client, error) {
	token, err := a.givenCredentials()
	if err != nil {
		return nil, err
	}
	logins := login.Locate(a.getenv)
	saved, err := logins.Read()
	if err != nil {
		return nil, err
	}
	a.savedGateway = cmp.Or(saved.Default, defaultGateway)
	a.gateway = cmp.Or(a.gateway, a.savedGateway)
	if token == nil {
		token = logins.Source(a.gateway)
	}
	caFile := cmp.Or(a.caFile, saved.Gateways[login.Key(a.gateway)].CAFile)
	return a.dial(client.WithTokenSource(token), client.WithCAFile(caFile), client.WithQuickFailover(), client.WithBusyNotice(a.noteBusy))
}

func (a *app) noteBusy() {
	a.stderr.Note(display.Yellow, "The gateway is busy with other histories; waiting for a turn.")
}

// withGateway makes the RunE of a command whose first step is to get a client.
func (a *app) withGateway(run func(ctx context.Context, gateway *client.Client, args []string) error) func(*cobra.Command, []string) error {
	return func(command *cobra.Command, args []string) error {
		gateway, err := a.client()
		if err != nil {
			return err
		}
		return run(command.Context(), gateway, args)
	}
}

// dial calls a bad address wrong usage, and a bad CA file an error.
func (a *app) dial(options ...client.Option) (*client.Client, error) {
	if _, err := client.New(a.gateway); err != nil {
		return nil, Usagef("%w", err)
	}
	return client.New(a.gateway, options...)
}

// givenCredentials returns nil if no flag gives a token. It takes one as people paste it: with a line's end, or with the header's "Bearer".
func (a *app) givenCredentials() (client.TokenSource, error) {
	switch token := strings.TrimPrefix(strings.TrimSpace(a.token), "Bearer "); {
	case token != "" && a.tokenFile != "":
		return nil, Usagef("give a token (--token, SANDWATCH_TOKEN) or its file (--bearer-token-file, SANDWATCH_BEARER_TOKEN_FILE), not both")
	case a.tokenFile != "":
		return client.FileTokenSource(a.tokenFile), nil
	case token == "":
		return nil, nil
	case strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' }):
		return nil, Usagef("the token has a space, a line break or another character that no token has; give only the token")
	default:
		return func(context.Context) (string, error) { return token, nil }, nil
	}
}

// filter matches the sandboxes within the scope flags.
func (a *app) filter() *v1.Filter {
	return &v1.Filter{Workspace: a.workspace, Cluster: a.cluster, Namespace: a.namespace}
}

// lookup asks for a name within the scope flags.
func (a *app) lookup(name string) *v1.GetSandboxRequest {
	return &v1.GetSandboxRequest{Name: name, Workspace: a.workspace, Cluster: a.cluster, Namespace: a.namespace}
}

// scope is the name, if there is one, within the scope flags.
func (a *app) scope(args []string) *v1.Scope {
	scope := &v1.Scope{Workspace: a.workspace, Cluster: a.cluster, Namespace: a.namespace}
	if len(args) > 0 {
		scope.Name = args[0]
	}
	return scope
}
