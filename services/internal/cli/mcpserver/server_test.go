package mcpserver

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/schemas/client"
	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/cli/dump"
	"github.com/sandwatch/sandwatch/services/internal/service"
)

func connectTo(t *testing.T, config Config) (*mcp.ClientSession, *service.Task) {
	var err error
	config.Explainer, err = dump.NewExplainer("")
	require.NoError(t, err)
	config.DescribeError = error.Error
	requests, toServer := io.Pipe()
	fromServer, answers := io.Pipe()
	running := service.Start(t.Context(), func(ctx context.Context) {
		defer answers.Close()
		_ = Run(ctx, config, requests, answers) // It ends with its context's error.
	})
	t.Cleanup(running.Stop)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), &mcp.IOTransport{Reader: fromServer, Writer: toServer}, nil)
	require.NoError(t, err)
	t.Cleanup(func() { _ = session.Close() })
	return session, running
}

func explain(t *testing.T, arguments explainInput) (text string, failed bool) {
	session, _ := connectTo(t, Config{})
	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "explain", Arguments: arguments})
	require.NoError(t, err)
	return result.Content[0].(*mcp.TextContent).Text, result.IsError
}

func TestExplainTakesKubectlOutputOrOneMessage(t *testing.T) {
	const noMemory = "0/3 nodes are available: 3 Insufficient memory."
	for _, arguments := range []explainInput{{Message: noMemory}, {Text: "\ufeff" + noMemory + "\r\n"}} {
		text, failed := explain(t, arguments)
		assert.False(t, failed, text)
		assert.Contains(t, text, `"cause":"insufficient_memory","cluster_text":{"message":"`+noMemory+`"}`)
	}

	saved, err := os.ReadFile("../dump/testdata/plain.yaml")
	require.NoError(t, err)
	text, _ := explain(t, explainInput{Text: string(saved)})
	var answer explainAnswer
	require.NoError(t, json.Unmarshal([]byte(text), &answer), text)
	require.Len(t, answer.Sandboxes, maxExplained)
	assert.Positive(t, answer.MoreSandboxes)
	assert.Equal(t, "VERDICT_NEEDS_ACTION", answer.Sandboxes[0].Verdict)
	assert.NotEmpty(t, answer.ClusterText.Notes)
}

func TestExplainRefusesWhatItCannotReadAndOpensNoFile(t *testing.T) {
	path, err := filepath.Abs("../dump/testdata/plain.yaml")
	require.NoError(t, err)
	for want, arguments := range map[string]explainInput{
		"never a file's path":      {Text: path},
		"over the limit of 4 MiB":  {Text: strings.Repeat("x", maxExplainBytes+1)},
		"give either text":         {Text: " "},
		"or a message with its re": {Text: "a", Message: "b"},
	} {
		text, failed := explain(t, arguments)
		assert.True(t, failed, want)
		assert.Contains(t, text, want)
	}
}

func TestAServerThatIsToldToStopDoesNotSitOutAWait(t *testing.T) {
	asked := make(chan struct{})
	silent := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		close(asked)
		<-r.Context().Done()
	}))
	defer silent.Close()
	gateway, err := client.New(silent.URL)
	require.NoError(t, err)
	session, running := connectTo(t, Config{Gateway: gateway})
	go func() {
		<-asked
		running.Stop()
	}()

	result, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: "wait_sandbox", Arguments: map[string]any{"name": "a", "timeout_seconds": 600}})

	assert.True(t, err != nil || result.IsError)
}

func TestAClustersTextIsOnlyUnderClusterText(t *testing.T) {
	const said = "QUOTED"
	answer := newSandboxAnswer(&v1.Sandbox{
		Detail: said, Labels: map[string]string{said: said}, Scheduling: &v1.Scheduling{Message: said}, Interruption: &v1.Interruption{Message: said},
		Blockers: []*v1.Blocker{{Reason: said, Message: said, Output: said, Image: said, Explanation: "Ours."}},
	}, maxBlockers)

	assert.Equal(t, sandboxText{said, said}, answer.ClusterText)
	assert.Equal(t, blockerText{said, said, said, said, ""}, answer.Blockers[0].ClusterText)
	answer.ClusterText, answer.Blockers[0].ClusterText = sandboxText{}, blockerText{}
	assert.NotContains(t, fmt.Sprint(answer), said)
}

func TestAnAnswerIsBoundedAndHidesNothing(t *testing.T) {
	long := strings.Repeat("a\x1b\u202e\u200b\U000e0041 ", 1000)
	sandbox := &v1.Sandbox{Name: long, Workspace: long, Cluster: long, Activity: long, Detail: long, Interruption: &v1.Interruption{Message: long}}
	for range 10 {
		blocker := &v1.Blocker{Role: long, Reason: long, Message: long, Output: long, Image: long, Explanation: long}
		for range 10 {
			blocker.Advice = append(blocker.Advice, &v1.Advice{Text: long, Requests: map[string]string{long: long}})
		}
		sandbox.Blockers = append(sandbox.Blockers, blocker)
	}

	answer := newSandboxAnswer(sandbox, maxBlockers)

	assert.Equal(t, 7, answer.MoreBlockers)
	assert.Less(t, len(fmt.Sprint(answer)), 24<<10)
	assert.False(t, strings.ContainsAny(fmt.Sprint(answer), "\x1b\u202e\u200b\U000e0041"))
	assert.Equal(t, "first\nsecond", short("first\r\nsecond", 100))
}

func TestAStaleAnswerSaysSoInWords(t *testing.T) {
	assert.Contains(t, newSandboxAnswer(&v1.Sandbox{Phase: v1.Phase_PHASE_READY, Stale: true}, 1).Outlook, "It is ready. But this may be out of date")
}

func TestARowCarriesTheEstimateIfThereIsOne(t *testing.T) {
	for want, sandbox := range map[string]*v1.Sandbox{
		`{"name": "a"}`:                         {Name: "a"},
		`{"name": "a", "unusually_long": true}`: {Name: "a", UnusuallyLong: true},
		`{"name": "a", "estimate": {"median_seconds": 120, "p90_seconds": 420, "samples": 50, "likely_to_time_out": true}}`: {
			Name: "a", Estimate: &v1.Estimate{MedianSeconds: 120, P90Seconds: 420, Samples: 50, LikelyToTimeOut: true},
		},
	} {
		row, err := json.Marshal(newSandboxRow(sandbox))
		require.NoError(t, err)
		assert.JSONEq(t, want, string(row))
	}
}
