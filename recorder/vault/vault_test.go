package vault_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/receipts/committed"
	"rlog/receipts/rawjson"
	"rlog/recorder/vault"
)

func content(value string) *committed.Content {
	return committed.NewContent().With(committed.PartArgs, rawjson.Quote(value))
}

func keep(t *testing.T, path string, contents ...*committed.Content) {
	t.Helper()
	writer := testkit.Must(vault.OpenWriter(path))
	for _, c := range contents {
		testkit.NoError(t, writer.Append(vault.AppendLine(nil, c)))
	}
	testkit.NoError(t, writer.Close())
}

func lookUp(t *testing.T, path string, c *committed.Content) (*committed.Content, error) {
	t.Helper()
	var store vault.Store
	defer store.Close()
	testkit.NoError(t, store.Add(path))
	return store.Content(c.Commit(nil))
}

func TestABlankedOrTornLineCostsOnlyItsOwnValues(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.values")
	erased := content("erased")
	long := content(strings.Repeat("x", 600_000))
	torn := content("torn")
	later := content("later")
	keep(t, path, erased, long, torn)
	text := testkit.ReadFile(t, path)
	copy(text, bytes.Repeat([]byte(" "), bytes.IndexByte(text, '\n')))
	testkit.NoError(t, os.WriteFile(path, text[:len(text)-9], 0o600))
	keep(t, path, later)
	for c, want := range map[*committed.Content]bool{erased: false, long: true, torn: false, later: true} {
		if got := testkit.Must(lookUp(t, path, c)); (got != nil) != want || (want && got.Root() != c.Root()) {
			t.Errorf("%.20s: found is %v, want %v", c.Fields()[0].Value, got != nil, want)
		}
	}
	if mode := testkit.Must(os.Stat(path)).Mode().Perm(); mode != 0o600 {
		t.Errorf("the store's mode is %o", mode)
	}
}

func TestEditedValuesAreNotBelieved(t *testing.T) {
	path := filepath.Join(t.TempDir(), "r.values")
	c := content("AMS")
	testkit.NoError(t,
		os.WriteFile(path, bytes.Replace(vault.AppendLine(nil, c), []byte(`"AMS"`), []byte(`"LHR"`), 1), 0o600))
	_, err := lookUp(t, path, c)
	testkit.ErrorContains(t, err, "changed after their receipt was signed")
}

func TestOtherFilesAreLeftAlone(t *testing.T) {
	for _, text := range []string{"{\"kty\":\"OKP\"}\n", "{\"format\":\"rlog/values/v3\",\"root\":\"and so on\"}\n"} {
		path := filepath.Join(t.TempDir(), "file")
		testkit.NoError(t, os.WriteFile(path, []byte(text), 0o600))
		_, err := vault.OpenWriter(path)
		testkit.ErrorContains(t, err, "left as it is")
		var store vault.Store
		testkit.ErrorContains(t, store.Add(path), "values")
		store.Close()
		if string(testkit.ReadFile(t, path)) != text {
			t.Error("the file was changed")
		}
	}
}

func FuzzParseLine(f *testing.F) {
	f.Add(vault.AppendLine(nil, content("AMS")))
	f.Add(vault.AppendLine(nil, committed.NewContent().With("result", []byte(`{"a":"\ud83d","b":[1]}`))))
	f.Fuzz(func(t *testing.T, line []byte) {
		if parsed, err := vault.ParseLine(line); err == nil && !bytes.Contains(line, []byte(parsed.Root().String())) {
			t.Errorf("the root %s is not the line's", parsed.Root())
		}
	})
}
