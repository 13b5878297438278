package page_test

import (
	"bytes"
	"fmt"
	"image/png"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/harness"
)

// overflowing lists the elements that stick out of the window, or that cut off a link.
const overflowing = `[...document.querySelectorAll("body *")].filter((e) =>
	e.getBoundingClientRect().right > document.documentElement.clientWidth + 1 || (e.querySelector(":scope > a") && e.clientWidth && e.scrollWidth > e.clientWidth + 1)
).map((e) => e.outerHTML.slice(0, 80)).join("\n")`

func TestThePageIsReadableAtAnyWidth(t *testing.T) {
	s := newSite(t)
	s.playDemo()
	long, workspace := strings.Repeat("evaluation", 6), strings.Repeat("department", 6)
	var r recording
	r.start(workspace, long+"-1", long+"-1").unschedulable(noCPU).delete()
	r.start(workspace, long+"-1", long+"-1").unschedulable(noMemory)
	r.start(workspace, long+"-2", long+"-2").unschedulable(noMemory)
	s.play(&r)
	page := s.browse("/?workspace=training")

	t.Run("a queued sandbox shows its queue and its place", func(t *testing.T) {
		const place = "Waiting in queue evals.*2nd in line"
		page.For(t).Await(".sandboxes", "eval-3.*"+place)
		assert.Regexp(t, place, s.Output("sandbox", "get", "eval-3"))
		page.Visit("/?sandbox=eval-3")
		page.Await(".verdict", place)
		page.Await(".timeline", "Blocked")
		page.Screenshot("queued")
	})
	t.Run("a blocker is titled by its main cause, as in the CLI", func(t *testing.T) {
		page.For(t).Eval(`import("./assets/titles.js").then((titles) => (window.titles = titles))`)
		page.AwaitTrue("'titles' in window")
		for causes, want := range map[string]string{
			`{code: "untolerated_taint", nodes: 9}, {code: "queued", nodes: 1}`: "Waiting in queue",
			`{code: "queued", nodes: 1}, {code: "insufficient_cpu", nodes: 2}`:  "Waiting to be scheduled",
		} {
			assert.Equal(t, want, page.Eval(fmt.Sprintf(`titles.blockerTitle({step: "schedule", causes: [%s]}, {})`, causes)))
		}
	})
	t.Run("long names are whole, and nothing overflows", func(t *testing.T) {
		for name, view := range map[string][2]string{
			"fleet": {"/", ".sandboxes"}, "long-list": {"/?q=evaluation", ".sandboxes"}, "long-name": {"/?sandbox=" + long + "-1", ".attempts"},
			"nodes": {"/?sandbox=no-gpu", ".timeline"}, "crash": {"/?sandbox=crashing", ".timeline"},
			"report": {"/?view=report&by=workspace", ".costs"}, "report-row": {"/?view=report&by=workspace&row=" + workspace, ".sandboxes"},
		} {
			page.For(t).Visit(view[0])
			page.Await(view[1], ".")
			for _, width := range []int64{1280, 760, 360} {
				page.Resize(width, 740)
				assert.Empty(t, page.Eval(overflowing), "%s at %d px", name, width)
			}
			page.Screenshot(name)
		}
	})
	t.Run("the slider has a thumb-sized handle, and keeps the verdict in view", func(t *testing.T) {
		page.For(t).Resize(360, 640)
		page.Visit("/?sandbox=no-gpu")
		page.Await(".timeline", "Blocked")
		assert.GreaterOrEqual(t, handleWidth(t, page), 32)
		for _, key := range []string{kb.ArrowLeft, kb.Home} {
			page.Eval("scrollTo(0, document.body.offsetHeight)")
			page.Type("#moment", key)
			page.AwaitTrue(`((verdict) => verdict.top >= 0 && verdict.bottom < innerHeight / 2)(document.querySelector(".verdict h2").getBoundingClientRect())`)
		}
		page.Screenshot("slider")
	})
}

// handleWidth counts the blue pixels along the slider, since no script can measure a range's handle.
func handleWidth(t *testing.T, page *harness.Browser) (width int) {
	y, err := strconv.Atoi(page.Eval("Math.round(moment.getBoundingClientRect().top + moment.offsetHeight / 2)"))
	require.NoError(t, err)
	page.Screenshot("handle")
	file, err := os.ReadFile(filepath.Join(t.ArtifactDir(), "handle.png"))
	require.NoError(t, err)
	picture, err := png.Decode(bytes.NewReader(file))
	require.NoError(t, err)
	for x := range picture.Bounds().Dx() {
		if red, _, blue, _ := picture.At(x, y).RGBA(); blue > red+0x4000 {
			width++
		}
	}
	return width
}
