// Package browser drives a real Chromium for tests. A test fails if its page asks for anything
// beyond itself, breaks its own security policy or throws an error.
package browser

import (
	"context"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/accessibility"
	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
)

const timeout = 3 * time.Minute

// A Tab is the one tab of a browser of its own.
type Tab struct {
	t   *testing.T
	ctx context.Context

	mu       sync.Mutex
	opened   []string
	sites    []string
	faults   []string
	choosers int
	expected string
}

// Start starts Chromium, which ends with the test. chromedp turns off its sandbox only for root.
func Start(t *testing.T) *Tab {
	t.Helper()
	program, err := exec.LookPath("chromium")
	if err != nil {
		testkit.Missing(t, "chromium")
	}
	ctx, cancel := chromedp.NewExecAllocator(context.Background(), append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(program), chromedp.StartTimeout(timeout), chromedp.DisableGPU,
		chromedp.Flag("disable-quic", true), chromedp.Flag("disable-component-update",
			true), chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"))...)
	t.Cleanup(cancel)
	tab := &Tab{t: t}
	tab.ctx, cancel = chromedp.NewContext(ctx, chromedp.WithListener(tab.notice))
	t.Cleanup(func() {
		tab.reportFaults()
		cancel()
	})
	testkit.NoError(t, chromedp.Do(tab.ctx))
	tab.check(chromedp.Call(tab.ctx, page.SetInterceptFileChooserDialog,
		page.SetInterceptFileChooserDialogParams{Enabled: true}))
	tab.use(screens[0])
	return tab
}

func (b *Tab) notice(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	switch e := event.(type) {
	case *network.EventRequestWillBeSent:
		url := e.Request.URL
		if slices.ContainsFunc(b.sites, func(site string) bool { return strings.HasPrefix(url, site) }) {
			return
		}
		if !slices.Contains(b.opened, url) && !strings.HasPrefix(url, "blob:") && !strings.HasPrefix(url, "data:") {
			b.faults = append(b.faults, "a request for "+url)
		}
	case *log.EventEntryAdded:
		if e.Entry.Level == log.EntryLevelError {
			b.faults = append(b.faults, e.Entry.Text+" "+e.Entry.URL)
		}
	case *runtime.EventExceptionThrown:
		b.faults = append(b.faults, fmt.Sprint("an exception: ", e.ExceptionDetails.Text, e.ExceptionDetails.Exception))
	case *page.EventFileChooserOpened:
		b.choosers++
	}
}

// Expect says that from now on the test itself provokes faults that hold the given text.
func (b *Tab) Expect(about string) {
	b.reportFaults()
	b.expected = about
}

func (b *Tab) reportFaults() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, fault := range b.faults {
		if b.expected == "" || !strings.Contains(fault, b.expected) {
			b.t.Error("the browser saw", fault)
		}
	}
	b.faults = nil
}

// Choosers counts how often the page has opened the dialog for choosing a file.
func (b *Tab) Choosers() int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.choosers
}

func (b *Tab) check(_ any, err error) {
	b.t.Helper()
	testkit.NoError(b.t, err)
}

func run[T any](b *Tab, action chromedp.Action[T]) T {
	b.t.Helper()
	ctx, cancel := context.WithTimeout(b.ctx, timeout)
	defer cancel()
	result, err := chromedp.Run(ctx, action)
	testkit.NoError(b.t, err)
	return result
}

// Open loads a page, which may lead on to the others.
func (b *Tab) Open(url string, others ...string) {
	b.t.Helper()
	b.mu.Lock()
	address, _, _ := strings.Cut(url, "#")
	b.opened = append(append(b.opened, address), others...)
	b.mu.Unlock()
	run(b, chromedp.Navigate(url))
}

// Follow goes to a link that differs from the open page's address only in its fragment, and waits until the page
// has heard of it.
func (b *Tab) Follow(link string) {
	b.t.Helper()
	Eval[bool](b, fmt.Sprintf(
		`new Promise(done => { addEventListener("hashchange", () => done(true), {once: true}); location = %q })`, link))
}

// Eval returns the value of a JavaScript expression, or of the promise that it gives.
func Eval[T any](b *Tab, expression string) T {
	b.t.Helper()
	return run(b, chromedp.Evaluate[T](expression, chromedp.EvalAwaitPromise))
}

// Wait waits until something matches the CSS selector.
func (b *Tab) Wait(selector string) {
	b.t.Helper()
	run(b, chromedp.WaitReady(chromedp.CSS(selector)))
}

// Text returns the text that a person sees in what matches the selector.
func (b *Tab) Text(selector string) string {
	b.t.Helper()
	return Eval[string](b, fmt.Sprintf(`[...document.querySelectorAll(%q)].map(e => e.innerText).join("\n")`, selector))
}

// Count returns how many elements match the selector.
func (b *Tab) Count(selector string) int {
	b.t.Helper()
	return Eval[int](b, fmt.Sprintf(`document.querySelectorAll(%q).length`, selector))
}

// Choose gives files to a file input, as its dialog does.
func (b *Tab) Choose(selector string, paths ...string) {
	b.t.Helper()
	run(b, chromedp.SetUploadFiles(chromedp.CSS(selector), paths))
}

