package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"

	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// CLI prepares sandwatch with Vars as its environment, for a test that needs to give it stdin or a terminal.
func (e *Env) CLI(args ...string) *exec.Cmd {
	command := e.Command("sandwatch", args...)
	for name, value := range e.Vars {
		command.Env = append(command.Env, name+"="+value)
	}
	return command
}

// Start runs sandwatch in the background.
func (e *Env) Start(args ...string) *Process {
	e.t.Helper()
	return e.Spawn(e.CLI(args...))
}

// Run runs sandwatch to its end, whatever the exit code.
func (e *Env) Run(args ...string) Result {
	e.t.Helper()
	return e.spawn(e.CLI(args...)).Wait()
}

// Output runs sandwatch, requires success, and returns its stdout.
func (e *Env) Output(args ...string) string {
	e.t.Helper()
	result := e.Run(args...)
	require.Zero(e.t, result.Code, "sandwatch %v: %s", args, result.Stderr)
	return result.Stdout
}

// Get returns what `sandbox get -o json` says now.
func (e *Env) Get(name string, args ...string) *v1.Sandbox {
	e.t.Helper()
	return e.ParseSandbox(e.Output(append([]string{"sandbox", "get", name, "-o", "json"}, args...)...))
}

// List returns what `sandbox list -o json` says now.
func (e *Env) List(args ...string) []*v1.Sandbox {
	e.t.Helper()
	return e.ParseSandboxes(e.Output(append([]string{"sandbox", "list", "-o", "json"}, args...)...))
}

// Await runs `sandbox get -o json` until the sandbox exists and meets every condition.
func (e *Env) Await(name string, conditions ...Condition) (sandbox *v1.Sandbox) {
	e.t.Helper()
	cluster.Eventually(e.t, "sandbox "+name, func() error {
		result := e.Run("sandbox", "get", name, "-o", "json")
		if result.Code != 0 {
			return fmt.Errorf("exit code %d: %s", result.Code, result.Stderr)
		}
		sandbox = e.ParseSandbox(result.Stdout)
		if i := slices.IndexFunc(conditions, func(holds Condition) bool { return !holds(sandbox) }); i >= 0 {
			return fmt.Errorf("condition %d does not hold: %s", i+1, result.Stdout)
		}
		return nil
	})
	return sandbox
}

// AwaitShown runs `sandbox get` until what it prints matches. It is for states that come and go: between its crashes a container is Ready.
func (e *Env) AwaitShown(name, pattern string) (shown string) {
	e.t.Helper()
	wanted := regexp.MustCompile(pattern)
	cluster.Eventually(e.t, "sandbox "+name, func() error {
		if shown = e.Output("sandbox", "get", name); !wanted.MatchString(shown) {
			return fmt.Errorf("%q does not match: %s", pattern, shown)
		}
		return nil
	})
	return shown
}

// ParseSandbox reads the JSON of one sandbox, and refuses fields that the schema does not have.
func (e *Env) ParseSandbox(text string) *v1.Sandbox {
	e.t.Helper()
	sandbox := &v1.Sandbox{}
	require.NoError(e.t, protojson.Unmarshal([]byte(text), sandbox), text)
	return sandbox
}

// ParseSandboxes reads a JSON array of sandboxes.
func (e *Env) ParseSandboxes(text string) []*v1.Sandbox {
	e.t.Helper()
	var items []json.RawMessage
	require.NoError(e.t, json.Unmarshal([]byte(text), &items), text)
	sandboxes := make([]*v1.Sandbox, len(items))
	for i, item := range items {
		sandboxes[i] = e.ParseSandbox(string(item))
	}
	return sandboxes
}

// AwaitHealthy waits until `sandwatch status` succeeds, and returns what it says, on one line. One try may not: its probes have 2 seconds.
func (e *Env) AwaitHealthy() (status string) {
	e.t.Helper()
	cluster.Eventually(e.t, "a healthy pipeline", func() error {
		result := e.Run("status")
		if status = unwrap(result.Stdout); result.Code != 0 {
			return errors.New(result.Stdout + result.Stderr)
		}
		return nil
	})
	return status
}

// AwaitWarning waits until `sandwatch status` succeeds and has the text.
func (e *Env) AwaitWarning(text string) {
	e.t.Helper()
	cluster.Eventually(e.t, "a warning", func() error {
		if status := e.AwaitHealthy(); !strings.Contains(status, text) {
			return errors.New(status)
		}
		return nil
	})
}

// AwaitSaid runs sandwatch until its stdout has the text, whatever the exit code, and returns that stdout.
func (e *Env) AwaitSaid(text string, args ...string) string {
	e.t.Helper()
	var result Result
	cluster.Eventually(e.t, fmt.Sprintf("sandwatch %v to say %q", args, text), func() error {
		if result = e.Run(args...); !strings.Contains(unwrap(result.Stdout), text) {
			return errors.New(result.Stdout + result.Stderr)
		}
		return nil
	})
	return result.Stdout
}

func unwrap(text string) string { return strings.Join(strings.Fields(text), " ") }
