package harness

import "testing"

// WithoutCluster starts a test that runs beside others, and whose facts come from Play. Its Client is nil.
func WithoutCluster(t *testing.T) *Env {
	t.Helper()
	t.Parallel()
	return &Env{Home: t.TempDir(), Vars: map[string]string{}, t: t}
}

// Play plays an export, or "built-in", in place of an informer, and waits until it is on the log. That takes a projector.
func (e *Env) Play(natsURL, recording string) *Server {
	e.t.Helper()
	server := e.sandwatchServer([]string{"serve", "informer", "--nats", natsURL}, []string{"--recording=" + recording})
	server.Restart()
	return server
}
