package main

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["reconcile"] = benchReconcile }

var exportRows = flag.Int("rows", 2_000_000, "how many rows each export has in reconcile; 29000000 is nearly 1 GiB")

// differingEvery says how rare the rows are whose price differs.
const differingEvery = 1000

const sqliteJoin = `select count(*) from l full join r using (booking_id)
	where (l.a, l.b, l.c, l.d, l.day, l.price) is not (r.a, r.b, r.c, r.d, r.day, r.price)`

func (b *bench) writeExport(name string, row func(i int) (booking, price int)) error {
	return b.writeLines(name, *exportRows+1, func(i int) []byte {
		if i == 0 {
			return []byte("booking_id,a,b,c,d,day,price")
		}
		booking, price := row(i - 1)
		return fmt.Appendf(nil, "BK-%d,1,2,x,y,2026-01-%02d,%d.5", booking, 1+booking%28, price)
	})
}

func benchReconcile(b *bench) error {
	err := b.writeExport("left.csv", func(i int) (int, int) { return i, i % 977 })
	if err != nil {
		return err
	}
	err = b.writeExport("right.csv", func(i int) (int, int) {
		booking := *exportRows - 1 - i
		if booking%differingEvery == 0 {
			return booking, 1000
		}
		return booking, booking % 977
	})
	if err != nil {
		return err
	}
	info, err := os.Stat(b.path("left.csv"))
	if err != nil {
		return err
	}
	differing := (*exportRows + differingEvery - 1) / differingEvery
	own, err := b.run(1, "rlog", "reconcile", "left.csv", "right.csv")
	if err != nil {
		return err
	}
	if !strings.Contains(own.Stdout, words.Count(*exportRows-differing, "value")+" of booking_id agree") {
		return fmt.Errorf("reconcile did not find just %d differences: %s", differing, own.Stdout)
	}
	table(fmt.Sprintf("Two exports of %s, %s each", words.Count(*exportRows, "row"), megabytes(info.Size())),
		"Seconds", "Against sqlite3", "Peak memory")
	baseline, err := b.joinInSQLite(differing)
	if err != nil {
		return err
	}
	show := func(name string, result procs.Result) {
		row(name, fmt.Sprintf("%.1f", result.Took.Seconds()),
			fmt.Sprintf("%.1f×", baseline.Took.Seconds()/result.Took.Seconds()), megabytes(result.PeakBytes))
	}
	show("sqlite3: import in memory, index and join", baseline)
	show("`rlog reconcile`", own)
	return nil
}

func (b *bench) joinInSQLite(differing int) (procs.Result, error) {
	command := exec.Command("sqlite3", ":memory:", ".import --csv left.csv l", ".import --csv right.csv r",
		"create index by_booking on r (booking_id)", sqliteJoin)
	command.Dir = b.dir
	result, err := procs.Run(command)
	if err == nil && strings.TrimSpace(result.Stdout) != fmt.Sprint(differing) {
		err = fmt.Errorf("sqlite3 did not find %d differences: %s %s", differing, result.Stdout, result.Stderr)
	}
	return result, err
}
