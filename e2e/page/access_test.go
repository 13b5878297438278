package page_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"github.com/stretchr/testify/assert"

	"github.com/sandwatch/sandwatch/e2e/cluster"
	"github.com/sandwatch/sandwatch/e2e/harness"
)

func signIn(page *harness.Browser, token string) {
	page.Paste("#token", token)
	page.Type("#token", kb.Enter)
}

func TestThePageServesTenants(t *testing.T) {
	s := newSite(t, "{subject: ana, role: viewer, workspace: team-a}", "{subject: ana, role: viewer, workspace: empty}",
		"{subject: ben, role: viewer, workspace: research}", "{subject: admitted, role: viewer, workspace: research}", "{subject: ops, role: operator}")
	s.playDemo()
	ana, ben := s.newToken("ana"), s.newToken("ben")
	page := s.browse("/")
	page.Expect("401")
	page.Expect("403")

	t.Run("a bad token gets a plain message that clears", func(t *testing.T) {
		signIn(page.For(t), strings.Repeat("x", 80_000))
		page.Await("[role=alert]", "too long to be a token")
		signIn(page, "swt_wrong")
		page.Await("[role=alert]", "^The token")
		page.Paste("#token", ana)
		assert.Empty(t, page.Text("[role=alert]"))
		page.Type("#token", kb.Enter)
		page.Await(".sandboxes a", "too-big")
	})
	t.Run("a forbidden workspace looks like one that does not exist", func(t *testing.T) {
		for workspace, want := range map[string]string{"research": "No such workspace", "nowhere": "No such workspace", "empty": "No sandbox matches"} {
			page.For(t).Visit("/?workspace=" + workspace)
			page.Await("main", want)
		}
	})
	t.Run("the report says the same of it, in a row and at a moment too", func(t *testing.T) {
		moment := time.Now().UTC().Format(time.RFC3339)
		for view, empty := range map[string]string{
			"workspace=":                       "No sandbox waited",
			"row=insufficient_cpu&workspace=":  "No sandbox matches",
			"by=workspace&row=":                "No sandbox matches",
			"moment=" + moment + "&workspace=": "No sandbox was blocked",
		} {
			page.For(t).Visit("/?view=report&window=1h&" + view + "empty")
			page.Await("main", empty)
			for _, workspace := range []string{"research", "nowhere"} {
				page.Visit("/?view=report&window=1h&" + view + workspace)
				page.Await("main", "(?s)No such workspace.*“"+workspace+"”")
			}
			page.Click(".nothing a")
			page.Await(".costs, .sandboxes", "Insufficient memory|too-big|team-a")
		}
	})
	t.Run("the report offers no rows by node", func(t *testing.T) {
		page.For(t).Visit("/?view=report")
		page.Await("[aria-label=Rows] a", "^Cause\nWorkspace\nImage$")
		assert.NotContains(t, page.Text("main"), "real-1")
	})
	t.Run("an export warns that it can replay otherwise", func(t *testing.T) {
		page.For(t).Visit("/?sandbox=too-big")
		page.Await(".timeline", "needs action")
		page.Click("#export")
		page.Await("#export-note", "no summaries of the nodes")
		saved := filepath.Join(page.Downloads, "too-big.jsonl")
		cluster.Eventually(t, "the download", func() error {
			_, err := os.Stat(saved)
			return err
		})
		replay := s.Run("replay", "--file", saved)
		assert.Contains(t, replay.Stdout, "unknown")
		assert.Contains(t, replay.Stderr, "no summaries of the nodes")
		assert.Contains(t, s.Run("export", "too-big", "--token", ana).Stderr, "no summaries of the nodes")

		whole := s.Run("export", "too-big", "--token", s.newToken("ops"))
		replay = s.Run("replay", "--file", s.File("whole.jsonl", whole.Stdout))
		assert.Contains(t, replay.Stdout, "needs action")
		assert.NotContains(t, whole.Stderr+replay.Stderr, "warning")
	})
	t.Run("every window follows a sign-out and a change of user", func(t *testing.T) {
		page.For(t).Visit("/")
		other := page.NewWindow("/")
		other.Await("#account", "^ana")
		other.Click("#sign-out")
		page.Await("h1", "Sign in")
		assert.NotContains(t, page.Text("body"), "too-big")

		other.Click("[type=checkbox]")
		signIn(other, ben)
		page.Await("#account", "^ben")
		page.Await(".sandboxes a", "^crashing\nunready$")

		// A tab that is away misses the sign-out, and still has its token when it returns.
		other.Open("about:blank")
		page.Click("#sign-out")
		other.Visit("/")
		other.Await("h1", "Sign in")
	})
	t.Run("a refusal clears when the caller is given a role", func(t *testing.T) {
		signIn(page.For(t), s.newToken("newcomer"))
		page.Await("main", "(?s)You may not see this.*has no role")
		s.editTokens("newcomer", "admitted")
		page.Await(".sandboxes a", "^crashing")
	})
}
