package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
)

const maxListedIDs = 10

// lookupError says what to type instead when a name did not find one sandbox. It leaves any other error as it is.
func (a *app) lookupError(ctx context.Context, gateway *client.Client, name string, err error) error {
	code := connect.CodeOf(err)
	if name == "" || code != connect.CodeNotFound && code != connect.CodeFailedPrecondition {
		return err
	}
	// A failed list only means that there is no hint.
	find := func(filter *v1.Filter) []*v1.Sandbox {
		list, _ := gateway.List(ctx, filter)
		return list.GetSandboxes()
	}
	filter := a.filter()
	filter.Name = name
	if code == connect.CodeFailedPrecondition {
		if namesakes := find(filter); onlyIDsDiffer(namesakes) {
			return chooseByID(name, namesakes)
		}
		return err
	}

	// The summary writes WORKSPACE/NAME, and with kubectl's habits -n is given a workspace.
	where, dropNamespace := "", ""
	if workspace, rest, ok := strings.Cut(name, "/"); ok && rest != "" {
		filter.Workspace, filter.Name = workspace, rest
	} else if a.namespace != "" && a.workspace == "" {
		filter.Workspace, filter.Namespace, dropNamespace = a.namespace, "", ", with no --namespace"
		where = fmt.Sprintf(" in namespace %q", a.namespace)
	} else {
		return err
	}
	if found := find(filter); len(found) > 0 && found[0].GetWorkspace() == filter.GetWorkspace() {
		return fmt.Errorf("sandbox %q not found%s; for the one in that workspace, write `%s -w %s`%s", name, where, filter.GetName(), filter.GetWorkspace(), dropNamespace)
	}
	return err
}

// onlyIDsDiffer reports several sandboxes that no flag can tell apart.
func onlyIDsDiffer(namesakes []*v1.Sandbox) bool {
	return len(namesakes) > 1 && !slices.ContainsFunc(namesakes, func(other *v1.Sandbox) bool {
		first := namesakes[0]
		return other.GetCluster() != first.GetCluster() || other.GetNamespace() != first.GetNamespace() || other.GetWorkspace() != first.GetWorkspace()
	})
}

func chooseByID(name string, namesakes []*v1.Sandbox) error {
	var choices []string
	for _, sandbox := range namesakes[:min(len(namesakes), maxListedIDs)] {
		choices = append(choices, display.IDWithState(sandbox, time.Now()))
	}
	if len(namesakes) > maxListedIDs {
		choices = append(choices, "…")
	}
	text := strings.Join(choices, ", ")
	if slices.ContainsFunc(namesakes, func(sandbox *v1.Sandbox) bool { return sandbox.GetId() == name }) {
		text += "; the id that is also the name means them all, so see that one with `sandwatch sandbox list -o wide`"
	}
	return fmt.Errorf("%d sandboxes in workspace %s are called %q; give an id in place of the name: %s", len(namesakes), namesakes[0].GetWorkspace(), name, text)
}
