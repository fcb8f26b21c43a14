package calls

import (
	"errors"
	"os"
	"path/filepath"
	"slices"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/receipts/shapes"
	"rlog/recorder/calls/internal/lineindex"
	"rlog/recorder/vault"
)

// A store is a file of values, indexed by the roots that its lines start with. Receipts have those
// in the clear, so the index keeps nothing that an erasure removes.
type store struct {
	path, prefix string
	lines        *lineindex.File[*roots]
}

type roots struct{}

// Note implements lineindex.Summary.
func (*roots) Note(line lineindex.Line, keys []lineindex.Key) (_ []lineindex.Key, micros int64, dated bool) {
	if root, found := vault.RootOf(line.Text); found {
		keys = append(keys, rootKey(root))
	}
	return keys, 0, false
}

func rootKey(root receipts.Hash) lineindex.Key { return lineindex.KeyOf(string(root[:])) }

func (s *store) use(file *os.File) {
	s.lines = lineindex.New(file, lineindex.Options[*roots]{
		Prefix: s.prefix, Public: vault.RootEnd, Summary: func() *roots { return new(roots) },
	})
}

// stores are indexed only once a value is wanted.
type stores struct {
	all   []*store
	stale bool
}

func (s *stores) add(paths ...string) error {
	for _, path := range paths {
		if _, err := s.open(path, ""); err != nil {
			return err
		}
	}
	return nil
}

// beside returns the store of a file of receipts, or nil if it has none.
func (s *stores) beside(path string) (*store, error) {
	if !exists(vault.Beside(path)) {
		return nil, nil
	}
	return s.open(vault.Beside(path), indexPrefix(path, "values"))
}

func (s *stores) open(path, prefix string) (*store, error) {
	file, err := vault.Open(path)
	if err != nil {
		return nil, err
	}
	opened := &store{path: filepath.Clean(path), prefix: prefix}
	opened.use(file)
	s.all = append(s.all, opened)
	return opened, nil
}

func (s *stores) refresh() error {
	if !s.stale {
		return nil
	}
	for _, one := range s.all {
		if file := replacement(one.path, one.lines.Stat); file != nil {
			one.lines.Close()
			one.use(file)
		}
		if _, err := one.lines.Refresh(); err != nil {
			return err
		}
	}
	s.stale = false
	return nil
}

func (s *stores) close() {
	for _, one := range s.all {
		one.lines.Close()
	}
}

// line returns the line of a root, searching outwards from a share of the store's length.
func (s *store) line(root receipts.Hash, share float64) (_ []byte, found bool, _ error) {
	for part := range s.lines.Around(int64(share * float64(s.lines.End()))) {
		lines, err := s.lines.Find(part, rootKey(root))
		if err != nil {
			return nil, false, err
		}
		for _, line := range lines {
			if has, _ := vault.RootOf(line.Text); has == root {
				return line.Text, true, nil
			}
		}
	}
	return nil, false, nil
}

// valuesLine returns the line of a receipt's values, or nil. It is most likely about as far into its own store
// as the receipt is into its file.
func (h *History) valuesLine(r *Receipt, root receipts.Hash) (_ []byte, path string, _ error) {
	source := h.sources[r.spot.source]
	share := float64(r.spot.offset) / float64(source.lines.End())
	candidates := h.stores.all
	if source.store != nil && source.store != candidates[0] {
		others := slices.DeleteFunc(slices.Clone(candidates), func(s *store) bool { return s == source.store })
		candidates = append([]*store{source.store}, others...)
	}
	for _, s := range candidates {
		line, found, err := s.line(root, share)
		if err != nil {
			return nil, "", err
		}
		if found && !vault.IsMarked(line) {
			return line, s.path, nil
		}
	}
	return nil, "", nil
}

// errLacks says that a receipt's values are at hand, and are not the wanted ones.
var errLacks = errors.New("the values lack what is wanted")

// content returns a receipt's values, or nil. It spares parsing those that lack any of some texts.
func (h *History) content(r *Receipt, root receipts.Hash, wanted []string) (*committed.Content, error) {
	line, path, err := h.valuesLine(r, root)
	if line == nil {
		return nil, err
	}
	if slices.ContainsFunc(wanted, func(text string) bool { return !vault.MayHold(line, text) }) {
		return nil, errLacks
	}
	content, err := vault.ParseLine(line)
	if err != nil {
		return nil, vault.Damaged(err, path)
	}
	_, err = content.Open(r.Signed)
	return content, err
}

// open fills in the values of a call's latest receipt that has any. A result's include the arguments.
// It leaves them out if they lack a wanted text.
func (h *History) open(c *Call, wanted ...string) {
	c.Sealed = c.Receipts[0].Shape == shapes.Sello && c.Receipts[0].Sello == nil
	var tried receipts.Hash
	for _, r := range slices.Backward(c.Receipts) {
		root, commits := committed.Root(r.Signed)
		if !commits || root == tried {
			continue
		}
		tried = root
		content, err := h.content(r, root, wanted)
		if errors.Is(err, errLacks) {
			return
		}
		if err != nil {
			c.Findings = append(c.Findings, findings.From(err).At(r.Place))
		}
		if err == nil && content != nil {
			r.Content = content
			c.Values = content.Fields()
			return
		}
		c.Sealed = true
	}
}
