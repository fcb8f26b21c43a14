package e2e

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
)

// A lifeProxy is a running rlog proxy, in front of a server that answers everything.
type lifeProxy struct {
	t       *testing.T
	command *exec.Cmd
	in      io.WriteCloser
	out     *bufio.Reader
	stderr  bytes.Buffer
	calls   int
	keyFile string
}

func (l *life) startProxy(m *lifeMember) *lifeProxy {
	p := &lifeProxy{t: l.t, keyFile: l.write(m.name+".key", l.read(m.key))}
	p.command = l.command("rlog", "proxy", "--key", p.keyFile, "--state", m.state, "--clear", "booking_id", "--log",
		l.log().dir,
		"--policy", "calls.cedar", "--", "sh", "-c", `while read -r line; do echo "${line%%,*},\"result\":{}}"; done`)
	p.command.Stdin = nil
	p.command.Stderr = &p.stderr
	p.in = testkit.Must(p.command.StdinPipe())
	p.out = bufio.NewReader(testkit.Must(p.command.StdoutPipe()))
	testkit.NoError(l.t, p.command.Start())
	l.t.Cleanup(func() { _ = p.stop() }) // It may have been stopped already.
	return p
}

func (p *lifeProxy) call(booking string) {
	p.t.Helper()
	p.calls++
	const request = `{"id":%d,"jsonrpc":"2.0","method":"tools/call","params":{"name":"book",` +
		`"arguments":{"booking_id":%q}}}` + "\n"
	testkit.Must(fmt.Fprintf(p.in, request, p.calls, booking))
	if answer, err := p.out.ReadString('\n'); !strings.Contains(answer, `"result":{}`) {
		p.t.Fatalf("the proxy answers %q, %v; it ends with %v: %s", answer, err, p.stop(), &p.stderr)
	}
}

func (p *lifeProxy) stop() error {
	_ = p.in.Close() // Wait says how it ended.
	return p.command.Wait()
}

func (l *life) stopProxy(m *lifeMember) {
	l.t.Helper()
	if m.proxy == nil {
		return
	}
	l.flush(m)
	if err := m.proxy.stop(); err != nil {
		l.t.Fatalf("the proxy ends with %v: %s", err, &m.proxy.stderr)
	}
	m.proxy = nil
}

// flush waits until the log has all that a member's running proxy has recorded.
func (l *life) flush(m *lifeMember) {
	l.t.Helper()
	if m.proxy == nil {
		return
	}
	rig.Eventually(l.t, "the proxy has sent its receipts", func() bool {
		var sent struct {
			Chain int `json:"chain"`
		}
		chain := l.read(m.state + "/receipts.jsonl")
		return l.exists(m.state+"/.sent") && json.Unmarshal(l.read(m.state+"/.sent"), &sent) == nil &&
			sent.Chain == len(chain) && bytes.Count(chain, []byte("\n"))%2 == 0
	})
}
