package display

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/charmbracelet/x/ansi"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/timestamppb"
	"sigs.k8s.io/yaml"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

var epoch = time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)

// stepped builds a sandbox from one letter a step: pending, active, blocked or done.
func stepped(states string) *v1.Sandbox {
	sandbox := &v1.Sandbox{Name: "big", Workspace: "team-a", Platform: "openshell", Phase: v1.Phase_PHASE_PROVISIONING, CreatedAt: timestamppb.New(epoch)}
	for i, id := range []string{"request", "schedule", "pull", "start"} {
		step := &v1.Step{Id: id, State: v1.StepState(strings.IndexByte(" pabd", states[i])), StartedAt: timestamppb.New(epoch)}
		if states[i] == 'd' {
			step.FinishedAt = timestamppb.New(epoch.Add(time.Second))
		}
		sandbox.Steps = append(sandbox.Steps, step)
	}
	return sandbox
}

func unscheduled() *v1.Sandbox {
	sandbox := stepped("dbpp")
	sandbox.Verdict, sandbox.PlatformDeadline = v1.Verdict_VERDICT_WAITING, timestamppb.New(epoch.Add(5*time.Minute))
	sandbox.Blockers = []*v1.Blocker{{
		Step: "schedule", Pod: "big-supervisor", Role: "supervisor", Verdict: v1.Verdict_VERDICT_WAITING,
		Message:     "0/27 nodes are available: 3 Insufficient cpu, 24 node(s) had untolerated taint(s). preemption: 0/27 nodes are available.",
		Explanation: "The nodes that it may use are full.", Advice: []*v1.Advice{{Text: "Wait, or ask for less."}},
	}}
	return sandbox
}

func terminal(width, height int) (*Screen, *bytes.Buffer) {
	out := &bytes.Buffer{}
	return &Screen{out: out, live: true, color: true, size: func() (int, int) { return width, height }}, out
}

func TestAPipeGetsOneHeadingOverBlockersThatShareIt(t *testing.T) {
	var out bytes.Buffer
	sandbox := unscheduled()
	sandbox.Blockers = append(sandbox.Blockers, &v1.Blocker{Step: "schedule", Verdict: v1.Verdict_VERDICT_WAITING, Message: "pod triggered scale-up"})

	NewProgress(NewScreen(&out, nil)).Show(sandbox, "", epoch)

	assert.Contains(t, out.String(), "pod triggered scale-up")
	assert.Equal(t, 1, strings.Count(out.String(), "Waiting to be scheduled"), out.String())
}

func TestAPipeGetsAShortLineAChangeWithItsTextBeneath(t *testing.T) {
	var out bytes.Buffer
	progress := NewProgress(NewScreen(&out, nil))
	ready := stepped("dddd")
	ready.Phase, ready.Pods = v1.Phase_PHASE_READY, []*v1.Pod{{Images: []*v1.Image{{Reference: "agent:1", Digest: "sha256:ab"}}}}
	for i, sandbox := range []*v1.Sandbox{unscheduled(), unscheduled(), stepped("ddap"), stepped("ddda"), stepped("ddda"), ready} {
		progress.Show(sandbox, "", epoch.Add(time.Duration(i)*time.Second))
	}
	progress.Finish(ready, epoch)
	assert.Equal(t, `✓ Sandbox requested (1s)
… Waiting to be scheduled (0s) · waiting · openshell gives up in about 5m
    supervisor pod big-supervisor: `+unscheduled().GetBlockers()[0].GetMessage()+`
    The nodes that it may use are full.
    → Wait, or ask for less.
✓ Sandbox allocated (1s)
… Pulling the image (2s)
✓ Image pulled (1s)
… Starting the sandbox (3s)
✓ Sandbox ready (1s)
    agent:1 sha256:ab
`, out.String())
}

func TestImagePulledAppearsOnceAndOnlyWhenThePullIsDone(t *testing.T) {
	for history, want := range map[string]int{
		"ddap ddbp ddap ddbp": 0, "ddap ddda ddap ddda dddd": 1, "dddd": 1, "dbdp dbdp": 1,
	} {
		live, liveOut := terminal(80, 24)
		var piped bytes.Buffer
		for screen, out := range map[*Screen]*bytes.Buffer{live: liveOut, NewScreen(&piped, nil): &piped} {
			progress := NewProgress(screen)
			for states := range strings.FieldsSeq(history) {
				progress.Show(stepped(states), "", epoch)
			}
			progress.Finish(stepped(history[len(history)-4:]), epoch)
			assert.Equal(t, want, strings.Count(out.String(), "Image pulled"), history)
		}
	}
}

