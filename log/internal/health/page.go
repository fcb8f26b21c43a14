package health

import (
	"bytes"
	_ "embed"
	"fmt"
	"html/template"
	"slices"
	"sync"
	"time"

	"rlog/api"
	"rlog/internal/web/plain"
	"rlog/internal/web/webpage"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/storage"
)

//go:embed page.html
var pageSource string

var pageTemplate = webpage.Template(pageSource, template.FuncMap{"quorum": plain.Quorum})

// The page is public, so it reads a fixed number of heads, and no more often than this.
const (
	growthSamples = 100
	growthReuse   = 5 * time.Second
)

// A Page shows the log to people. It holds nothing that a public route does not give.
// It is safe for concurrent use, and its zero value is ready.
type Page struct {
	mu      sync.Mutex
	sampled time.Time
	growth  []sizeAt
	// records counts the log's own entries before the index uncounted.
	records, uncounted uint64
}

type sizeAt struct {
	Size uint64
	Time time.Time
}

type pageData struct {
	*api.Status
	// Receipts and Records make up the entries. A statement counts as a receipt, since its leaf looks like one.
	// Waiting counts the entries that are not witnessed.
	Receipts, Records, Waiting uint64
	Now                        time.Time
	VKey                       proofs.VKey
	// Head is nil until there is one.
	Head           *proofs.Head
	NeedsWitnesses bool
	HasProofPage   bool
	Witnesses      []witnessRow
	Chart          *webpage.Chart
}

type witnessRow struct {
	Name     string
	Optional bool
	// Failing says that the last request to it failed, and Overdue that it has owed an answer for a while.
	Failing, Overdue bool
	// sizeAt is its last cosignature.
	sizeAt
}

// overdueAfter is how long a witness may owe a cosignature and still get a tick.
const overdueAfter = 2 * time.Second

// Render returns the page's HTML.
func (p *Page) Render(v View) ([]byte, error) {
	head := v.newestHead()
	data := pageData{
		Status: v.Status(), Now: time.Now(), VKey: v.Info.VKey, Head: head,
		NeedsWitnesses: v.Info.Policy.NeedsWitnesses(), HasProofPage: v.HasProofPage,
	}
	records, err := p.countRecords(v.Store)
	if err != nil {
		return nil, err
	}
	data.Records = min(records+v.KeyChanges, data.Entries)
	data.Receipts = data.Entries - data.Records
	data.Waiting = data.Entries - min(data.Witnessed, data.Entries)
	for _, witness := range v.Info.Policy.Witnesses() {
		data.Witnesses = append(data.Witnesses, v.witnessRow(witness, head))
	}
	if head != nil && !head.ExistedBy.IsZero() {
		growth, err := p.sample(v.Store, head.Size)
		if err != nil {
			return nil, err
		}
		newest := sizeAt{head.Size, head.ExistedBy}
		data.Chart = growthChart(append(slices.Clip(growth), newest), data.Now)
	}
	var page bytes.Buffer
	err = pageTemplate().Execute(&page, data)
	return page.Bytes(), err
}

func (v View) witnessRow(witness proofs.Witness, head *proofs.Head) witnessRow {
	row := witnessRow{Name: witness.VKey.Name(), Optional: witness.Optional}
	if head != nil && !head.PastPolicy {
		for _, cosignature := range head.Cosignatures {
			if cosignature.Label == witness.Label {
				row.sizeAt = sizeAt{head.Size, cosignature.Time}
			}
		}
	}
	fared := v.Cosigner.Witness(witness.VKey)
	if !fared.CosignedAt.IsZero() && fared.Size >= row.Size {
		row.sizeAt = sizeAt{fared.Size, fared.CosignedAt}
	}
	row.Failing = fared.Err != nil
	row.Overdue = fared.CosignedAt.IsZero() || fared.Behind > overdueAfter
	return row
}

// countRecords reads only the records that are new since its last call.
func (p *Page) countRecords(store *storage.Store) (uint64, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	newer, err := store.OwnLeaves(p.uncounted)
	if err != nil {
		return 0, err
	}
	for _, index := range newer {
		p.records++
		p.uncounted = max(p.uncounted, index+1)
	}
	return p.records, nil
}

func (p *Page) sample(store *storage.Store, size uint64) (_ []sizeAt, err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if time.Since(p.sampled) > growthReuse {
		if p.growth, err = sampleGrowth(size, store.HeadCovering); err == nil {
			p.sampled = time.Now()
		}
	}
	return p.growth, err
}

// sampleGrowth dates evenly spaced entries of a log of the given size.
func sampleGrowth(size uint64, covering func(index uint64) (*storage.StoredHead, error)) (growth []sizeAt, _ error) {
	stride := size/growthSamples + 1
	for index := uint64(0); index < size; {
		head, err := covering(index)
		if err != nil || head == nil {
			return growth, err
		}
		growth = append(growth, sizeAt{head.Size, head.ExistedBy})
		index = max(head.Size, min(head.Size+stride, size)-1)
	}
	return growth, nil
}

// growthChart draws the size that had been witnessed by the end of each step.
func growthChart(growth []sizeAt, now time.Time) *webpage.Chart {
	first := now
	for _, sample := range growth {
		if sample.Time.Before(first) {
			first = sample.Time
		}
	}
	chart := webpage.NewChart(first, now, webpage.StepFor(now.Unix()-first.Unix()))
	var columns []webpage.Column
	var size uint64
	for start := chart.From; start.Before(chart.To); start = start.Add(chart.StepLength()) {
		end := start.Add(chart.StepLength())
		for _, sample := range growth {
			if sample.Time.Before(end) || end.Equal(chart.To) { // A witness's clock may be ahead.
				size = max(size, sample.Size)
			}
		}
		title := fmt.Sprintf("at least %s by %s", words.Count(size, "entry"), plain.Date(end))
		columns = append(columns, webpage.Column{Start: start, Present: size, Title: title})
	}
	chart.Description = fmt.Sprintf("The log has grown to %s since %s",
		words.Count(size, "witnessed entry"), plain.Date(first))
	chart.Legend.Present = "Entries witnessed so far"
	chart.Draw(columns)
	return chart
}
