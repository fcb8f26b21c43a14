package storage_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/storage"
)

const goodSettings = `{
  "mysql": {"address": "db.example", "database": "rlog", "user": "rlog", "password": "SECRET@/:?"},
  "s3": {"endpoint": "https://s3.example", "bucket": "b", "access_key": "a", "secret_key": "SECRET"}
}`

func readSettings(t *testing.T, text []byte) (*storage.Settings, error) {
	path := filepath.Join(t.TempDir(), "cluster.json")
	testkit.NoError(t, os.WriteFile(path, text, 0o600))
	return storage.ReadSettings(path)
}

func TestMistakesInSettingsAreNamedWithoutTheSecrets(t *testing.T) {
	for _, c := range []struct{ old, mistake, want string }{
		{`"SECRET@/:?"`, `SECRET`, ":2: this is not valid JSON"},
		{`"SECRET@/:?"`, `"\SECRET"`, ":2: this is not valid JSON"},
		{`"SECRET@/:?"`, `5318008`, ":2: a value of the wrong kind"},
		{`"secret_key"`, `"secret"`, `:3: there is no setting "secret"`},
		{`"db.example"`, `"rlog:SECRET@tcp(db.example)/rlog"`, "HOST or HOST:PORT"},
		{`https://`, `https://a:SECRET@`, "no password"},
		{`https://`, `http://`, "without TLS"},
		{`"b"`, `"s3://b"`, "bare name"},
		{`"b"`, `"b", "prefix": "a/../b"`, "s3.prefix"},
		{`, "access_key": "a", "secret_key": "SECRET"`, ``, "never sent to another store"},
		{`"endpoint": "https://s3.example", `, ``, "s3.region is required"},
		{goodSettings, ``, "not valid JSON"},
		{`{`, strings.Repeat(" ", 64<<10), "too large"},
	} {
		_, err := readSettings(t, []byte(strings.Replace(goodSettings, c.old, c.mistake, 1)))
		testkit.ErrorContains(t, err, c.want)
		if strings.Contains(err.Error(), "SECRET") || strings.Contains(err.Error(), "5318008") {
			t.Errorf("a secret is in %q", err)
		}
	}
}
