package server_test

import (
	"bufio"
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/services/internal/cli"
	"github.com/sandwatch/sandwatch/services/internal/cli/server"
)

// startDemo returns what the demo says, up to its last suggestion, and its gateway.
func startDemo(t *testing.T, args ...string) (welcome, gateway string) {
	ctx, stop := context.WithCancel(t.Context())
	said, out := io.Pipe()
	code := make(chan int, 1)
	go func() {
		defer out.Close()
		code <- cli.Main(ctx, append([]string{"demo", "--listen", "127.0.0.1:0"}, args...), cli.Streams{Out: out, Err: out, Env: []string{}}, server.Commands()...)
	}()
	t.Cleanup(func() {
		stop()
		assert.Zero(t, <-code)
	})
	for lines := bufio.NewScanner(said); !strings.Contains(welcome, " replay ") && lines.Scan(); {
		welcome += lines.Text() + "\n"
	}
	go func() { _, _ = io.Copy(io.Discard, said) }()
	serving := regexp.MustCompile(`Serving on (\S+)`).FindStringSubmatch(welcome)
	require.NotNil(t, serving, welcome)
	return welcome, serving[1]
}

type outcome struct {
	code           int
	stdout, stderr string
}

func askDemo(t *testing.T, gateway, stdin string, args ...string) outcome {
	var stdout, stderr strings.Builder
	streams := cli.Streams{In: strings.NewReader(stdin), Out: &stdout, Err: &stderr, Env: []string{"SANDWATCH_GATEWAY=" + gateway}}
	code := cli.Main(t.Context(), args, streams, server.Commands()...)
	return outcome{code, stdout.String(), stderr.String()}
}

// statusesIn leaves out what only a gateway can say.
func statusesIn(t *testing.T, o outcome) (sandboxes []map[string]any) {
	require.Zero(t, o.code, o.stderr)
	require.NoError(t, json.Unmarshal([]byte(o.stdout), &sandboxes))
	require.NotEmpty(t, sandboxes)
	for _, sandbox := range sandboxes {
		delete(sandbox, "revision")
		delete(sandbox, "recording")
		delete(sandbox, "estimate")
		delete(sandbox, "unusually_long")
	}
	return sandboxes
}

