package proofs

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"rlog/internal/textfile"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
)

const trustFileFormatPrefix = "rlog/trust-file/"

var trustFileFormats = trustFormats{"rlog/trust-file/v1", "rlog/trust-file/v2", "rlog/trust-file/v3"}

// A trustFile is a whole trust directory as one file, for people who have no terminal.
type trustFile[Keys any] struct {
	Logs    trustLogs       `json:",embed"`
	Policy  *Policy         `json:"policy"`
	Members map[string]Keys `json:"members"`
}

// File returns the content of the trust file.
func (t *Trust) File() ([]byte, error) {
	members := map[string]receipts.KeySet{}
	for member, keys := range t.Members {
		members[member] = receipts.KeySet{Keys: keys}
	}
	return textfile.MarshalIndented(
		trustFile[receipts.KeySet]{t.logs(trustFileFormats), t.Policy, members},
	)
}

// SniffTrustFile reports whether a file calls itself a trust file.
func SniffTrustFile(file io.Reader) bool {
	// Whoever reads it whole gets the error.
	start, _ := io.ReadAll(io.LimitReader(receipts.DecodeText(file), sniffSize))
	return isTrustFile(start)
}

func isTrustFile(text []byte) bool {
	return strings.HasPrefix(formatMember(text), trustFileFormatPrefix)
}

// ReadTrustFile reads what Trust.File returns.
func ReadTrustFile(r io.Reader) (*Trust, error) {
	text, err := io.ReadAll(io.LimitReader(receipts.DecodeText(r), MaxFileSize+1))
	if err != nil {
		return nil, err
	}
	if len(text) > MaxFileSize {
		return nil, fmt.Errorf("larger than the limit of %d MiB for a trust file", MaxFileSize>>20)
	}
	if kind, isDocument := Sniff(text); isDocument {
		return nil, fmt.Errorf("this is %s, not a trust file; trust never comes from what is being checked", kind)
	}
	if !isTrustFile(text) {
		return nil, errors.New("not a trust file; rlog trust --out trust.json writes one")
	}
	var file trustFile[jsontext.Value]
	if err := textfile.UnmarshalVersions(text, &file, trustFileFormats[:]...); err != nil {
		return nil, fmt.Errorf("not a whole trust file: %w", err)
	}
	if file.Policy == nil {
		return nil, errors.New(`not a whole trust file: it has no "policy"`)
	}
	trust := &Trust{Policy: file.Policy, Members: map[string][]receipts.Key{}}
	trust.setLogs(file.Logs)
	for member, keySet := range file.Members {
		err := CheckMemberName(member)
		if err != nil {
			return nil, err
		}
		if trust.Members[member], err = receipts.ParseJWKs(keySet); err != nil {
			return nil, fmt.Errorf("the keys of %s: %w", member, err)
		}
	}
	if err := trust.check(); err != nil {
		return nil, err
	}
	return trust, nil
}
