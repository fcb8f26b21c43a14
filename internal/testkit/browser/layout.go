package browser

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"

	"rlog/internal/testkit"
)

// misplacedLabel returns the first label of a chart that overlaps another or leaves its figure, or "".
const misplacedLabel = `{
	const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
	[...document.querySelectorAll("figure")].flatMap(figure => {
		const frame = figure.getBoundingClientRect();
		const labels = [...figure.querySelectorAll(".label, .legend > span")].filter(e => e.checkVisibility());
		const boxes = labels.map(e => e.getBoundingClientRect());
		return labels.filter((_, i) => boxes[i].left < frame.left - 1 || boxes[i].right > frame.right + 1 ||
			boxes.slice(0, i).some(box => meet(box, boxes[i])));
	})[0]?.textContent ?? ""
}`

// brokenAnchor returns the first id that two elements share, or that a link names and none has, or "".
const brokenAnchor = `{
	const ids = [...document.querySelectorAll("[id]")].map(e => e.id);
	const named = [...document.querySelectorAll('a[href^="#"]')].map(a => a.hash.slice(1));
	ids.find((id, i) => ids.indexOf(id) < i) ?? named.find(id => !ids.includes(id)) ?? ""
}`

func (b *Tab) checkLabels(what string) {
	b.t.Helper()
	if label := Eval[string](b, misplacedLabel); label != "" {
		b.t.Errorf("%s: the label %q overlaps another, or lies outside its chart", what, label)
	}
}

// FirstScreens returns the text that is seen without scrolling, on a desktop and on a phone.
func (b *Tab) FirstScreens() (texts []string) {
	b.t.Helper()
	for _, s := range screens[:2] {
		b.use(s)
		texts = append(texts, Eval[string](b, fmt.Sprintf(`[...document.querySelectorAll("h1, h2, p")]
			.filter(e => e.checkVisibility() && e.getBoundingClientRect().bottom + scrollY <= %d)
			.map(e => e.innerText).join("\n")`, s.height)))
	}
	b.use(screens[0])
	return texts
}

// The size of A4 paper in inches, and the width of its printed part in pixels.
const (
	paperWidth   = 8.27
	paperHeight  = 11.69
	printedWidth = 717
)

// Print checks the page's charts as they are printed, and returns how many sheets of A4 it takes.
func (b *Tab) Print(name string) (pages int) {
	b.t.Helper()
	run(b, chromedp.EmulateViewport(printedWidth, screens[0].height))
	b.check(chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Media: "print"}))
	b.checkLabels(name + ", in print")
	printed, err := chromedp.Call(b.ctx, page.PrintToPDF,
		page.PrintToPDFParams{PaperWidth: paperWidth, PaperHeight: paperHeight})
	testkit.NoError(b.t, err)
	b.use(screens[0])
	b.save(name+".pdf", func() []byte { return printed.Data })
	pages = bytes.Count(printed.Data, []byte("/Type /Page\n"))
	if pages == 0 {
		b.t.Fatalf("%s: no page was found in what was printed", name)
	}
	return pages
}

// save keeps a picture if RLOG_TEST_SCREENSHOTS names a directory.
func (b *Tab) save(name string, picture func() []byte) {
	if dir := os.Getenv("RLOG_TEST_SCREENSHOTS"); dir != "" {
		testkit.NoError(b.t, os.WriteFile(filepath.Join(dir, name), picture(), 0o600))
	}
}
