package selloowner

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"rlog/client"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/sello"
	"rlog/receipts/shapes"
)

// The limits on what a log may list, which are those of a proof file.
const (
	maxListed      = 10_000
	maxListedBytes = proofs.MaxFileSize
)

// Fetch asks a log for the receipts under the owner's tokens, and for their proofs.
func (o *Owner) Fetch(ctx context.Context, log *client.Log, wait time.Duration) (*Report, error) {
	r, err := o.newReview()
	if err != nil {
		return nil, err
	}
	listed, err := r.list(ctx, log)
	if err != nil {
		return nil, err
	}
	var opened []receipts.Item
	results := map[proofs.Leaf]*receipts.Result{}
	for result := range (receipts.Checker{Keys: r.keys}).Check(slices.Values(listed)) {
		if text := r.open(result); text != nil {
			opened = append(opened, receipts.Item{Place: result.Place, JSON: text})
			results[proofs.NewLeaf(result.Receipt)] = result
		}
	}
	if len(opened) == 0 {
		return r.finish(), nil
	}
	// The proofs in the list would lose their dates at a change of witnesses.
	proved, err := log.Prove(ctx,
		client.ProveOptions{Items: slices.Values(opened), Keys: r.keys, Trust: o.Trust, Wait: wait})
	if err != nil {
		return nil, err
	}
	r.report.Add(proved.Findings...)
	for _, proof := range proved.Proofs {
		r.take(results[proof.Leaf], proof.FileEntry)
	}
	return r.finish(), nil
}

// take is accept for a receipt of the owner's. Any other entry, such as its signer's grant, only comes along.
func (r *review) take(result *receipts.Result, entry proofs.FileEntry) {
	if result == nil {
		r.report.entries = append(r.report.entries, entry)
		return
	}
	r.accept(result, entry)
}

func (r *review) list(ctx context.Context, log *client.Log) (items []receipts.Item, _ error) {
	var pending, pages, size int
	for _, ref := range r.TokenRefs {
		for page, err := range log.SelloEntries(ctx, ref) {
			if err != nil {
				return nil, err
			}
			pages++
			pending += max(page.Pending, 0)
			for _, entry := range page.Entries {
				text := entry.Receipt()
				place := findings.Place{File: fmt.Sprint("entry ", entry.Index)}
				items = append(items, receipts.Item{Place: place, JSON: text})
				size += len(text)
			}
			if len(items) > maxListed || size > maxListedBytes || pages > maxListed+len(r.TokenRefs) {
				return nil, fmt.Errorf("the log lists more than the limit of %s or %d MiB; give fewer tokens at a time",
					words.Count(maxListed, "receipt"), maxListedBytes>>20)
			}
		}
	}
	if pending > 0 {
		r.report.Add(findings.Newf(findings.Unproven, proofs.CodeNotWitnessed,
			"the log has %s that no witness has seen yet", words.Count(pending, "more receipt")).
			WithHint("ask again later"))
	}
	return items, nil
}

// Read takes the receipts from a proof file that a service has sent, which may hold its statement that they are all.
func (o *Owner) Read(name string, text []byte) (*Report, error) {
	r, err := o.newReview()
	if err != nil {
		return nil, err
	}
	file, err := proofs.ParseFile(receipts.DecodeBytes(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	declares := false
	for result := range (receipts.Checker{Keys: r.keys}).Check(file.Items(name)) {
		entry := file.Entries[result.Item.Item-1]
		if claim, _ := receipts.ParseUnverified(result.JSON); claim.Shape.IsDeclaration() {
			declares = true
			r.take(nil, entry)
			continue
		}
		entry.Receipt = r.open(result)
		if entry.Receipt != nil {
			r.take(result, entry)
		}
	}
	if declares {
		err = r.checkDeclarations(proofs.BytesSource(name, text))
	}
	return r.finish(), err
}

// checkDeclarations goes by the trust alone, since a statement is a member's word about all its keys.
func (r *review) checkDeclarations(file proofs.Source) error {
	keys, err := r.Trust.Keyring()
	if err != nil {
		return err
	}
	verified := proofs.Verifier{Trust: r.Trust, Keys: keys}.Verify(file)
	r.report.Add(verified.Findings...)
	r.report.Complete = r.covering(verified)
	if len(r.report.Complete) > 0 {
		r.report.NotChecked = append(r.report.NotChecked,
			"that the statement is true, which an audit checks, and receipts of other services")
	}
	return nil
}

// covering returns the statements that each signer of the receipts has made about each of the owner's tokens, or nil
// if one lacks. A statement may bring along other members' receipts, of which it promises nothing.
func (r *review) covering(verified *proofs.Report) (statements []proofs.Completeness) {
	signers := map[string]bool{}
	for _, proven := range verified.Proven {
		if proven.Receipt != nil && proven.Receipt.Shape == shapes.Sello {
			signers[proven.Receipt.Member] = true
		}
	}
	for _, member := range slices.Sorted(maps.Keys(signers)) {
		for _, ref := range r.TokenRefs {
			token := proofs.Booking{Field: sello.FieldTokenRef, Value: ref.String()}
			i := slices.IndexFunc(verified.Complete, func(statement proofs.Completeness) bool {
				return statement.Member == member && statement.Booking == token
			})
			if i < 0 {
				return nil
			}
			statements = append(statements, verified.Complete[i])
		}
	}
	return statements
}
