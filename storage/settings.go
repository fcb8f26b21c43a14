package storage

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/url"
	"os"
	"regexp"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/web/httpclient"
	"rlog/receipts"
)

// Settings say where a log's data is, if not in its directory: in a cluster's database and bucket.
// They hold secrets.
type Settings struct {
	MySQL MySQL `json:"mysql"`
	S3    S3    `json:"s3"`
	// Plaintext allows connections without TLS beyond loopback.
	Plaintext bool `json:"plaintext,omitzero"`
}

// MySQL names a database that holds nothing but one log.
type MySQL struct {
	// Address is a host, with a port unless that is 3306.
	Address  string `json:"address"`
	Database string `json:"database"`
	User     string `json:"user"`
	Password string `json:"password,omitzero"`
}

// S3 names a private bucket, or a part of one.
type S3 struct {
	Bucket string `json:"bucket"`
	Prefix string `json:"prefix,omitzero"`
	Region string `json:"region,omitzero"`
	// Endpoint is the URL of a store that is not Amazon's. It needs the keys.
	Endpoint string `json:"endpoint,omitzero"`
	// Without keys, the AWS SDK looks for credentials in its usual places.
	AccessKey string `json:"access_key,omitzero"`
	SecretKey string `json:"secret_key,omitzero"`
}

const maxSettingsBytes = 64 << 10

// ReadSettings reads and checks a file of settings. Its errors quote nothing from the file's values.
func ReadSettings(path string) (*Settings, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(file, maxSettingsBytes+1))
	if err != nil {
		return nil, err
	}
	if len(text) > maxSettingsBytes {
		return nil, fmt.Errorf("%s is too large for a cluster's settings", path)
	}
	text = receipts.DecodeBytes(text)
	line := func(offset int64) int { return 1 + bytes.Count(text[:min(int(offset), len(text))], []byte("\n")) }
	var s Settings
	err = json.Unmarshal(text, &s, json.RejectUnknownMembers(true))
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		return nil, fmt.Errorf(
			"%s:%d: this is not valid JSON, or a name is there twice; check the quotes, commas and backslashes", path,
			line(syntax.ByteOffset))
	}
	wrong, ok := errors.AsType[*json.SemanticError](err)
	if ok && errors.Is(err, json.ErrUnknownName) {
		return nil, fmt.Errorf("%s:%d: there is no setting %q; docs/cluster.md lists them", path,
			line(wrong.ByteOffset), wrong.JSONPointer.LastToken())
	}
	if ok {
		return nil, fmt.Errorf(
			"%s:%d: a value of the wrong kind; mysql and s3 are objects of strings, and plaintext is true or false",
			path, line(wrong.ByteOffset))
	}
	if err != nil {
		return nil, fmt.Errorf("%s is not a JSON object of settings", path)
	}
	if err := s.Check(); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return &s, nil
}

var (
	addressForm = regexp.MustCompile(`^([\w.-]+|\[[0-9a-fA-F:.]+\])(:\d+)?$`)
	bucketForm  = regexp.MustCompile(`^[\w.-]+$`)
	// A prefix is joined to names as a path is.
	prefixForm = regexp.MustCompile(`^(\w[\w.-]*(/|$))*$`)
)

// Check reports the first setting that is missing or unsafe.
func (s *Settings) Check() error {
	switch endpoint, err := url.Parse(s.S3.Endpoint); {
	case !addressForm.MatchString(s.MySQL.Address):
		return errors.New("mysql.address must be HOST or HOST:PORT")
	case s.MySQL.Database == "" || s.MySQL.User == "":
		return errors.New("mysql.database and mysql.user are required")
	case !bucketForm.MatchString(s.S3.Bucket):
		return errors.New("s3.bucket must be the bare name of a bucket")
	case !prefixForm.MatchString(s.S3.Prefix):
		return errors.New(
			"s3.prefix must be names of letters, digits, dots and hyphens, with single slashes between them")
	case (s.S3.AccessKey == "") != (s.S3.SecretKey == ""):
		return errors.New("s3.access_key and s3.secret_key go together")
	case s.S3.Endpoint == "" && s.S3.Region == "":
		return errors.New("s3.region is required for Amazon S3; for another store, give s3.endpoint")
	case s.S3.Endpoint == "":
		return nil
	case err != nil || (endpoint.Scheme != "http" && endpoint.Scheme != "https") || endpoint.Host == "" ||
		endpoint.User != nil || endpoint.RawQuery != "":
		return errors.New("s3.endpoint must be an http:// or https:// address, with no password or query")
	case s.S3.AccessKey == "":
		return errors.New(
			"s3.endpoint needs s3.access_key and s3.secret_key: credentials for Amazon are never sent to another store")
	case endpoint.Scheme == "http" && s.NeedsTLS(endpoint.Hostname()):
		return errors.New(
			`s3.endpoint would be reached without TLS; use its https:// address, ` +
				`or set "plaintext": true on a network that you trust`,
		)
	}
	return nil
}

// NeedsTLS reports whether the host may be reached only over TLS.
func (s *Settings) NeedsTLS(host string) bool {
	return !s.Plaintext && !httpclient.IsLoopback(host)
}
