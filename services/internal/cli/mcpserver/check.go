package mcpserver

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/manifest"
)

const maxNotChecked = 8

type checkInput struct {
	Image    string `json:"image,omitempty" jsonschema:"the image of a sandbox that Sandwatch itself would create"`
	CPU      string `json:"cpu,omitempty" jsonschema:"such as 2 or 500m"`
	Memory   string `json:"memory,omitempty" jsonschema:"such as 512Mi or 2Gi"`
	GPU      int32  `json:"gpu,omitempty"`
	Template string `json:"template,omitempty" jsonschema:"one of the operator's templates"`
	Manifest string `json:"manifest,omitempty" jsonschema:"in place of the above, the YAML or JSON text of one Pod, Sandbox, SandboxClaim or Job"`
	Scope
}

type checkAnswer struct {
	sandboxAnswer
	NotChecked     []string `json:"not_checked,omitempty" jsonschema:"what could still stop it"`
	MoreNotChecked int      `json:"more_not_checked,omitempty" jsonschema:"how many were left out"`
}

var checkOutlooks = map[v1.Verdict]string{
	v1.Verdict_VERDICT_PROGRESSING:  "It would start, as far as was checked.",
	v1.Verdict_VERDICT_WAITING:      "It would have to wait, and could then start with nobody changing anything.",
	v1.Verdict_VERDICT_UNKNOWN:      "The evidence does not say whether it would start.",
	v1.Verdict_VERDICT_NEEDS_ACTION: "It would not start until someone changes the request or the cluster.",
}

func (s server) check(ctx context.Context, in checkInput) (checkAnswer, error) {
	request, err := in.request(s.Defaults)
	if err != nil {
		return checkAnswer{}, err
	}
	sandbox, err := s.Gateway.Check(ctx, request)
	if err != nil {
		return checkAnswer{}, err
	}
	answer := checkAnswer{sandboxAnswer: newSandboxAnswer(sandbox, maxBlockers)}
	// It does not exist, so it has no phase and does nothing.
	answer.Outlook, answer.Phase, answer.Activity = checkOutlooks[sandbox.GetVerdict()], "", ""
	var sentences []string
	sentences, answer.MoreNotChecked = first(sandbox.GetNotChecked(), maxNotChecked)
	for _, sentence := range sentences {
		answer.NotChecked = append(answer.NotChecked, short(sentence, maxSentenceBytes))
	}
	return answer, nil
}

func (in checkInput) request(defaults Scope) (*v1.CheckSandboxRequest, error) {
	scope := in.or(defaults)
	request := &v1.CheckSandboxRequest{Workspace: scope.Workspace, Cluster: scope.Cluster, Namespace: scope.Namespace}
	spec := &v1.SandboxSpec{Image: in.Image, Cpu: in.CPU, Memory: in.Memory, Gpu: in.GPU, Template: in.Template}
	switch {
	case in.Manifest == "" && in.Image != "":
		request.Spec = spec
		return request, nil
	case in.Manifest == "" || proto.Size(spec) > 0:
		return nil, errors.New("give either an image with its resources, or a manifest")
	}
	// The gateway gets only what it weighs, so environment values and Secrets stay on this machine.
	parsed, err := manifest.Parse([]byte(in.Manifest))
	if err != nil {
		return nil, fmt.Errorf("manifest: %w", err)
	}
	request.Manifest = parsed.String()
	return request, nil
}