func TestEveryLineFitsTheTerminal(t *testing.T) {
	wide := unscheduled()
	wide.Name, wide.Workspace = strings.Repeat("沙盒", 6), "team-b"
	for _, width := range []int{60, 80, 120} {
		screen, _ := terminal(width, 24)
		list := screen.List([]*v1.Sandbox{unscheduled(), wide}, epoch)
		for _, line := range append(screen.Sandbox(wide, epoch), list...) {
			assert.LessOrEqual(t, ansi.StringWidth(line), width, line)
		}
		assert.Contains(t, list[1]+list[2], "big-supervisor: 0/27 nodes", "the reason keeps some room")
		assert.Contains(t, list[1], "5m left")
	}
}

func TestALiveRegionNeverOutgrowsTheWindow(t *testing.T) {
	screen, out := terminal(40, 5)
	progress := NewProgress(screen)
	progress.Show(unscheduled(), "", epoch)
	assert.True(t, strings.HasSuffix(out.String(), ansi.CursorUp(4)), "%q", out)
	assert.Contains(t, out.String(), "more lines")
	assert.NotContains(t, out.String(), "ask for less")

	progress.Finish(unscheduled(), epoch)
	assert.Contains(t, out.String(), "ask for less", "the last frame is whole")
	assert.True(t, strings.HasSuffix(out.String(), ansi.ShowCursor))
}

// poison sets every text in a message, so that a field added later is covered too.
func poison(message protoreflect.Message, text string) {
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		switch field := fields.Get(i); {
		case field.IsMap():
			if field.MapValue().Kind() == protoreflect.StringKind {
				message.Mutable(field).Map().Set(protoreflect.ValueOfString(text).MapKey(), protoreflect.ValueOfString(text))
			}
		case field.IsList() && field.Kind() == protoreflect.MessageKind:
			poison(message.Mutable(field).List().AppendMutable().Message(), text)
		case field.IsList() && field.Kind() == protoreflect.StringKind:
			message.Mutable(field).List().Append(protoreflect.ValueOfString(text))
		case field.Kind() == protoreflect.StringKind:
			message.Set(field, protoreflect.ValueOfString(text))
		}
	}
}

func TestControlCharactersReachNoOutput(t *testing.T) {
	const controls = "\x1b\a\r\b\x00\x7f\u0085\u009b\u202e\u2066\u200f\u061c\u2028"
	sandbox, pipeline := unscheduled(), &v1.GetPipelineResponse{}
	poison(sandbox.ProtoReflect(), "a"+controls+"\uffff\n\tz")
	poison(pipeline.ProtoReflect(), "a"+controls+"z")

	var out bytes.Buffer
	screen := NewScreen(&out, nil)
	require.NoError(t, screen.Print(screen.Sandbox(sandbox, epoch)...))
	require.NoError(t, screen.Print(screen.List([]*v1.Sandbox{sandbox}, epoch)...))
	require.NoError(t, screen.Print(append(screen.Pipeline(pipeline, epoch), Change(sandbox))...))
	progress := NewProgress(screen)
	progress.Show(sandbox, controls, epoch)
	progress.Finish(sandbox, epoch)
	assert.False(t, strings.ContainsAny(out.String(), controls), "%q", out.String())

	for _, format := range []Format{JSON, YAML} {
		out.Reset()
		require.NoError(t, screen.Encode(format, sandbox))
		assert.False(t, strings.ContainsAny(out.String(), controls), "%q", out.String())
		document := out.Bytes()
		if format == YAML {
			var err error
			document, err = yaml.YAMLToJSON(document)
			require.NoError(t, err)
		}
		decoded := &v1.Sandbox{}
		require.NoError(t, protojson.Unmarshal(document, decoded))
		assert.True(t, proto.Equal(sandbox, decoded), "%s keeps the text word for word", format)
	}
}

func TestYAMLKeepsTextThatLooksLikeSomethingElse(t *testing.T) {
	for _, name := range []string{"no", "On", "true", "null", "1e3", "007", "a: b", "~"} {
		var out bytes.Buffer
		require.NoError(t, NewScreen(&out, nil).Encode(YAML, &v1.Sandbox{Name: name}))
		document, err := yaml.YAMLToJSON(out.Bytes())
		require.NoError(t, err)
		var decoded map[string]any
		require.NoError(t, json.Unmarshal(document, &decoded))
		assert.Equal(t, name, decoded["name"])
	}
}

func TestJSONHasProtoNamesAndFixedSpacing(t *testing.T) {
	var out bytes.Buffer
	require.NoError(t, EncodeAll(NewScreen(&out, nil), JSON, []*v1.Sandbox{{Revision: 4, NeverReady: true}}))
	assert.Equal(t, "[\n  {\n    \"revision\": \"4\",\n    \"never_ready\": true\n  }\n]\n", out.String())
}

func TestAnyValueOfNoColorWins(t *testing.T) {
	forced := []string{"TERM=xterm", "CLICOLOR_FORCE=1"}
	assert.NotEqual(t, "x", NewScreen(&bytes.Buffer{}, forced).Paint(Red, "x"))
	assert.Equal(t, "x", NewScreen(&bytes.Buffer{}, append(forced, "NO_COLOR=please")).Paint(Red, "x"))
}
