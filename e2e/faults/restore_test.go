package faults_test

import (
	"fmt"
	"os"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// backUp copies the data of NATS nodes that are stopped for it.
func backUp(t *testing.T, nodes ...*harness.Server) (backups []string) {
	for _, node := range nodes {
		node.Stop()
	}
	for _, node := range nodes {
		backups = append(backups, t.TempDir())
		require.NoError(t, os.CopyFS(backups[len(backups)-1], os.DirFS(node.Data)))
		node.Launch()
	}
	return backups
}

// replaceData gives a stopped node the data of a backup. An empty one wipes it.
func replaceData(t *testing.T, node *harness.Server, backup string) {
	require.NoError(t, os.RemoveAll(node.Data))
	require.NoError(t, os.CopyFS(node.Data, os.DirFS(backup)))
}

// rollback is separate services on one NATS, which has been copied while "kept" and "deleted" existed.
// Since then "deleted" has gone, and "added" and "passing" have come.
type rollback struct {
	*harness.Env
	t                                  *testing.T
	nats, projector, informer, gateway *harness.Server
	backup                             string
}

func newRollback(t *testing.T, staleAfter string) *rollback {
	r := &rollback{Env: harness.New(t), t: t}
	r.nats = r.NATS().AwaitReady()
	r.projector, r.informer = r.Serve("projector", r.nats.URL), r.Serve("informer", r.nats.URL, "--namespace", r.Namespace)
	r.gateway = r.Serve("gateway", r.nats.URL, "--stale-after", staleAfter).AwaitReady()
	r.create("kept", "deleted")
	r.backup = backUp(t, r.nats)[0]
	r.DeletePod("deleted")
	r.create("added", "passing")
	r.Await("deleted", harness.Phase(v1.Phase_PHASE_DELETED))
	return r
}

func (r *rollback) create(names ...string) {
	for _, name := range names {
		pod := platformPod(r.Client, name, tooMuchMemory)
		r.CreatePod(name, pod.Labels, pod.Spec)
	}
	for _, name := range names {
		r.Await(name, harness.Cause("insufficient_memory"), func(s *v1.Sandbox) bool { return !s.GetStale() })
	}
}

// awaitList returns the first list that is stale, or the first that is not.
func (r *rollback) awaitList(stale bool) (list *v1.ListSandboxesResponse) {
	gateway := connect(r.t, &member{Server: r.gateway})
	cluster.Eventually(r.t, fmt.Sprint("a list with stale=", stale), func() (err error) {
		if list, err = gateway.List(r.t.Context(), &v1.Filter{Namespace: r.Namespace}); err == nil && list.GetStale() != stale {
			err = fmt.Errorf("got %v", list)
		}
		return err
	})
	return list
}

// requireStaleUntilRepaired resumes the paused informer, without which nothing can be compared with the cluster.
func (r *rollback) requireStaleUntilRepaired() {
	r.awaitList(true)
	assert.Equal(r.t, 1, r.Run("status").Code)
	r.DeletePod("passing")
	r.informer.Signal(syscall.SIGCONT)
	assert.Subset(r.t, harness.Names(r.awaitList(false).GetSandboxes()), []string{"added", "kept"})
	assert.NotContains(r.t, harness.Names(r.List()), "deleted")
	cluster.Eventually(r.t, "a healthy pipeline without the pod that it never had", func() error {
		if status, names := r.Run("status"), harness.Names(r.List()); status.Code != 0 || len(names) != 2 {
			return fmt.Errorf("%v\n%s", names, status.Stdout)
		}
		return nil
	})
}

func TestANATSThatLosesDataIsStaleUntilItIsRepaired(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ wipe, restartProjector bool }{
		"restored":                           {},
		"restored, and only a gateway knows": {restartProjector: true},
		"wiped":                              {wipe: true},
	} {
		t.Run(name, func(t *testing.T) {
			// Old heartbeats alone would not make answers stale within this test.
			r := newRollback(t, "1h")
			watcher := watch(t, connect(t, &member{Server: r.gateway}), &v1.Filter{Namespace: r.Namespace})
			before := r.Get("kept").GetRevision()
			if c.wipe {
				r.backup = t.TempDir()
			}

			r.informer.Signal(syscall.SIGSTOP)
			r.nats.Kill()
			if c.restartProjector {
				r.projector.Kill()
			}
			replaceData(t, r.nats, r.backup)
			r.nats.Restart()
			if c.restartProjector {
				r.projector.Launch()
			}

			r.awaitList(true)
			r.AwaitSaid("NATS has lost data", "status")
			r.requireStaleUntilRepaired()
			assert.Greater(t, r.Get("kept").GetRevision(), before)
			cluster.Eventually(t, "the open watch to agree", func() error {
				if sandboxes, stale, _ := watcher.state(); stale || !assert.ObjectsAreEqual([]string{"added", "kept"}, harness.Names(sandboxes)) {
					return fmt.Errorf("it has %v", harness.Names(sandboxes))
				}
				return nil
			})
			assert.Contains(t, r.Output("rebuild", "--verify", "--nats", r.nats.URL), "No differences")
		})
	}

	t.Run("restored, and only the informer knows", func(t *testing.T) {
		r := newRollback(t, "5s")
		r.informer.Signal(syscall.SIGSTOP)
		for _, server := range []*harness.Server{r.gateway, r.projector, r.nats} {
			server.Kill()
		}
		replaceData(t, r.nats, r.backup)
		r.nats.Restart()
		r.projector.Launch()
		r.gateway.Restart()
		r.requireStaleUntilRepaired()
	})
}