// Drop drags files onto the middle of an element.
func (b *Tab) Drop(selector string, paths ...string) {
	b.t.Helper()
	at := Eval[[2]float64](b, fmt.Sprintf(`{ const e = document.querySelector(%q); e.scrollIntoView({block: "center"});
		const r = e.getBoundingClientRect(); [r.x + r.width / 2, r.y + r.height / 2] }`, selector))
	data := &input.DragData{Items: []*input.DragDataItem{}, Files: paths, DragOperationsMask: 1}
	for _, step := range []input.DispatchDragEventType{input.DispatchDragEventTypeDragEnter, input.DispatchDragEventTypeDragOver, input.DispatchDragEventTypeDrop} {
		b.check(chromedp.Call(b.ctx, input.DispatchDragEvent,
			input.DispatchDragEventParams{Type: step, X: at[0], Y: at[1], Data: data}))
	}
}

// Press presses keys.
func (b *Tab) Press(keys string) {
	b.t.Helper()
	run(b, chromedp.KeyEvent(keys))
}

// Spoken returns what a screen reader is told of each control, heading and picture, as "role: name".
func (b *Tab) Spoken() (spoken []string) {
	b.t.Helper()
	tree, err := chromedp.Call(b.ctx, accessibility.GetFullAXTree, accessibility.GetFullAXTreeParams{})
	testkit.NoError(b.t, err)
	for _, node := range tree.Nodes {
		var role, name string
		if node.Ignored || node.Role == nil || node.Name == nil {
			continue
		}
		_ = json.Unmarshal(node.Role.Value, &role)
		_ = json.Unmarshal(node.Name.Value, &name) // What is missing stays empty.
		if slices.Contains([]string{"button", "link", "heading", "image"}, role) {
			spoken = append(spoken, role+": "+name)
		}
	}
	return spoken
}

type screen struct {
	name          string
	width, height int64
	scheme        string
	vision        emulation.SetEmulatedVisionDeficiencyType
}

var screens = []screen{
	{"desktop", 1000, 760, "light", emulation.SetEmulatedVisionDeficiencyTypeNone},
	{"phone", 320, 700, "light", emulation.SetEmulatedVisionDeficiencyTypeNone},
	{"dark", 1000, 760, "dark", emulation.SetEmulatedVisionDeficiencyTypeNone},
	{"grey", 340, 700, "light", emulation.SetEmulatedVisionDeficiencyTypeAchromatopsia},
}

func (b *Tab) use(s screen) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(s.width, s.height))
	b.check(chromedp.Call(
		b.ctx,
		emulation.SetEmulatedMedia,
		emulation.SetEmulatedMediaParams{
			Features: []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: s.scheme}},
		},
	))
	b.check(chromedp.Call(b.ctx, emulation.SetEmulatedVisionDeficiency,
		emulation.SetEmulatedVisionDeficiencyParams{Type: s.vision}))
}

// lowContrast returns the first text whose contrast is below WCAG's 4.5 to 1, or "".
const lowContrast = `{
	const light = (colour) => colour.match(/[\d.]+/g).slice(0, 3).map(v => v / 255)
		.map(v => v <= .04045 ? v / 12.92 : ((v + .055) / 1.055) ** 2.4).reduce((sum, v, i) => sum + v * [.2126, .7152, .0722][i], .05);
	const behind = (e) => { const colour = getComputedStyle(e).backgroundColor; return colour.startsWith("rgba") ? behind(e.parentElement) : colour };
	[...document.body.querySelectorAll("*")].find(e => {
		if (!e.checkVisibility() || e.closest("svg") || ![...e.childNodes].some(n => n.nodeType == 3 && n.data.trim())) return false;
		const ratio = light(getComputedStyle(e).color) / light(behind(e));
		return Math.max(ratio, 1 / ratio) < 4.5;
	})?.textContent ?? ""
}`

// Look checks that the page fits and can be read on a desktop and a phone, light and dark. If
// RLOG_TEST_SCREENSHOTS names a directory, it saves a picture of each there.
func (b *Tab) Look(name string) {
	b.t.Helper()
	for _, s := range screens {
		b.use(s)
		if width := Eval[int64](b, "document.documentElement.scrollWidth"); width > s.width {
			b.t.Errorf("%s, %s: the page is %d pixels wide", name, s.name, width)
		}
		if text := Eval[string](b, lowContrast); text != "" {
			b.t.Errorf("%s, %s: too little contrast in %q", name, s.name, text)
		}
		b.checkLabels(name + ", " + s.name)
		b.save(name+"-"+s.name+".png", func() []byte { return run(b, chromedp.FullScreenshot(100)) })
	}
	if id := Eval[string](b, brokenAnchor); id != "" {
		b.t.Errorf("%s: not exactly one element has the id %q", name, id)
	}
	b.use(screens[0])
	for _, spoken := range b.Spoken() {
		if strings.HasSuffix(spoken, ": ") {
			b.t.Errorf("%s: a screen reader finds no name for a %s", name, spoken)
		}
	}
}
