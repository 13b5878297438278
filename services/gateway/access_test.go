package gateway_test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/sandwatch/sandwatch/schemas/client"
	storev1 "github.com/sandwatch/sandwatch/schemas/sandwatch/store/v1"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/schemas/sandwatch/v1/sandwatchv1connect"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/authtest"
)

// accessRoles rise: each may do what the one before it may. The first two have no good token.
var accessRoles = []string{"anonymous", "forger", "unbound", "viewer", "user", "operator"}

// accessTable gives each method the least role that may call it, and a request about $name in $workspace.
var accessTable = map[protoreflect.Name]struct{ least, request string }{
	"GetSignIn":      {"anonymous", `{}`},
	"GetCaller":      {"unbound", `{}`},
	"GetPipeline":    {"viewer", `{}`},
	"GetSandbox":     {"viewer", `{"name": "$name", "workspace": "$workspace"}`},
	"WaitSandbox":    {"viewer", `{"name": "$name", "workspace": "$workspace", "timeout_seconds": 1}`},
	"ListSandboxes":  {"viewer", `{"filter": {"name": "$name", "workspace": "$workspace", "include_deleted": true}}`},
	"WatchSandboxes": {"viewer", `{"filter": {"name": "$name", "workspace": "$workspace", "include_deleted": true}}`},
	"GetSummary":     {"viewer", `{"filter": {"name": "$name", "workspace": "$workspace"}, "since": "2020-01-01T00:00:00Z"}`},
	"GetReport":      {"viewer", `{"workspace": "$workspace", "until": "2026-06-01T00:00:00Z", "since": "2020-01-01T00:00:00Z", "by": "workspace"}`},
	"StreamTimeline": {"viewer", `{"scope": {"name": "$name", "workspace": "$workspace"}}`},
	"Replay":         {"viewer", `{"scope": {"name": "$name", "workspace": "$workspace"}}`},
	"Export":         {"viewer", `{"scope": {"name": "$name", "workspace": "$workspace"}}`},
	"CheckSandbox":   {"user", `{"name": "$name", "workspace": "$workspace", "spec": {"image": "registry.example/agent"}}`},
	"CreateSandbox":  {"user", `{"name": "$name", "workspace": "$workspace", "spec": {"image": "registry.example/agent"}}`},
	"DeleteSandbox":  {"user", `{"name": "$name", "workspace": "$workspace"}`},
}

func (y *tenancy) ask(subject string, method protoreflect.MethodDescriptor, workspace, name string) (string, error) {
	row, listed := accessTable[method.Name()]
	require.True(y.t, listed, "%s needs a rule in access.go, and a row in accessTable", method.FullName())
	return y.call(subject, method, strings.NewReplacer("$name", name, "$workspace", workspace).Replace(row.request))
}

func (y *tenancy) create(subject, workspace, name string) error {
	_, err := client.Service(y.as(subject), sandwatchv1connect.NewProvisionServiceClient).CreateSandbox(y.t.Context(),
		connect.NewRequest(&v1.CreateSandboxRequest{Name: name, Workspace: workspace, Spec: &v1.SandboxSpec{Image: "registry.example/" + workspace}}))
	return err
}

func (y *tenancy) heartbeat() {
	require.EventuallyWithT(y.t, func(t *assert.CollectT) {
		require.NoError(t, y.bus.Store.SendHeartbeat(&storev1.Heartbeat{
			Cluster: "default", SentAt: timestamppb.Now(), Namespaces: []string{"openshell", "team-a", "shown", "hidden-team"},
			Warnings: []string{"it may not list events in hidden-team"},
		}))
		list, err := y.as("operator").List(y.t.Context(), nil)
		require.NoError(t, err)
		assert.False(t, list.GetStale())
	}, 20*time.Second, 100*time.Millisecond)
}

func TestEveryMethodAgainstEveryRole(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.stick("team-a", "stuck")
	y.heartbeat()
	require.NotEmpty(t, everyAPIMethod())
	for _, method := range everyAPIMethod() {
		for rank, role := range accessRoles {
			name := "stuck"
			switch method.Name() {
			case "CheckSandbox":
				name = "checked"
			case "CreateSandbox":
				name = "made-by-" + role
			case "DeleteSandbox":
				name = "deleted-by-" + role
				require.NoError(t, y.create("operator", "team-a", name))
			}
			_, err := y.ask(role, method, "team-a", name)
			switch what := fmt.Sprintf("%s as %s: %v", method.Name(), role, err); {
			case rank >= slices.Index(accessRoles, accessTable[method.Name()].least):
				assert.NoError(t, err, what)
			case rank < slices.Index(accessRoles, "unbound"):
				assert.Equal(t, connect.CodeUnauthenticated, connect.CodeOf(err), what)
			default:
				assert.Equal(t, connect.CodePermissionDenied, connect.CodeOf(err), what)
			}
		}
	}
}

