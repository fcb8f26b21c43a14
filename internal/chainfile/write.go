package chainfile

import (
	"io"
	"iter"

	"rlog/internal/parallel"
	"rlog/receipts"
	"rlog/vault"
)

// A batch is what one sync covers.
type batch struct {
	receipts, values []byte
	findings         []*receipts.Finding
}

// Write writes receipts to out, each only once its values are on disk, and reports the calls that
// got none. values may be nil if no receipt is salted.
func Write(out io.Writer, values *vault.Writer, calls iter.Seq2[receipts.Signed, error], report func(*receipts.Finding)) error {
	var keyErr error
	all := func(yield func(receipts.Signed) bool) {
		for signed, err := range calls {
			keyErr = err
			if err != nil || !yield(signed) {
				return
			}
		}
	}
	for b := range parallel.Map(parallel.Batches(all, 4096, 4<<20, weight), 2, encode) {
		for _, finding := range b.findings {
			report(finding)
		}
		if len(b.values) > 0 {
			if err := values.Append(b.values); err != nil {
				return err
			}
		}
		if _, err := out.Write(b.receipts); err != nil {
			return err
		}
	}
	return keyErr
}

func weight(signed receipts.Signed) int {
	size := len(signed.Receipt)
	if signed.Content != nil {
		for _, field := range signed.Content.Fields() {
			size += len(field.Value)
		}
	}
	return size
}

func encode(group []receipts.Signed) (b batch) {
	for _, signed := range group {
		if signed.Finding != nil {
			b.findings = append(b.findings, signed.Finding)
			continue
		}
		if b.receipts = append(append(b.receipts, signed.Receipt...), '\n'); signed.Content != nil {
			b.values = vault.AppendLine(b.values, signed.Content)
		}
	}
	return b
}
