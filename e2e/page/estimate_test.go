package page_test

import "testing"

func TestASandboxSaysWhatIsUsual(t *testing.T) {
	s := newSite(t)
	s.playDemo()
	page := s.browse("/?sandbox=run-next")
	page.Await(".verdict .estimate", `^Usually \d+s more; 9 in 10 within [\w ]+ \(from 12 like it\)\.`)
	page.Screenshot("estimate")

	page.Eval(`import("/assets/estimate.js").then(({ usualWait }) => document.body.append(...[
		{ unusually_long: true },
		{ platform: "<b>openshell</b>", estimate: { median_seconds: 72, p90_seconds: 171, samples: 50, likely_to_time_out: true } },
	].map(usualWait)))`)
	page.Await("body > .estimate", `^This is unusually long.*\nUsually 1m 10s more; 9 in 10 within 3m \(from 50 like it\)\. <b>openshell</b> will probably give up before it is ready\.$`)
}