func TestAnotherWorkspacesSandboxLooksLikeOneThatDoesNotExist(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	require.NoError(t, y.create("operator", "hidden-team", "created"))
	y.stick("hidden-team", "observed")
	// Revisions count all writes, and protojson varies its spaces.
	noise := regexp.MustCompile(`"revision":\s*"\d+"|"(observed|NAME)_at":\s*"[^"]+"|\s`)
	for _, method := range everyAPIMethod() {
		// The pipeline's answer depends on the moment, and cannot be asked about a sandbox.
		if method.Name() == "GetPipeline" {
			continue
		}
		for _, workspace := range []string{"", "hidden-team"} {
			if method.Name() == "CreateSandbox" && workspace == "" {
				continue // It would make the sandbox in the user's own workspace.
			}
			answer := func(name string) string {
				text, err := y.ask("user", method, workspace, name)
				return noise.ReplaceAllString(strings.ReplaceAll(fmt.Sprint(text, err), name, "NAME"), "")
			}
			for _, name := range []string{"observed", "created"} {
				assert.Equal(t, answer("absent"), answer(name), "%s of %s in %q", method.Name(), name, workspace)
			}
		}
	}
}

func TestOnlyAnOperatorLearnsOfPoolsTaintsAndOtherTenants(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	y.stick("hidden-team", "hidden-name")
	y.stick("hidden-team", "stuck")
	y.stick("team-a", "stuck")
	y.stick("team-a", "full", func(fit *v1.NodeFit) {
		fit.PoolsKnown, fit.Pools = true, []*v1.PoolFit{{Name: "hidden-full", Ready: "True", Limits: map[string]int64{"cpu": 8000}, Headroom: v1.Headroom_HEADROOM_NONE}}
	})
	y.stick("team-a", "launching", func(fit *v1.NodeFit) {
		fit.PoolsKnown, fit.Autoscaler = true, true
		fit.Launch = &v1.Launch{Pool: "hidden-growing", Name: "hidden-claim", Message: "hidden-reason", CreatedAt: timestamppb.Now()}
	})
	// A checkpoint holds both tenants' attempts, and their node summaries, in one fact.
	key, evidence := &v1.SandboxKey{Cluster: "default", Namespace: "openshell", Id: "stuck"}, &v1.Evidence{}
	_, err := y.bus.Log.Subject(t.Context(), key, func(fact *v1.Fact) { fold.Merge(evidence, fact) })
	require.NoError(t, err)
	_, err = y.bus.Log.Append(t.Context(), &v1.Fact{Key: key, ObservedAt: timestamppb.Now(), Body: &v1.Fact_Checkpoint{Checkpoint: evidence}})
	require.NoError(t, err)

	everything := func(subject string) (all string) {
		for _, method := range everyAPIMethod() {
			for _, name := range []string{"", "stuck", "full", "launching"} {
				text, err := y.ask(subject, method, "", name)
				all += fmt.Sprintln(method.Name(), text, err)
			}
		}
		return all
	}
	tenants, operators := everything("user"), everything("operator")
	for _, shown := range []string{"2 node(s) had untolerated taint(s)", "is at its limit", "A node is being added"} {
		assert.True(t, strings.Contains(tenants, shown), shown)
	}
	assert.Empty(t, regexp.MustCompile(`.{0,80}(hidden-|allocatable).{0,40}`).FindAllString(tenants, -1))
	for _, secret := range []string{"hidden-pool", "hidden-taint", "hidden-team", "hidden-name", "allocatable", "The pool hidden-full", "hidden-claim (hidden-reason)"} {
		assert.True(t, strings.Contains(operators, secret), secret)
	}
}

func TestAUserOfOneWorkspaceOnlyViewsAnother(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	require.NoError(t, y.create("operator", "shown", "theirs"))
	assert.Equal(t, connect.CodePermissionDenied, connect.CodeOf(y.create("user", "shown", "mine")))
	_, err := client.Service(y.as("user"), sandwatchv1connect.NewProvisionServiceClient).DeleteSandbox(t.Context(),
		connect.NewRequest(&v1.DeleteSandboxRequest{Name: "theirs", Workspace: "shown"}))
	assert.Equal(t, connect.CodePermissionDenied, connect.CodeOf(err))
}