func TestTheDemoServesItsRecordingAndEveryHistoryCommandAgreesWithIt(t *testing.T) {
	welcome, gateway := startDemo(t)
	ask := func(args ...string) outcome { return askDemo(t, gateway, "", args...) }
	export := ask("export")
	offline := func(args ...string) outcome {
		return askDemo(t, "no gateway", export.stdout, append(args, "--file", "-")...)
	}

	t.Run("it says what it is, and what it suggests works", func(t *testing.T) {
		assert.Regexp(t, `(?s)^This is a recording.*too-big +openshell +needs action`, welcome)
		suggestions := regexp.MustCompile(`(?m)^  .* ((?:sandbox|replay) .*)$`).FindAllStringSubmatch(welcome, -1)
		require.Len(t, suggestions, 7)
		for _, suggestion := range suggestions {
			got := ask(strings.Fields(suggestion[1])...)
			assert.Zero(t, got.code, got.stderr)
			assert.Contains(t, got.stdout+got.stderr, "recording: this is not a live cluster")
			assert.NotContains(t, got.stdout+got.stderr, "stale")
		}
	})
	t.Run("the store, a replay and an offline replay agree", func(t *testing.T) {
		live := statusesIn(t, ask("sandbox", "list", "--deleted", "-o", "json"))
		assert.Equal(t, live, statusesIn(t, ask("replay", "-o", "json")))
		assert.Equal(t, live, statusesIn(t, offline("replay", "-o", "json")))
		assert.Equal(t, statusesIn(t, ask("sandbox", "list", "-o", "json")), statusesIn(t, offline("replay", "--live", "-o", "json")))
		assert.Equal(t, statusesIn(t, ask("replay", "--until", "100", "-o", "json")), statusesIn(t, offline("replay", "--until", "100", "-o", "json")))
		assert.Equal(t, ask("sandbox", "events", "nightly").stdout, offline("sandbox", "events", "nightly").stdout)
		assert.Equal(t, export.stdout, ask("export").stdout, "the same facts give the same file")
	})
	t.Run("the report shows an incident that has passed, and leads to its sandboxes", func(t *testing.T) {
		assert.Regexp(t, `(?s)\n8 +\d+m\w* +6 +2 +0 +network_setup\n.*8 of 8 network_setup failures were on node real-1, where nothing else started.*\n  pull `, ask("sandbox", "report").stdout)
		assert.Regexp(t, `^(\S*shard-\d+\n){8}$`, ask("sandbox", "report", "--by", "node", "real-1", "-o", "name").stdout)
		assert.Regexp(t, `"waited_seconds": \d`, ask("sandbox", "report", "-o", "json").stdout)
		assert.Contains(t, ask("sandbox", "report", "--until", "2h").stdout, "No sandbox waited.")
		for _, wrong := range []string{"--by pool", "--since 1h --until 2h", "--since 2999-01-01", "no_such_cause", "-o name"} {
			assert.Equal(t, 2, ask(strings.Fields("sandbox report "+wrong)...).code, wrong)
		}
	})
	t.Run("it shows an estimate", func(t *testing.T) {
		assert.Contains(t, welcome, "sandbox get run-next")
		assert.Regexp(t, `usually \d+s more; 9 in 10 within \w+ \(from 12 like it\)`, ask("sandbox", "get", "run-next").stdout)
	})
	t.Run("a timeline reads as a story", func(t *testing.T) {
		assert.Regexp(t, `(?s)attempt 1.*Blocked at schedule.*Still blocked at the end, after 1\ds.*schedule 1\ds \(never finished\)`+
			`.*attempt 2.*pull access denied.*Now deleted`, ask("sandbox", "events", "nightly").stdout)
	})
	t.Run("an export from a moment can be served again", func(t *testing.T) {
		path := filepath.Join(t.TempDir(), "recent.jsonl")
		require.NoError(t, os.WriteFile(path, []byte(ask("export", "too-big", "--since", "now").stdout), 0o600))
		assert.Contains(t, ask("sandbox", "events", "too-big", "--file", path).stderr, "beginning of this history")
		again, _ := startDemo(t, "--file", path)
		assert.Regexp(t, `too-big +openshell +needs action`, again)
		assert.NotContains(t, again, "typo")
	})
	t.Run("a selector that the gateway refuses is wrong usage", func(t *testing.T) {
		for _, command := range []string{"list", "summary"} {
			assert.Equal(t, 2, ask("sandbox", command, "--selector", "a in (").code, command)
		}
	})
	t.Run("a mistake gets one line", func(t *testing.T) {
		for want, got := range map[string]outcome{
			`"absent" not found`:                   ask("export", "absent"),
			`"absent" not found in standard input`: offline("replay", "absent"),
			"nothing was known":                    ask("replay", "typo", "--until", "3 days ago"),
			"swap them":                            ask("export", "--since", "1h ago", "--until", "2h ago"),
			"give a time":                          ask("replay", "--until", "soon"),
			"in quotes":                            ask("replay", "typo", "--until", "2h", "ago"),
			"standard input, line 1":               askDemo(t, gateway, "hello", "replay", "--file", "-"),
			"absent.jsonl":                         ask("demo", "--file", "absent.jsonl"),
			"choose another address":               ask("demo", "--listen", strings.TrimPrefix(gateway, "http://")),
		} {
			assert.NotZero(t, got.code, want)
			assert.Contains(t, got.stderr, want)
			assert.Equal(t, 1, strings.Count(got.stderr, "\n"), got.stderr)
		}
	})
}
