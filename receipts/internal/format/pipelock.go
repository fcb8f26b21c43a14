package format

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
)

// The action receipts (v1) and evidence receipts (v2) of the pipelock proxy.
const (
	shapePipelock   shapes.Shape = "pipelock-v1"
	shapePipelockV2 shapes.Shape = "pipelock-v2"
)

var (
	pipelockJSON   = &dialect{compare: bytes.Compare, number: appendPipelockNumber, escapeHTML: true}
	pipelockV2JSON = &dialect{compare: bytes.Compare, number: appendPipelockNumber, escapeHTML: true, composed: true}
	// pipelockExtJSON is how Go writes a json.RawMessage.
	pipelockExtJSON = &dialect{
		escapeHTML: true,
		number: func(dst []byte, number jsontext.Value) ([]byte, *findings.Finding) {
			return append(dst, number...), nil
		},
	}
)

func appendPipelockNumber(dst []byte, number jsontext.Value) ([]byte, *findings.Finding) {
	if !rawjson.IsInteger(number) {
		return nil, findings.Failf(findings.CodeMalformed,
			"pipelock signs only integers, not %s", findings.Clip(number))
	}
	return appendPythonNumber(dst, number)
}

// A goStruct lists the fields of one of pipelock's types, in the order in which Go writes them.
type goStruct []goField

type goField struct {
	name   string
	always bool           // it is written even if empty
	zero   jsontext.Value // what is written in place of null or nothing, if it may be missing
	inner  goStruct       // the type of an object, or of an array's objects
}

// newGoStruct takes the names, each with a star if it is always written, and then perhaps its zero value.
func newGoStruct(names string, inner map[string]goStruct) (s goStruct) {
	for name := range strings.FieldsSeq(names) {
		name, zero, always := strings.Cut(name, "*")
		s = append(s, goField{name: name, always: always, zero: jsontext.Value(zero), inner: inner[name]})
	}
	return s
}

var pipelockRecord = newGoStruct(`version* action_id* parent_action_id action_type* timestamp* principal* actor*
	delegation_chain* target* intent data_classes_in data_classes_out side_effect_class* reversibility* policy_hash*
	verdict* decision_phase defer_id resolution_policy resolution_source session_id session_id_original
	session_taint_level session_contaminated recent_taint_sources session_task_id session_task_label authority_kind
	taint_decision taint_decision_reason task_override_applied contract_winning_source contract_live_verdict
	contract_policy_sources contract_rule_id active_manifest_hash contract_hash contract_selector_id
	contract_generation transport* method layer pattern severity redaction shield request_id chain_prev_hash*
	chain_seq* run_nonce key_transition session_control venue jurisdiction rulebook_id remedy_class
	contestation_window precedent_refs`, map[string]goStruct{
	"recent_taint_sources": newGoStruct(`url* kind* level* timestamp* receipt_id match_reason`, nil),
	"redaction":            newGoStruct(`profile provider parser total_redactions by_class cache_boundary_kept`, nil),
	"shield": newGoStruct(`pipeline total_rewrites extension_probes tracking_beacons agent_traps
		fingerprint_shim_injected svg_foreign_objects svg_event_handlers svg_external_references svg_hidden_text
		svg_animation_injections body_bytes scanned_bytes partial adaptive_signals_recorded
		adaptive_signal_max_per_body`, nil),
	"key_transition": newGoStruct(`prior_signer_key* prior_chain_seq* prior_chain_hash*`, nil),
	"session_control": newGoStruct(`kind* open heartbeat close`, map[string]goStruct{
		"open": newGoStruct(`run_nonce* open_nonce* recorder_session* policy_hash* signer_key_epoch* heartbeat_seconds*
			chain_open_seq* prior_chain_head prior_chain_seq genesis_hash genesis_anchor_head genesis_anchor_log
			posture_capsule_sha256 posture_signer_key_id containment_nonce contained_uid group_binding`,
			map[string]goStruct{"group_binding": newGoStruct(`group_id*"" shard_index*0 session_id*""
				open_manifest_sha256*"" signer_key*"" previous_group_id*"" previous_open_manifest_sha256*""`, nil)}),
		"heartbeat": newGoStruct(`run_nonce* open_nonce* beat* chain_head* chain_seq_head* heartbeat_time*
			fsync_errors_gated* durability_blocks*`, nil),
		"close": newGoStruct(`run_nonce* open_nonce* final_seq* root_hash* receipt_count* close_reason*
			fsync_errors_gated* durability_blocks*`, nil),
	}),
})

