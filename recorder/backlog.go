package recorder

import (
	"io"
	"os"
	"path/filepath"
	"time"

	"rlog/receipts"
)

// A Backlog is the receipts that no log has acknowledged.
type Backlog struct {
	// Receipts counts them, or only the first if there are More.
	Receipts int
	More     bool
	// Since is the date of the one that has waited longest.
	Since time.Time
	// HasLog says that a log has acknowledged some others.
	HasLog bool
}

// maxBacklog is how many receipts of each file are counted.
const maxBacklog = 100

// Add takes in a state directory's backlog. It reads little, however long that is.
func (b *Backlog) Add(dir string) error {
	chains, err := Chains(dir)
	for _, chain := range chains {
		acknowledged := sentOf(dir, chain)
		b.HasLog = b.HasLog || acknowledged.Log != ""
		b.addFile(filepath.Join(dir, chain.File()), acknowledged.Chain)
		b.addFile(filepath.Join(dir, chain.ApprovalsFile()), acknowledged.Approvals)
	}
	return err
}

func (b *Backlog) addFile(path string, from int64) {
	file, err := os.Open(path)
	if err != nil { // A chain has no file of approvals until its first.
		return
	}
	defer file.Close()
	count := 0
	for item := range receipts.Read("", io.NewSectionReader(file, from, 1<<62)) {
		if item.Finding != nil {
			continue
		}
		if count == maxBacklog {
			b.More = true
			return
		}
		if count == 0 {
			b.noteDate(item.JSON)
		}
		count++
		b.Receipts++
	}
}

func (b *Backlog) noteDate(receipt []byte) {
	oldest, err := receipts.ParseUnverified(receipt)
	if err == nil && (b.Since.IsZero() || oldest.Time.Before(b.Since)) {
		b.Since = oldest.Time
	}
}
