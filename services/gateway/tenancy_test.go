package gateway_test

import (
	"context"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/sandwatch/sandwatch/schemas/client"
	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/gateway"
	"github.com/sandwatch/sandwatch/services/internal/auth"
	"github.com/sandwatch/sandwatch/services/internal/bus"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/observe"
	"github.com/sandwatch/sandwatch/services/internal/service"
	"github.com/sandwatch/sandwatch/services/internal/testutil/authtest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/bustest"
	"github.com/sandwatch/sandwatch/services/internal/testutil/gatewaytest"
	"github.com/sandwatch/sandwatch/services/projector"
)

// tenancy is a gateway that needs tokens, and a projector. The viewer and the user have the workspace team-a.
type tenancy struct {
	t         *testing.T
	bus       *bus.Bus
	url       string
	issuer    *authtest.Issuer
	tokenFile string
	// tokens and entries are by subject.
	tokens, entries map[string]string

	stopProjector func()
}

func startTenancy(t *testing.T, limits config.Limits) *tenancy {
	t.Helper()
	y := &tenancy{
		t: t, bus: bustest.Start(t), issuer: authtest.NewIssuer(t), tokenFile: filepath.Join(t.TempDir(), "tokens.yaml"),
		tokens: map[string]string{"forger": "swt_guess"}, entries: map[string]string{},
	}
	for _, subject := range []string{"unbound", "viewer", "user", "operator"} {
		y.tokens[subject], y.entries[subject] = auth.NewToken(subject, nil, time.Time{})
		require.NoError(t, auth.AddEntry(y.tokenFile, y.entries[subject]))
	}
	authenticator, err := auth.New(auth.Settings{
		TokenFile: y.tokenFile, OIDC: auth.OIDC{Issuer: y.issuer.URL, ClientID: authtest.ClientID},
		Bindings: []auth.Binding{
			{Subject: "viewer", Role: auth.Viewer, Workspace: "team-a"},
			{Subject: "user", Role: auth.User, Workspace: "team-a"},
			{Subject: "user", Role: auth.Viewer, Workspace: "shown"},
			{Subject: "operator", Role: auth.Operator},
		},
	}, nil)
	require.NoError(t, err)
	y.stopProjector = service.Start(t.Context(), func(ctx context.Context) { assert.NoError(t, projector.Run(ctx, projector.Config{Bus: y.bus})) }).Stop
	t.Cleanup(y.stopProjector)
	stop, err := y.bus.Store.ServeDiscovery(func() *storev1.Offer {
		return &storev1.Offer{
			Cluster: "default", Namespaces: []string{"team-a", "shown", "hidden-team"},
			Templates: []*storev1.Template{{Name: "default", Roles: []string{"workload"}}},
		}
	})
	require.NoError(t, err)
	t.Cleanup(stop)
	y.url = gatewaytest.Start(t, y.bus, gateway.Access{Authenticator: authenticator, Limits: limits})
	y.answerChecks()
	return y
}

func (y *tenancy) as(subject string) *client.Client {
	c, err := client.New(y.url, client.WithToken(y.tokens[subject]))
	require.NoError(y.t, err)
	return c
}

func (y *tenancy) keepOnly(subject string) {
	require.NoError(y.t, os.WriteFile(y.tokenFile, []byte(y.entries[subject]), 0o600))
}

// stick adds an OpenShell sandbox in the shared namespace that only a tainted pool has room for, and waits for it to show.
// Each call is a new attempt, so a second one for a name hands it to another workspace.
func (y *tenancy) stick(workspace, name string, edits ...func(*v1.NodeFit)) {
	y.t.Helper()
	observer, err := observe.New("default", nil)
	require.NoError(y.t, err)
	now := time.Now()
	pod := observer.Pod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "openshell", Name: workspace + "--" + name, UID: types.UID(workspace + "-" + name), ResourceVersion: "1", CreationTimestamp: metav1.NewTime(now),
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "agents.x-k8s.io/v1beta1", Kind: "Sandbox", Name: name, UID: types.UID("owner-" + workspace + "-" + name)}},
			Labels:          map[string]string{"openshell.ai/managed-by": "openshell", "openshell.ai/sandbox-id": name, "openshell.ai/sandbox-workspace": workspace},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "agent", Image: "registry.example/" + workspace}}},
		Status: corev1.PodStatus{Phase: corev1.PodPending, Conditions: []corev1.PodCondition{{
			Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: "Unschedulable", Message: "0/2 nodes are available: 2 node(s) had untolerated taint(s).",
		}}},
	}, now)
	room := map[string]int64{"cpu": 4000, "pods": 100}
	fit := observe.About(pod, "1.1", now)
	fit.Body = &v1.Fact_Fit{Fit: &v1.NodeFit{
		Requests: map[string]int64{"cpu": 50, "pods": 1}, TotalNodes: 2, MostNodes: 2, UsageKnown: true,
		Groups: []*v1.NodeGroup{{
			Pool: "hidden-pool", Nodes: 2, Untolerated: []*v1.Taint{{Key: "hidden-taint", Effect: "NoSchedule"}},
			Allocatable: room, Free: room, TotalFree: room, HasRoom: true,
		}},
	}}
	for _, edit := range edits {
		edit(fit.GetFit())
	}
	_, errs := y.bus.Log.AppendAll(y.t.Context(), []*v1.Fact{pod, fit})
	require.Empty(y.t, errs)
	require.EventuallyWithT(y.t, func(t *assert.CollectT) {
		sandbox, err := y.as("operator").Get(y.t.Context(), &v1.GetSandboxRequest{Name: name, Workspace: workspace})
		require.NoError(t, err)
		assert.Contains(t, sandbox.String(), "hidden-taint")
	}, 20*time.Second, 20*time.Millisecond)
}

// everyAPIMethod finds the methods in the descriptors, so that a new one cannot be overlooked.
func everyAPIMethod() (methods []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFilesByPackage("sandwatch.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for j := range file.Services().Get(i).Methods().Len() {
				methods = append(methods, file.Services().Get(i).Methods().Get(j))
			}
		}
		return true
	})
	return methods
}

// verbatimJSON lets a test call any method with text.
type verbatimJSON struct{}

func (verbatimJSON) Name() string                        { return "json" }
func (verbatimJSON) Marshal(message any) ([]byte, error) { return []byte(*message.(*string)), nil }
func (verbatimJSON) Unmarshal(data []byte, message any) error {
	*message.(*string) = string(data)
	return nil
}

// call returns all that a method answers; of a watch, its first batch.
func (y *tenancy) call(subject string, method protoreflect.MethodDescriptor, body string) (string, error) {
	ctx, cancel := context.WithCancel(y.t.Context())
	defer cancel()
	request := connect.NewRequest(&body)
	if token := y.tokens[subject]; token != "" {
		request.Header().Set("Authorization", "Bearer "+token)
	}
	caller := connect.NewClient[string, string](http.DefaultClient,
		y.url+"/"+string(method.Parent().FullName())+"/"+string(method.Name()), connect.WithCodec(verbatimJSON{}))
	if !method.IsStreamingServer() {
		response, err := caller.CallUnary(ctx, request)
		if err != nil {
			return "", err
		}
		return *response.Msg, nil
	}
	stream, err := caller.CallServerStream(ctx, request)
	require.NoError(y.t, err)
	var answer strings.Builder
	for stream.Receive() {
		if answer.WriteString(*stream.Msg()); method.Name() == "WatchSandboxes" {
			break
		}
	}
	return answer.String(), stream.Err()
}
