package main

import (
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"rlog/internal/testkit/procs"
)

func init() { benchmarks["wide"] = benchWide }

// benchWide times everything once, at several sizes, to show what grows faster than its job.
func benchWide(b *bench) error {
	for i, part := range []func(*bench) error{wideReceipts, wideShapes, wideKeys, wideCalls} {
		if i > 0 {
			fmt.Println()
		}
		if err := part(b); err != nil {
			return err
		}
	}
	return nil
}

// A sheet is a table that is filled a column at a time.
type sheet struct {
	corner        string
	rows, columns []string
	cells         map[[2]string]measurement
}

// A measurement has no peak if the process ended before its memory was sampled.
type measurement struct {
	took time.Duration
	peak int64
}

func newSheet(corner string) *sheet {
	return &sheet{corner: corner, cells: map[[2]string]measurement{}}
}

// A column takes the measurements of one size.
type column struct {
	*sheet
	name string
}

func (s *sheet) column(name string) column {
	s.columns = append(s.columns, name)
	return column{s, name}
}

func (c column) set(row string, took time.Duration, peak int64) {
	if !slices.Contains(c.rows, row) {
		c.rows = append(c.rows, row)
	}
	c.cells[[2]string{row, c.name}] = measurement{took, peak}
}

func (c column) command(row string, result procs.Result) { c.set(row, result.Took, result.PeakBytes) }

func (s *sheet) print() {
	table(append([]string{s.corner}, s.columns...)...)
	for _, name := range s.rows {
		cells := []string{name}
		for _, column := range s.columns {
			cells = append(cells, s.cells[[2]string{name, column}].String())
		}
		row(cells...)
	}
}

func (m measurement) String() string {
	if m.took == 0 {
		return ""
	}
	if m.peak == 0 {
		return roughly(m.took)
	}
	return roughly(m.took) + ", " + megabytes(m.peak)
}

// roughly gives a time to two digits, since a single run bears no more.
func roughly(d time.Duration) string {
	unit := time.Microsecond
	name := "µs"
	if d >= time.Second {
		unit = time.Second
		name = "s"
	} else if d >= time.Millisecond {
		unit = time.Millisecond
		name = "ms"
	}
	rounded, _ := strconv.ParseFloat(fmt.Sprintf("%.2g", float64(d)/float64(unit)), 64)
	return fmt.Sprint(rounded, " ", name)
}

// inScratch runs measure in a directory of its own, and removes it.
func (b *bench) inScratch(measure func(*bench) error) error {
	scratch := *b
	scratch.dir += ".scratch"
	if err := os.Mkdir(scratch.dir, 0o700); err != nil {
		return err
	}
	defer os.RemoveAll(scratch.dir)
	return measure(&scratch)
}

// A survey is a site whose commands are timed into a column.
type survey struct {
	*site
	column column
}

// onSite runs measure on a new log, named "log".
func (b *bench) onSite(c column, measure func(survey)) error {
	return b.inScratch(func(b *bench) error {
		s := survey{b.newSite("log"), c}
		measure(s)
		return s.close()
	})
}

// rlog times a command that must succeed.
func (s survey) rlog(row string, args ...string) { s.column.command(row, s.timed("rlog", args...)) }

// as returns the arguments with which the holder of a token reaches the log.
func (s survey) as(holder string, args ...string) []string {
	return append(args, "--log", s.url(), "--token-file", holder+".token")
}

func (s survey) write(name string, content []byte) {
	s.do(func() error { return os.WriteFile(s.path(name), content, 0o600) })
}

func (s survey) lines(name string, count int, line func(i int) []byte) {
	s.do(func() error { return s.writeLines(name, count, line) })
}

// addMember adds a member or an operator, and saves its token.
func (s survey) addMember(name string, flags ...string) (token string) {
	token = s.must("rlog", append([]string{"member", "add", "--log", "log", name}, flags...)...)
	s.write(name+".token", []byte(token))
	return token
}
