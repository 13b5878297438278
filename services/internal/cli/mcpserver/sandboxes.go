package mcpserver

import (
	"cmp"
	"context"
	"fmt"

	"connectrpc.com/connect"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/schemas/sandwatch/v1/sandwatchv1connect"
)

const defaultListed, maxListed = 20, 50

type getInput struct {
	Name string `json:"name" jsonschema:"the sandbox's name, its id or its claim's name"`
	Scope
}

func (s server) get(ctx context.Context, in getInput) (sandboxAnswer, error) {
	scope := in.or(s.Defaults)
	sandbox, err := s.Gateway.Get(ctx, &v1.GetSandboxRequest{Name: in.Name, Workspace: scope.Workspace, Cluster: scope.Cluster, Namespace: scope.Namespace})
	return newSandboxAnswer(sandbox, maxBlockers), err
}

type waitInput struct {
	getInput
	TimeoutSeconds int32 `json:"timeout_seconds,omitempty" jsonschema:"from 1 to 600, and 30 by default; your client may give up on a tool after 60"`
}

type waitAnswer struct {
	Outcome string `json:"outcome" jsonschema:"why the wait ended; after WAIT_OUTCOME_TIMED_OUT it may still start, so call again"`
	sandboxAnswer
}

func (s server) wait(ctx context.Context, in waitInput) (waitAnswer, error) {
	scope := in.or(s.Defaults)
	response, err := s.Gateway.Wait(ctx, &v1.WaitSandboxRequest{
		Name: in.Name, Workspace: scope.Workspace, Cluster: scope.Cluster, Namespace: scope.Namespace, TimeoutSeconds: in.TimeoutSeconds,
	})
	return waitAnswer{enumName(response.GetOutcome()), newSandboxAnswer(response.GetSandbox(), maxBlockers)}, err
}

type listInput struct {
	Scope
	Blocked     bool   `json:"blocked,omitempty" jsonschema:"only those that something blocks"`
	NeedsAction bool   `json:"needs_action,omitempty" jsonschema:"only those for which waiting will not help"`
	Cause       string `json:"cause,omitempty" jsonschema:"only those with this cause, such as insufficient_memory"`
	Search      string `json:"search,omitempty" jsonschema:"only those whose name holds this text"`
	Selector    string `json:"selector,omitempty" jsonschema:"a Kubernetes label selector"`
	Limit       int32  `json:"limit,omitempty" jsonschema:"from 1 to 50, and 20 by default"`
	PageToken   string `json:"page_token,omitempty" jsonschema:"the next_page_token of the last answer"`
}

type listAnswer struct {
	Sandboxes     []sandboxRow `json:"sandboxes"`
	NextPageToken string       `json:"next_page_token,omitempty" jsonschema:"there are more: pass this as page_token"`
	caveats
}

func (s server) list(ctx context.Context, in listInput) (listAnswer, error) {
	limit := cmp.Or(in.Limit, defaultListed)
	if limit < 0 || limit > maxListed {
		return listAnswer{}, fmt.Errorf("limit is %d, and must be from 1 to %d", limit, maxListed)
	}
	scope := in.or(s.Defaults)
	filter := &v1.Filter{
		Workspace: scope.Workspace, Cluster: scope.Cluster, Namespace: scope.Namespace,
		Blocked: in.Blocked, Cause: in.Cause, Search: in.Search, Selector: in.Selector,
	}
	if in.NeedsAction {
		filter.Verdict = v1.Verdict_VERDICT_NEEDS_ACTION
	}
	response, err := client.Service(s.Gateway, sandwatchv1connect.NewSandboxServiceClient).
		ListSandboxes(ctx, connect.NewRequest(&v1.ListSandboxesRequest{Filter: filter, PageSize: limit, PageToken: in.PageToken}))
	if err != nil {
		return listAnswer{}, err
	}
	page := response.Msg
	answer := listAnswer{Sandboxes: []sandboxRow{}, NextPageToken: page.GetNextPageToken(), caveats: caveats{page.GetStale(), page.GetRecording()}}
	for _, sandbox := range page.GetSandboxes() {
		answer.Sandboxes = append(answer.Sandboxes, newSandboxRow(sandbox))
	}
	return answer, nil
}
