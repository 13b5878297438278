package page_test

import (
	"net/http"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/sandwatch/sandwatch/e2e/harness"
)

func TestThePageSaysWhenItIsNotCurrent(t *testing.T) {
	s := newSite(t)
	s.playDemo()
	page := s.browse("/")
	page.Expect("429")
	page.Expect("503")

	for name, test := range map[string]struct {
		fail        func() (undo func())
		state, rows string
	}{
		"lost":              {func() func() { return s.answer("GetSummary", status(http.StatusServiceUnavailable)) }, "Disconnected", "Not loaded"},
		"told to slow down": {func() func() { return s.answer("GetSummary", status(http.StatusTooManyRequests)) }, "Paused", "Not loaded"},
		"silent":            {func() func() { return s.stall("GetSummary") }, "Slow", "Loading…"},
	} {
		t.Run(name, func(t *testing.T) {
			page.For(t).Visit("/?workspace=team-a")
			page.Await(".sandboxes a", "too-big")
			undo := test.fail()
			t.Cleanup(undo)
			page.Await("#banner", "^"+test.state+".*What you see is from")
			assert.Equal(t, test.state, page.Text("#connection"))
			assert.Contains(t, page.Text(".sandboxes a"), "too-big")

			page.Paste("[name=workspace]", "research")
			page.Await("main", test.rows)
			assert.NotContains(t, page.Text("main"), "too-big")
			undo()
			page.Await(".sandboxes a", "^crashing")
			page.Await("#connection", "Recording")
		})
	}
}

func TestThePageWorksInMoreWindowsThanABrowserHasConnections(t *testing.T) {
	const link = "/?sandbox=too-big&workspace=team-a"
	s := newSite(t)
	s.playDemo()
	windows := []*harness.Browser{s.browse(link)}
	for range 6 {
		windows = append(windows, windows[0].NewWindow(link))
	}
	for _, window := range windows {
		window.Await(".timeline", "Blocked")
	}

	for _, window := range windows {
		window.SetHidden(true)
	}
	for _, window := range windows {
		window.Await("#connection", "Paused")
	}
	const requests = "performance.getEntriesByType('resource').filter(({ name }) => name.endsWith('ListSandboxes')).length"
	whenHidden := windows[1].Eval(requests)
	windows[0].SetHidden(false)
	windows[0].Await("#connection", "Recording")
	windows[0].AwaitTrue(requests + " > 1 + " + windows[0].Eval(requests))
	assert.Equal(t, whenHidden, windows[1].Eval(requests), "a hidden window asks nothing")
}
