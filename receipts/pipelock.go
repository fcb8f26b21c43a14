package receipts

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"slices"
	"strings"
	"time"
)

// The action receipts (v1) and evidence receipts (v2) of the pipelock proxy.
const (
	ShapePipelock   Shape = "pipelock-v1"
	ShapePipelockV2 Shape = "pipelock-v2"
)

var (
	pipelockJSON   = &dialect{compare: bytes.Compare, number: appendPipelockNumber, escapeHTML: true}
	pipelockV2JSON = &dialect{compare: bytes.Compare, number: appendPipelockNumber, escapeHTML: true, composed: true}
	// pipelockExtJSON is how Go writes a json.RawMessage.
	pipelockExtJSON = &dialect{escapeHTML: true, number: func(dst []byte, number Value) ([]byte, *Finding) { return append(dst, number...), nil }}
)

func appendPipelockNumber(dst []byte, number Value) ([]byte, *Finding) {
	if !isInteger(number) {
		return nil, failf(CodeMalformed, "pipelock signs only integers, not %s", clip(number))
	}
	return appendPythonNumber(dst, number)
}

// A goStruct lists the members of one of pipelock's types, in the order in which Go writes them.
type goStruct []goField

type goField struct {
	name   string
	always bool     // it is written even if empty
	zero   Value    // what is written in place of null or nothing, if it may be missing
	inner  goStruct // the type of an object, or of an array's objects
}

