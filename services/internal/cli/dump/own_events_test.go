package dump

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestTheNotifiersEventsAreNoEvidence(t *testing.T) {
	const told = "Needs action: The image registry.test/a:1 was not found: pull access denied."
	const refused = "0/3 nodes are available: 3 Insufficient memory."
	for name, text := range map[string]string{
		"get events": "2m Warning FailedScheduling pod/p " + refused + "\n1m Warning SandboxBlocked pod/p " + told + "\n",
		"describe": "Name: p\nNamespace: ns\nStatus: Pending\nContainers:\n  main:\n    Image: a\nEvents:\n" +
			"  Warning  FailedScheduling  2m  default-scheduler  " + refused + "\n  Warning  SandboxBlocked  1m  sandwatch  " + told + "\n",
		"objects": "kind: Event\nmetadata: {name: a}\ninvolvedObject: {kind: Pod, name: p}\ntype: Warning\nreason: FailedScheduling\nmessage: '" + refused + "'\n---\n" +
			"kind: Event\nmetadata: {name: b}\ninvolvedObject: {kind: Pod, name: p}\ntype: Warning\nreason: SandboxBlocked\nsource: {component: sandwatch}\nmessage: '" + told + "'\n",
	} {
		sandbox := explain(t, text).named(t, "p")
		assert.Contains(t, sandbox.String(), "insufficient_memory", name)
		assert.NotContains(t, sandbox.String(), "not found", name)
	}
}
