package recorder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"rlog/internal/textfile"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/recorder/toolpolicy"
	"rlog/recorder/vault"
)

// A Held is a call that waits for a person's approval.
type Held struct {
	Record
	// Fields are all the call's values. They have been checked against its receipt.
	Fields committed.Fields

	receipt jsontext.Value
	// These are unset for a call from a disclosure.
	content *committed.Content
	file    heldFile
	// closed says that no approval counts any more, and that the call stays only to tell of its rejection.
	closed bool
}

const (
	heldFormat      = "rlog/held/v1"
	heldSuffix      = ".call"
	approvalSuffix  = ".approval"
	rejectionSuffix = ".rejection"
	// holdLifetime is how long a held call can wait.
	holdLifetime = 24 * time.Hour
)

// HoldID returns the name under which the call with a root is held.
func HoldID(root receipts.Hash) string { return root.String()[:16] }

// ID names the call to rlog approve.
func (h *Held) ID() string { return HoldID(h.Root()) }

func (h *Held) expired() bool { return time.Since(h.Time()) >= holdLifetime }

func heldPath(dir, id, suffix string) string { return filepath.Join(dir, heldDir, id+suffix) }

// A heldFile points into the store, so that erasing a call's values there leaves no copy.
type heldFile struct {
	Format  string         `json:"format"`
	Receipt jsontext.Value `json:"receipt"`
	// Chain is the one beside which the values are.
	Chain    Chain `json:"chain,omitzero"`
	ValuesAt int64 `json:"values_at"`
	// Stored is the hash of an approval or rejection of the call that is among the receipts already.
	Stored receipts.Hash `json:"stored,omitzero"`
}

// newHeld checks that open gives all the values that an approval of the receipt would be for.
func newHeld(text jsontext.Value, open func(*receipts.Result) (*committed.Opened, error)) (*Held, error) {
	receipt, err := receipts.Checker{AdmitOwnKey: true}.CheckOne(text)
	if err != nil {
		return nil, err
	}
	opened, err := open(&receipts.Result{Item: receipts.Item{JSON: text}, Receipt: receipt})
	if err != nil {
		return nil, err
	}
	record, ours := AsRecord(receipt.Signed)
	if !ours || record.Phase() != PhaseRefusal || record.Decision() != toolpolicy.Hold || len(opened.Hidden) > 0 ||
		opened.Whole(committed.PartArgs) == nil {
		return nil, errors.New("it is not a held call with all its values opened")
	}
	return &Held{Record: record, Fields: opened.Fields, receipt: text}, nil
}

// Export returns a disclosure of a call from ReadHeld, for an approver on another machine.
func (h *Held) Export() ([]byte, error) {
	disclosure, err := h.content.Disclose(h.receipt, committed.PartArgs, committed.PartInput, PartContext)
	if err != nil {
		return nil, err
	}
	return proofs.MarshalDisclosure(
		[]proofs.FileEntry{{Receipt: h.receipt, Opening: committed.Opening{Disclosure: disclosure}}},
	)
}

// ParseHeld reads what Export writes.
func ParseHeld(text []byte) (*Held, error) {
	file, err := proofs.ParseDisclosure(text)
	if err != nil {
		return nil, err
	}
	if len(file.Entries) > 1 {
		return nil, errors.New("it holds several receipts, and an approval is for one call")
	}
	return newHeld(file.Entries[0].Receipt, file.Entries[0].Verify)
}

func readHeld(dir string, text []byte) (*Held, error) {
	var file heldFile
	if err := textfile.UnmarshalFormat(text, heldFormat, &file); err != nil {
		return nil, err
	}
	content, err := vault.ReadAt(vault.Beside(filepath.Join(dir, file.Chain.File())), file.ValuesAt)
	if err != nil {
		return nil, err
	}
	held, err := newHeld(file.Receipt,
		func(r *receipts.Result) (*committed.Opened, error) { return content.Open(r.Receipt.Signed) })
	if err != nil {
		return nil, err
	}
	held.content = content
	held.file = file
	return held, nil
}

// ReadHeld reads one of the calls that are held in a state directory.
func ReadHeld(dir, id string) (*Held, error) {
	path := heldPath(dir, filepath.Base(id), heldSuffix)
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("no call %q is held in %s: %w", id, dir, fs.ErrNotExist)
	}
	if err != nil {
		return nil, err
	}
	held, err := readHeld(dir, text)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", path, err)
	case held.ID() != id:
		return nil, fmt.Errorf("%s holds the call %s", path, held.ID())
	case held.expired():
		return nil, fmt.Errorf("the call %s has waited too long, and the agent must make it again: %w", id,
			fs.ErrNotExist)
	}
	return held, nil
}

// HeldIDs lists the calls that have a file in a state directory.
func HeldIDs(dir string) (ids []string, _ error) {
	if _, err := Chains(dir); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(filepath.Join(dir, heldDir))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	for _, entry := range entries {
		if id, isCall := strings.CutSuffix(entry.Name(), heldSuffix); isCall {
			ids = append(ids, id)
		}
	}
	return ids, nil
}

// Approval returns what a person signs to let the call run.
func (h *Held) Approval() receipts.Approval {
	return receipts.Approval{Action: h.Action(), PolicyVersion: h.PolicyDigest()}
}
