package client_test

import (
	"bytes"
	"runtime"
	"strings"
	"testing"
	"weak"

	"rlog/client"
	"rlog/internal/testkit"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
)

// A firstOpener wants only the first receipt, and looks at the last whether its check is still in memory.
type firstOpener struct {
	last   []byte
	first  *weak.Pointer[receipts.Result]
	pinned *bool
}

func (o *firstOpener) Open(result *receipts.Result) (committed.Opening, bool, error) {
	if o.first == nil {
		o.first = new(weak.Make(result))
		return committed.Opening{}, true, nil
	}
	if bytes.Equal(result.JSON, o.last) {
		runtime.GC()
		o.pinned = new(o.first.Value() != nil)
	}
	return committed.Opening{}, false, nil
}

func (*firstOpener) Unopened() []*findings.Finding { return nil }

func TestRevealKeepsNoNeighbourOfAChosenReceipt(t *testing.T) {
	signer := testkit.Signer("acme")
	chain := make([][]byte, 200)
	for i := range chain {
		chain[i] = testkit.Sign(signer, "BK-1", `,"note":"`+strings.Repeat("x", 64_000)+`"`)
	}
	opener := &firstOpener{last: chain[len(chain)-1]}
	testkit.Must(client.Reveal(client.ProveOptions{Items: testkit.Items(chain...), Open: opener}))
	if opener.pinned == nil || *opener.pinned {
		t.Error("the first receipt's batch was not let go")
	}
}
