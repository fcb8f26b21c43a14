// Package format knows each family of receipts: how to recognise one, which bytes its signature
// covers, and how it links to others. It turns JSON into a [Claim], and checks no signature.
//
// format.go has the table of formats, and each format has a file of its own. They share claim.go and
// link.go (what a format fills in), fields.go (reading fields), dialect.go (writing the signed bytes)
// and wrapper.go (unsigned objects that hold receipts).
package format

import (
	"bytes"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

// A format knows one family of receipts. Each has its own file and a line in formats.
type format struct {
	// recognises must not rely on the fields' order.
	recognises func(rawjson.Object) bool
	// parse checks everything that needs no key, and fills in the claim. It may reuse the object.
	parse func(rawjson.Object, *Claim, *Writer) *findings.Finding
	// unproven says what a good receipt of this format still does not show.
	unproven string
}

// The first format that recognises a receipt judges it. The last have the fewest marks, and a
// new one goes after them, so that it takes over no receipt that already has a leaf.
var formats = []format{
	{IsToolCall, parseToolCall, ""},
	{IsApproval, parseApproval, approverUnproven},
	{IsAction, parseAction, ""},
	{isAgentReceipt, parseAgentReceipt, ""},
	{isPipelock, parsePipelock, ""},
	{isPipelockV2, parsePipelockV2, ""},
	{isNobulex, parseNobulex, nobulexUnproven},
	{isAGT, parseAGT, agtUnproven},
	{isAgora, parseAgora, ""},
	{isInspeximus, parseInspeximus, ""},
	{isActa, parseActa, ""},
	{isTombstone, parseTombstone, ""},
	{IsRejection, parseRejection, approverUnproven},
	{IsDeclaration, parseDeclaration, ""},
	{isSello, parseSello, selloUnproven},
}

func formatOf(o rawjson.Object) *format {
	for i := range formats {
		if formats[i].recognises(o) {
			return &formats[i]
		}
	}
	return nil
}

const (
	// ListHint goes with the finding that a receipt is of no known format.
	ListHint    = "docs/formats.md lists the formats"
	upgradeHint = "a newer rlog may know it; docs/formats.md lists the versions that this one does"
)

// versionedMarks are the fields that name both a format and its version.
var versionedMarks = []struct{ field, prefix string }{
	{"type", "agent.tool_call.v"},
	{"type", "human.approval.v"},
	{"type", "human.rejection.v"},
	{"type", "agent.action.v"},
	{"type", "scopeblind.receipt.committed.v"},
	{"type", "rlog.identity.v"},
	{"type", "rlog.statement.v"},
	{"record_type", "evidence_receipt_v"},
}

// otherVersion returns a finding if an object that could not be parsed names a version of a known format.
func otherVersion(o rawjson.Object) *findings.Finding {
	for _, mark := range versionedMarks {
		name, _ := o.Bytes(mark.field)
		if bytes.HasPrefix(name, []byte(mark.prefix)) {
			return unsupportedVersion("its format", o.Get(mark.field))
		}
	}
	if version, _ := numberOf(o, "v"); version > 2 && o.Has("signature") {
		return unsupportedVersion("acta", o.Get("v"))
	}
	return nil
}

func unsupportedShape(o rawjson.Object) *findings.Finding {
	if finding := otherVersion(o); finding != nil {
		return finding
	}
	finding := findings.Failf(findings.CodeUnsupportedShape, "not a receipt of any format that rlog knows")
	if kind, ok := o.Bytes("type"); ok {
		finding.Message += " (its type is " + findings.Clip(kind) + ")"
	}
	return finding.WithHint(ListHint)
}

// unsupportedVersion is unproven, since a version that rlog does not know is no evidence against anyone.
func unsupportedVersion(format string, version jsontext.Value) *findings.Finding {
	if version == nil {
		return findings.Failf(findings.CodeMalformed, "does not say which version of %s it follows", format)
	}
	return findings.Newf(findings.Unproven, findings.CodeUnsupportedShape,
		"rlog does not know version %s of %s", findings.Clip(rawjson.Plain(version)), format).
		WithHint(upgradeHint)
}

func unsupportedAlgorithm(name []byte) *findings.Finding {
	return findings.Failf(findings.CodeUnsupportedAlgorithm,
		"the signature algorithm is %s; rlog supports only EdDSA (Ed25519)", findings.Clip(name))
}

func unsigned() *findings.Finding {
	return findings.Failf(findings.CodeUnsigned, "has no signature, so anyone could have written it").
		WithHint("give the program that wrote it a signing key")
}
