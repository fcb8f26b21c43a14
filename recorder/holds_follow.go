package recorder

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"os"
	"path/filepath"

	"rlog/receipts"
)

// followedChains has what each chain of a directory says of held calls, so that a verdict costs only the
// receipts since the last one.
type followedChains map[Chain]*followedChain

// A followedChain is a saved ledger, with the held calls' receipts up to an offset.
type followedChain struct {
	*ledger
	// begun is the file's size when the ledger was loaded.
	begun, offset int64
	// last is the line before offset. Each receipt links to the one before, so it stands for them all.
	last []byte
}

// followAtMost is after how many more bytes of a chain its saved ledger, which has forgotten old calls,
// is loaded again.
const followAtMost = saveEvery * usualLine

// waitingRoots returns the held calls that no chain of a directory has run or rejected. That holds
// for as long as the caller has the lock on held calls.
func (f followedChains) waitingRoots(dir string) (map[receipts.Hash]bool, error) {
	chains, err := Chains(dir)
	if err != nil {
		return nil, err
	}
	waiting := map[receipts.Hash]bool{}
	for _, chain := range chains {
		if err := f.catchUp(dir, chain); err != nil {
			delete(f, chain)
			return nil, err
		}
		for _, root := range f[chain].Held {
			waiting[root] = true
		}
	}
	for _, chain := range chains {
		for root := range waiting {
			if _, decided := f[chain].Decided[root]; decided {
				delete(waiting, root)
			}
		}
	}
	return waiting, nil
}

// catchUp reads on in a chain, which may have a writer.
func (f followedChains) catchUp(dir string, chain Chain) error {
	file, err := os.Open(filepath.Join(dir, chain.File()))
	if err != nil {
		return err
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if old := f[chain]; old == nil || info.Size()-old.begun > followAtMost || !old.isStartOf(file) {
		saved, err := loadLedger(dir, chain)
		if err != nil {
			return err
		}
		f[chain] = &followedChain{ledger: saved, begun: info.Size(), offset: saved.Size}
	}
	return f[chain].follow(file)
}

// isStartOf reports whether a file still has all that was read, which a writer takes back if it fails.
func (c *followedChain) isStartOf(file *os.File) bool {
	found := make([]byte, len(c.last))
	_, err := file.ReadAt(found, c.offset-int64(len(found)))
	return err == nil && bytes.Equal(found, c.last) && bytes.HasSuffix(found, []byte("\n"))
}

// heldMark is in each receipt of a call that the policy held, since receipts are canonical JSON.
var heldMark = []byte(`"decision":"hold"`)

func (c *followedChain) follow(file *os.File) error {
	if _, err := file.Seek(c.offset, io.SeekStart); err != nil {
		return err
	}
	lines := bufio.NewReader(file)
	for {
		line, err := lines.ReadBytes('\n')
		if len(line) > 0 {
			c.offset += int64(len(line))
			c.last = line
		}
		if bytes.Contains(line, heldMark) {
			// A line that is cut short was never acknowledged.
			if signed, err := receipts.ParseObject(line); err == nil {
				c.apply(Record{signed})
			}
		}
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}
