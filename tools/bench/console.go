package main

import (
	"bufio"
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/words"
	"rlog/recorder"
)

var consoleCalls = flag.Int("console-calls", 1_000_000, "how many calls the benchmark console compares with 1,000")

func init() { benchmarks["console"] = benchConsole }

// An openConsole is a running console, with its owner signed in.
type openConsole struct {
	process *exec.Cmd
	browser *http.Client
	origin  string
	// live records in a second directory, so that it has no long chain to check meanwhile.
	live *recorder.Recorder
	// calls were in the state at the start, and added have been recorded since.
	calls, added int
	started      time.Duration
	asked        int
}

func (b *bench) openConsole(dir string, calls int) (*openConsole, error) {
	live, err := recorder.Open(recorder.Options{
		Key: testkit.Key(signerName), Dir: b.path(dir + "-live"), Logger: slog.New(slog.DiscardHandler),
	})
	if err != nil {
		return nil, err
	}
	c := &openConsole{live: live, calls: calls}
	c.process = b.command("rlog", "console", "--state", dir, "--state", dir+"-live", "--listen", "127.0.0.1:0")
	output := bufio.NewReader(testkit.Must(c.process.StdoutPipe()))
	before := time.Now()
	if err := c.process.Start(); err != nil {
		return nil, errors.Join(err, live.Close())
	}
	line, _ := output.ReadString('\n') // The link is looked for next.
	c.started = time.Since(before)
	link := regexp.MustCompile(`(http://[\w:]+)\S+`).FindStringSubmatch(line)
	if link == nil {
		c.stop()
		return nil, errors.New("the console printed no link")
	}
	c.origin = link[1]
	c.browser = &http.Client{Jar: testkit.Must(cookiejar.New(nil))}
	_, err = c.fetch(strings.TrimPrefix(link[0], c.origin), "At a glance")
	return c, err
}

func (c *openConsole) stop() {
	_ = c.process.Process.Kill()
	_ = c.process.Wait()
	_ = c.live.Close()
}

func (c *openConsole) fetch(path, want string) (time.Duration, error) {
	started := time.Now()
	response, err := c.browser.Get(c.origin + path)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err == nil && !bytes.Contains(page, []byte(want)) {
		err = fmt.Errorf("%s lacks %q", path, want)
	}
	return time.Since(started), err
}

func (c *openConsole) firstPage() (time.Duration, error) {
	return c.fetch("/", words.Count(c.calls+c.added, "call")+", of which")
}

// afterACall times the first page when the chart must be counted anew, as it must beside a busy proxy.
func (c *openConsole) afterACall() (time.Duration, error) {
	call := c.live.Start(recorder.Request{Tool: "book_flight", Args: bookingArguments("BK-new")})
	if err := errors.Join(call.Admitted(), call.Record(recorder.OutcomeOK, []byte(bookingResult)).Wait()); err != nil {
		return 0, err
	}
	c.added++
	return c.firstPage()
}

// booking asks for another each time, from all over the state.
func (c *openConsole) booking() (time.Duration, error) {
	c.asked++
	number := c.asked * 7919 % (c.calls / callsPerBooking)
	return c.fetch(fmt.Sprint("/bookings?field=booking_id&value=BK-", number), "5 calls, in order")
}

func benchConsole(b *bench) error {
	const few, rounds = 1000, 200
	many := *consoleCalls
	if err := errors.Join(b.writeState("few", few), b.writeState("many", many)); err != nil {
		return err
	}
	cold, err := b.openConsole("many", many)
	if cold != nil {
		cold.stop()
	}
	if err != nil {
		return err
	}
	var consoles []*openConsole
	for _, state := range []struct {
		dir   string
		calls int
	}{{"few", few}, {"many", many}} {
		c, err := b.openConsole(state.dir, state.calls)
		if c != nil {
			defer c.stop()
		}
		if err != nil {
			return err
		}
		consoles = append(consoles, c)
	}
	took, err := medians(rounds, consoles[0].firstPage, consoles[1].firstPage, consoles[0].booking, consoles[1].booking)
	if err != nil {
		return err
	}
	tookLive, err := medians(rounds, consoles[0].afterACall, consoles[1].afterACall)
	if err != nil {
		return err
	}
	table("Console, median", words.Count(few, "call"), words.Count(many, "call"), "Ratio")
	compare := func(name string, small, large time.Duration) {
		row(name, milliseconds(small), milliseconds(large), fmt.Sprintf("%.1f×", large.Seconds()/small.Seconds()))
	}
	compare("The first page", took[0], took[1])
	compare("The first page, after each new call", tookLive[0], tookLive[1])
	compare("One booking", took[2], took[3])
	compare("Starting", consoles[0].started, consoles[1].started)
	compare("Starting the first time, making the index", consoles[0].started, cold.started)
	return nil
}
