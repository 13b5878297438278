package page_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
)

func TestTheReportLeadsFromAnIncidentToItsSandboxes(t *testing.T) {
	s := newSite(t)
	s.playDemo()
	page := s.browse("/")
	page.Click(`#views a[href*="report"]`)

	page.Await(".factors", `8 of 8 network_setup failures were on node real-1, where nothing else started`)
	page.Await(".costs", `Network setup failed\s+8\s+\d+m( \d+s)?\s+6\s+2\s+0`)
	page.Await(".starts", `(?s)In all.*Request.*Schedule.*Pull.*Start`)
	page.Await(`.tabs [aria-current]`, "15m")
	page.Await(".chart figcaption", "Network setup")
	page.Screenshot("report")

	page.Click(`.bars a[title*="Network setup failed: 8"]`)
	page.Await(".moment", `sandboxes were blocked`)
	page.Screenshot("moment")
	page.Click(`.sandboxes a[href*="shard-4"]`)
	page.Await(".outcome", `(?s)Replay\..*no IP addresses available`)

	page.Visit("/?view=report&window=1h")
	page.Click(`.tabs a[href*="by=node"]`)
	page.Click(`.costs a[href*="row=real-1"]`)
	page.Await(".panel header", `(?s)The node real-1.*8 sandboxes waited`)
	page.Click("a.back")
	page.Resize(360, 740)
	page.Await(".costs", "real-1")
	assert.Empty(t, page.Eval(overflowing))
	page.Screenshot("narrow")

	page.Click(`a[rel="prev"]`)
	page.Await("#view", "No sandbox waited")
	for _, bad := range []string{"moment=yesterday", "window=2h", "until=2026-02-31T03:00:00Z", "until=0000-01-01T00:00:00Z"} {
		page.Visit("/?view=report&" + bad)
		page.Await("#view", "(?s)That is not valid.*a time is such as")
	}
}

func TestTheReportsLinksLeadToWhatTheySay(t *testing.T) {
	const report = "/?view=report&window=1h"
	s := newSite(t)
	s.playDemo()
	page := s.browse(report)

	t.Run("what is in common leads to its own cause's sandboxes", func(t *testing.T) {
		page.For(t).Await(".factors", "14 of 15 insufficient_cpu waits were in workspace training")
		page.Click(`.factors a[href*="row=training"]`)
		page.Await(".panel header", `(?s)^The workspace training · Insufficient CPU.*\b14 sandboxes waited`)
		page.Click("a.back")
		page.Click(`.costs a[href*="row=training"]`)
		page.Await(".panel header", `(?s)^The workspace training\n.*\b16 sandboxes waited`)
	})
	t.Run("a row tells those that recovered from those that were abandoned", func(t *testing.T) {
		page.For(t).Visit(report + "&row=network_setup")
		page.Await(".sandboxes", `shard-4\t[^\t]*\tDeleted\t[^\t]*\tBecame ready in 2m 17s`)
		page.Await(".sandboxes", `shard-0\t[^\t]*\tDeleted\t[^\t]*\tNever ready · Removed while blocked: network setup failed`)
		assert.NotContains(t, page.Text(".sandboxes"), "keeps trying")
	})
	t.Run("a row of an earlier window says where that ends", func(t *testing.T) {
		page.For(t).Visit(report + "&by=node&row=(none)&until=2020-01-31T12:00:00+02:00")
		page.Await(".panel header", `(?s)^No node.*0 sandboxes waited from .*2020.* to .*2020`)
	})
	t.Run("other rows appear where the reader is", func(t *testing.T) {
		page.For(t).Resize(360, 640)
		page.Visit(report)
		page.Await(".costs", "Network setup")
		page.AwaitDrawn()
		page.Eval("document.querySelector('[aria-label=Rows]').scrollIntoView({ block: 'center' })")
		scroll := page.Eval("scrollY")
		require.NotEqual(t, "0", scroll)
		page.Click(`.tabs a[href*="by=workspace"]`)
		page.Await(".costs", "training")
		page.AwaitTrue("scrollY === " + scroll)
		page.Screenshot("rows")
	})
	t.Run("the keyboard goes on from what a link opened", func(t *testing.T) {
		page.For(t).Visit(report)
		page.Type(`.costs a[href*="row=network_setup"]`, kb.Enter)
		page.Await("h2:focus", "^Network setup failed$")
	})
	t.Run("the report follows its workspace box", func(t *testing.T) {
		page.For(t).Visit(report + "&by=workspace&workspace=research")
		page.Await(".costs a", "^research$")
		page.Paste("[name=workspace]", "")
		page.Await(".costs a", "training")
		page.Paste("[name=workspace]", "team-a")
		page.Await(".costs a", "^team-a$")
	})
	t.Run("the browser's clock may be wrong", func(t *testing.T) {
		for _, off := range []time.Duration{-2 * time.Hour, 2 * time.Hour} {
			page.For(t).Visit("/")
			page.Await(".sandboxes", "too-big")
			page.Eval(fmt.Sprintf("Date.now = ((now) => () => now() + %d)(Date.now)", off.Milliseconds()))
			// The fleet asks again only after it has had an answer, which has the gateway's time.
			calls := s.callsOf("GetSummary")
			require.Eventually(t, func() bool { return s.callsOf("GetSummary") > calls+1 }, cluster.Patience, 10*time.Millisecond)
			page.Await(".sandboxes", `too-big\s+team-a\s+Needs action\s+(\d+m|[1-9]\d*s)`)
			page.Click(`#views a[href*="report"]`)
			page.Click(`.bars a[title*="Network setup failed: 8"]`)
			page.Click(`.sandboxes a[href*="shard-4"]`)
			page.Await(".outcome", `(?s)Replay\..*no IP addresses available`)
		}
	})
	t.Run("the earlier window follows the clock", func(t *testing.T) {
		page.For(t).Visit(report)
		page.Await(".costs", "Network setup")
		first := href(page, "[rel=prev]")
		page.AwaitTrue(fmt.Sprintf("document.querySelector('[rel=prev]').getAttribute('href') > %q", "."+first))
	})
}
