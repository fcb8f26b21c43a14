package receipts

import (
	"bytes"
	"cmp"
)

// A format knows one family of receipts. Each has its own file and a line in formats.
type format struct {
	// recognises must not rely on the members' order.
	recognises func(Object) bool
	// parse checks everything that needs no key, and fills in the claim. It may reuse the object.
	parse func(Object, *claim, *writer) *Finding
	// unproven says what a good receipt of this format still does not show.
	unproven string
}

// The first format that recognises a receipt judges it. The last have the fewest marks, and a
// new one goes after them, so that it takes over no receipt that already has a leaf.
var formats = []format{
	{isToolCall, parseToolCall, ""},
	{isApproval, parseApproval, approverUnproven},
	{isAction, parseAction, ""},
	{isAgentReceipt, parseAgentReceipt, ""},
	{isPipelock, parsePipelock, ""},
	{isPipelockV2, parsePipelockV2, ""},
	{isNobulex, parseNobulex, nobulexUnproven},
	{isAGT, parseAGT, agtUnproven},
	{isAgora, parseAgora, ""},
	{isInspeximus, parseInspeximus, ""},
	{isActa, parseActa, ""},
	{isTombstone, parseTombstone, ""},
}

func formatOf(o Object) *format {
	for i := range formats {
		if formats[i].recognises(o) {
			return &formats[i]
		}
	}
	return nil
}

// A claim is a parsed receipt whose signature has not been checked.
type claim struct {
	receipt   Receipt // the format sets Shape, Time and Signed
	format    *format
	message   []byte
	signature [64]byte
	link      link
	consent   *consent // set for an approval, and for an action that cites one
	// id is a signed value that no other receipt of the member should have.
	id []byte

	// The receipt may carry a key or name one. Neither is ever a reason to trust it.
	ownKey    PublicKey
	keyID     []byte
	hasOwnKey bool
	// ownKeyIsHint lets another pinned key than the one carried be the signer.
	ownKeyIsHint bool
	// keyIDIsHint lets a pinned key with another id be the signer.
	keyIDIsHint bool
	// unmarked says that nothing but a good signature would show the receipt to be of this format.
	unmarked bool

	older *olderRule
	// void is why there is no signature to check.
	void *Finding
	// flaw is a rule of the format that the receipt breaks. A bad signature is reported first, as
	// it would explain the flaw.
	flaw *Finding
	// unverified, if set, is what to report in place of a bad signature.
	unverified *Finding
	// caveat is a signed part that rlog cannot judge. The receipt can be logged and counted, but no
	// check of it holds.
	caveat *Finding
	// reference describes what the receipt cites outside its chain, which nothing checks.
	reference string
}

// takeCaveats reports what an authentic receipt says and rlog cannot judge.
func (c *Chains) takeCaveats(r *Result, at Position) {
	c.note(r.claim.reference)
	if r.claim.caveat != nil {
		c.fault(at, new(*r.claim.caveat))
	}
}

func (c *claim) role() Role {
	if c.receipt.Shape == ShapeApproval {
		return RoleApprover
	}
	return RoleAgent
}

func (c *claim) flawed(finding *Finding) { c.flaw = cmp.Or(c.flaw, finding) }

// An olderRule is a way in which a format used to be signed, and that no member marks.
type olderRule struct {
	shape Shape
	name  string
	// apply returns the message, and the hash that a successor links to, of a receipt that has
	// been parsed into the claim.
	apply func(Object, *claim, *writer) (message []byte, self Hash)
}

// A link is what a receipt says about its place in a chain.
type link struct {
	self     Hash // what a successor links to
	previous Hash
	chained  bool // whether the receipt belongs to a chain at all
	first    bool // it has no predecessor

	numbered      bool
	firstSequence uint8
	sequence      uint64

	terms *terms
}

// parseClaim parses one receipt on its own.
func parseClaim(text []byte, c *claim) *Finding {
	w := writers.Get().(*writer)
	defer w.release()
	finding := c.parse(text, w)
	c.message = bytes.Clone(c.message)
	return finding
}

// parse fills in the claim. Its message lasts until the writer is released.
func (c *claim) parse(text []byte, w *writer) *Finding {
	object, finding := parseObject(text)
	if finding != nil {
		return finding
	}
	if c.format = formatOf(object); c.format == nil {
		return unsupportedShape(object)
	}
	w.finding = nil
	finding = c.format.parse(object, c, w)
	return cmp.Or(w.finding, finding)
}