// watchAs returns a watch whose first batch has arrived, or has failed to.
func (y *tenancy) watchAs(subject string, after uint64) *connect.ServerStreamForClient[v1.WatchSandboxesResponse] {
	stream, err := client.Service(y.as(subject), sandwatchv1connect.NewSandboxServiceClient).WatchSandboxes(y.t.Context(),
		connect.NewRequest(&v1.WatchSandboxesRequest{AfterRevision: after}))
	require.NoError(y.t, err)
	stream.Receive()
	return stream
}

func TestAWatchHearsNothingOfOtherWorkspacesLiveOrResumed(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	y.heartbeat()
	y.stick("team-a", "first")
	live := y.watchAs("viewer", 0)
	revision := live.Msg().GetRevision()
	y.stick("hidden-team", "hidden-name")
	y.stick("hidden-too", "hidden-name")
	y.stick("team-a", "last")

	for _, stream := range []*connect.ServerStreamForClient[v1.WatchSandboxesResponse]{live, y.watchAs("viewer", revision)} {
		for !strings.Contains(stream.Msg().String(), "team-a--last") {
			require.NotContains(t, stream.Msg().String(), "hidden-")
			require.True(t, stream.Receive(), stream.Err())
		}
		assert.NotContains(t, stream.Msg().String(), "hidden-")
	}
}

func TestAWatchEndsWithItsToken(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{})
	var expiring *connect.ServerStreamForClient[v1.WatchSandboxesResponse]
	// On a busy machine, a token this brief may expire before its watch has begun.
	for lifetime := int64(3); expiring == nil || expiring.Err() != nil; lifetime *= 2 {
		require.Less(t, lifetime, int64(30), "no watch began")
		y.tokens["brief"] = y.issuer.Token(authtest.Claims{"sub": "viewer", "exp": time.Now().Unix() + lifetime})
		expiring = y.watchAs("brief", 0)
	}
	revoked, kept := y.watchAs("viewer", 0), y.watchAs("user", 0)

	y.keepOnly("user")

	for want, stream := range map[string]*connect.ServerStreamForClient[v1.WatchSandboxesResponse]{"expired": expiring, "revoked": revoked} {
		for messages := 0; stream.Receive(); messages++ {
			require.Less(t, messages, 3, "it outlived its token")
		}
		assert.Equal(t, connect.CodeUnauthenticated, connect.CodeOf(stream.Err()))
		assert.ErrorContains(t, stream.Err(), want)
	}
	require.NoError(t, y.create("user", "team-a", "news"))
	assert.True(t, kept.Receive(), kept.Err())
}

func TestEachLimitHoldsAndOneCallerDoesNotUseUpAnothers(t *testing.T) {
	t.Parallel()
	y := startTenancy(t, config.Limits{RequestBytes: 1024, PageSize: 1, StreamsPerCaller: 1, CreatesPerMinute: 1})
	y.heartbeat()
	y.stick("team-a", "one")
	y.stick("team-a", "two")

	_, err := y.as("user").Get(t.Context(), &v1.GetSandboxRequest{Name: strings.Repeat("x", 2000)})
	assert.Equal(t, connect.CodeResourceExhausted, connect.CodeOf(err))

	page, err := client.Service(y.as("user"), sandwatchv1connect.NewSandboxServiceClient).ListSandboxes(t.Context(), connect.NewRequest(&v1.ListSandboxesRequest{}))
	require.NoError(t, err)
	assert.Len(t, page.Msg.GetSandboxes(), 1)
	all, err := y.as("user").List(t.Context(), nil)
	require.NoError(t, err)
	assert.Len(t, all.GetSandboxes(), 2)

	assert.NoError(t, y.create("user", "team-a", "three"))
	assert.ErrorContains(t, y.create("user", "team-a", "four"), "limit of 1 creates a minute; try again in")
	assert.NoError(t, y.create("operator", "team-a", "four"))

	for _, err := range y.as("user").Watch(t.Context(), nil) {
		require.NoError(t, err)
		assert.ErrorContains(t, y.watchAs("user", 0).Err(), "limits.streamsPerCaller")
		assert.NoError(t, y.watchAs("viewer", 0).Err())
		break
	}
	assert.Eventually(t, func() bool { return y.watchAs("user", 0).Err() == nil }, 20*time.Second, 20*time.Millisecond)
}
