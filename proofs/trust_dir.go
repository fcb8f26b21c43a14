package proofs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"rlog/internal/textfile"

	"rlog/receipts"
)

// The files of a trust directory.
const (
	PolicyFile   = "policy"
	logsFile     = "logs.json"
	membersDir   = "members"
	keySetSuffix = ".jwks"
)

// trustFormats names the versions of a format, oldest first.
type trustFormats [3]string

var trustDirFormats = trustFormats{"rlog/trust/v1", "rlog/trust/v2", "rlog/trust/v3"}

// trustLogs is the part of the trust that is neither the policy file nor members' keys.
type trustLogs struct {
	Format    string                        `json:"format"`
	AdminKeys map[string]receipts.PublicKey `json:"admin_keys"`
	Past      []PastPolicy                  `json:"past_policies"`

	// These, and the bounds of a past policy, need version 2.
	OtherPolicies []*Policy         `json:"other_policies,omitempty"`
	Heads         map[string]string `json:"heads,omitempty"`
	Seals         map[string]uint64 `json:"seals,omitempty"`
	Delegations   []Delegation      `json:"delegations,omitempty"`
	// These need version 3.
	EndsKnown map[string]map[string]EndsKnown `json:"ends_known,omitempty"`
	Auditors  map[string][]receipts.PublicKey `json:"auditors,omitempty"`
}

// logs returns the part in the oldest format that can hold it, so that more verifiers
// can read it and its fingerprint stays the same.
func (t *Trust) logs(formats trustFormats) trustLogs {
	logs := trustLogs{
		formats[0], t.AdminKeys, t.Past, t.OtherPolicies, t.Heads, t.Seals, t.Delegations, t.EndsKnown, t.Auditors,
	}
	bounded := slices.ContainsFunc(t.Past, func(p PastPolicy) bool { return p.First > 0 || !p.NotAfter.IsZero() })
	if bounded || len(t.OtherPolicies)+len(t.Heads)+len(t.Seals)+len(t.Delegations) > 0 {
		logs.Format = formats[1]
	}
	if len(t.EndsKnown)+len(t.Auditors) > 0 {
		logs.Format = formats[2]
	}
	return logs
}

func (t *Trust) setLogs(logs trustLogs) {
	t.AdminKeys = logs.AdminKeys
	t.Past = logs.Past
	t.OtherPolicies = logs.OtherPolicies
	t.Heads = logs.Heads
	t.Seals = logs.Seals
	t.Delegations = logs.Delegations
	t.EndsKnown = logs.EndsKnown
	t.Auditors = logs.Auditors
}

// LoadTrust reads a trust directory. Only its policy is required.
func LoadTrust(dir fs.FS) (*Trust, error) {
	text, err := fs.ReadFile(dir, PolicyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New(`not a trust directory: it has no file "policy"; rlog trust writes one`)
	}
	if err != nil {
		return nil, err
	}
	trust := &Trust{}
	if trust.Policy, err = ParsePolicy(text); err != nil {
		return nil, fmt.Errorf("%s: %w", PolicyFile, err)
	}
	if err := trust.loadLogs(dir); err != nil {
		return nil, fmt.Errorf("%s: %w", logsFile, err)
	}
	if trust.Members, err = loadMembers(dir); err != nil {
		return nil, err
	}
	if err := trust.check(); err != nil {
		return nil, err
	}
	return trust, nil
}

func (t *Trust) loadLogs(dir fs.FS) error {
	text, err := fs.ReadFile(dir, logsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	var logs trustLogs
	if err := textfile.UnmarshalVersions(textfile.PlainText(text), &logs, trustDirFormats[:]...); err != nil {
		return err
	}
	t.setLogs(logs)
	return nil
}

func loadMembers(dir fs.FS) (map[string][]receipts.Key, error) {
	files, err := fs.ReadDir(dir, membersDir)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	members := map[string][]receipts.Key{}
	for _, file := range files {
		if strings.HasPrefix(file.Name(), ".") {
			continue
		}
		name := path.Join(membersDir, file.Name())
		member, isKeySet := strings.CutSuffix(file.Name(), keySetSuffix)
		if !isKeySet { // Skipping it would leave a member out of an audit without a word.
			return nil, fmt.Errorf("%s: a member's keys go in NAME%s; rename or remove this", name, keySetSuffix)
		}
		text, err := fs.ReadFile(dir, name)
		if err != nil {
			return nil, err
		}
		if members[member], err = receipts.ParseJWKs(text); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return members, nil
}

// Files returns the content of the trust directory, by slash-separated path.
func (t *Trust) Files() (map[string][]byte, error) {
	logs, err := textfile.MarshalIndented(t.logs(trustDirFormats))
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{PolicyFile: []byte(t.Policy.String()), logsFile: logs}
	for member, keys := range t.Members {
		if err := CheckMemberName(member); err != nil {
			return nil, err
		}
		files[path.Join(membersDir, member+keySetSuffix)], err = textfile.MarshalIndented(receipts.KeySet{Keys: keys})
		if err != nil {
			return nil, err
		}
	}
	return files, nil
}
