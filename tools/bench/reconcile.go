package main

import (
	"cmp"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strings"

	"rlog/internal/testkit/procs"
	"rlog/internal/words"
)

func init() { benchmarks["reconcile"] = benchReconcile }

var (
	exportRows = flag.Int("rows", 2_000_000, "how many rows each export has in reconcile, beside sqlite3")
	mostRows   = flag.Int("most-rows", 29_000_000, "how many in reconcile's run for memory; the default is 0.99 GiB")
)

// differingEvery says how rare the rows are whose price differs.
const differingEvery = 1000

const sqliteJoin = `select count(*) from l full join r using (booking_id)
	where (l.a, l.b, l.c, l.d, l.day, l.price) is not (r.a, r.b, r.c, r.d, r.day, r.price)`

// writeExports writes the same bookings in opposite orders, and describes them.
func (b *bench) writeExports(rows int) (string, error) {
	const header = "booking_id,a,b,c,d,day,price"
	line := func(booking, price int) []byte {
		return fmt.Appendf(nil, "BK-%d,1,2,x,y,2026-01-%02d,%d.5", booking, 1+booking%28, price)
	}
	leftErr := b.writeLines("left.csv", rows+1, func(i int) []byte {
		if i == 0 {
			return []byte(header)
		}
		return line(i-1, (i-1)%977)
	})
	rightErr := b.writeLines("right.csv", rows+1, func(i int) []byte {
		switch booking := rows - i; {
		case i == 0:
			return []byte(header)
		case booking%differingEvery == 0:
			return line(booking, 1000)
		default:
			return line(booking, booking%977)
		}
	})
	info, err := os.Stat(b.path("left.csv"))
	if err := cmp.Or(leftErr, rightErr, err); err != nil {
		return "", err
	}
	return fmt.Sprintf("%s, %s", words.Count(rows, "row"), megabytes(info.Size())), nil
}

func differingOf(rows int) int { return (rows + differingEvery - 1) / differingEvery }

func (b *bench) reconcileExports(rows int) (procs.Result, error) {
	result, err := b.run(1, "rlog", "reconcile", "left.csv", "right.csv")
	agreeing := "\n" + words.Count(rows-differingOf(rows), "value") + " of booking_id agree"
	if err == nil && !strings.Contains(result.Stdout, agreeing) {
		err = fmt.Errorf("reconcile did not find just %d differences: %s", differingOf(rows), result.Stdout)
	}
	return result, err
}

func benchReconcile(b *bench) error {
	size, err := b.writeExports(*exportRows)
	if err != nil {
		return err
	}
	own, err := median(3, func() (procs.Result, error) { return b.reconcileExports(*exportRows) })
	if err != nil {
		return err
	}
	baseline, err := b.joinInSQLite(differingOf(*exportRows))
	if err != nil {
		return err
	}
	table("Joining two exports", "Each has", "Seconds", "Against sqlite3", "Peak memory")
	show := func(name string, result procs.Result, ratio string) {
		row(name, size, fmt.Sprintf("%.1f", result.Took.Seconds()), ratio, megabytes(result.PeakBytes))
	}
	show("sqlite3: import in memory, index and join", baseline, "1.0×")
	show("`rlog reconcile`", own, fmt.Sprintf("%.1f×", baseline.Took.Seconds()/own.Took.Seconds()))

	size, err = b.writeExports(*mostRows)
	if err != nil {
		return err
	}
	own, err = b.reconcileExports(*mostRows)
	if err != nil {
		return err
	}
	show("`rlog reconcile`", own, "")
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
