package checkapi

import (
	"cmp"
	"context"
	"time"

	"connectrpc.com/connect"

	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway/internal/access"
	"github.com/sandwatch/sandwatch/services/gateway/internal/budget"
	"github.com/sandwatch/sandwatch/services/gateway/internal/rpcerror"
	"github.com/sandwatch/sandwatch/services/internal/manifest"
	"github.com/sandwatch/sandwatch/services/internal/request"
)

// unnamed is the name of a sandbox that is given none.
const unnamed = "sandbox"

// Parsing takes many times a manifest's size in memory, so only a few are parsed at once.
const (
	maxParses          = 4
	maxParsesPerCaller = 2
	parseWait          = 4 * time.Second
)

// NewParseBudget returns a Checker's Parses.
func NewParseBudget() *budget.Budget {
	return budget.New(maxParses, maxParsesPerCaller, func() error {
		return rpcerror.Newf(connect.CodeResourceExhausted, "the gateway is busy reading other manifests; try again, or make fewer checks at once")
	})
}

// candidateOf validates a request, and returns it without its cluster.
func (c *Checker) candidateOf(ctx context.Context, caller *access.Caller, asked *v1.CheckSandboxRequest) (*storev1.Candidate, error) {
	workspace, namespace := asked.GetWorkspace(), asked.GetNamespace()
	switch {
	case (asked.GetSpec() == nil) == (asked.GetManifest() == ""):
		return nil, errInvalid("give either spec or manifest")
	case workspace != "" && !caller.MayUse(workspace):
		return nil, errNotYours(workspace)
	case len(asked.GetCluster()) > 253:
		return nil, errInvalid("cluster: it is longer than any cluster's name")
	case asked.GetSpec() == nil:
		release, err := c.Parses.Acquire(ctx, caller, 1, parseWait)
		if err != nil {
			return nil, err
		}
		defer release()
		return fromManifest(caller, asked)
	case workspace != "" && namespace != "" && workspace != namespace:
		return nil, errInvalid("namespace: a new sandbox's workspace is its namespace; give only one")
	}
	workspace = cmp.Or(workspace, namespace, caller.DefaultWorkspace())
	if err := request.Validate(&v1.CreateSandboxRequest{Name: asked.GetName(), Workspace: workspace, Spec: asked.GetSpec()}); err != nil {
		return nil, connect.NewError(connect.CodeInvalidArgument, err)
	}
	if !caller.MayUse(workspace) {
		return nil, errNotYours(workspace)
	}
	return &storev1.Candidate{Key: &v1.SandboxKey{Namespace: workspace, Id: cmp.Or(asked.GetName(), unnamed)}, Spec: asked.GetSpec()}, nil
}

func fromManifest(caller *access.Caller, asked *v1.CheckSandboxRequest) (*storev1.Candidate, error) {
	parsed, err := manifest.Parse([]byte(asked.GetManifest()))
	if err != nil {
		return nil, errInvalid("manifest: %w", err)
	}
	namespace := cmp.Or(parsed.Namespace, asked.GetNamespace(), asked.GetWorkspace(), caller.DefaultWorkspace())
	switch {
	case asked.GetName() != "":
		return nil, errInvalid("name: a manifest has its own")
	case cmp.Or(asked.GetNamespace(), namespace) != namespace:
		return nil, errInvalid("namespace: the manifest is for %q, not for %.70q", namespace, asked.GetNamespace())
	case !request.IsName(namespace):
		return nil, errInvalid("namespace: %.70q is not a namespace's name", namespace)
	}
	return &storev1.Candidate{Key: &v1.SandboxKey{Namespace: namespace}, Objects: parsed.Objects}, nil
}

func errInvalid(format string, args ...any) error {
	return rpcerror.Newf(connect.CodeInvalidArgument, format, args...)
}

// errNotYours is the same whether or not the workspace exists.
func errNotYours(workspace string) error {
	return rpcerror.Newf(connect.CodePermissionDenied, "a check needs the role user in workspace %.63q; see `sandwatch whoami`", workspace)
}
