package proofs

import (
	"cmp"
	"maps"
	"slices"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// followGrants returns the pinned keys with those that a proof file's grants add. A doubted key is one
// whose grant is signed, but not shown to be in the log: what it signs is no forgery, and is not proven.
func (v *verification) followGrants(file *File, grants []receipts.Item) (
	_ *receipts.Keyring, doubted map[receipts.PublicKey]bool, _ error,
) {
	if len(grants) == 0 || v.Trust == nil {
		return v.Keys, nil, nil
	}
	granted := map[receipts.PublicKey]receipts.Key{}
	doubted = map[receipts.PublicKey]bool{}
	for _, item := range grants {
		key, err := v.followGrant(file.entry(item.Place), granted)
		if err != nil {
			v.report.Add(findings.From(err).At(item.Place))
		}
		if key != nil {
			granted[key.Public] = *key
			doubted[key.Public] = doubted[key.Public] || err != nil
		}
	}
	keys, err := v.Keys.With(slices.Collect(maps.Values(granted))...)
	return keys, doubted, err
}

// followGrant returns the key that a grant gives, if any. With an error too, that key is in doubt.
func (v *verification) followGrant(
	entry FileEntry, granted map[receipts.PublicKey]receipts.Key,
) (*receipts.Key, error) {
	identity, pinned := v.identityOf(entry)
	grant, err := Identity{Key: identity}.Open(entry.Receipt)
	if err != nil {
		return nil, err
	}
	if grant.Act != ActGrant || grant.Origin != claimedOrigin(entry.Proof.Checkpoint) {
		return nil, failf(CodeBadGrant, "is no grant for the log that its proof is from")
	}
	signed := &receipts.Receipt{
		Key: &identity, KeyHash: grant.Leaf.KeyHash(), Commitment: grant.Leaf.Commitment(), Pinned: true,
	}
	logged, doubt := verifyReceipt(v.heads, signed, *entry.Proof, entry.Earlier)
	if doubt != nil && findings.From(doubt).Verdict == findings.Fails {
		return nil, doubt
	}
	if !pinned {
		v.report.notChecked("a grant by an identity key that is not pinned, which counts for nothing")
		return nil, doubt
	}
	if doubt == nil {
		v.noteHead(logged.Head)
	}
	known := v.Keys.Find(grant.Key.Public)
	if earlier, found := granted[grant.Key.Public]; found {
		known = &earlier
	}
	if finding := v.Trust.CheckGrantable(grant, known); finding != nil {
		return nil, finding
	}
	key := grant.applyTo(known, entry.Proof.Index, logged.Head.ExistedBy)
	key.ApprovesFor = identity.ApprovesFor
	return key, doubt
}

// identityOf returns the key that a grant says that it is signed by: as it is pinned, or else as it is carried.
func (v *verification) identityOf(entry FileEntry) (_ receipts.Key, pinned bool) {
	fields, _ := rawjson.Parse(entry.Receipt) // It has been parsed for its type.
	carried, found := receipts.CarriedKey(entry.Receipt)
	if !found {
		return receipts.Key{Role: receipts.RoleIdentity}, false
	}
	carried.Member, _ = fields.Text("member")
	key := v.Keys.Find(carried.Public)
	return *cmp.Or(key, &carried), key != nil
}

// CheckGrantable refuses the grant of a log's own key, or of one that is known under another member or role.
func (t *Trust) CheckGrantable(grant *IdentityEntry, known *receipts.Key) *findings.Finding {
	if slices.Contains(slices.Collect(maps.Values(t.AdminKeys)), grant.Key.Public) {
		return failf(CodeBadGrant, "grants a log's own key, which signs no member's receipt")
	}
	if known != nil && (known.Member != grant.Member || known.RoleOrAgent() != grant.Key.Role) {
		return failf(CodeBadGrant, "grants the key %s, which is pinned with another member or role", known.Public)
	}
	return nil
}

// allowForGrant rewords the finding about a key that a pinned identity key may have granted since. A proof file
// carries its grants, so there the key stays unknown. Anything else has no room for one, and is no forgery for that.
func (v *verification) allowForGrant(result *receipts.Result, inProofFile bool) {
	finding := result.Finding
	if v.Trust == nil || !v.Trust.HasIdentity() {
		return
	}
	unknown := finding.Code == findings.CodeUnknownKey
	switch {
	case inProofFile && unknown:
		finding.Hint = askForGrant
	case inProofFile:
	// An approval or an action is tried only under pinned keys, so its signature merely does not match.
	case unknown, finding.Code == findings.CodeBadSignature && v.isUnderUnpinnedKey(result.JSON):
		result.Finding = unprovenf(CodeNoGrant, "its key is not pinned, and no grant of that key is shown").
			At(result.Place).WithHint(askForGrant)
		v.ungranted[result.Place] = true
	}
}

const askForGrant = "if a member has granted that key, ask for the file that rlog prove writes, which carries " +
	"the grant, or run rlog trust --update"

// isUnderUnpinnedKey reports whether a receipt is well signed by a key that it carries, and that is not pinned.
func (v *verification) isUnderUnpinnedKey(text []byte) bool {
	key, carried := receipts.CarriedKey(text)
	if !carried || v.Keys.Find(key.Public) != nil {
		return false
	}
	ring, _ := receipts.NewKeyring(key) // One key cannot contradict itself.
	_, err := receipts.Checker{Keys: ring}.CheckOne(text)
	return err == nil
}

// dateEnds repeats the trust's date for each member whose receipts are shown.
func (v *verification) dateEnds() {
	if v.Trust == nil {
		return
	}
	members := map[string]bool{}
	for _, proven := range v.report.Proven {
		if proven.Receipt != nil && proven.Receipt.Member != "" {
			members[proven.Receipt.Member] = true
		}
	}
	for _, member := range slices.Sorted(maps.Keys(members)) {
		ends := v.Trust.EndsAsOf(member)
		v.report.EndsKnown = append(v.report.EndsKnown, ends)
		v.report.notChecked("that no key has been ended since: " + ends.String())
	}
}
