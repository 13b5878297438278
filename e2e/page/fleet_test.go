package page_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestThePageCountsSearchesAndPagesAFleet(t *testing.T) {
	s := newSite(t)
	var r recording
	for i := range 120 {
		name := fmt.Sprintf("box-%03d", i)
		r.start("many", name, name).unschedulable("0/3 nodes are available: 3 Too many pods.")
	}
	r.start("team-a", "hungry", "a-1").unschedulable(noMemory)
	r.start("team-a", "mixed", "a-2").unschedulable("0/9 nodes are available: 1 Insufficient memory, 2 Insufficient cpu, 6 node(s) had untolerated taint(s).")
	r.start("team-b", "hungry", "b-1").unschedulable(noMemory)
	s.play(&r)
	page := s.browse("/")
	page.Await("main", "123 sandboxes, 3 problems")
	listed := func(args ...string) string {
		return "^" + strings.TrimSpace(s.Output(append([]string{"sandbox", "list", "-o", "name"}, args...)...)) + "$"
	}

	t.Run("a workspace that does not exist is not called healthy", func(t *testing.T) {
		page.For(t).Paste("[name=workspace]", "taem-a")
		page.Await("main", "No such workspace")
		assert.Contains(t, s.Run("sandbox", "summary", "-w", "taem-a").Stderr, "No such workspace")
		page.Visit("/?namespace=none")
		page.Await("main", "No sandbox matches")
		assert.NotContains(t, page.Text("main"), "Nothing is stuck")
	})
	t.Run("each count leads to the sandboxes that the CLI lists", func(t *testing.T) {
		page.For(t).Visit("/?workspace=team-a")
		page.Await(".any-cause", "^2 in all")
		page.Screenshot("fleet")
		page.Click(".any-cause")
		page.Await("main", "Among their causes: Insufficient memory · 2 sandboxes")
		page.Await(".sandboxes a", listed("-w", "team-a", "--cause", "insufficient_memory"))
		assert.Contains(t, s.Output("sandbox", "summary", "-w", "team-a"), "2 in all have this among their causes")

		page.Visit("/?workspace=team-a")
		page.Click(".count[href*=insufficient_memory]")
		page.Await("main", "Main cause: Insufficient memory · 1 sandbox")
		page.Await(".sandboxes a", listed("-w", "team-a", "--main-cause", "insufficient_memory"))

		page.Visit("/?workspace=team-a")
		page.Click(".panel header a[href*=stuck]")
		page.Await("h2", "^Sandboxes$")
		page.Await(".sandboxes a", listed("-w", "team-a", "--blocked"))
	})
	t.Run("a search takes a workspace and a pod's name", func(t *testing.T) {
		page.For(t).Visit("/")
		for _, search := range [][2]string{{"team-b/hungry", "^hungry\tteam-b[^\n]*$"}, {"pod-of-a-2", "^mixed[^\n]*$"}, {"pod/pod-of-a-1", "^hungry\tteam-a[^\n]*$"}} {
			page.Paste("[name=q]", search[0])
			page.Await(".sandboxes tbody", search[1])
		}
		assert.Equal(t, "mixed\n", s.Output("sandbox", "list", "--search", "pod-of-a-2", "-o", "name"))
	})
	t.Run("a long list has a total, and pages both ways", func(t *testing.T) {
		page.For(t).Visit("/?workspace=many")
		page.Await(".pages", "^1–50 of 120\nNext$")
		for _, step := range [][3]string{{"next", "51–100", "050"}, {"next", "101–120", "100"}, {"prev", "51–100", "050"}, {"prev", "1–50", "000"}} {
			page.Click("[rel=" + step[0] + "]")
			page.Await(".pages", "^"+step[1]+" of 120")
			page.Await(".sandboxes a", "^box-"+step[2])
		}
	})
	t.Run("going back restores the filters and the scroll", func(t *testing.T) {
		page.For(t).Visit("/")
		page.Paste("[name=q]", "box-0")
		page.Await(".pages", "of 100")
		for _, back := range []string{"history.back()", "document.querySelector('.back').click()"} {
			page.AwaitDrawn()
			page.Eval("scrollTo(0, 700)")
			page.Eval("document.querySelectorAll('.sandboxes a')[30].click()")
			page.Await(".timeline", "Blocked")
			assert.Equal(t, "0", page.Eval("scrollY"))
			page.Eval(back)
			page.Await(".pages", "of 100")
			page.AwaitTrue("scrollY === 700 && document.querySelector('[name=q]').value === 'box-0'")
		}
	})
	t.Run("a bad selector gets a plain message that clears", func(t *testing.T) {
		page.For(t).Expect("400")
		page.Visit("/")
		page.Paste("[name=selector]", "team in (a")
		page.Await("main", `The selector "team in \(a" is not valid; write team=a`)
		assert.NotContains(t, page.Text("main"), "expected")
		page.Paste("[name=selector]", "!team")
		page.Await("main", "123 sandboxes")
	})
}

func TestTheFleetSaysWhatItsStuckSandboxesHaveInCommon(t *testing.T) {
	s := newSite(t)
	var r recording
	for i := range 6 {
		r.start("team-a", fmt.Sprint("hungry-", i), fmt.Sprint("a-", i)).unschedulable(noMemory)
		r.start(fmt.Sprint("other-", i), "busy", fmt.Sprint("b-", i)).unschedulable(noCPU)
	}
	s.play(&r)
	page := s.browse("/")

	page.Await(".factors", "6 of 6 insufficient_memory waits were in workspace team-a")
	assert.NotContains(t, page.Text(".factors"), "insufficient_cpu")
}