const (
	formatsHint = "docs/formats.md lists the formats"
	upgradeHint = "a newer rlog may know it; docs/formats.md lists the versions that this one does"
)

// versionedMarks are the members that name both a format and its version.
var versionedMarks = []struct{ member, prefix string }{
	{"type", "agent.tool_call.v"},
	{"type", "human.approval.v"},
	{"type", "agent.action.v"},
	{"type", "scopeblind.receipt.committed.v"},
	{"record_type", "evidence_receipt_v"},
}

// otherVersion returns a finding if an object that could not be parsed names a version of a known format.
func otherVersion(o Object) *Finding {
	for _, mark := range versionedMarks {
		name, _ := o.text(mark.member)
		if bytes.HasPrefix(name, []byte(mark.prefix)) {
			return unsupportedVersion("its format", o.Get(mark.member))
		}
	}
	if version, _ := o.float("v"); version > 2 && o.has("signature") {
		return unsupportedVersion("acta", o.Get("v"))
	}
	return nil
}

func unsupportedShape(o Object) *Finding {
	if finding := otherVersion(o); finding != nil {
		return finding
	}
	finding := failf(CodeUnsupportedShape, "not a receipt of any format that rlog knows")
	if kind, ok := o.text("type"); ok {
		finding.Message += " (its type is " + clip(kind) + ")"
	}
	return finding.WithHint(formatsHint)
}

// unsupportedVersion is unproven, since a version that rlog does not know is no evidence against anyone.
func unsupportedVersion(format string, version Value) *Finding {
	if version == nil {
		return failf(CodeMalformed, "does not say which version of %s it follows", format)
	}
	return Findingf(Unproven, CodeUnsupportedShape, "rlog does not know version %s of %s", clip(plain(version)), format).
		WithHint(upgradeHint)
}

func unsupportedAlgorithm(name []byte) *Finding {
	return failf(CodeUnsupportedAlgorithm, "the signature algorithm is %s; rlog supports only EdDSA (Ed25519)", clip(name))
}

func unsigned() *Finding {
	return failf(CodeUnsigned, "has no signature, so anyone could have written it").WithHint("give the program that wrote it a signing key")
}

// readHexSignature reads a signature and the key beside it, for the formats that may omit both.
func (c *claim) readHexSignature(o Object, signatureName, keyName string) *Finding {
	if isEmpty(o.Get(signatureName)) {
		c.void = unsigned()
		return nil
	}
	if c.hasOwnKey = o.hex(keyName, c.ownKey[:]); !c.hasOwnKey && !isEmpty(o.Get(keyName)) {
		return malformed(keyName, "32 bytes as lower-case hex")
	}
	return o.needHexSignature(signatureName, c)
}

// checkStoredHash notes a flaw if a receipt's own copy of a hash is not the hash.
func (c *claim) checkStoredHash(name string, stored Value, want Hash) {
	if hash, ok := parseHexHash(plain(stored)); !ok || hash != want {
		c.flawed(failf(CodeWrongHash, "member %q is not the hash of the members that it stands for", name))
	}
}

// setPrevious takes a link that parse may not understand. A bad link is no reason to refuse a
// well-signed receipt: it links to nothing.
func (l *link) setPrevious(text []byte, parse func([]byte) (Hash, bool)) {
	var ok bool
	if l.previous, ok = parse(text); !ok {
		l.previous = hashOf([]byte("no link\n"), text)
	}
}

// readNullableLink reads a member that is null in a chain's first receipt.
func (l *link) readNullableLink(o Object, name string, parse func([]byte) (Hash, bool)) *Finding {
	switch previous := o.Get(name); previous.Kind() {
	case 'n':
		l.first = true
	case '"':
		l.setPrevious(unquote(previous), parse)
	default:
		return malformed(name, "null or a string")
	}
	return nil
}

// UnverifiedFields returns the members that a receipt's signature would cover, without checking
// that signature. It serves to pick out receipts that are then verified, or were before.
func UnverifiedFields(text []byte) (Object, error) {
	var c claim
	if finding := parseClaim(text, &c); finding != nil {
		return nil, finding
	}
	return c.receipt.Signed, nil
}
