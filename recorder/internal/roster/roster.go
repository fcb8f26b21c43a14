// Package roster keeps the people who have enrolled a passkey for a state directory. The console writes
// it, and a recorder reads it for each decision, so that a removal counts at once.
package roster

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/disk"
	"rlog/internal/textfile"
	"rlog/receipts"
)

const (
	fileName = ".approvers"
	format   = "rlog/approvers/v1"
)

// A Standing says whether a passkey's decisions count.
type Standing string

// The standings. Only Confirmed counts, and Removed is final.
const (
	Enrolled  Standing = "enrolled"
	Confirmed Standing = "confirmed"
	Removed   Standing = "removed"
)

// An Approver is one person's passkey.
type Approver struct {
	Name string       `json:"name"`
	Key  receipts.Key `json:"key"`
	// Credential is the id by which the device knows the passkey.
	Credential []byte    `json:"credential_id"`
	Standing   Standing  `json:"standing"`
	Since      time.Time `json:"since"`
	// Countersignature, if set, is the passkey's consent to a grant by the member's identity key.
	Countersignature jsontext.Value `json:"countersignature,omitzero"`
}

// A Roster lists approvers, oldest first.
type Roster []Approver

type file struct {
	Format    string `json:"format"`
	Approvers Roster `json:"approvers"`
}

// Read returns a state directory's roster, which may be empty.
func Read(dir string) (Roster, error) {
	path := filepath.Join(dir, fileName)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	var read file
	if err := textfile.UnmarshalFormat(text, format, &read); err != nil {
		return nil, fmt.Errorf("%s: %w; put a good copy back, or remove it and have the approvers enrol again",
			path, err)
	}
	return read.Approvers, nil
}

// Put adds an approver to a state directory's roster, or replaces the one with the same key. The caller
// keeps other writers away.
func Put(dir string, approver Approver) error {
	roster, err := Read(dir)
	if err != nil {
		return err
	}
	if known := roster.Find(approver.Key.Public); known != nil {
		*known = approver
	} else {
		roster = append(roster, approver)
	}
	text, err := json.Marshal(file{format, roster}, jsontext.Multiline(true))
	if err != nil {
		return err
	}
	return disk.Replace(filepath.Join(dir, fileName), append(text, '\n'), disk.PrivateFile)
}

// Find returns the approver with a key, or nil.
func (r Roster) Find(key receipts.PublicKey) *Approver {
	i := slices.IndexFunc(r, func(a Approver) bool { return a.Key.Public == key })
	if i < 0 {
		return nil
	}
	return &r[i]
}

// Vouch returns the key that must have signed a decision which names it, or why that would not count.
func (r Roster) Vouch(key receipts.PublicKey, name string) (receipts.Key, error) {
	switch approver := r.Find(key); {
	case approver == nil:
		return receipts.Key{}, errors.New("its passkey is not enrolled")
	case approver.Standing == Removed:
		return receipts.Key{}, errors.New("its approver has been removed")
	case approver.Standing != Confirmed:
		return receipts.Key{}, errors.New("the owner has not confirmed its approver")
	case approver.Name != name:
		return receipts.Key{}, errors.New("it gives another name than its passkey was enrolled under")
	default:
		return approver.Key, nil
	}
}
