package wait

import (
	"context"
	"time"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/display"
	"github.com/sandwatch/sandwatch/services/internal/waiting"
)

// Attempt is one use of a name by the provisioner. A gateway that is a moment behind
// still shows the use before it, which must not be mistaken for this one.
type Attempt struct {
	Key *v1.SandboxKey
	ID  string
}

func (a Attempt) filter() *v1.Filter {
	return &v1.Filter{Name: a.Key.GetId(), Cluster: a.Key.GetCluster(), Namespace: a.Key.GetNamespace(), IncludeDeleted: true}
}

func (a Attempt) sandboxIn(view client.View) *v1.Sandbox {
	return view[client.Key{Cluster: a.Key.GetCluster(), Namespace: a.Key.GetNamespace(), ID: a.Key.GetId()}]
}

// Placeholder is all that is known of the attempt without a status from the gateway.
func (a Attempt) Placeholder(phase v1.Phase) *v1.Sandbox {
	return &v1.Sandbox{
		Cluster: a.Key.GetCluster(), Workspace: a.Key.GetNamespace(), Namespace: a.Key.GetNamespace(),
		Name: a.Key.GetId(), Id: a.Key.GetId(), Attempt: a.ID, Phase: phase,
	}
}

// Target is the target of a wait for this attempt alone.
func (a Attempt) Target() Target {
	seen := false
	pick := func(view client.View, _ time.Duration) (*v1.Sandbox, error) {
		switch sandbox := a.sandboxIn(view); {
		case sandbox.GetAttempt() == a.ID:
			seen = true
			return sandbox, nil
		case seen:
			// The name has passed to another request, which only a deletion allows.
			return a.Placeholder(v1.Phase_PHASE_DELETED), nil
		default:
			return nil, nil
		}
	}
	return Target{filter: a.filter(), reached: true, mustStayReady: true, absentNotice: display.Requesting, pick: pick}
}

// await watches the attempt's name, showing nothing, until done accepts its sandbox, which may be nil.
func (a Attempt) await(ctx context.Context, gateway *client.Client, limit time.Duration, done func(*v1.Sandbox) bool) (*v1.Sandbox, error) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	view := client.View{}
	for update, err := range gateway.Watch(ctx, a.filter()) {
		if err != nil {
			return nil, err
		}
		if view.Apply(update); update.Disconnected == nil && done(a.sandboxIn(view)) {
			break
		}
	}
	return a.sandboxIn(view), nil
}

// AwaitVisible returns the attempt's first status.
func (a Attempt) AwaitVisible(ctx context.Context, gateway *client.Client, limit time.Duration) (*v1.Sandbox, error) {
	return a.await(ctx, gateway, limit, func(sandbox *v1.Sandbox) bool { return sandbox.GetAttempt() == a.ID })
}

// AwaitDeletion returns once the attempt's pods are gone, or a later attempt has taken the name.
func (a Attempt) AwaitDeletion(ctx context.Context, gateway *client.Client, limit time.Duration) error {
	seen := false
	_, err := a.await(ctx, gateway, limit, func(sandbox *v1.Sandbox) bool {
		if sandbox.GetAttempt() == a.ID {
			seen = true
			return sandbox.GetPhase() == v1.Phase_PHASE_DELETED
		}
		// An earlier attempt could only show as deleted.
		return seen || sandbox != nil && !waiting.Deleted(sandbox)
	})
	return err
}
