// Package reportpage lays out the result of an audit or a reconciliation for a reader who does not program:
// the verdict and the next step first, and then a linked section for each party, summed by kind of finding.
// It judges nothing, and its callers choose the words.
package reportpage

import (
	_ "embed"
	"encoding/base64"
	"fmt"
	"html/template"
	"io"
	"slices"
	"strings"
	"time"

	"rlog/internal/web/webpage"
	"rlog/receipts/findings"
)

//go:embed report.html
var source string

var page = webpage.Template(source, template.FuncMap{"download": download, "lower": strings.ToLower})

// A Report is one page that needs nothing else. All its strings are text, and never markup.
type Report struct {
	// Generator is the command that made it, and Subject what it is, such as "Audit of AI agents’ receipts".
	Generator, Subject string
	Time               time.Time
	Verdict            findings.Verdict
	// Headline, Summary and Next are the first things read. Next says what to do, and names no flag.
	Headline      string
	Summary, Next []string
	// Scope says what was covered, and as of when.
	Scope string

	// Noun is what a party is, such as "Organisation". Columns name each party's Counts.
	Noun    string
	Columns []string
	Parties []*Section
	// Others are the sections about what is no party, such as a log.
	Others []*Section

	Notes []Note
	// Command repeats the check.
	Command string
}

// A Note is a list under a heading, at the end of the report.
type Note struct {
	Heading string
	Items   []string
}

// A Section is all that is said of one party.
type Section struct {
	Name string
	// Verdict is empty for what is not judged.
	Verdict findings.Verdict
	// Sentence follows the name, as in "has not shown 3 logged receipts". A section that has one is
	// listed on the first screen.
	Sentence string
	Counts   []string
	// Strip goes with the sentence, and Chart in the section. A section with no chart shows its strip.
	Strip *webpage.Strip
	Chart *webpage.Chart
	Kinds []*Kind
	Facts []Fact
	// Remarks are small print.
	Remarks []string
	File    *File

	// ID is the section's anchor. Write sets it.
	ID string
}

// A Fact is a labelled value.
type Fact struct{ Label, Text string }

// A File is JSON that the reader can save from the page.
type File struct {
	Label, Name string
	JSON        []byte
}

func download(file *File) template.URL {
	return template.URL("data:application/json;base64," + base64.StdEncoding.EncodeToString(file.JSON))
}

// Write writes the page. The gravest parties and kinds come first.
func (r *Report) Write(w io.Writer) error {
	slices.SortStableFunc(r.Parties, func(a, b *Section) int { return gravestFirst(a.Verdict, b.Verdict) })
	for i, section := range slices.Concat(r.Parties, r.Others) {
		section.ID = fmt.Sprint("part-", i+1)
		slices.SortStableFunc(section.Kinds, func(a, b *Kind) int { return gravestFirst(a.Verdict, b.Verdict) })
	}
	return page().Execute(w, r)
}

func gravestFirst(a, b findings.Verdict) int {
	switch {
	case a == b:
		return 0
	case a.And(b) == a:
		return -1
	}
	return 1
}

// Found returns the sections that the first screen lists.
func (r *Report) Found() []*Section {
	found := slices.DeleteFunc(slices.Concat(r.Others, r.Parties), func(s *Section) bool { return s.Sentence == "" })
	slices.SortStableFunc(found, func(a, b *Section) int { return gravestFirst(a.Verdict, b.Verdict) })
	return found
}

// ShowsStrips reports whether the first screen has room for a picture beside each sentence.
func (r *Report) ShowsStrips() bool { return len(r.Found()) <= 3 }

// Sections returns all the sections, in the order of the page.
func (r *Report) Sections() []*Section { return slices.Concat(r.Parties, r.Others) }
