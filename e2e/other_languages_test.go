package e2e

import (
	"bytes"
	"cmp"
	"os"
	"os/exec"
	"sync"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/recorded"
)

var findPython = sync.OnceValues(func() (string, error) {
	program := cmp.Or(os.Getenv("RLOG_TEST_PYTHON"), "python3")
	return program, exec.Command(program, "-c", "import cryptography").Run()
})

func python(t *testing.T) string {
	program, err := findPython()
	if err != nil {
		testkit.Missing(t, "Python with the cryptography package")
	}
	return program
}

func TestProgramsThatSignForThemselvesShareOneChain(t *testing.T) {
	if _, err := exec.LookPath("node"); err != nil {
		testkit.Missing(t, "Node.js")
	}
	w, _ := newWorld(t).witnessedLog()
	w.write("agent.key", testkit.Key(recorded.Agent).JWK())
	for range 2 {
		w.run(0, python(t), testdata("self_signing", "post.py")).only()
		w.run(0, "node", testdata("self_signing", "post.mjs")).only()
	}
	w.rlog(0, "add", "receipts.jsonl").prints("found 4 in the log already")
	w.rlog(0, "trust", "--out", "trust")
	w.rlog(0, "audit", "--log", "log", "--trust", "trust", "receipts.jsonl").prints("4 logged, 4 shown", "1 new chain")
	first, _, _ := bytes.Cut(w.read(".salted-values"), []byte("\n"))
	w.rlog(0, "reveal", "--value", "tool_args="+w.write("value.json", first), "receipts.jsonl").prints("Zürich").
		says("1 receipt")
}
