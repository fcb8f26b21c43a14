package erasure

import (
	"bytes"
	"context"
	"fmt"
	"iter"

	"rlog/client"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/toolcall"
	"rlog/recorder/vault"
)

// A search is what the receipts and the stores hold of a booking.
type search struct {
	matcher
	options Options

	receipts   []*candidate
	byLeaf     map[proofs.Leaf]*candidate
	statements map[proofs.Leaf]*statement
	lines      []*storedLine
	byRoot     map[receipts.Hash][]*storedLine
	// unreadable holds a finding for each receipt that does not verify. It may be one of the booking's.
	unreadable []*findings.Finding
	gatherer   toolcall.Gatherer[*candidate]
}

// A candidate is a receipt that may turn out to be one of the booking's.
type candidate struct {
	place  findings.Place
	leaf   proofs.Leaf
	member string
	call   string
	// root is zero if the receipt commits to no values.
	root          receipts.Hash
	signed        hit
	inFiles, kept bool
	chosen        bool
	// passes says that its call passes the filter.
	passes bool
}

type storedLine struct {
	vault.Line
	values  hit
	damaged bool
	cited   bool
	chosen  bool
}

// runSearch reads the receipts before the stores. A writer stores values first, so none can seem missing.
func runSearch(ctx context.Context, options Options, stores []vault.File) (*search, error) {
	s := &search{
		matcher: matcher{options.Where}, options: options,
		byLeaf: map[proofs.Leaf]*candidate{}, byRoot: map[receipts.Hash][]*storedLine{},
		statements: map[proofs.Leaf]*statement{},
	}
	if err := s.readReceipts(ctx); err != nil {
		return nil, err
	}
	rest, candidates := s.gatherer.Rest()
	for _, call := range toolcall.Group(rest) {
		s.filter(call, candidates)
	}
	for _, store := range stores {
		if err := vault.Scan(store, s.addLine); err != nil {
			return nil, err
		}
	}
	for _, c := range s.receipts {
		for _, line := range s.byRoot[c.root] {
			line.cited = true
		}
	}
	return s, nil
}

func (s *search) readReceipts(ctx context.Context) error {
	checker := receipts.Checker{AdmitOwnKey: true, AdmitLegacy: true}
	log := s.options.Log
	if log == nil {
		s.addReceipts(checker.Check(s.options.Items), false)
		return nil
	}
	trust, err := log.ClaimedTrust(ctx)
	if err != nil {
		return err
	}
	checker.Keys, err = trust.Keyring()
	if err != nil {
		return err
	}
	keys, err := log.Keys(ctx)
	if err != nil {
		return err
	}
	inFiles := map[string]bool{}
	if s.options.Items != nil {
		inFiles = s.addReceipts(checker.Check(s.options.Items), false)
	}
	for _, member := range keys.Readable {
		if s.options.Missing || !s.covers(member) || (!s.options.Kept && !inFiles[member]) {
			continue
		}
		// All are read, since the log's own lookup finds a value only under the very name asked for.
		kept := client.StoredItems(fmt.Sprint("kept for ", member), log.Kept(ctx, member, nil, 0))
		s.addReceipts(checker.Check(kept), true)
	}
	return ctx.Err()
}

func (s *search) covers(member string) bool {
	return s.options.Member == "" || s.options.Member == member
}

// addReceipts returns the members whose receipts it met.
func (s *search) addReceipts(results iter.Seq[*receipts.Result], kept bool) map[string]bool {
	members := map[string]bool{}
	for result := range results {
		if s.isKeyless(result) {
			s.gather(result, new(candidate))
			continue
		}
		if result.Finding != nil {
			s.unreadable = append(s.unreadable, result.Finding)
			continue
		}
		members[result.Member()] = true
		if s.addStatement(result, kept) {
			continue
		}
		leaf := proofs.NewLeaf(result.Receipt)
		c := s.byLeaf[leaf]
		if c == nil {
			signed := result.Receipt.Signed
			c = &candidate{place: result.Place, leaf: leaf, member: result.Member(), signed: s.signed(signed)}
			c.call, _ = signed.Text("call_id")
			if root, salted := committed.Root(signed); salted {
				c.root = root
			}
			s.byLeaf[leaf] = c
			s.receipts = append(s.receipts, c)
			s.gather(result, c)
		}
		c.kept = c.kept || kept
		c.inFiles = c.inFiles || !kept
	}
	return members
}

// isKeyless spots an approval or its action where there is no log to give their keys. Neither has stored values.
func (s *search) isKeyless(result *receipts.Result) bool {
	if s.options.Log != nil || result.Finding == nil || result.Finding.Code != findings.CodeNoPinnedKey {
		return false
	}
	fields, err := receipts.UnverifiedFields(result.JSON)
	return err == nil && receipts.MayConcernApproval(fields)
}

// gather holds a receipt until its call is whole, since only a call has a time and an outcome.
func (s *search) gather(result *receipts.Result, c *candidate) {
	if s.options.Filter.IsZero() {
		c.passes = true
		return
	}
	step, err := toolcall.Parse(bytes.Clone(result.JSON))
	if err != nil || step.Shape.IsDeclaration() {
		return
	}
	step.Member = c.member
	if call, candidates := s.gatherer.Add(step, c); call != nil {
		s.filter(call, candidates)
	}
}

func (s *search) filter(call *toolcall.Call, candidates []*candidate) {
	for _, step := range call.Steps {
		// A recorded call's approval holds nothing of its values, and may be another member's.
		isAside := call.ID != "" && (step.Kind == toolcall.Verdict || step.Kind == toolcall.Action)
		candidates[step.Index].passes = !isAside && s.options.Filter.Matches(call)
	}
}

func (s *search) searchLine(line *storedLine, text []byte) {
	content, err := vault.ParseLine(text)
	if err == nil {
		line.values = s.content(content)
	} else if !line.Marked {
		line.damaged = true
		line.values = s.text(string(text))
	}
}

func (s *search) addLine(line vault.Line, text []byte) {
	stored := &storedLine{Line: line}
	if len(s.where) > 0 { // Otherwise a line goes with its receipt, whatever it holds.
		s.searchLine(stored, text)
	}
	s.lines = append(s.lines, stored)
	if line.Root != (receipts.Hash{}) {
		s.byRoot[line.Root] = append(s.byRoot[line.Root], stored)
	}
}

// stored returns what the stores hold of a receipt's values.
func (s *search) stored(c *candidate) (values hit) {
	for _, line := range s.byRoot[c.root] {
		values = values.or(line.values)
	}
	return values
}
