package page_test

import (
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

func TestThePageSaysWhenItIsNotCurrent(t *testing.T) {
	s := newSite(t)
	s.playDemo()
	page := s.browse("/")
	page.Expect("429")
	page.Expect("503")
	page.Expect("ERR_EMPTY_RESPONSE")
	hangUp := func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }

	for name, test := range map[string]struct {
		fail        func() (undo func())
		state, rows string
	}{
		"lost":              {func() func() { return s.answer("GetSummary", status(http.StatusServiceUnavailable)) }, "Disconnected", "Not loaded"},
		"cut off":           {func() func() { return s.answer("GetSummary", hangUp) }, "Disconnected", "Not loaded"},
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
	t.Run("the report", func(t *testing.T) {
		page.For(t).Visit("/?view=report&window=1h")
		page.Await(".costs", "Network setup")
		undo := s.answer("GetReport", status(http.StatusServiceUnavailable))
		page.Paste("[name=workspace]", "research")
		page.Await("#connection", "Disconnected")
		page.Await("main", "Not loaded")
		assert.NotContains(t, page.Text("main"), "Network setup")
		undo()
		page.Await(".costs", "Container keeps exiting")
		assert.NotContains(t, page.Text("main"), "Network setup")
	})
}

func TestThePageLetsASlowReadGoWhenItIsHidden(t *testing.T) {
	s := newSite(t)
	s.playDemo()
	var reading atomic.Int32
	undo := s.answer("Replay", func(_ http.ResponseWriter, r *http.Request) {
		reading.Add(1)
		defer reading.Add(-1)
		<-r.Context().Done()
	})
	page := s.browse("/?sandbox=too-big&workspace=team-a")
	require.Eventually(t, func() bool { return reading.Load() == 1 }, cluster.Patience, 10*time.Millisecond)
	page.SetHidden(true)
	// Sooner than the 25 seconds after which the page gives up on a silent stream anyway.
	require.Eventually(t, func() bool { return reading.Load() == 0 }, 20*time.Second, 10*time.Millisecond)
	undo()
	page.SetHidden(false)
	page.Await(".timeline", "Blocked")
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
