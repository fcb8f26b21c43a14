package main

import (
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strconv"
	"time"

	"rlog/client"
	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["wide"] = benchWide }

var (
	wideOnly = flag.String("wide-only", "",
		"the one part of the benchmark wide to run: receipts, shapes, keys, identity, members, bookings, findings, "+
			"approvals or calls")
	wideProcessor = flag.Bool("wide-processor", false,
		"have the benchmark wide give each command's processor time, as suits a busy machine")
)

// benchWide times everything once, at several sizes, to show what grows faster than its job.
func benchWide(b *bench) error {
	ran := false
	for _, part := range []struct {
		name string
		run  func(*bench) error
	}{
		{"receipts", wideReceipts},
		{"shapes", wideShapes},
		{"keys", wideKeys},
		{"identity", wideIdentity},
		{"members", wideMembers},
		{"bookings", wideBookings},
		{"findings", wideFindings},
		{"approvals", wideApprovals},
		{"calls", wideCalls},
	} {
		if *wideOnly != "" && *wideOnly != part.name {
			continue
		}
		if ran {
			fmt.Println()
		}
		ran = true
		if err := part.run(b); err != nil {
			return fmt.Errorf("%s: %w", part.name, err)
		}
	}
	if !ran {
		return fmt.Errorf("it has no part %q", *wideOnly)
	}
	return nil
}

// tenfold prints a sheet of what measure times on a new log, at a size and at ten times that.
func (b *bench) tenfold(corner string, size int, measure func(s survey, count int)) error {
	sheet := newSheet(corner)
	defer sheet.print()
	for _, count := range []int{size, 10 * size} {
		if err := b.onSite(sheet.column(words.Number(count)), func(s survey) { measure(s, count) }); err != nil {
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

func (c column) command(row string, result procs.Result) {
	took := result.Took
	if *wideProcessor {
		took = result.CPU
	}
	c.set(row, took, result.PeakBytes)
}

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

// failing times a command whose verdict must be that something fails.
func (s survey) failing(row string, args ...string) {
	s.do(func() error {
		result, err := s.run(1, "rlog", args...)
		s.column.command(row, result)
		return err
	})
}

// mean times a step that is taken count times.
func (s survey) mean(row string, count int, step func(i int) error) {
	started := time.Now()
	for i := range count {
		s.do(func() error { return step(i) })
	}
	s.column.set(row, time.Since(started)/time.Duration(count), 0)
}

// withClient runs use with a client of the log.
func (s survey) withClient(token string, use func(context.Context, *client.Log)) {
	s.do(func() error {
		log, err := client.New(s.url(), client.Options{Token: token})
		if err != nil {
			return err
		}
		defer log.Close()
		use(context.Background(), log)
		return s.err
	})
}

// get times a route that reads.
func (s survey) get(name, path, token string) {
	s.timeProbes(s.column, []probe{{"`GET " + name + "`", s.url(), rawRequest(http.MethodGet, path, token, nil)}})
}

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
