// Package storecheck checks a log's index and kept receipts against its tree.
package storecheck

import (
	"bytes"
	"context"
	"maps"
	"slices"

	"rlog/api"
	"rlog/internal/tiles"
	"rlog/log/internal/admin"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/storage"
)

// Findings about a log's own stores.
const (
	codeCannotStart findings.Code = "cannot-start"
	codeBadIndex    findings.Code = "bad-index"
	codeBadKept     findings.Code = "bad-kept-receipt"
)

// CannotStart returns the report on a damaged log. The index may be behind for that very reason, so
// there is no more to learn from it.
func CannotStart(damage error) *api.StoreCheck {
	finding := findings.Newf(findings.Fails, codeCannotStart, "the log cannot start: %v", damage)
	return &api.StoreCheck{Findings: []*findings.Finding{finding}}
}

type checker struct {
	store  *storage.Store
	fields []string
	report api.StoreCheck
}

// Run checks a store against the tree that the log has signed. fields are those that the log indexes.
func Run(
	ctx context.Context, store *storage.Store, signed proofs.Tree, state *admin.State, fields []string,
) (*api.StoreCheck, error) {
	c := &checker{store: store, fields: fields}
	if err := c.checkIndex(ctx, signed); err != nil {
		return nil, err
	}
	for _, member := range slices.Sorted(maps.Keys(state.Members)) {
		if err := c.checkKept(ctx, state, member); err != nil {
			return nil, err
		}
	}
	return &c.report, nil
}

func (c *checker) checkIndex(ctx context.Context, tree proofs.Tree) error {
	reader, err := tiles.NewReader(ctx, c.store, tree)
	if err != nil {
		return err
	}
	var bad [][2]uint64
	for tile := uint64(0); tile*tiles.Width < tree.Size && ctx.Err() == nil; tile++ {
		hashes, err := reader.Hashes(ctx, tile)
		if err != nil {
			return err
		}
		positions, err := c.store.Positions(hashes)
		if err != nil {
			return err
		}
		for i, hash := range hashes {
			index := tile*tiles.Width + uint64(i)
			good, err := isIndexed(ctx, reader, positions, hash, index)
			if err != nil {
				return err
			}
			c.report.Indexed++
			last := len(bad) - 1
			switch {
			case good:
			case last >= 0 && bad[last][1] == index-1:
				bad[last][1] = index
			default:
				bad = append(bad, [2]uint64{index, index})
			}
		}
	}
	for _, span := range bad {
		c.report.Findings = append(c.report.Findings, findings.Newf(findings.Fails, codeBadIndex,
			"entries %d to %d: the index does not lead to them", span[0], span[1]).
			WithHint("stop the log and remove its directory named index, or empty a cluster's table rlog_index; "+
				"it is then rebuilt"),
		)
	}
	return ctx.Err()
}

// isIndexed reports whether the index leads to the entry, or to an earlier copy of it.
func isIndexed(
	ctx context.Context, reader *tiles.Reader, positions map[proofs.Hash]uint64, hash proofs.Hash, index uint64,
) (bool, error) {
	first, found := positions[hash]
	if !found || first >= index {
		return found && first == index, nil
	}
	hashes, err := reader.Hashes(ctx, first/tiles.Width)
	return hashes != nil && hashes[first%tiles.Width] == hash, err
}

func (c *checker) checkKept(ctx context.Context, state *admin.State, member string) error {
	keys, err := state.Keyring(member)
	if err != nil {
		return err
	}
	var failure error
	var indexes []uint64 // of the receipts that are being checked
	items := func(yield func(receipts.Item) bool) {
		for kept, err := range c.store.Kept(member, 0) {
			failure = err
			if err != nil || ctx.Err() != nil {
				return
			}
			indexes = append(indexes, kept.Index)
			if !yield(receipts.Item{JSON: bytes.Clone(kept.JSON)}) {
				return
			}
		}
	}
	for result := range (receipts.Checker{Keys: keys, AdmitLegacy: true}).Check(items) {
		index := indexes[0]
		indexes = indexes[1:]
		problem, err := c.keptProblem(result, index)
		if err != nil {
			return err
		}
		c.report.Kept++
		if problem != "" {
			c.report.Findings = append(c.report.Findings, findings.Newf(findings.Fails, codeBadKept,
				"the receipt kept for %q at index %d %s", member, index, problem).
				WithHint("restore the private store from a backup"))
		}
	}
	if failure != nil {
		return failure
	}
	return ctx.Err()
}

func (c *checker) keptProblem(result *receipts.Result, index uint64) (string, error) {
	if result.Finding != nil {
		return "does not verify (" + string(result.Finding.Code) + ")", nil
	}
	if at, found, err := c.store.Position(proofs.NewLeaf(result.Receipt).Hash()); err != nil || !found || at != index {
		return "is not the one that the index has there", err
	}
	for _, field := range storage.FieldKeys(result.Member(), result.Receipt.Signed, c.fields) {
		if found, err := c.store.IsIndexed(field, index); err != nil || !found {
			return "cannot be looked up by all of its indexed fields", err
		}
	}
	return "", nil
}
