// Package testkit holds what tests in several packages need.
package testkit

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rlog/receipts"
	"rlog/receipts/findings"
)

// startDir is the directory of the package under test, read before any test can leave it.
var startDir = Must(os.Getwd())

// Root returns the module's directory. It does not ask the runtime, whose paths -trimpath cuts.
func Root() string {
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return dir
		}
	}
	panic("run this from inside rlog's source tree")
}

// Missing skips a test for want of something outside the repository, or fails it in CI.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("%s is missing, and CI skips nothing", what)
	}
	fmt.Fprintf(os.Stderr, "SKIP %s: %s is missing\n", t.Name(), what)
	t.Skipf("%s is missing", what)
}

// Vector returns the path of a file among the outside test vectors, in ../shared/vectors. In a clone
// that has no ../shared beside it, it skips the test, even in CI.
func Vector(t testing.TB, elements ...string) string {
	t.Helper()
	shared := filepath.Join(Root(), "..", "shared")
	if _, err := os.Stat(shared); errors.Is(err, fs.ErrNotExist) {
		noteSkip(t)
		t.Skip("the outside test vectors are missing")
	}
	dir := filepath.Join(shared, "vectors")
	if _, err := os.Stat(dir); err != nil {
		Missing(t, dir)
	}
	return filepath.Join(append([]string{dir}, elements...)...)
}

// noteSkip adds the test's name to the file in RLOG_TEST_SKIPPED, if that is set, since go test
// shows nothing of a package that passes.
func noteSkip(t testing.TB) {
	t.Helper()
	fmt.Fprintf(os.Stderr, "SKIP %s: the outside test vectors are missing\n", t.Name())
	path := os.Getenv("RLOG_TEST_SKIPPED")
	if path == "" {
		return
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	NoError(t, err)
	_, err = fmt.Fprintf(file, "%s: %s\n", filepath.Base(startDir), t.Name())
	NoError(t, errors.Join(err, file.Close()))
}

// Manifest returns the rows of a vector folder's manifest.tsv, by column name.
func Manifest(t testing.TB, folder string) []map[string]string {
	t.Helper()
	lines := strings.Split(strings.TrimSpace(string(ReadFile(t, Vector(t, folder, "manifest.tsv")))), "\n")
	columns := strings.Split(lines[0], "\t")
	var rows []map[string]string
	for _, line := range lines[1:] {
		row := map[string]string{}
		for i, cell := range strings.Split(line, "\t") {
			row[columns[i]] = cell
		}
		rows = append(rows, row)
	}
	if len(rows) == 0 {
		t.Fatalf("the manifest of %s has no rows", folder)
	}
	return rows
}

// Must returns value, and panics on an error that the test has no reason to expect.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// NoError ends the test on an error.
func NoError(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// ErrorContains ends the test unless err says want.
func ErrorContains(t testing.TB, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) {
		t.Fatalf("got error %v, want one with %q", err, want)
	}
}

// ReadFile returns a file's content.
func ReadFile(t testing.TB, path string) []byte {
	t.Helper()
	content, err := os.ReadFile(path)
	NoError(t, err)
	return content
}

// Key returns the same key for the same name.
func Key(name string) *receipts.PrivateKey { return receipts.KeyFromSeed(sha256.Sum256([]byte(name))) }

// Keyring pins the keys of the given names, each for a member of that name.
func Keyring(names ...string) *receipts.Keyring {
	var keys []receipts.Key
	for _, name := range names {
		key := Key(name).Public()
		key.Member = name
		keys = append(keys, key)
	}
	return Must(receipts.NewKeyring(keys...))
}

// Signer starts a chain under the key of the given name.
func Signer(name string) *receipts.Signer {
	signer := receipts.NewSigner(Key(name))
	signer.AgentID = name + "-bot"
	signer.PolicyID = "travel-v1"
	return signer
}

// Sign signs a booking. more is JSON text for further fields, each with a comma before it.
func Sign(signer *receipts.Signer, booking, more string) []byte {
	call := fmt.Sprintf(`{"tool_name":"book_flight","booking_id":%q,"tool_args":{"for":%[1]q},"result":"ok"%s}`,
		booking, more)
	return Must(signer.Sign(Must(receipts.ParseObject([]byte(call)))))
}

// Bookings signs count bookings, with the ids prefix-0, prefix-1 and so on.
func Bookings(signer *receipts.Signer, prefix string, count int) [][]byte {
	chain := make([][]byte, count)
	for i := range chain {
		chain[i] = Sign(signer, fmt.Sprintf("%s-%d", prefix, i), "")
	}
	return chain
}

// Lines returns receipts as JSON Lines.
func Lines(chain ...[]byte) []byte { return append(bytes.Join(chain, []byte("\n")), '\n') }

// Items returns receipts as if read from a JSON Lines file.
func Items(chain ...[]byte) iter.Seq[receipts.Item] {
	return receipts.ReadBytes("test.jsonl", Lines(chain...))
}

// Codes returns the codes of the findings and their consequences, joined by spaces.
func Codes(found []*findings.Finding) string {
	var codes []string
	for _, finding := range found {
		codes = append(codes, string(finding.Code))
		for _, consequence := range finding.Consequences {
			codes = append(codes, string(consequence.Code))
		}
	}
	return strings.Join(codes, " ")
}
