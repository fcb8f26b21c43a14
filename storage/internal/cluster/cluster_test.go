package cluster

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/go-sql-driver/mysql"

	"rlog/internal/testkit"
	"rlog/storage"
)

// A mockStore is just enough of S3, with faults to choose from.
type mockStore struct {
	ignores string // a header
	public  bool

	mu       sync.Mutex
	objects  map[string][]byte
	requests []*http.Request
}

func (m *mockStore) ServeHTTP(out http.ResponseWriter, r *http.Request) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.requests = append(m.requests, r)
	r.Header.Del(m.ignores)
	refuse := func(status int, code string) {
		out.WriteHeader(status)
		fmt.Fprintf(out, "<Error><Code>%s</Code></Error>", code)
	}
	content, exists := m.objects[r.URL.Path]
	tag := fmt.Sprintf(`"%x"`, sha256.Sum256(content))
	switch match := r.Header.Get("If-Match"); {
	case r.Header.Get("Authorization") == "" && !m.public:
		refuse(http.StatusForbidden, "AccessDenied")
	case (exists && r.Header.Get("If-None-Match") == "*") || (match != "" && match != tag):
		refuse(http.StatusPreconditionFailed, "PreconditionFailed")
	case r.Method == http.MethodPut:
		m.objects[r.URL.Path] = testkit.Must(io.ReadAll(r.Body))
	case r.Method == http.MethodDelete:
		delete(m.objects, r.URL.Path)
	default:
		out.Header().Set("ETag", tag)
		_, _ = out.Write(content)
	}
}

func (m *mockStore) bucket(t *testing.T) *bucket {
	m.objects = map[string][]byte{}
	server := httptest.NewServer(m)
	t.Cleanup(server.Close)
	settings := &storage.Settings{
		S3: storage.S3{Endpoint: server.URL, Bucket: "b", AccessKey: "given", SecretKey: "secret"},
	}
	return newBucket(settings, testkit.Must(awsConfig(t.Context(), settings)))
}

func TestAStoreMustBeCarefulAndPrivate(t *testing.T) {
	for _, c := range []struct {
		store *mockStore
		want  string
	}{
		{&mockStore{}, ""},
		{&mockStore{ignores: "If-None-Match"}, "does not honour conditional writes"},
		{&mockStore{ignores: "If-Match"}, "does not honour conditional writes"},
		{&mockStore{public: true}, "anyone can read the bucket"},
	} {
		err := c.store.bucket(t).probe(t.Context())
		if c.want == "" {
			testkit.NoError(t, err)
		} else {
			testkit.ErrorContains(t, err, c.want)
		}
		if len(c.store.objects) > 0 {
			t.Errorf("the probe has left %q", c.store.objects)
		}
	}
}

func TestAnEndpointGetsOnlyTheCredentialsGiven(t *testing.T) {
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_ACCESS_KEY_ID", "ambient")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "ambient")
	t.Setenv("AWS_SESSION_TOKEN", "ambient")
	store := &mockStore{}
	testkit.NoError(t, store.bucket(t).put(t.Context(), "x", nil, always))
	headers := fmt.Sprint(store.requests[0].Header)
	if !strings.Contains(headers, "Credential=given/") || strings.Contains(headers, "ambient") {
		t.Errorf("the store got %s", headers)
	}
}

func TestTesseraMakesNoNeedlessCalls(t *testing.T) {
	store := &mockStore{}
	plain := store.bucket(t)
	plain.prefix = "log"
	b := &bucket{client: s3.New(plain.client.Options(), s3.WithAPIOptions(repairTessera(plain))), name: "b"}
	testkit.Must(b.client.DeleteObjects(t.Context(),
		&s3.DeleteObjectsInput{Bucket: aws.String("b"), Delete: &types.Delete{}}))
	for range 2 {
		testkit.NoError(t, b.put(t.Context(), "tile", []byte("same"), ifAbsent))
	}
	if len(store.requests) != 1 || string(store.objects["/b/log/tile"]) != "same" {
		t.Errorf("the store got %d requests, and holds %q", len(store.requests), store.objects)
	}
	testkit.ErrorContains(t, b.put(t.Context(), "tile", []byte("other"), ifAbsent), errConditionFailed.Error())
	testkit.ErrorContains(t, *plain.disagreement.Load(), "holds other entries")
}

func TestAServerMustKeepItsCommits(t *testing.T) {
	for want, settings := range map[string]serverSettings{
		"innodb_flush_log_at_trx_commit": {2, 1, 64 << 20, true},
		"sync_binlog":                    {1, 0, 64 << 20, true},
		"max_allowed_packet":             {1, 1, 4 << 20, true},
	} {
		testkit.ErrorContains(t, settings.check(), want)
	}
	testkit.NoError(t, serverSettings{1, 0, 64 << 20, false}.check())
}

const goodSettings = `{
  "mysql": {"address": "db.example", "database": "rlog", "user": "rlog", "password": "SECRET@/:?"},
  "s3": {"endpoint": "https://s3.example", "bucket": "b", "access_key": "a", "secret_key": "SECRET"}
}`

func readSettings(t *testing.T, text []byte) (*storage.Settings, error) {
	path := filepath.Join(t.TempDir(), "cluster.json")
	testkit.NoError(t, os.WriteFile(path, text, 0o600))
	return storage.ReadSettings(path)
}

func TestMySQLIsReachedOverTLSBeyondLoopback(t *testing.T) {
	windows := append([]byte("\ufeff"), bytes.ReplaceAll([]byte(goodSettings), []byte("\n"), []byte("\r\n"))...)
	settings := testkit.Must(readSettings(t, windows))
	for _, c := range []struct {
		address, full  string
		plaintext, tls bool
	}{
		{"db.example", "db.example:3306", false, true},
		{"db.example:1", "db.example:1", true, false},
		{"[::1]", "[::1]:3306", false, false},
	} {
		settings.MySQL.Address = c.address
		settings.Plaintext = c.plaintext
		// Tessera takes the settings in this form.
		got := testkit.Must(mysql.ParseDSN(mysqlConfig(settings).FormatDSN()))
		verifies := got.TLS != nil && !got.TLS.InsecureSkipVerify && !got.AllowFallbackToPlaintext
		if got.Addr != c.full || verifies != c.tls || got.Passwd != "SECRET@/:?" {
			t.Errorf("%s: got %+v", c.address, got)
		}
	}
}
