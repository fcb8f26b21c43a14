package client

import (
	"context"
	"net/http"
	"slices"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
)

// grantsFor returns the grants of the keys that signed some receipts, each with its proof, so that those
// verify under their members' identity keys alone.
func (p *prover) grantsFor(ctx context.Context, proven []outcome) ([]proofs.FileEntry, error) {
	var grants []proofs.FileEntry
	seen := map[receipts.PublicKey]bool{}
	for _, o := range proven {
		public := o.receipt().Key.Public
		listed := p.listed.Find(public)
		if o.by != p || seen[public] || (listed != nil && !proofs.HasIdentity(p.members[listed.Member])) {
			continue
		}
		seen[public] = true
		found, err := p.grantsOf(ctx, public)
		if err != nil {
			return nil, err
		}
		grants = append(grants, found...)
	}
	return grants, nil
}

// grantsOf returns nothing for a key that no identity key has granted.
func (p *prover) grantsOf(ctx context.Context, key receipts.PublicKey) ([]proofs.FileEntry, error) {
	unproven, err := p.log.grants(ctx, key)
	if err != nil {
		return nil, err
	}
	var grants []proofs.FileEntry
	for _, stored := range unproven {
		grant := checkUnderCarriedKey(receipts.Item{JSON: stored.Receipt})
		if grant.Finding != nil {
			return nil, grant.Finding
		}
		proven := p.prove(ctx, choice{Result: grant})
		if proven.err != nil {
			return nil, proven.err
		}
		grants = append(grants, proven.FileEntry)
	}
	return grants, nil
}

// grants returns a key's grants, unverified.
func (l *Log) grants(ctx context.Context, key receipts.PublicKey) ([]api.Receipt, error) {
	page, err := fetch[api.Receipts](ctx, l, get("v1/grants/"+key.String(), nil))
	if hasStatus(err, http.StatusNotFound) { // The log is older than identity keys.
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return page.Receipts, nil
}

// checkUnderCarriedKey finds a receipt's leaf. It shows nothing of the signer.
func checkUnderCarriedKey(item receipts.Item) (result *receipts.Result) {
	item.Finding = nil
	checker := receipts.Checker{Keys: carriedKey(item.JSON)}
	for result = range checker.Check(slices.Values([]receipts.Item{item})) {
		break
	}
	return result
}

// withListed returns the pinned keys, with those that the log lists as granted since.
func withListed(pinned *receipts.Keyring, listed map[string][]receipts.Key) (*receipts.Keyring, error) {
	var granted []receipts.Key
	for member, keys := range listed {
		identity := proofs.IdentityKey(keys)
		if identity == nil || pinned.Find(identity.Public) == nil {
			continue
		}
		for _, key := range keys {
			key.Member = member
			if len(key.Grants) > 0 && pinned.Find(key.Public) == nil {
				granted = append(granted, key)
			}
		}
	}
	return pinned.With(granted...)
}