// goStruct writes an object, or an array of them, as Go would after reading it into the type s.
func (w *Writer) goStruct(s goStruct, value jsontext.Value) {
	if value.Kind() == '[' {
		w.raw("[")
		for _, element := range rawjson.Elements(value) {
			w.comma().goStruct(s, element)
		}
		w.raw("]")
		return
	}
	if value.Kind() != '{' {
		w.fail(findings.Failf(findings.CodeMalformed, "expected a JSON object, found %s", findings.Clip(value)))
		return
	}
	fields := new(rawjson.Buffer).Of(value)
	unlisted, finding := s.order(fields)
	if finding != nil {
		w.fail(finding)
		return
	}
	w.raw("{")
	rest := fields
	for _, field := range s {
		if unlisted {
			rest = w.goUnlisted(s, rest)
		}
		var value jsontext.Value
		if len(rest) > 0 && string(rest[0].Name) == field.name {
			value = rest[0].Value
			rest = rest[1:]
		}
		switch {
		case len(field.zero) > 0 && !isNotNull(value):
			w.goName(field).value(field.zero)
		case value == nil && field.always:
			w.fail(malformed(field.name, "present"))
		case value == nil:
		case field.inner != nil && (value.Kind() == '{' || isFilled(value)):
			w.goName(field).goStruct(field.inner, value)
		case field.name == "timestamp":
			at, finding := needTime(fields, field.name)
			w.fail(finding)
			w.text = append(at.AppendFormat(w.goName(field).raw(`"`).text, time.RFC3339Nano), '"')
		case field.always || isFilled(value):
			w.goName(field).value(value)
		}
	}
	w.goUnlisted(s, rest)
	w.raw("}")
}

// goUnlisted writes the first fields, as long as s does not list them, and returns the others. A
// newer pipelock signs such fields just as it writes them.
func (w *Writer) goUnlisted(s goStruct, fields rawjson.Object) rawjson.Object {
	for len(fields) > 0 && s.index(fields[0].Name, 0) < 0 {
		w.unlisted = fields[0].Name
		w.dialect = pipelockExtJSON
		w.comma().quote(fields[0].Name)
		w.raw(":").value(fields[0].Value)
		w.dialect = pipelockJSON
		fields = fields[1:]
	}
	return fields
}

// index returns the position of a name, from the given one on, or -1.
func (s goStruct) index(name []byte, from int) int {
	for i := from; i < len(s); i++ {
		if s[i].name == string(name) {
			return i
		}
	}
	return -1
}

// order puts fields in the type's order, in which pipelock itself writes them, and reports whether
// some are not listed. Those have a known place only if nobody has changed the order.
func (s goStruct) order(fields rawjson.Object) (unlisted bool, _ *findings.Finding) {
	var unknown rawjson.Field
	previous := 0
	ordered := true
	for _, field := range fields {
		at := s.index(field.Name, previous)
		switch {
		case at >= 0:
			previous = at
		case s.index(field.Name, 0) >= 0:
			ordered = false
		default:
			unknown = field
		}
	}
	unlisted = unknown.Value != nil
	if !ordered && unlisted {
		return true, unknownPipelockField(unknown.Name)
	}
	if !ordered {
		fields.SortBy(func(a, b []byte) int { return s.index(a, 0) - s.index(b, 0) })
	}
	return unlisted, nil
}

func (w *Writer) goName(field goField) *Writer { return w.comma().raw(`"`).raw(field.name).raw(`":`) }

