package main

import (
	"bufio"
	"bytes"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"rlog/internal/parallel"
	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/words"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/recorder"
	"rlog/recorder/vault"
)

var (
	recordedCalls = flag.Int("calls", 200_000, "how many calls the benchmark spans takes")
	listedCalls   = flag.Int("listed", 1_000_000, "how many calls the benchmark calls chooses from")
)

func init() { benchmarks["calls"] = benchCalls }

// The calls of a state lie evenly over so many days up to now. Each booking has five.
const (
	stateDays       = 100
	callsPerBooking = 5
)

// writeState fills a state directory as two proxies would have, over stateDays.
func (b *bench) writeState(dir string, count int) error {
	if err := os.Mkdir(b.path(dir), 0o700); err != nil {
		return err
	}
	now := time.Now()
	write := func(chain recorder.Chain) error {
		return writeChain(filepath.Join(b.path(dir), chain.File()), func(add func(time.Time, int)) {
			for i := int(chain) - 1; i < count; i += 2 {
				add(now.Add(-stateDays*24*time.Hour/time.Duration(count)*time.Duration(count-i)), i)
			}
		})
	}
	var failures []error
	for err := range parallel.Map(slices.Values([]recorder.Chain{1, 2}), 2, write) {
		failures = append(failures, err)
	}
	return errors.Join(failures...)
}

func writeChain(path string, each func(add func(at time.Time, number int))) error {
	chainFile, chainErr := os.Create(path)
	valuesFile, valuesErr := os.Create(vault.Beside(path))
	if err := errors.Join(chainErr, valuesErr); err != nil {
		return err
	}
	chain := bufio.NewWriterSize(chainFile, 1<<20)
	values := bufio.NewWriterSize(valuesFile, 1<<20)
	signer := testkit.Signer(signerName)
	add := func(fields rawjson.Object, content *committed.Content) {
		receipt := testkit.Must(signer.Sign(content.Commit(fields)))
		_, _ = chain.Write(append(receipt, '\n')) // Flush reports a failure.
		_, _ = values.Write(vault.AppendLine(nil, content))
	}
	each(func(at time.Time, number int) {
		booking := fmt.Sprint("BK-", number/callsPerBooking)
		intent := testkit.Must(receipts.ParseObject(fmt.Appendf(nil,
			`{"recorder":"rlog/call/v1","recorded_by":"proxy","tool_name":"book_flight","call_id":%q,"phase":"intent",`+
				`"booking_id":%q,"timestamp":%s,"result_hash":"sha256:%064d"}`,
			rand.Text(), booking, []byte(receipts.Timestamp(at)), 0)))
		content := committed.NewContent().With(committed.PartArgs, bookingArguments(booking))
		add(intent, content)
		outcome := recorder.OutcomeOK
		if number%1000 == 999 {
			outcome = recorder.OutcomeUnknown
		}
		result := intent.With("phase", rawjson.Quote("result")).With("outcome", rawjson.Quote(string(outcome)))
		add(result, content.With(committed.PartResult, []byte(bookingResult)))
	})
	return errors.Join(chain.Flush(), values.Flush(), chainFile.Close(), valuesFile.Close())
}

const bookingResult = `{"seat":"12C","price_eur":412}`

func bookingArguments(booking string) []byte {
	return fmt.Appendf(nil, `{"booking_id":%q,"from":"AMS","to":"JFK","traveller":"T-1f3a9c"}`, booking)
}

// listCalls lists and verifies calls as JSON, and counts the rows.
func (b *bench) listCalls(args ...string) (result procs.Result, rows int, err error) {
	out, err := os.Create(b.path("listing"))
	if err != nil {
		return result, 0, err
	}
	defer out.Close()
	rlog := b.command("rlog", append([]string{"calls", "--json", "--key", signerKey.String()}, args...)...)
	command := b.command("rlog")
	command.Path = "/bin/sh"
	command.Args = append([]string{"sh", "-c", `exec "$@" >listing`, "sh"}, rlog.Args...)
	result, err = procs.Run(command)
	if err != nil || result.Code != 0 {
		return result, 0, errors.Join(err, errors.New("rlog calls: "+result.Stderr))
	}
	for lines := bufio.NewScanner(out); lines.Scan(); {
		if bytes.Contains(lines.Bytes(), []byte(`"verified":true`)) && bytes.Contains(lines.Bytes(), []byte(`"JFK"`)) {
			rows++
		}
	}
	return result, rows, nil
}

func benchCalls(b *bench) error {
	count := *listedCalls
	if err := b.writeState("state", count); err != nil {
		return err
	}
	lastDay := []string{"--since", "24h"}
	table("Listing, verified, of "+words.Count(count, "call"), "Rows", "Time", "Of a full scan's", "Peak memory")
	var full time.Duration
	for _, c := range []struct {
		name    string
		flags   []string
		want    int
		noIndex bool
	}{
		{"All", nil, count, true},
		{"The last day, making the index", lastDay, count / stateDays, true},
		{"The last day", lastDay, count / stateDays, false},
		{"The last 50", []string{"--last", "50"}, 50, false},
		{"One salted value", []string{"--where", "tool_args.booking_id=BK-7"}, callsPerBooking, false},
	} {
		if c.noIndex {
			for _, index := range testkit.Must(filepath.Glob(b.path("state/.*.index"))) {
				os.RemoveAll(index)
			}
		}
		result, rows, err := b.listCalls(append(c.flags, "state")...)
		if err != nil {
			return err
		}
		// The day moves on while the benchmark runs.
		if rows > c.want || rows < c.want*98/100 {
			return fmt.Errorf("%s: %d verified rows, not %d", c.name, rows, c.want)
		}
		if full == 0 {
			full = result.Took
		}
		row(c.name, words.Number(rows), fmt.Sprintf("%.2f s", result.Took.Seconds()),
			strconv.FormatFloat(100*result.Took.Seconds()/full.Seconds(), 'f', 1, 64)+"%", megabytes(result.PeakBytes))
	}
	return nil
}
