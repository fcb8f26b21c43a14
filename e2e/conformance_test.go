package e2e

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/procs"
	"rlog/internal/testkit/recorded"
	"rlog/internal/testkit/rig"
)

// agentPackages returns the folder node_modules that holds the frameworks and the conformance suite.
func agentPackages(t *testing.T) string {
	packages := os.Getenv("RLOG_TEST_AGENTS")
	if packages == "" {
		testkit.Missing(t, "RLOG_TEST_AGENTS, which .ci/install.d/agents.sh sets,")
	}
	return filepath.Join(packages, "node_modules")
}

// newNode is the Node.js that those packages need.
func newNode(t *testing.T) string {
	return filepath.Join(filepath.Dir(agentPackages(t)), "node", "bin", "node")
}

func testdata(path ...string) string {
	return filepath.Join(append([]string{testkit.Root(), "e2e", "testdata"}, path...)...)
}

// conformance runs MCP's conformance suite, which must find no fault in a number of checks that matches a pattern.
func (w *world) conformance(checks string, args ...string) {
	w.t.Helper()
	suite := filepath.Join(agentPackages(w.t), "@modelcontextprotocol", "conformance", "dist", "index.js")
	args = append([]string{"--require", testdata("conformance", "loopback.cjs"), suite}, args...)
	out := w.run(0, newNode(w.t), args...)
	summary := out.Stdout[max(strings.LastIndex(out.Stdout, "Total: "), 0):]
	if !regexp.MustCompile(`^Total: ` + checks + ` passed, 0 failed`).MatchString(summary) {
		out.fatalf("too few checks passed: %s", summary)
	}
	w.t.Log(summary)
}

// startRlog starts a command of rlog that says where it listens, and kills it after the test.
func (w *world) startRlog(args ...string) *procs.Server {
	w.t.Helper()
	server := testkit.Must(procs.Start(w.command("rlog", args...)))
	w.t.Cleanup(server.Kill)
	return server
}

func TestConformanceOfAServerBehindTheProxy(t *testing.T) {
	agentPackages(t)
	w := newWorld(t)
	build := exec.Command("go", "build", "-o", w.path("server"),
		"github.com/modelcontextprotocol/go-sdk/conformance/everything-server")
	build.Dir = testkit.Root()
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	address := loopbackSite{t, map[string]string{}}.address("server")
	server := w.command(w.path("server"), "-stateless=false", "-http", address)
	testkit.NoError(t, server.Start())
	defer func() {
		testkit.NoError(t, server.Process.Kill())
		_ = server.Wait() // It was killed.
	}()
	rig.Eventually(t, "the server listens", func() bool { return listens("tcp", address) })

	proxy := w.startRlog(w.proxyArgs("--listen", "127.0.0.1:0", "--upstream", "http://"+address)...)
	w.conformance("40", "server", "--url", proxy.URL)
	proxy.Stop()
	if records := recorded.Read(t, w.path("state")); len(records) < 20 {
		t.Errorf("the suite's calls have only %d receipts", len(records))
	}
}

func TestConformanceOfSigningIn(t *testing.T) {
	agentPackages(t)
	w := newWorld(t)
	w.write("contoso.key", testkit.Key(recorded.Agent).JWK())
	// The mocks send a browser straight back.
	w.write("browser", []byte("#!/bin/sh\nexec curl --silent --location --noproxy '*' \"$1\"\n"))
	testkit.NoError(t, os.Chmod(w.path("browser"), 0o700))
	w.withEnv("BROWSER="+w.path("browser")).conformance(`2\d\d`,
		"client", "--suite", "auth", "--timeout", "120000", "--command", "sh "+testdata("conformance", "client.sh"))

	recorded.Expect(t, w.path("states/scope-step-up"), "test-tool:intent test-tool:ok")
	recorded.Expect(t, w.path("states/scope-retry-limit"), "test-tool:intent test-tool:not_run")
	w.run(0, "grep", "-rq", "test-token", "states/metadata-default/.oauth")
	w.run(1, "grep", "-rl", "-D", "skip", "--exclude-dir", ".oauth", "test-token", ".")
}
