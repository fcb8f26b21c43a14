package main

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"slices"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
	"rlog/internal/words"
)

// With this variable set, the benchmark's own program is the MCP server.
const asToolServer = "BENCH_TOOL_SERVER"

func init() {
	benchmarks["proxy"] = benchProxy
	if os.Getenv(asToolServer) != "" {
		serveTool()
		os.Exit(0)
	}
}

const bookedResult = `"result":{"content":[{"type":"text","text":"confirmed"}],` +
	`"structuredContent":{"seat":"12C","price_eur":412}}}`

func serveTool() {
	in := bufio.NewReader(os.Stdin)
	out := bufio.NewWriter(os.Stdout)
	for line, err := in.ReadSlice('\n'); err == nil; line, err = in.ReadSlice('\n') {
		id, _, _ := bytes.Cut(line, []byte(`"method"`))
		fmt.Fprintf(out, "%s%s\n", id, bookedResult)
		if in.Buffered() == 0 {
			out.Flush()
		}
	}
}

// A toolClient calls a stdio server.
type toolClient struct {
	command *exec.Cmd
	calls   io.WriteCloser
	answers *bufio.Reader
	sent    int
}

func startToolClient(command *exec.Cmd) (*toolClient, error) {
	command.Env = append(os.Environ(), asToolServer+"=1", "RLOG_LOG=")
	calls, inErr := command.StdinPipe()
	answers, outErr := command.StdoutPipe()
	if err := errors.Join(inErr, outErr); err != nil {
		return nil, err
	}
	return &toolClient{command: command, calls: calls, answers: bufio.NewReader(answers)}, command.Start()
}

// run makes count calls, with width of them under way at once.
func (c *toolClient) run(count, width int) (took time.Duration, _ error) {
	started := time.Now()
	for i := range count + width {
		if i >= width {
			if answer, err := c.answers.ReadSlice('\n'); err != nil || !bytes.Contains(answer, []byte(bookedResult)) {
				return 0, fmt.Errorf("the answer is %q: %w", answer, err)
			}
		}
		c.sent++
		if i < count {
			if _, err := fmt.Fprintf(c.calls,
				`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"book_flight",`+
					`"arguments":{"booking_id":"BK-%[1]d","from":"AMS","to":"JFK",`+
					`"traveller":"T-1f3a9c"}}}`+"\n", c.sent); err != nil {
				return 0, err
			}
		}
	}
	return time.Since(started), nil
}

func (c *toolClient) stop() error { return errors.Join(c.calls.Close(), c.command.Wait()) }

// syncsOfACall appends and syncs as the proxy does for one call: values, then a receipt, twice.
func syncsOfACall(values, chain *os.File) (time.Duration, error) {
	sizes := map[*os.File]int{values: 450, chain: 800}
	started := time.Now()
	for _, file := range []*os.File{values, chain, values, chain} {
		if _, err := file.Write(make([]byte, sizes[file])); err != nil {
			return 0, err
		}
		if err := file.Sync(); err != nil {
			return 0, err
		}
	}
	return time.Since(started), nil
}

// turn is how many rounds in a row medians gives one measure.
const turn = 50

// medians takes turns between measures, so that a disk's moods fall on all alike.
func medians(rounds int, measures ...func() (time.Duration, error)) ([]time.Duration, error) {
	samples := make([][]time.Duration, len(measures))
	middles := make([]time.Duration, len(measures))
	for n := range rounds * len(measures) {
		i := n / turn % len(measures)
		took, err := measures[i]()
		if err != nil {
			return nil, err
		}
		samples[i] = append(samples[i], took)
	}
	for i, taken := range samples {
		middles[i] = middle(taken)
	}
	return middles, nil
}

func benchProxy(b *bench) error {
	self, err := os.Executable()
	err = errors.Join(err, os.WriteFile(b.path("key"), testkit.Key(signerName).JWK(), 0o600),
		os.WriteFile(b.path("p.cedar"), []byte(recorded.Policy), 0o600))
	if err != nil {
		return err
	}
	table("Proxy", "Median call", "Without the proxy", "Its four disk syncs", "Added beyond those",
		"Calls/s, one at a time", "Calls/s, 64 at once", "Gain")
	if err := b.measureProxy("plain", self); err != nil {
		return err
	}
	return b.measureProxy("with a Cedar policy", self, "--policy", "p.cedar", "--approver-key",
		testkit.Key(recorded.Approver).Public().Public.String())
}

func (b *bench) measureProxy(name, server string, flags ...string) (err error) {
	const single, parallel = 2000, 40_000
	values, valuesErr := os.CreateTemp(b.dir, "values")
	chain, chainErr := os.CreateTemp(b.dir, "chain")
	if err := errors.Join(valuesErr, chainErr); err != nil {
		return err
	}
	defer values.Close()
	defer chain.Close()
	direct, err := startToolClient(exec.Command(server))
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, direct.stop()) }()
	proxied, err := startToolClient(b.command("rlog",
		slices.Concat([]string{"proxy", "--key", "key", "--state", name, "--clear", "booking_id"}, flags,
			[]string{"--", server})...))
	if err != nil {
		return err
	}
	middle, err := medians(single,
		func() (time.Duration, error) { return proxied.run(1, 1) },
		func() (time.Duration, error) { return direct.run(1, 1) },
		func() (time.Duration, error) { return syncsOfACall(values, chain) })
	alone, aloneErr := proxied.run(single, 1)
	together, togetherErr := proxied.run(parallel, 64)
	if err := errors.Join(err, aloneErr, togetherErr, proxied.stop()); err != nil {
		return err
	}
	if err := b.verifyChain(name, 2*(2*single+parallel)); err != nil {
		return err
	}
	one := perSecond(single, alone)
	many := perSecond(parallel, together)
	row(name, milliseconds(middle[0]), milliseconds(middle[1]), milliseconds(middle[2]),
		milliseconds(middle[0]-middle[1]-middle[2]),
		words.Number(int(one)), words.Number(int(many)), fmt.Sprintf("%.1f×", many/one))
	return nil
}