func unknownPipelockField(name []byte) *findings.Finding {
	return findings.Newf(
		findings.Unproven,
		findings.CodeUnknownField,
		"has the member %s, which is not in the pipelock format that rlog knows",
		findings.Clip(name),
	).WithHint(upgradeHint)
}

func isPipelock(o rawjson.Object) bool { return o.Has("action_record") && o.Has("signer_key") }

func parsePipelock(o rawjson.Object, c *Claim, w *Writer) *findings.Finding {
	if !isNumber(o, "version", 1) {
		return unsupportedVersion("pipelock's action receipts", o.Get("version"))
	}
	for _, field := range o {
		if !slices.Contains(
			[]string{"version", "action_record", "signature", "signer_key", "ext"},
			string(field.Name),
		) {
			return unknownPipelockField(field.Name)
		}
	}
	if finding := cmp.Or(needObjects(o, "action_record"), needPipelockSignature(o, c)); finding != nil {
		return finding
	}
	if c.HasOwnKey = readHex(o, "signer_key", c.OwnKey[:]); !c.HasOwnKey {
		return malformed("signer_key", "32 bytes as lower-case hex")
	}
	start := len(w.start(pipelockJSON).raw(`{"version":1,"action_record":`).text)
	w.goStruct(pipelockRecord, o.Get("action_record"))
	if w.finding != nil {
		return w.finding
	}
	if w.unlisted != nil {
		c.Caveat = unknownPipelockField(w.unlisted)
		c.Unverified = findings.Failf(findings.CodeUnknownField,
			"has the unknown member %s, and its signature does not match: it was changed after signing",
			findings.Clip(w.unlisted))
	}
	// From here on only what was signed is read: an empty field that Go leaves out was not.
	signed := bytes.Clone(w.text[start:])
	c.Shape = shapePipelock
	c.Signed = rawjson.Sorted(signed)
	c.Message = w.digestOf(signed)
	w.raw(`,"signature":`).value(o.Get("signature")).raw(`,"signer_key":`).value(o.Get("signer_key"))
	if ext := o.Get("ext"); ext != nil {
		w.dialect = pipelockExtJSON
		w.raw(`,"ext":`).value(ext)
	}
	c.Link = Link{Chained: true, Numbered: true, Self: w.raw("}").hash(), Terms: new(Terms)}
	return parsePipelockRecord(c.Signed, c)
}

func needPipelockSignature(o rawjson.Object, c *Claim) *findings.Finding {
	text, _ := o.Bytes("signature")
	algorithm, digits, found := bytes.Cut(text, []byte(":"))
	if found && string(algorithm) != "ed25519" {
		return unsupportedAlgorithm(algorithm)
	}
	if !codec.DecodeHex(c.Signature[:], digits) {
		return malformed("signature", `"ed25519:" and 64 bytes as lower-case hex`)
	}
	return nil
}

func parsePipelockRecord(record rawjson.Object, c *Claim) (finding *findings.Finding) {
	if !isNumber(record, "version", 1) {
		return unsupportedVersion("pipelock's action records", record.Get("version"))
	}
	for _, name := range []string{"action_id", "target", "verdict", "transport"} {
		if text, _ := record.Bytes(name); len(text) == 0 {
			c.flawed(malformed(name, "a string that is not empty"))
		}
	}
	c.flawed(
		needOneOf(
			record,
			"action_type",
			"read",
			"derive",
			"write",
			"delegate",
			"authorize",
			"spend",
			"commit",
			"actuate",
			"unclassified",
		),
	)
	if c.Time, finding = needTime(record, "timestamp"); finding != nil {
		return finding
	}
	if c.Link.Sequence, finding = needCount(record, "chain_seq"); finding != nil {
		return finding
	}
	previous := rawjson.Plain(record.Get("chain_prev_hash"))
	terms := c.Link.Terms
	control := new(rawjson.Buffer).Of(record.Get("session_control"))
	terms.Closes = control.Is("kind", "session_close")
	terms.Reopens = control.Is("kind", "session_open")
	c.Link.First = string(previous) == "genesis" ||
		(terms.Reopens && isPipelockGenesis(previous, rawjson.Sorted(control.Get("open"))))
	c.Link.setPrevious(previous, codec.ParseHash)
	if transition := record.Get("key_transition"); transition != nil {
		terms.Reopens = true
		terms.Handover, finding = parseKeyTransition(rawjson.Sorted(transition), previous)
		c.flawed(finding)
	}
	c.flawed(checkSessionLinks(control, previous, &c.Link))
	return nil
}

