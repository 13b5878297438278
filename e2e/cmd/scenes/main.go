// Command scenes puts stuck sandboxes on the lab cluster, shaped as their platforms shape them, and leaves them there.
package main

import (
	"log"
	"os"
	"slices"

	"github.com/sandwatch/sandwatch/e2e/cluster"
)

const usage = `usage: scripts/lab/cluster.sh run bin/scenes SCENE...

openshell       workspace team-a: healthy, too-big, typo, local-only, no-gpu
agent-sandbox   namespace agents: over-quota, suspended
start           namespace research: unready, whose probe fails, and crashing
past            workspace team-b: late, which waits for a taint to go, and nightly, deleted twice while blocked
incident        namespace workers: a second node runs out of pod addresses, and recovers.
sandboxwich     27 nodes, a running tenant and its unschedulable supervisor.
                Name it last: it adds 26 nodes that have no kubelet, and taints the real one.`

var scenes = map[string]func(*cluster.Client){
	"openshell":     func(c *cluster.Client) { c.NamedNamespace("openshell").OpenShellScene() },
	"agent-sandbox": func(c *cluster.Client) { c.NamedNamespace("agents").AgentSandboxScene() },
	"start":         func(c *cluster.Client) { c.NamedNamespace("research").StartScene() },
	"past":          func(c *cluster.Client) { cluster.Exclusive{Client: c.NamedNamespace("team-b")}.PastScene() },
	"incident":      func(c *cluster.Client) { cluster.Exclusive{Client: c.NamedNamespace("workers")}.IncidentScene() },
	"sandboxwich": func(c *cluster.Client) {
		cluster.Exclusive{Client: c.NamedNamespace("sandboxwich")}.SandboxwichScene()
	},
}

func main() {
	log.SetFlags(0)
	names := os.Args[1:]
	if len(names) == 0 || slices.ContainsFunc(names, func(name string) bool { return scenes[name] == nil }) {
		log.Fatal(usage)
	}
	client := cluster.Connect(standalone{})
	for _, name := range names {
		scenes[name](client)
	}
}

// standalone takes the place of a test. It never cleans up.
type standalone struct{}

func (standalone) Errorf(format string, args ...any) { log.Printf(format, args...) }
func (standalone) FailNow()                          { os.Exit(1) }
func (standalone) Helper()                           {}
func (standalone) Cleanup(func())                    {}
