package proofs

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"

	"rlog/receipts"
)

// The files of a trust directory.
const (
	PolicyFile    = "policy"
	logsFile      = "logs.json"
	membersDir    = "members"
	keySetSuffix  = ".jwks"
	trustFormatV1 = "rlog/trust/v1"
)

type trustLogs struct {
	Format    string                        `json:"format"`
	AdminKeys map[string]receipts.PublicKey `json:"admin_keys"`
	Past      []PastPolicy                  `json:"past_policies"`
}

// LoadTrust reads a trust directory. Only its policy is required.
func LoadTrust(dir fs.FS) (*Trust, error) {
	text, err := fs.ReadFile(dir, PolicyFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, errors.New(`not a trust directory: it has no file "policy"; rlog trust writes one`)
	} else if err != nil {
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
	_, err = trust.Keyring()
	return trust, err
}

func (t *Trust) loadLogs(dir fs.FS) error {
	text, err := fs.ReadFile(dir, logsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	var logs trustLogs
	if err := UnmarshalFormat(plainText(text), trustFormatV1, &logs); err != nil {
		return err
	}
	return t.setLogs(logs)
}

func (t *Trust) setLogs(logs trustLogs) error {
	for _, past := range logs.Past {
		if past.Policy == nil || !past.Policy.NeedsWitnesses() {
			return fmt.Errorf("a past policy of %q requires no witnesses; remove it", past.Origin)
		}
	}
	t.AdminKeys, t.Past = logs.AdminKeys, logs.Past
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
		if members[member], err = receipts.ParseKeys(text); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return members, nil
}

// Files returns the content of the trust directory, by slash-separated path.
func (t *Trust) Files() (map[string][]byte, error) {
	logs, err := MarshalIndented(trustLogs{trustFormatV1, t.AdminKeys, t.Past})
	if err != nil {
		return nil, err
	}
	files := map[string][]byte{PolicyFile: []byte(t.Policy.String()), logsFile: logs}
	for member, keys := range t.Members {
		if err := CheckMemberName(member); err != nil {
			return nil, err
		}
		if files[path.Join(membersDir, member+keySetSuffix)], err = MarshalIndented(receipts.KeySet{Keys: keys}); err != nil {
			return nil, err
		}
	}
	return files, nil
}
