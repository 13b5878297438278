package harness

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/browser"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/sandwatch/sandwatch/e2e/cluster"
)

// Browser is one tab of a headless Chromium. Its test fails if the page throws, logs an error,
// breaks its content security policy, or asks anything of another site.
type Browser struct {
	// Downloads is the directory that the page's files are saved in.
	Downloads string

	t      *testing.T
	tab    context.Context
	origin string

	mu         sync.Mutex
	complaints []string
	expected   []string
}

// Browse opens a path on a server. CHROMIUM names the program, if it is not chromium on PATH.
func (e *Env) Browse(server *Server, path string) *Browser {
	e.t.Helper()
	program := os.Getenv("CHROMIUM")
	if program == "" {
		var err error
		program, err = exec.LookPath("chromium")
		require.NoError(e.t, err, "install Chromium, or set CHROMIUM")
	}
	b := &Browser{Downloads: e.t.TempDir(), t: e.t, origin: server.URL}
	// Not the test's context, which ends before its cleanups.
	allocator, release := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.DisableGPU, chromedp.WindowSize(1280, 900), chromedp.WSURLReadTimeout(cluster.Patience),
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update", true),
		// Chromium's own sandbox refuses to run as root.
		chromedp.Flag("no-sandbox", os.Geteuid() == 0),
	)...)
	e.t.Cleanup(release)
	b.attach(allocator)
	// The first call starts the browser, which lives as long as that call's context.
	_, err := chromedp.CallBrowser(b.tab, browser.SetDownloadBehavior, browser.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: b.Downloads})
	require.NoError(e.t, err)
	require.NoError(e.t, chromedp.Do(b.tab))
	b.Open(server.URL + path)
	return b
}

// NewWindow opens a path in another window, which shares the browser's storage and connections.
func (b *Browser) NewWindow(path string) *Browser {
	b.t.Helper()
	other := &Browser{Downloads: b.Downloads, t: b.t, origin: b.origin, expected: slices.Clone(b.expected)}
	other.attach(b.tab, chromedp.WithNewWindow(true))
	require.NoError(b.t, chromedp.Do(other.tab))
	other.Open(b.origin + path)
	return other
}

// For shares the tab with a subtest, to which failures then belong.
func (b *Browser) For(t *testing.T) *Browser {
	outer := b.t
	t.Cleanup(func() { b.t = outer })
	b.t = t
	return b
}

func (b *Browser) attach(parent context.Context, options ...chromedp.ContextOption) {
	var closeTab func()
	b.tab, closeTab = chromedp.NewContext(parent, append(options, chromedp.WithListener(b.hear))...)
	b.t.Cleanup(func() {
		assert.Empty(b.t, b.Complaints())
		closeTab()
	})
}

func (b *Browser) hear(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch event := event.(type) {
	case *runtime.EventExceptionThrown:
		b.complaints = append(b.complaints, fmt.Sprintf("thrown: %s %+v", event.ExceptionDetails.Text, event.ExceptionDetails.Exception))
	case *runtime.EventConsoleAPICalled:
		b.complaints = append(b.complaints, fmt.Sprintf("console.%s was called", event.Type))
	case *log.EventEntryAdded:
		if event.Entry.Level == "error" {
			b.complaints = append(b.complaints, event.Entry.Text+" "+event.Entry.URL)
		}
	case *network.EventRequestWillBeSent:
		if url := strings.TrimPrefix(event.Request.URL, "blob:"); !strings.HasPrefix(url, b.origin+"/") && !strings.HasPrefix(url, "data:") {
			b.complaints = append(b.complaints, "a request to "+url)
		}
	}
}

// Expect excuses the complaints that hold a text, such as Chromium's own about a call that the test makes fail.
func (b *Browser) Expect(text string) { b.expected = append(b.expected, text) }

// Complaints returns what has gone wrong in the page, and is not excused.
func (b *Browser) Complaints() []string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(b.complaints), func(complaint string) bool {
		return slices.ContainsFunc(b.expected, func(text string) bool { return strings.Contains(complaint, text) })
	})
}

func run[T any](b *Browser, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.tab, cluster.Patience)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	require.NoError(b.t, err)
	return result
}

