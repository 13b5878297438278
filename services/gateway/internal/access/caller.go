package access

import (
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/sandwatch/sandwatch/services/internal/auth"
	"github.com/sandwatch/sandwatch/services/internal/request"
)

// Caller is whoever makes a request. Every answer about a sandbox passes through its methods.
type Caller struct {
	auth.Identity
	// token is empty if the call needed none.
	token string
}

type callerKey struct{}

// WithCaller records who makes a request.
func WithCaller(ctx context.Context, c *Caller) context.Context {
	return context.WithValue(ctx, callerKey{}, c)
}

// CallerOf returns who makes a request. One that did not pass the interceptor may do nothing.
func CallerOf(ctx context.Context) *Caller {
	if c, ok := ctx.Value(callerKey{}).(*Caller); ok {
		return c
	}
	return &Caller{}
}

// Tenant is the key by which the gateway shares out memory. Callers who see the same workspaces are one tenant,
// so that a team gets no larger share by having more tokens. Each operator is a tenant alone.
func (c *Caller) Tenant() string {
	if c.Operator {
		return "operator " + c.Subject
	}
	return "workspaces " + strings.Join(slices.Sorted(maps.Keys(c.Workspaces)), " ")
}

// DefaultWorkspace is where a sandbox goes when its request names no workspace:
// the only one that the caller may create in, or else "default".
func (c *Caller) DefaultWorkspace() string {
	usable := slices.DeleteFunc(slices.Collect(maps.Keys(c.Workspaces)), func(workspace string) bool { return !c.MayUse(workspace) })
	if len(usable) != 1 || c.MayUse(request.Default) {
		return request.Default
	}
	return usable[0]
}

func (c *Caller) anywhere(may func(workspace string) bool) bool {
	for workspace := range c.Workspaces {
		if may(workspace) {
			return true
		}
	}
	return c.Operator
}