// newGoStruct takes the names, each with a star if it is always written, and then perhaps its zero value.
func newGoStruct(names string, inner map[string]goStruct) (s goStruct) {
	for name := range strings.FieldsSeq(names) {
		name, zero, always := strings.Cut(name, "*")
		s = append(s, goField{name: name, always: always, zero: Value(zero), inner: inner[name]})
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
func (w *writer) goStruct(s goStruct, value Value) {
	if value.Kind() == '[' {
		w.raw("[")
		for _, element := range elements(value) {
			w.comma().goStruct(s, element)
		}
		w.raw("]")
		return
	} else if value.Kind() != '{' {
		w.fail(failf(CodeMalformed, "expected a JSON object, found %s", clip(value)))
		return
	}
	members := new(membersSpace).of(value)
	unlisted, finding := s.order(members)
	if finding != nil {
		w.fail(finding)
		return
	}
	w.raw("{")
	rest := members
	for _, field := range s {
		if unlisted {
			rest = w.goUnlisted(s, rest)
		}
		var value Value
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
			at, finding := members.needTime(field.name)
			w.fail(finding)
			w.text = append(at.AppendFormat(w.goName(field).raw(`"`).text, time.RFC3339Nano), '"')
		case field.always || isFilled(value):
			w.goName(field).value(value)
		}
	}
	w.goUnlisted(s, rest)
	w.raw("}")
}

// goUnlisted writes the first members, as long as s does not list them, and returns the others. A
// newer pipelock signs such members just as it writes them.
func (w *writer) goUnlisted(s goStruct, members Object) Object {
	for len(members) > 0 && s.index(members[0].Name, 0) < 0 {
		w.unlisted = members[0].Name
		w.dialect = pipelockExtJSON
		w.comma().quote(members[0].Name)
		w.raw(":").value(members[0].Value)
		w.dialect = pipelockJSON
		members = members[1:]
	}
	return members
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

// order puts members in the type's order, in which pipelock itself writes them, and reports whether
// some are not listed. Those have a known place only if nobody has changed the order.
func (s goStruct) order(members Object) (unlisted bool, _ *Finding) {
	var unknown Member
	previous, ordered := 0, true
	for _, member := range members {
		at := s.index(member.Name, previous)
		switch {
		case at >= 0:
			previous = at
		case s.index(member.Name, 0) >= 0:
			ordered = false
		default:
			unknown = member
		}
	}
	unlisted = unknown.Value != nil
	if !ordered && unlisted {
		return true, unknownPipelockMember(unknown.Name)
	}
	if !ordered {
		members.sortBy(func(a, b []byte) int { return s.index(a, 0) - s.index(b, 0) })
	}
	return unlisted, nil
}

func (w *writer) goName(field goField) *writer { return w.comma().raw(`"`).raw(field.name).raw(`":`) }

func unknownPipelockMember(name []byte) *Finding {
	return Findingf(Unproven, CodeUnknownMember,
		"has the member %s, which is not in the pipelock format that rlog knows", clip(name)).WithHint(upgradeHint)
}

func isPipelock(o Object) bool { return o.has("action_record") && o.has("signer_key") }

func parsePipelock(o Object, c *claim, w *writer) *Finding {
	if !o.isNumber("version", 1) {
		return unsupportedVersion("pipelock's action receipts", o.Get("version"))
	}
	for _, member := range o {
		if !slices.Contains([]string{"version", "action_record", "signature", "signer_key", "ext"}, string(member.Name)) {
			return unknownPipelockMember(member.Name)
		}
	}
	if finding := cmp.Or(o.needObjects("action_record"), needPipelockSignature(o, c)); finding != nil {
		return finding
	}
	if c.hasOwnKey = o.hex("signer_key", c.ownKey[:]); !c.hasOwnKey {
		return malformed("signer_key", "32 bytes as lower-case hex")
	}
	start := len(w.start(pipelockJSON).raw(`{"version":1,"action_record":`).text)
	if w.goStruct(pipelockRecord, o.Get("action_record")); w.finding != nil {
		return w.finding
	}
	if w.unlisted != nil {
		c.caveat = unknownPipelockMember(w.unlisted)
		c.unverified = failf(CodeUnknownMember,
			"has the unknown member %s, and its signature does not match: it was changed after signing",
			clip(w.unlisted))
	}
	// From here on only what was signed is read: an empty member that Go leaves out was not.
	signed := bytes.Clone(w.text[start:])
	c.receipt.Shape, c.receipt.Signed, c.message = ShapePipelock, objectOf(signed), w.digestOf(signed)
	w.raw(`,"signature":`).value(o.Get("signature")).raw(`,"signer_key":`).value(o.Get("signer_key"))
	if ext := o.Get("ext"); ext != nil {
		w.dialect = pipelockExtJSON
		w.raw(`,"ext":`).value(ext)
	}
	c.link = link{chained: true, numbered: true, self: w.raw("}").hash(), terms: new(terms)}
	return parsePipelockRecord(c.receipt.Signed, c)
}

func needPipelockSignature(o Object, c *claim) *Finding {
	text, _ := o.text("signature")
	algorithm, digits, found := bytes.Cut(text, []byte(":"))
	if found && string(algorithm) != "ed25519" {
		return unsupportedAlgorithm(algorithm)
	} else if !decodeLowerHex(c.signature[:], digits) {
		return malformed("signature", `"ed25519:" and 64 bytes as lower-case hex`)
	}
	return nil
}

func parsePipelockRecord(record Object, c *claim) (finding *Finding) {
	if !record.isNumber("version", 1) {
		return unsupportedVersion("pipelock's action records", record.Get("version"))
	}
	for _, name := range []string{"action_id", "target", "verdict", "transport"} {
		if text, _ := record.text(name); len(text) == 0 {
			c.flawed(malformed(name, "a string that is not empty"))
		}
	}
	c.flawed(record.needOneOf("action_type", "read", "derive", "write", "delegate", "authorize", "spend", "commit", "actuate", "unclassified"))
	if c.receipt.Time, finding = record.needTime("timestamp"); finding != nil {
		return finding
	}
	if c.link.sequence, finding = record.needCount("chain_seq"); finding != nil {
		return finding
	}
	previous, terms := plain(record.Get("chain_prev_hash")), c.link.terms
	control := new(membersSpace).of(record.Get("session_control"))
	terms.closes, terms.reopens = control.is("kind", "session_close"), control.is("kind", "session_open")
	c.link.first = string(previous) == "genesis" || (terms.reopens && isPipelockGenesis(previous, objectOf(control.Get("open"))))
	c.link.setPrevious(previous, parseHexHash)
	if transition := record.Get("key_transition"); transition != nil {
		terms.reopens = true
		terms.handover, finding = parseKeyTransition(objectOf(transition), previous)
		c.flawed(finding)
	}
	c.flawed(checkSessionLinks(control, previous, &c.link))
	return nil
}

// checkSessionLinks holds the links and numbers that a session's opening, heartbeats and close sign
// against the receipt's own, which are the ones that a chain is judged by.
func checkSessionLinks(control Object, previous []byte, own *link) *Finding {
	if len(control) == 0 {
		return nil
	}
	sequence := float64(own.sequence)
	priorHead, priorSequence := string(previous), sequence-1
	if own.first {
		priorHead, priorSequence = "", 0
	}
	if own.restarts() {
		priorSequence = float64(own.terms.handover.sequence)
	}
	open := sessionPart{"open", objectOf(control.Get("open"))}
	heartbeat := sessionPart{"heartbeat", objectOf(control.Get("heartbeat"))}
	closing := sessionPart{"close", objectOf(control.Get("close"))}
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

// A sessionPart is one object of a session_control. It has no members if it is absent.
type sessionPart struct {
	name    string
	members Object
}

func (p sessionPart) needLink(name, want string) *Finding {
	if link, _ := p.members.text(name); len(p.members) == 0 || string(link) == want {
		return nil
	}
	return failf(CodeBrokenLink, "its session_control.%s.%s does not agree with its chain_prev_hash", p.name, name)
}

func (p sessionPart) needNumber(name string, want float64) *Finding {
	if number, _ := p.members.float(name); len(p.members) == 0 || number == want {
		return nil
	}
	return failf(CodeSequenceGap, "its session_control.%s.%s does not agree with its chain_seq", p.name, name)
}

// isPipelockGenesis reports whether a link is the one that binds a chain to the opening of its session.
func isPipelockGenesis(link []byte, open Object) bool {
	heartbeat, _ := open.needCount("heartbeat_seconds")
	field := func(name string) []byte { return plain(open.Get(name)) }
	var framed []byte
	for _, item := range [][]byte{
		[]byte("pipelock.receipt.session_open.v1"), field("run_nonce"), field("open_nonce"), field("recorder_session"),
		field("policy_hash"), field("signer_key_epoch"), binary.BigEndian.AppendUint64(nil, heartbeat),
		field("genesis_anchor_head"), field("genesis_anchor_log"), field("posture_capsule_sha256"),
		field("containment_nonce"), field("contained_uid"),
	} {
		framed = append(binary.BigEndian.AppendUint64(framed, uint64(len(item))), item...)
	}
	genesis := "g1:" + hashOf(framed).String()
	return string(link) == genesis && open.is("genesis_hash", genesis)
}

func parseKeyTransition(transition Object, previous []byte) (*handover, *Finding) {
	var from PublicKey
	sequence, finding := transition.needCount("prior_chain_seq")
	if finding != nil || !transition.hex("prior_signer_key", from[:]) || !transition.is("prior_chain_hash", string(previous)) {
		return nil, failf(CodeBadRotation, "its key_transition does not name a key, a sequence number and the receipt that it links to")
	}
	return &handover{from: from.Hash(), sequence: sequence}, nil
}

func isPipelockV2(o Object) bool { return o.is("record_type", "evidence_receipt_v2") }

const blankPipelockV2Signature = `{"algorithm":"","key_purpose":"","signature":"","signer_key_id":""}`

func parsePipelockV2(o Object, c *claim, w *writer) (finding *Finding) {
	if !o.isNumber("receipt_version", 2) {
		return unsupportedVersion("pipelock's evidence receipts", o.Get("receipt_version"))
	}
	signature := new(membersSpace).of(o.Get("signature"))
	if finding = cmp.Or(o.needObjects("signature", "payload"), o.needStrings("event_id", "payload_kind"),
		signature.needStrings("algorithm", "key_purpose", "signer_key_id")); finding != nil {
		return finding
	}
	if !signature.is("algorithm", "ed25519") {
		return unsupportedAlgorithm(plain(signature.Get("algorithm")))
	}
	if finding = needPipelockSignature(signature, c); finding != nil {
		return finding
	}
	for _, member := range signature {
		if !slices.Contains([]string{"algorithm", "key_purpose", "signature", "signer_key_id"}, string(member.Name)) {
			return unknownPipelockMember(member.Name)
		}
	}
	if c.receipt.Time, finding = o.needTime("timestamp"); finding != nil {
		return finding
	}
	c.keyID, c.keyIDIsHint = plain(signature.Get("signer_key_id")), true
	// A successor links to the whole receipt. The message is the same text with a blank signature.
	signatureAt := w.start(pipelockV2JSON).marking(o, "signature")
	if w.finding != nil {
		return w.finding
	}
	c.message = slices.Concat(w.text[:signatureAt.value], []byte(blankPipelockV2Signature), w.text[signatureAt.end:])
	// The text that was signed is the composed one.
	c.receipt.Shape = ShapePipelockV2
	c.receipt.Signed = appendMembers(o[:0], c.message).remove("signature")
	c.receipt.Signed.sortBy(compareUTF16)
	return c.readPipelockV2Link(c.receipt.Signed, w.hash())
}

func (c *claim) readPipelockV2Link(o Object, self Hash) *Finding {
	if !o.has("chain_prev_hash") && !o.has("chain_seq") {
		return nil
	}
	sequence, finding := o.needCount("chain_seq")
	if finding = cmp.Or(finding, o.needStrings("chain_prev_hash")); finding != nil {
		return finding
	}
	previous, _ := o.text("chain_prev_hash")
	c.link = link{chained: true, numbered: true, sequence: sequence, self: self, first: string(previous) == "genesis"}
	c.link.setPrevious(previous, parseHexHash)
	return nil
}

var recorderWrapping = &wrapping{unproven: "the pipelock recorder's own hashes, checkpoints and other lines: rlog takes only the receipts from its files"}

// A line of pipelock's recorder holds one receipt, or something else.
var pipelockRecorderLine = wrapper{
	recognises: func(o Object) bool {
		return o.has("prev_hash") && o.has("hash") && o.has("seq") && o.has("type") && o.has("detail")
	},
	open: func(line Object, yield func(int, Item) bool) {
		detail := line.Get("detail")
		if !line.is("type", "action_receipt") && !line.is("type", "evidence_receipt") {
			// The type is unsigned, so it must not be able to hide a receipt.
			if inner := new(membersSpace).of(detail); !isPipelock(inner) && !isPipelockV2(inner) {
				return
			}
		}
		yield(0, Item{JSON: detail, wrapping: recorderWrapping})
	},
}
