package fsck

import (
	"context"

	"rlog/client"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts/findings"
)

// A history checks a log's heads against its tree, in steps, while later ones are fetched.
type history struct {
	reader *tiles.Reader
	heads  <-chan openedHead
	close  func()
	// waiting is the head that the last step did not reach.
	waiting *openedHead

	checked  int
	findings []*findings.Finding
	// failure, if set, has ended the check.
	failure error
}

type openedHead struct {
	proofs.Head
	err error
}

// headsAhead is how many heads are opened before their entries have come.
const headsAhead = 1024

func readHistory(ctx context.Context, l *client.Log, trust *proofs.Trust, reader *tiles.Reader, size uint64) *history {
	ctx, cancel := context.WithCancel(ctx)
	heads := make(chan openedHead, headsAhead)
	go func() {
		defer close(heads)
		for head, err := range l.Heads(ctx, trust, 0, size) {
			if err == nil && head.Size > size { // The log has grown meanwhile.
				return
			}
			heads <- openedHead{head, err}
		}
	}()
	return &history{reader: reader, heads: heads, close: func() {
		cancel()
		for range heads {
		}
	}}
}

// checkUpTo checks the heads of at most the given size.
func (h *history) checkUpTo(ctx context.Context, size uint64) {
	for h.failure == nil {
		if h.waiting == nil {
			head, more := <-h.heads
			if !more {
				return
			}
			h.waiting = &head
		}
		if h.waiting.err == nil && h.waiting.Size > size {
			return
		}
		h.failure = h.check(ctx, *h.waiting)
		h.waiting = nil
	}
}

// check notes a finding, and returns any other error.
func (h *history) check(ctx context.Context, head openedHead) error {
	if finding := asFinding(head.err); finding != nil {
		finding.Verdict = findings.Fails
		finding.Message = "a head in the history: " + finding.Message
		h.findings = append(h.findings, finding)
		return nil
	}
	if head.err != nil {
		return head.err
	}
	h.checked++
	err := checkPrefix(ctx, h.reader, head.Head)
	if finding := asFinding(err); finding != nil {
		h.findings = append(h.findings, finding)
		return nil
	}
	return err
}
