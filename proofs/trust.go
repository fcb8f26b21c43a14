package proofs

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
)

// Trust is all that a verifier believes. It is the content of a trust directory or a trust file.
type Trust struct {
	Policy *Policy
	// AdminKeys holds, by origin, the key that signs each log's own records.
	AdminKeys map[string]receipts.PublicKey
	Past      []PastPolicy
	// Members holds each member's keys, by the member's name.
	Members map[string][]receipts.Key
}

// A PastPolicy is one that a log has replaced. It counts only for heads up to Last.
type PastPolicy struct {
	Origin string  `json:"origin"`
	Last   Tree    `json:"last"`
	Policy *Policy `json:"policy"`
}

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

// Keyring returns the members' keys, and any others given. t may be nil. The logs' own keys are not
// among them: an operator must not be able to sign a member's booking.
func (t *Trust) Keyring(others ...receipts.Key) (*receipts.Keyring, error) {
	if t == nil {
		return receipts.NewKeyring(others...)
	}
	var all []receipts.Key
	owners := map[receipts.PublicKey]string{}
	for _, member := range slices.Sorted(maps.Keys(t.Members)) {
		for _, key := range t.Members[member] {
			key.Member, owners[key.Public] = member, member
			all = append(all, key)
		}
	}
	for _, key := range others {
		key.Member = owners[key.Public]
		all = append(all, key)
	}
	return receipts.NewKeyring(all...)
}

// OpenHead verifies a checkpoint under the policy, or else under a past policy that covers it.
func (t *Trust) OpenHead(signed []byte) (Head, error) {
	checkpoint, cosignatures, err := t.Policy.OpenCheckpoint(signed)
	if err != nil {
		return Head{}, err
	}
	head, err := t.Policy.NewHead(checkpoint, cosignatures)
	if err == nil {
		return head, nil
	}
	for _, past := range t.Past {
		if past.Origin != checkpoint.Origin || (checkpoint.Size >= past.Last.Size && checkpoint.Tree != past.Last) {
			continue
		}
		if head, err := past.Policy.OpenHead(signed); err == nil {
			head.PastPolicy = true
			return head, nil
		}
	}
	return Head{}, err
}

// MarshalIndented returns a stored file's JSON, the same bytes each time.
func MarshalIndented[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

// UnmarshalFormat reads a stored JSON file, once its member "format" has shown it to be of a
// version that this program knows. A member that it does not know is an error, as it may be a
// mistyped restriction.
func UnmarshalFormat[T any](text []byte, format string, out *T) error {
	var versioned struct {
		Format string `json:"format"`
	}
	if err := json.Unmarshal(text, &versioned); err != nil {
		return err
	}
	if versioned.Format != format {
		return fmt.Errorf("its format is %q, and this rlog reads %q; a newer rlog may read it", versioned.Format, format)
	}
	return json.Unmarshal(text, out, json.RejectUnknownMembers(true))
}
