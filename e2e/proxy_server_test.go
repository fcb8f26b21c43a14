//go:build unix

package e2e

import (
	"bufio"
	"io"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"testing"
	"time"

	"rlog/internal/testkit"
	"rlog/internal/testkit/rig"
)

func TestTheServerEndsWithTheProxy(t *testing.T) {
	// Each server is a child of its wrapper, takes no notice of the end of its input, and keeps the
	// proxy's stderr open for as long as it lives.
	const wrapped = `sh -c 'echo $$; exec sleep 600'; true`
	const stubborn = `sh -c 'trap "" TERM; echo $$; exec sleep 600'; true`
	const abandoned = `sleep 600 >/dev/null & echo $!`
	for name, c := range map[string]struct {
		script  string
		signals []syscall.Signal
		code    int
	}{
		"terminated":             {wrapped, []syscall.Signal{syscall.SIGTERM}, 0},
		"hung up":                {wrapped, []syscall.Signal{syscall.SIGHUP}, 0},
		"killed":                 {wrapped, []syscall.Signal{syscall.SIGKILL}, -1},
		"stubborn":               {stubborn, []syscall.Signal{syscall.SIGTERM}, 0},
		"stubborn, and a kill":   {stubborn, []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL}, -1},
		"its wrapper ends first": {abandoned, nil, 0},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t)
			stderr, theirs, err := os.Pipe()
			testkit.NoError(t, err)
			defer stderr.Close()
			proxy := w.command("rlog", w.proxyArgs("--", "sh", "-c", c.script)...)
			proxy.Stderr = theirs
			proxy.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			output := bufio.NewScanner(testkit.Must(proxy.StdoutPipe()))
			testkit.NoError(t, proxy.Start())
			theirs.Close()
			output.Scan()
			server := testkit.Must(strconv.Atoi(output.Text()))
			for _, signal := range c.signals {
				// Some clients signal the proxy's whole process group.
				testkit.NoError(t, syscall.Kill(-proxy.Process.Pid, signal))
			}
			testkit.NoError(t, stderr.SetReadDeadline(time.Now().Add(rig.Timeout)))
			said, err := io.ReadAll(stderr)
			if err != nil {
				t.Errorf("the server still runs: %v", err)
				_ = syscall.Kill(server, syscall.SIGKILL)
			}
			_ = proxy.Wait()
			if code := proxy.ProcessState.ExitCode(); code != c.code {
				t.Errorf("exit code %d, want %d: %s", code, c.code, said)
			}
		})
	}
}

func TestTheServerCannotReadTheTokenFromItsParent(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("only Linux has /proc/PID/environ")
	}
	w := newWorld(t)
	const token, inFile = "rlog_0123456789abcdef", "rlog_fedcba9876543210"
	member := w.withToken(token).withEnv("COPY=Bearer " + token).withEnv("OTHER=" + inFile).withEnv("KEPT=yes")
	show := `cat /proc/$$/environ /proc/$PPID/environ /proc/$PPID/task/*/environ | tr '\0' '\n' | ` +
		`grep -e ^KEPT= -e ^COPY= -e ^OTHER= -e ^RLOG_TOKEN=`
	member.rlog(0, w.proxyArgs("--", "sh", "-c", show)...).prints("KEPT=yes").omits(token)
	member.rlog(0, w.proxyArgs("--token-file", w.write("token", []byte(inFile)), "--", "sh", "-c", show)...).
		prints("KEPT=yes").omits(token, inFile)
}
