package harness

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
)

// Server is a process that listens: `sandwatch up`, `sandwatch serve` or NATS.
type Server struct {
	*Process
	// URL is what its clients are given.
	URL string
	// Data is its data directory, if it has one.
	Data string

	env     *Env
	program string
	args    []string
	// monitor answers HTTP, and readyPath there says whether the server is ready.
	monitor, readyPath string
}

// Up starts `sandwatch up`, waits until it is ready, and points the CLI at it.
// It may only get, list and watch, unless args give another --kubeconfig.
func (e *Env) Up(args ...string) *Server {
	e.t.Helper()
	data := e.t.TempDir()
	server := e.sandwatchServer([]string{"up", "--data", data}, e.withKubeconfig(args))
	server.Data = data
	e.Vars["SANDWATCH_GATEWAY"] = server.URL
	server.Restart()
	return server
}

// Serve starts one service, and does not wait: it may need others to become ready. See AwaitReady.
// An informer gets the same kubeconfig as Up, and the CLI is pointed at the newest gateway.
func (e *Env) Serve(service, natsURL string, args ...string) *Server {
	e.t.Helper()
	if service == "informer" {
		args = e.withKubeconfig(args)
	}
	server := e.sandwatchServer([]string{"serve", service, "--nats", natsURL}, args)
	if service == "gateway" {
		e.Vars["SANDWATCH_GATEWAY"] = server.URL
	}
	server.Launch()
	return server
}

// NATS starts a nats-server with JetStream, and does not wait: a cluster's first node needs its peers.
func (e *Env) NATS(args ...string) *Server {
	e.t.Helper()
	client, monitor, data := FreeAddress(), FreeAddress(), e.t.TempDir()
	port := func(address string) string {
		_, port, _ := net.SplitHostPort(address)
		return port
	}
	server := &Server{
		URL: "nats://" + client, Data: data, env: e, program: "nats-server", monitor: "http://" + monitor, readyPath: "/healthz",
		args: append([]string{"--jetstream", "--store_dir", data, "--addr", "127.0.0.1", "--port", port(client), "--http_port", port(monitor)}, args...),
	}
	server.Launch()
	return server
}

func (e *Env) sandwatchServer(command, args []string) *Server {
	address := FreeAddress()
	return &Server{
		URL: "http://" + address, env: e, program: "sandwatch", monitor: "http://" + address, readyPath: "/readyz",
		args: slices.Concat(command, []string{"--listen", address}, args),
	}
}

func (e *Env) withKubeconfig(args []string) []string {
	if slices.Contains(args, "--kubeconfig") {
		return args
	}
	return append([]string{"--kubeconfig", e.Kubeconfig(e.ReadOnly())}, args...)
}

// Launch starts a server that was stopped or killed, on the same port and data.
func (s *Server) Launch() {
	s.env.t.Helper()
	require.True(s.env.t, s.Process == nil || !s.Running(), "it still runs, and would answer in place of the new one")
	s.Process = s.env.Spawn(s.env.Command(s.program, s.args...))
}

// Restart is Launch and AwaitReady.
func (s *Server) Restart() {
	s.env.t.Helper()
	s.Launch()
	s.AwaitReady()
}

// AwaitReady waits until the server says that it is ready, and returns it.
func (s *Server) AwaitReady() *Server {
	s.t.Helper()
	s.await(s.readyPath+" answered", func() error {
		_, err := s.get(s.readyPath)
		return err
	})
	return s
}

// Get returns the body at a path such as /metrics, and requires the status 200.
func (s *Server) Get(path string) string {
	s.t.Helper()
	body, err := s.get(path)
	require.NoError(s.t, err)
	return body
}

func (s *Server) get(path string) (string, error) {
	client := http.Client{Timeout: 10 * time.Second}
	response, err := client.Get(s.monitor + path)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != http.StatusOK {
		err = fmt.Errorf("%s: %s", response.Status, body)
	}
	return string(body), err
}

// Unready reports whether the server fails its own health check.
func (s *Server) Unready() bool {
	_, err := s.get(s.readyPath)
	return err != nil
}
