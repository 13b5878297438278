package faults_test

import (
	"errors"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

// loneNATS is a server with Compose's configuration, on a small disk.
type loneNATS struct {
	t                     *testing.T
	disk, client, monitor string
}

func newLoneNATS(t *testing.T) *loneNATS {
	t.Parallel()
	return &loneNATS{t: t, disk: smallDisk(t), client: harness.FreeAddress(), monitor: harness.FreeAddress()}
}

func port(address string) string {
	_, number, _ := net.SplitHostPort(address)
	return number
}

func (n *loneNATS) start(args ...string) (stop func()) {
	shipped, err := os.ReadFile(cluster.RepoPath(n.t, "deploy/compose/nats.conf"))
	require.NoError(n.t, err)
	config := filepath.Join(n.t.TempDir(), "nats.conf")
	require.NoError(n.t, os.WriteFile(config, []byte(strings.ReplaceAll(string(shipped), "/data", `"`+n.disk+`"`)), 0o600))
	server := exec.Command(cluster.RepoPath(n.t, "bin/nats-server"),
		append([]string{"--config", config, "--addr", "127.0.0.1", "--port", port(n.client), "--http_port", port(n.monitor)}, args...)...)
	require.NoError(n.t, server.Start())
	stop = func() { _, _ = server.Process.Signal(syscall.SIGTERM), server.Wait() }
	n.t.Cleanup(stop)
	cluster.Eventually(n.t, "NATS to listen", func() error {
		conn, err := nats.Connect(n.client)
		if err == nil {
			conn.Close()
		}
		return err
	})
	return stop
}

func (n *loneNATS) request(subject string, body []byte, patience time.Duration) error {
	conn, err := nats.Connect(n.client, nats.Timeout(cluster.Patience))
	require.NoError(n.t, err)
	defer conn.Close()
	reply, err := conn.Request(subject, body, patience)
	if err == nil && strings.Contains(string(reply.Data), `"error"`) {
		return errors.New(string(reply.Data))
	}
	return err
}

func (n *loneNATS) write(patience time.Duration) error {
	return n.request("facts", make([]byte, 64<<10), patience)
}

func (n *loneNATS) fill() (empty func()) {
	ballast := filepath.Join(n.disk, "ballast")
	require.ErrorIs(n.t, os.WriteFile(ballast, make([]byte, 8<<20), 0o600), syscall.ENOSPC)
	return func() { require.NoError(n.t, os.Remove(ballast)) }
}

// needsRestart runs the script with BusyBox's programs, as the image has them.
func (n *loneNATS) needsRestart() bool {
	bin := n.t.TempDir()
	for _, applet := range []string{"nc", "grep", "sleep", "dd", "rm"} {
		require.NoError(n.t, os.Symlink("/bin/busybox", filepath.Join(bin, applet)))
	}
	script := exec.Command("/bin/busybox", "sh", cluster.RepoPath(n.t, "deploy/nats/needs-restart.sh"), n.disk, port(n.monitor))
	script.Env = []string{"PATH=" + bin}
	return script.Run() == nil
}

func TestNATSIsRestartedOnceItsFullDiskHasRoom(t *testing.T) {
	n := newLoneNATS(t)
	stop := n.start()
	require.NoError(t, n.request("$JS.API.STREAM.CREATE.LOG", []byte(`{"name": "LOG", "subjects": ["facts"]}`), cluster.Patience))
	require.NoError(t, n.write(cluster.Patience))
	assert.False(t, n.needsRestart(), "while it is healthy")

	empty := n.fill()
	require.Error(t, n.write(3*time.Second), "it may refuse, or say nothing")
	assert.False(t, n.needsRestart(), "while there is no room")
	empty()
	cluster.Eventually(t, "the script to ask for a restart", func() error {
		if !n.needsRestart() {
			return errors.New("it does not")
		}
		return nil
	})

	// The worst time for a restart.
	empty = n.fill()
	stop()
	n.start()
	empty()
	assert.NoError(t, n.write(cluster.Patience), "it started on a full disk")
}

func TestNATSIsNotRestartedForWantOfALeader(t *testing.T) {
	n := newLoneNATS(t)
	n.start("--name", "one", "--cluster_name", "three", "--cluster", "nats://"+harness.FreeAddress(),
		"--routes", "nats://"+harness.FreeAddress()+",nats://"+harness.FreeAddress())
	require.Error(t, exec.Command("/bin/busybox", "wget", "-qO-", "http://"+n.monitor+"/healthz").Run(), "it is unhealthy")
	assert.False(t, n.needsRestart())
}
