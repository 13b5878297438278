package gateway_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandwatch/sandwatch/schemas/client"
	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/schemas/sandwatch/v1/sandwatchv1connect"
	"github.com/sandwatch/sandwatch/services/gateway"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/projector"
)

// waitRig is a gateway whose open waits can be counted. It can be stopped, and started again at its address.
type waitRig struct {
	t       *testing.T
	bus     *bus.Bus
	api     *client.Client
	address string
	gateway *service.Task
	metrics *prometheus.Registry
}

func startWaitRig(t *testing.T) *waitRig {
	t.Parallel()
	r := &waitRig{t: t, bus: bustest.Start(t), address: "127.0.0.1:0"}
	t.Cleanup(service.Start(t.Context(), func(ctx context.Context) { assert.NoError(t, projector.Run(ctx, projector.Config{Bus: r.bus})) }).Stop)
	r.serve(r.listen())
	var err error
	r.api, err = client.New("http://" + r.address)
	require.NoError(t, err)
	require.EventuallyWithT(t, func(c *assert.CollectT) {
		require.NoError(c, r.bus.Store.SendHeartbeat(&storev1.Heartbeat{Cluster: "default", SentAt: timestamppb.Now(), Namespaces: []string{"a"}}))
		list, err := r.api.List(t.Context(), &v1.Filter{Namespace: "a"})
		require.NoError(c, err)
		assert.False(c, list.GetStale())
	}, time.Minute, 50*time.Millisecond)
	return r
}

func (r *waitRig) listen() net.Listener {
	listener, err := net.Listen("tcp", r.address)
	require.NoError(r.t, err)
	r.address = listener.Addr().String()
	return listener
}

func (r *waitRig) serve(listener net.Listener) {
	r.metrics = prometheus.NewRegistry()
	settings := gateway.Config{Bus: r.bus, Listener: listener, Metrics: r.metrics, StaleAfter: time.Hour}
	r.gateway = service.Start(r.t.Context(), func(ctx context.Context) { assert.NoError(r.t, gateway.Run(ctx, settings)) })
	r.t.Cleanup(r.gateway.Stop)
}

// begin returns once a wait is open. The function returns its answer.
func (r *waitRig) begin(name string) func() *v1.WaitSandboxResponse {
	answers := make(chan *v1.WaitSandboxResponse, 1)
	go func() {
		response, err := r.api.Wait(r.t.Context(), &v1.WaitSandboxRequest{Name: name, TimeoutSeconds: 60})
		assert.NoError(r.t, err)
		answers <- response
	}()
	r.awaitOpenWait()
	return func() *v1.WaitSandboxResponse { return <-answers }
}

func (r *waitRig) awaitOpenWait() {
	require.Eventually(r.t, func() bool {
		families, _ := r.metrics.Gather()
		for _, family := range families {
			if family.GetName() == "sandwatch_gateway_open_streams" {
				return family.GetMetric()[0].GetGauge().GetValue() == 1
			}
		}
		return false
	}, time.Minute, 10*time.Millisecond)
}

func TestTheClientsWaitOutlastsItsGateway(t *testing.T) {
	r := startWaitRig(t)
	status := storedStatus("a", "box", v1.Phase_PHASE_PROVISIONING, 0)
	put(t, r.bus, status)
	answer := r.begin("box")

	r.gateway.Stop()
	status.Phase = v1.Phase_PHASE_READY
	put(t, r.bus, status)
	r.serve(r.listen())

	assert.Equal(t, v1.WaitOutcome_WAIT_OUTCOME_READY, answer().GetOutcome())
}

func TestAWaitCountsAsAStreamAndEndsWithItsToken(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{StreamsPerCaller: 1})
	put(t, y.bus, storedStatus("team-a", "box", v1.Phase_PHASE_PROVISIONING, 0))
	api, ended := client.Service(y.as("viewer"), sandwatchv1connect.NewSandboxServiceClient), make(chan error, 2)
	for range 2 {
		go func() {
			_, err := api.WaitSandbox(t.Context(), connect.NewRequest(&v1.WaitSandboxRequest{Name: "box", TimeoutSeconds: 60}))
			ended <- err
		}()
	}
	assert.ErrorContains(t, <-ended, "limits.streamsPerCaller")

	y.keepOnly("user")

	err := <-ended
	assert.Equal(t, connect.CodeUnauthenticated, connect.CodeOf(err))
	assert.ErrorContains(t, err, "revoked")
}

func TestTheComposeProxyOutwaitsTheLongestWait(t *testing.T) {
	settings, err := os.ReadFile("../../deploy/compose/haproxy.cfg")
	require.NoError(t, err)
	timeouts := regexp.MustCompile(`timeout (?:client|server) (\S+)`).FindAllSubmatch(settings, -1)
	require.Len(t, timeouts, 2)
	for _, match := range timeouts {
		timeout, err := time.ParseDuration(string(match[1]))
		require.NoError(t, err)
		assert.Greater(t, timeout, (v1.MaxWaitSeconds+30)*time.Second)
	}
}

func TestACallInTheWrongProtocolIsToldWhatToUse(t *testing.T) {
	r := startWaitRig(t)
	send := func(verb, path, contentType string, status int) string {
		request, err := http.NewRequestWithContext(t.Context(), verb, "http://"+r.address+path, strings.NewReader("{}"))
		require.NoError(t, err)
		request.Header.Set("Content-Type", contentType)
		response, err := http.DefaultClient.Do(request)
		require.NoError(t, err)
		defer response.Body.Close()
		var failure struct{ Code, Message string }
		require.NoError(t, json.NewDecoder(response.Body).Decode(&failure), path)
		assert.Equal(t, status, response.StatusCode, path)
		assert.Equal(t, "invalid_argument", failure.Code, path)
		return failure.Message
	}
	for _, method := range everyAPIMethod() {
		path := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
		want, contentType := "Content-Type: application/json", "application/x-www-form-urlencoded"
		if method.IsStreamingServer() {
			want, contentType = "needs a gRPC or Connect client, such as grpcurl; ", "application/json"
		}
		assert.Contains(t, send(http.MethodPost, path, contentType, http.StatusUnsupportedMediaType), want)
		assert.Contains(t, send(http.MethodPut, path, contentType, http.StatusMethodNotAllowed), want)
	}
	assert.Contains(t, send(http.MethodPost, sandwatchv1connect.SandboxServiceWatchSandboxesProcedure, "application/json", http.StatusUnsupportedMediaType),
		sandwatchv1connect.SandboxServiceWaitSandboxProcedure)
}
