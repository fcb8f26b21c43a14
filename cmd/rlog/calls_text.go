package main

import (
	"bufio"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/urfave/cli/v2"

	"rlog/internal/cmdline"
	"rlog/internal/words"
	"rlog/recorder/calls"
)

// A callPrinter writes calls in one form. flush returns any failure so far.
type callPrinter interface {
	print(*calls.Call)
	flush() error
}

func newCallPrinter(c *cli.Context, verifies bool) callPrinter {
	out := bufio.NewWriterSize(c.App.Writer, 64<<10)
	switch {
	case c.Bool("json"):
		return &callsAsJSON{out: out, whole: c.IsSet("call")}
	case c.Bool("csv"):
		return newCallsAsCSV(words.NewCSV(out))
	case c.IsSet("call"):
		return wholeCalls{out}
	}
	return &callTable{out: out, verifies: verifies}
}

type callsAsJSON struct {
	out   *bufio.Writer
	whole bool
	err   error
}

func (j *callsAsJSON) print(call *calls.Call) {
	text, err := json.Marshal(call.Row(j.whole), jsontext.AllowInvalidUTF8(true))
	j.err = cmp.Or(j.err, err)
	fmt.Fprintln(j.out, words.Escape(string(text)))
}

func (j *callsAsJSON) flush() error { return cmp.Or(j.out.Flush(), j.err) }

type callsAsCSV struct{ out *words.CSV }

func newCallsAsCSV(out *words.CSV) callsAsCSV {
	out.Write([]string{
		"time", "id", "tool", "outcome", "decision", "approver", "agent", "recorded_by", "verified",
		"clear", "arguments", "result",
	})
	return callsAsCSV{out}
}

func (c callsAsCSV) print(call *calls.Call) {
	row := call.Row(false)
	var clear []byte
	if row.Clear != nil {
		clear, _ = row.Clear.MarshalJSON() // It cannot fail.
	}
	cells := []string{
		instant(row.Time, time.RFC3339), row.ID, row.Tool, string(row.Outcome), row.Decision, row.Approver, row.Agent,
		row.RecordedBy, strconv.FormatBool(row.Verified), string(clear), string(row.Arguments), string(row.Result),
	}
	for i := range cells {
		cells[i] = words.Escape(cells[i])
	}
	c.out.Write(cells)
}

func (c callsAsCSV) flush() error { return c.out.Flush() }

// A callTable sets its columns by the rows so far, so that it need not hold them all.
type callTable struct {
	out      *bufio.Writer
	verifies bool
	rows     [][]string
	widths   []int
}

func (t *callTable) print(call *calls.Call) {
	if t.widths == nil {
		zone, _ := cmp.Or(call.Time, time.Now()).Local().Zone()
		t.add("TIME ("+zone+")", "ID", "TOOL", "OUTCOME", "DECISION", "APPROVER", "VERIFIED", "ARGUMENTS")
	}
	id := call.Name()
	if call.ID != "" {
		id = id[:min(len(id), calls.ShortID)]
	}
	verified := "no"
	if call.Verified {
		verified = "yes"
	} else if t.verifies {
		verified = "NO"
	}
	gist := call.Gist()
	if call.Sealed && call.Arguments() == nil {
		gist = strings.TrimSpace("(not at hand) " + gist)
	}
	t.add(instant(call.Time.Local(), time.DateTime), id, clip(call.Tool, 40), string(call.Outcome),
		clip(call.Decision, 20), clip(call.Approver, 30), verified, clip(gist, 100))
	if len(t.rows) == 1000 {
		t.write()
	}
}

// instant is empty for a receipt whose time is sealed.
func instant(t time.Time, layout string) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(layout)
}

func clip(text string, most int) string {
	for offset := range text {
		if most == 0 {
			return text[:offset] + "…"
		}
		most--
	}
	return text
}

func (t *callTable) add(cells ...string) {
	if t.widths == nil {
		t.widths = make([]int, len(cells)-1)
	}
	for i := range cells {
		cells[i] = cmp.Or(words.Escape(cells[i]), "-")
	}
	for i := range t.widths {
		t.widths[i] = max(t.widths[i], utf8.RuneCountInString(cells[i]))
	}
	t.rows = append(t.rows, cells)
}

func (t *callTable) write() {
	for _, cells := range t.rows {
		for i, width := range t.widths {
			fmt.Fprintf(t.out, "%-*s  ", width, cells[i])
		}
		fmt.Fprintln(t.out, cells[len(t.widths)])
	}
	t.rows = nil
}

func (t *callTable) flush() error {
	t.write()
	return t.out.Flush()
}

type wholeCalls struct{ out *bufio.Writer }

func (w wholeCalls) print(call *calls.Call) {
	p := cmdline.Printer{Writer: w.out}
	row := call.Row(true)
	for _, fact := range [][2]string{
		{"call", row.ID}, {"time", instant(call.Time.Local(), time.DateTime+" MST")}, {"tool", row.Tool},
		{"agent", row.Agent}, {"recorded by", row.RecordedBy}, {"outcome", string(row.Outcome)},
		{"decision", row.Decision}, {"approver", row.Approver},
	} {
		if fact[1] != "" {
			p.Linef("%-12s %s", fact[0], fact[1])
		}
	}
	for _, field := range row.Clear {
		p.Linef("in the clear %s = %s", field.Name, field.Value)
	}
	if row.Sealed {
		p.Linef("some or all of its salted values are erased or not at hand")
	}
	printIndented(p, "arguments", row.Arguments)
	printIndented(p, "result", row.Result)
	printIndented(p, "context", row.Context)
	for i, step := range call.Steps {
		p.Linef("%s  %s (%s)", instant(step.Time.Local(), time.DateTime), calls.Describe(step), row.Steps[i].Place)
	}
	if call.ID == "" { // Other formats have facts of their own.
		for _, r := range call.Receipts {
			signed, _ := r.Signed.MarshalJSON() // It cannot fail.
			printIndented(p, "signed at "+r.Place.String(), signed)
		}
	}
}

func printIndented(p cmdline.Printer, heading string, value jsontext.Value) {
	if value == nil {
		return
	}
	p.Linef("%s", heading)
	for line := range strings.Lines(calls.Indent(value)) {
		p.Linef("  %s", strings.TrimSuffix(line, "\n"))
	}
}

func (w wholeCalls) flush() error { return w.out.Flush() }
