package calls

import (
	"bufio"
	"bytes"
	"fmt"
	"os"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A spool copies receipts from arrays, wrappers, compressed files and pipes into one temporary file
// of lines, so that there is one way to read them all, in bounded memory.
type spool struct {
	file     *os.File
	source   *source
	findings []*findings.Finding
}

func (s *spool) add(h *History, inputs ...proofs.Source) error {
	if len(inputs) == 0 {
		return nil
	}
	if err := s.create(h); err != nil {
		return fmt.Errorf("cannot make a temporary copy of the receipts: %w", err)
	}
	out := bufio.NewWriter(s.file)
	take := func(document proofs.Document) {
		file, err := proofs.ReadOpenings(proofs.BytesSource(document.File, document.Text))
		if err != nil || file == nil {
			s.findings = append(s.findings, findings.Newf(findings.CannotRun, findings.CodeUnsupportedShape,
				"no receipts can be read from %s", document.Kind).At(document.Place).WithHint("rlog verify reads it"))
			return
		}
		for item := range file.Items(document.File) {
			s.copy(out, item)
		}
	}
	for item := range proofs.Items(inputs, take) {
		s.copy(out, item)
	}
	for _, input := range inputs {
		if _, err := h.stores.beside(input.Name); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (s *spool) create(h *History) (err error) {
	if s.file != nil {
		return nil
	}
	s.file, err = os.CreateTemp("", "rlog-calls-")
	if err != nil {
		return err
	}
	s.remove()
	s.source = &source{number: len(h.sources), lines: indexReceipts(s.file, "")}
	h.sources = append(h.sources, s.source)
	return nil
}

// remove works at once where an open file can lose its name, and elsewhere once the file is closed.
func (s *spool) remove() {
	if s.file != nil {
		_ = os.Remove(s.file.Name())
	}
}

func (s *spool) copy(out *bufio.Writer, item receipts.Item) {
	if item.Finding != nil {
		s.findings = append(s.findings, item.Finding)
		return
	}
	if _, err := receipts.ParseUnverified(item.JSON); err != nil {
		s.findings = append(s.findings, findings.From(err).At(item.Place))
		return
	}
	// In valid JSON a line can end only between tokens.
	line := bytes.ReplaceAll(item.JSON, []byte("\n"), []byte(" "))
	_, _ = out.Write(append(line, '\n')) // Flush reports a failure.
	s.source.places = append(s.source.places, item.Place)
}
