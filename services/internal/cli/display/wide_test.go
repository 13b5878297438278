package display

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

func TestAWideListCutsNoNameOrNode(t *testing.T) {
	sandbox := unscheduled()
	sandbox.Name, sandbox.Pods = "nightly-evaluation-of-the-agent", []*v1.Pod{{Node: "ip-10-0-143-207.eu-central-1.compute.internal"}}
	screen, _ := terminal(80, 24)

	table := strings.Join(screen.WideList([]*v1.Sandbox{sandbox}, epoch), "\n")

	assert.Contains(t, table, sandbox.GetName())
	assert.Contains(t, table, sandbox.GetPods()[0].GetNode())
}