// checkSessionLinks holds the links and numbers that a session's opening, heartbeats and close sign
// against the receipt's own, which are the ones that a chain is judged by.
func checkSessionLinks(control rawjson.Object, previous []byte, own *Link) *findings.Finding {
	if len(control) == 0 {
		return nil
	}
	sequence := float64(own.Sequence)
	priorHead := string(previous)
	priorSequence := sequence - 1
	if own.First {
		priorHead = ""
		priorSequence = 0
	}
	if own.Restarts() {
		priorSequence = float64(own.Terms.Handover.Sequence)
	}
	open := sessionPart{"open", rawjson.Sorted(control.Get("open"))}
	heartbeat := sessionPart{"heartbeat", rawjson.Sorted(control.Get("heartbeat"))}
	closing := sessionPart{"close", rawjson.Sorted(control.Get("close"))}
	return cmp.Or(
		open.needLink("prior_chain_head", priorHead),
		open.needNumber("prior_chain_seq", priorSequence),
		open.needNumber("chain_open_seq", sequence),
		heartbeat.needLink("chain_head", string(previous)),
		heartbeat.needNumber("chain_seq_head", sequence-1),
		closing.needLink("root_hash", string(previous)),
		closing.needNumber("final_seq", sequence),
		closing.needNumber("receipt_count", sequence+1),
	)
}

// A sessionPart is one object of a session_control. It has no fields if it is absent.
type sessionPart struct {
	name   string
	fields rawjson.Object
}

func (p sessionPart) needLink(name, want string) *findings.Finding {
	if link, _ := p.fields.Bytes(name); len(p.fields) == 0 || string(link) == want {
		return nil
	}
	return findings.Failf(
		findings.CodeBrokenLink,
		"its session_control.%s.%s does not agree with its chain_prev_hash",
		p.name,
		name,
	)
}

func (p sessionPart) needNumber(name string, want float64) *findings.Finding {
	if number, _ := numberOf(p.fields, name); len(p.fields) == 0 || number == want {
		return nil
	}
	return findings.Failf(
		findings.CodeSequenceGap,
		"its session_control.%s.%s does not agree with its chain_seq",
		p.name,
		name,
	)
}

// isPipelockGenesis reports whether a link is the one that binds a chain to the opening of its session.
func isPipelockGenesis(link []byte, open rawjson.Object) bool {
	heartbeat, _ := needCount(open, "heartbeat_seconds")
	field := func(name string) []byte { return rawjson.Plain(open.Get(name)) }
	var framed []byte
	for _, item := range [][]byte{
		[]byte("pipelock.receipt.session_open.v1"), field("run_nonce"), field("open_nonce"), field("recorder_session"),
		field("policy_hash"), field("signer_key_epoch"), binary.BigEndian.AppendUint64(nil, heartbeat),
		field("genesis_anchor_head"), field("genesis_anchor_log"), field("posture_capsule_sha256"),
		field("containment_nonce"), field("contained_uid"),
	} {
		framed = append(binary.BigEndian.AppendUint64(framed, uint64(len(item))), item...)
	}
	genesis := "g1:" + hex.EncodeToString(new(sha256.Sum256(framed))[:])
	return string(link) == genesis && open.Is("genesis_hash", genesis)
}

func parseKeyTransition(transition rawjson.Object, previous []byte) (*Handover, *findings.Finding) {
	var from [32]byte
	sequence, finding := needCount(transition, "prior_chain_seq")
	if finding != nil || !readHex(transition, "prior_signer_key", from[:]) ||
		!transition.Is("prior_chain_hash", string(previous)) {
		return nil, findings.Failf(
			findings.CodeBadRotation,
			"its key_transition does not name a key, a sequence number and the receipt that it links to",
		)
	}
	return &Handover{From: sha256.Sum256(from[:]), Sequence: sequence}, nil
}

