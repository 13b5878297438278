package page_test

import (
	"net/http"
	"net/url"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
)

func TestThePageKeepsALinksMeaning(t *testing.T) {
	s := newSite(t)
	var before, after recording
	before.start("team-a", "job", "job-1").unschedulable(noCPU).delete()
	after.start("team-a", "job", "job-2").unschedulable(noMemory)
	before.start("team-a", "same", "same").unschedulable(noCPU).delete()
	after.start("team-a", "same", "same").unschedulable(noMemory)
	before.start("team-a", "taken", "taken-a").unschedulable(noCPU).delete()
	after.start("team-b", "taken", "taken-b").unschedulable(noMemory)
	before.start("team-a", "handed", "handed").unschedulable(noCPU).delete()
	after.start("team-b", "handed", "handed").unschedulable(noMemory)
	after.start("team-a", "twin", "twin-1").unschedulable(noCPU)
	after.start("team-a", "twin", "twin-2").unschedulable(noMemory)
	before.anHourPasses()
	s.play(&before)

	// These are the links that somebody saved while each name had been used once.
	page := s.browse("/")
	listed, copied := map[string]string{}, map[string]string{}
	for _, name := range []string{"job", "same", "taken", "handed"} {
		page.Visit("/?q=" + name)
		listed[name] = href(page, ".sandboxes a")
		page.Visit("/?sandbox=" + name)
		page.AwaitTrue("location.search.includes('workspace=team-a')")
		copied[name] = "/" + page.Eval("location.search")
	}
	page.Visit(listed["job"])
	moment := href(page, ".timeline :is(.warn, .unsure) a")
	query, _ := url.ParseQuery(moment[len("/?"):])
	byNameAtMoment := "/?sandbox=job&at=" + query.Get("at")
	s.play(&after)

	t.Run("an open page stays with its attempt", func(t *testing.T) {
		page.For(t).Await(".used-again", "Attempt 1 of 2")
		page.Await(".verdict", "(?s)It was deleted.*Insufficient cpu")
		page.Screenshot("earlier-attempt")
	})
	t.Run("an earlier attempt leads to the others", func(t *testing.T) {
		for _, name := range []string{"job", "same"} {
			page.For(t).Visit(listed[name])
			page.Await(".verdict", "(?s)It was deleted.*Insufficient cpu")
			page.Click(".used-again a")
			page.Await(".verdict", "Insufficient memory")
			page.Await(".timeline", "Insufficient memory")
			assert.NotContains(t, page.Text("main"), "Insufficient cpu")
			page.Click(".attempts a")
			page.Await(".timeline", "Insufficient cpu")
		}
	})
	t.Run("a moment is that of the attempt which had the name then", func(t *testing.T) {
		for _, link := range []string{moment, byNameAtMoment} {
			page.For(t).Visit(link)
			page.Await("#status", "(?s)Attempt 1 of 2.*This is the status on.*Insufficient cpu")
		}
	})
	t.Run("attempts that overlap have their histories", func(t *testing.T) {
		page.For(t).Visit("/?sandbox=twin")
		page.Click(".sandboxes a")
		page.Await(".timeline", "Insufficient cpu")
		page.Await(".attempts a", "^Attempt 1\nAttempt 2$")
	})
	t.Run("another workspace has taken the name", func(t *testing.T) {
		for _, name := range []string{"taken", "handed"} {
			for _, link := range []string{listed[name], copied[name]} {
				page.For(t).Visit(link)
				page.Await("#status", "(?s)team-a.*It was deleted")
			}
			page.Visit("/?sandbox=" + name)
			page.Await(".sandboxes", "(?s)team-a.*Deleted.*team-b")
			page.Click(".sandboxes a")
			page.Await("#status", "(?s)team-a.*It was deleted")
		}
	})
	t.Run("a deleted sandbox says what happened in words", func(t *testing.T) {
		page.For(t).Visit(listed["taken"])
		page.Await(".verdict", `(?s)Removed while blocked: insufficient CPU\..*When it was deleted:.*Insufficient cpu`)
		page.Await(".timeline", "Still blocked at the end")
		assert.NotContains(t, page.Text("main"), "insufficient_cpu")
	})
	t.Run("the present never stands in for a moment", func(t *testing.T) {
		page.For(t).Expect("503")
		undo := s.stall("Replay")
		calls := s.callsOf("Replay")
		page.Visit(byNameAtMoment)
		assert.Eventually(t, func() bool { return s.callsOf("Replay") > calls }, time.Minute, 10*time.Millisecond)
		assert.Equal(t, "Loading…", page.Text("#status"))
		assert.Equal(t, "job", page.Text("h1"))
		undo()

		undo = s.answer("Replay", status(http.StatusServiceUnavailable))
		page.Visit(byNameAtMoment)
		page.Await("#status", "^The history cannot be read")
		undo()
		page.Await("#status", "(?s)This is the status on.*Insufficient cpu")

		for link, want := range map[string]string{
			"&at=yesterday":            "^That is not a moment",
			"&at=2026-02-31T03:00:00Z": "^That is not a moment",
			"&at=-3":                   "^That is not a moment",
			"&at=0":                    "(?s)^There is no status.*Nothing was known",
			"&at=99999999999999999999": "(?s)^There is no status.*does not reach that far",
			"&at=2999-01-01T00:00:00Z": "(?s)^There is no status.*does not reach that far",
			"&attempt=unheard-of":      "^That attempt is not in the log",
			"&at=" + time.Now().Add(-30*time.Minute).UTC().Format(time.RFC3339):                           "(?s)This is the status on.*It was deleted",
			"&at=" + time.Now().Add(-30*time.Minute).In(time.FixedZone("", 2*60*60)).Format(time.RFC3339): "(?s)This is the status on.*It was deleted",
		} {
			page.Visit("/?sandbox=job" + link)
			page.Await("#status", want)
		}
	})
}
