package cluster

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
)

// SecondNode has a kubelet and a container runtime of its own, once AddSecondNode has started them.
const SecondNode = "real-1"

// AddSecondNode starts SecondNode, until the test ends.
func (c Exclusive) AddSecondNode() {
	c.t.Helper()
	c.t.Cleanup(func() { c.Lab("remove-node") })
	c.Lab("add-node")
}

// LeakPodAddresses reserves every address that SecondNode could give a pod, as a network plugin does that fails to release them.
func (c Exclusive) LeakPodAddresses() (repair func()) {
	c.t.Helper()
	reservations := filepath.Join(os.Getenv("LAB_DIR"), SecondNode, "ipam", "lab")
	require.NoError(c.t, os.MkdirAll(reservations, 0o750))
	for host := range 32 {
		require.NoError(c.t, os.WriteFile(filepath.Join(reservations, fmt.Sprint("198.18.0.", host)), []byte("leaked\r\neth0"), 0o600))
	}
	return func() { require.NoError(c.t, os.RemoveAll(reservations)) }
}

// OnNode is a Sandbox's Edit that lets it run on one node only.
func OnNode(name string) func(*corev1.PodSpec) {
	return func(pod *corev1.PodSpec) { pod.NodeSelector = map[string]string{corev1.LabelHostname: name} }
}

// IncidentScene starts sandboxes on two nodes by turns, while one of them has no pod addresses left. Two are given up, and
// the others start once it is repaired. All are deleted in the end, so only a report or a history tells of it.
func (c Exclusive) IncidentScene() {
	c.t.Helper()
	c.AddSecondNode()
	repair := c.LeakPodAddresses()
	const count, givenUp = 16, 2
	name := func(n int) string { return fmt.Sprint("shard-", n) }
	for n := range count {
		c.AgentSandbox(Sandbox{Name: name(n), Edit: OnNode([]string{SecondNode, RealNode}[n%2])})
		time.Sleep(8 * time.Second)
	}
	for n := range givenUp {
		c.DeleteSandbox(name(2 * n))
		time.Sleep(15 * time.Second)
	}
	repair()
	left := c.Pods()
	for _, pod := range left {
		c.AwaitPod(pod.Name, PodReady)
	}
	time.Sleep(20 * time.Second)
	for _, pod := range left {
		c.DeleteSandbox(pod.Name)
	}
	Eventually(c.t, "the deletion of every pod", func() error {
		if len(c.Pods()) > 0 {
			return errors.New("some are still there")
		}
		return nil
	})
}