// Open loads a URL afresh.
func (b *Browser) Open(url string) {
	b.t.Helper()
	run(b, chromedp.Navigate(url))
}

// Visit loads a path afresh.
func (b *Browser) Visit(path string) {
	b.t.Helper()
	b.Open(b.origin + path)
}

// SetHidden minimizes the window, or restores it.
func (b *Browser) SetHidden(hidden bool) {
	b.t.Helper()
	window, err := chromedp.Call(b.tab, browser.GetWindowForTarget, browser.GetWindowForTargetParams{})
	require.NoError(b.t, err)
	bounds := &browser.Bounds{WindowState: browser.WindowStateNormal}
	if hidden {
		bounds.WindowState = browser.WindowStateMinimized
	}
	_, err = chromedp.Call(b.tab, browser.SetWindowBounds, browser.SetWindowBoundsParams{WindowID: window.WindowID, Bounds: bounds})
	require.NoError(b.t, err)
	b.AwaitTrue(fmt.Sprint("document.hidden === ", hidden))
}

// Eval returns a JavaScript expression's value, as text.
func (b *Browser) Eval(expression string) string {
	b.t.Helper()
	return run(b, chromedp.Evaluate[string]("String("+expression+")"))
}

// Text returns what a person reads in all that match a CSS selector.
func (b *Browser) Text(selector string) string {
	b.t.Helper()
	return b.Eval("[...document.querySelectorAll(" + strconv.Quote(selector) + ")].map((e) => e.innerText).join('\\n')")
}

// Await waits until Text matches a regular expression.
func (b *Browser) Await(selector, pattern string) {
	b.t.Helper()
	wanted := regexp.MustCompile(pattern)
	cluster.Eventually(b.t, fmt.Sprintf("%q in %s", pattern, selector), func() error {
		if !wanted.MatchString(b.Text(selector)) {
			return fmt.Errorf("the page says:\n%s\n%q", b.Text("body"), b.Complaints())
		}
		return nil
	})
}

// AwaitTrue waits until a JavaScript expression is true.
func (b *Browser) AwaitTrue(expression string) {
	b.t.Helper()
	cluster.Eventually(b.t, expression, func() error {
		if value := b.Eval(expression); value != "true" {
			return fmt.Errorf("it is %s, at %s, and the page says:\n%s", value, b.Eval("location"), b.Text("body"))
		}
		return nil
	})
}

// Click clicks the first element that matches a CSS selector, once there is one.
func (b *Browser) Click(selector string) {
	b.t.Helper()
	run(b, chromedp.WaitVisible(chromedp.CSS(selector)))
	b.AwaitDrawn()
	run(b, chromedp.Click(chromedp.CSS(selector)))
}

// AwaitDrawn waits until the page as it is now has been on the screen. A scroll that comes sooner is undone, as the page restores its position.
func (b *Browser) AwaitDrawn() {
	b.t.Helper()
	b.Eval("(window.drawn = document.hidden, requestAnimationFrame(() => requestAnimationFrame(() => (window.drawn = true))))")
	b.AwaitTrue("window.drawn !== false")
}

// Type focuses an element and presses keys. Package kb names those that are not letters.
func (b *Browser) Type(selector, keys string) {
	b.t.Helper()
	run(b, chromedp.Steps(chromedp.Focus(chromedp.CSS(selector), chromedp.NodeVisible), chromedp.KeyEvent(keys)))
}

// Paste replaces what a field holds.
func (b *Browser) Paste(selector, text string) {
	b.t.Helper()
	run(b, chromedp.Focus(chromedp.CSS(selector), chromedp.NodeVisible))
	b.Eval("(document.activeElement.select(), document.execCommand('insertText', false, " + strconv.Quote(text) + "))")
}

// Screenshot saves a picture of the window among the test's artifacts, which `go test -artifacts` keeps.
func (b *Browser) Screenshot(name string) {
	b.t.Helper()
	require.NoError(b.t, os.WriteFile(filepath.Join(b.t.ArtifactDir(), name+".png"), run(b, chromedp.CaptureScreenshot()), 0o600))
}

// Resize sets the size of the page, in CSS pixels.
func (b *Browser) Resize(width, height int64) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(width, height))
}
