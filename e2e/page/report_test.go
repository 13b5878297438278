package page_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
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
	assert.Equal(t, "true", page.Eval("document.documentElement.scrollWidth <= innerWidth"), "nothing overflows")
	page.Screenshot("narrow")

	page.Click(`a[rel="prev"]`)
	page.Await("#view", "No sandbox waited")
	page.Visit("/?view=report&moment=yesterday")
	page.Await("#view", "That is not valid")
}