func isPipelockV2(o rawjson.Object) bool { return o.Is("record_type", "evidence_receipt_v2") }

const blankPipelockV2Signature = `{"algorithm":"","key_purpose":"","signature":"","signer_key_id":""}`

func parsePipelockV2(o rawjson.Object, c *Claim, w *Writer) (finding *findings.Finding) {
	if !isNumber(o, "receipt_version", 2) {
		return unsupportedVersion("pipelock's evidence receipts", o.Get("receipt_version"))
	}
	signature := new(rawjson.Buffer).Of(o.Get("signature"))
	if finding = cmp.Or(needObjects(o, "signature", "payload"), needStrings(o, "event_id", "payload_kind"),
		needStrings(signature, "algorithm", "key_purpose", "signer_key_id")); finding != nil {
		return finding
	}
	if !signature.Is("algorithm", "ed25519") {
		return unsupportedAlgorithm(rawjson.Plain(signature.Get("algorithm")))
	}
	if finding = needPipelockSignature(signature, c); finding != nil {
		return finding
	}
	for _, field := range signature {
		if !slices.Contains([]string{"algorithm", "key_purpose", "signature", "signer_key_id"}, string(field.Name)) {
			return unknownPipelockField(field.Name)
		}
	}
	if c.Time, finding = needTime(o, "timestamp"); finding != nil {
		return finding
	}
	c.KeyID = rawjson.Plain(signature.Get("signer_key_id"))
	c.KeyIDIsHint = true
	// A successor links to the whole receipt. The message is the same text with a blank signature.
	signatureAt := w.start(pipelockV2JSON).marking(o, "signature")
	if w.finding != nil {
		return w.finding
	}
	c.Message = slices.Concat(w.text[:signatureAt.value], []byte(blankPipelockV2Signature), w.text[signatureAt.end:])
	// The text that was signed is the composed one.
	c.Shape = shapePipelockV2
	signed, _ := rawjson.Walk(o[:0], c.Message)
	c.Signed = signed.Remove("signature")
	c.Signed.SortBy(rawjson.CompareNames)
	return c.readPipelockV2Link(c.Signed, w.hash())
}

func (c *Claim) readPipelockV2Link(o rawjson.Object, self [32]byte) *findings.Finding {
	if !o.Has("chain_prev_hash") && !o.Has("chain_seq") {
		return nil
	}
	sequence, finding := needCount(o, "chain_seq")
	if finding = cmp.Or(finding, needStrings(o, "chain_prev_hash")); finding != nil {
		return finding
	}
	previous, _ := o.Bytes("chain_prev_hash")
	c.Link = Link{Chained: true, Numbered: true, Sequence: sequence, Self: self, First: string(previous) == "genesis"}
	c.Link.setPrevious(previous, codec.ParseHash)
	return nil
}

var recorderWrapping = &Wrapping{
	Unproven: "the pipelock recorder's own hashes, checkpoints and other lines: rlog takes only the receipts from its files",
}

// A line of pipelock's recorder holds one receipt, or something else.
var pipelockRecorderLine = Wrapper{
	recognises: func(o rawjson.Object) bool {
		return o.Has("prev_hash") && o.Has("hash") && o.Has("seq") && o.Has("type") && o.Has("detail")
	},
	open: func(line rawjson.Object, yield func(int, Item) bool) {
		detail := line.Get("detail")
		if !line.Is("type", "action_receipt") && !line.Is("type", "evidence_receipt") {
			// The type is unsigned, so it must not be able to hide a receipt.
			if inner := new(rawjson.Buffer).Of(detail); !isPipelock(inner) && !isPipelockV2(inner) {
				return
			}
		}
		yield(0, Item{JSON: detail, Wrapping: recorderWrapping})
	},
}
