package samples

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strings"

	"rlog/internal/testkit"
	"rlog/receipts/shapes"
)

// The formats.
var (
	Lesson        = Format{shapes.Lesson18, true, lessonBody, sealLesson}
	ActaEnvelope  = Format{"acta-envelope", true, actaPayload, sealActaEnvelope}
	ActaV2        = Format{"acta-v2", true, actaV2Body, sealActaBare}
	ActaFlat      = Format{"acta-flat", true, actaFlatBody, sealActaBare}
	ActaCommitted = Format{"acta-committed", true, actaCommittedBody, sealActaCommitted}
	AGT           = Format{shapes.AGT, true, agtBody, sealAGT}
	AgentReceipts = Format{"agent-receipts", true, agentReceiptBody, sealAgentReceipt}
	Pipelock      = Format{"pipelock-v1", true, pipelockRecord, sealPipelock}
	PipelockV2    = Format{"pipelock-v2", true, pipelockV2Body, sealPipelockV2}
	Nobulex       = Format{"nobulex", false, nobulexBody, sealNobulex}
	Agora         = Format{shapes.Agora, true, agoraCore, sealHashedCore}
	Inspeximus    = Format{shapes.Inspeximus, true, inspeximusCore, sealHashedCore}
	// A Tombstone records that inspeximus deleted a memory.
	Tombstone = Format{shapes.Tombstone, true, tombstoneCore, sealHashedCore}
	// An Approval is signed by an approver. Cites gives the Action that goes with it.
	Approval = Format{shapes.Approval, false, approvalBody, sealConsent}
	Action   = Format{shapes.Action, false, actionBody, sealConsent}
)

// All lists the formats whose receipts an agent's key signs, and that need no approval.
var All = []Format{
	Lesson,
	ActaEnvelope,
	ActaV2,
	ActaFlat,
	ActaCommitted,
	AGT,
	AgentReceipts,
	Pipelock,
	PipelockV2,
	Nobulex,
	Agora,
	Inspeximus,
}

var zeroLink = `"` + strings.Repeat("0", 64) + `"`

func lessonBody(c *Chain) string {
	return fmt.Sprintf(
		`{"type":"agent.tool_call.v1","agent_id":%q,"tool_name":"book_flight","booking_id":%q,`+
			`"tool_args_hash":"sha256:%s",`+
			`"result_hash":"sha256:%s","policy_id":"travel-v1","timestamp":%q,"sequence":%d,`+
			`"previous_receipt_hash":%s}`,
		c.name,
		c.booking(),
		c.contentHash("arguments"),
		c.contentHash("result"),
		c.stamp(),
		c.Sequence,
		c.link(
			"sha256:", "null"),
	)
}

func sealLesson(c *Chain, body string) (receipt, hash string) {
	return hashedWhole(with(body, `"signature":{"alg":"EdDSA","sig":%q,"public_key":%q}`,
		c.signBase64(canonical(body)), base64.RawURLEncoding.EncodeToString(c.key[32:])))
}

// The times of every Approval, and of every Action.
const (
	ApprovedAt = "2026-05-01T10:00:00Z"
	ExpiresAt  = "2026-05-01T10:15:00Z"
	ExecutedAt = "2026-05-01T10:05:00Z"
)

func (c *Chain) refund() string {
	action := fmt.Sprintf(`{"tool":"refund","booking_id":%q,"amount":12.5}`, c.booking())
	return fmt.Sprintf(`"action":%s,"action_digest":"sha256:%s"`, action, hexHash(canonical(action)))
}

func approvalBody(c *Chain) string {
	return fmt.Sprintf(
		`{"type":"human.approval.v1","approver_id":%q,%s,"policy_version":"refunds-v1",`+
			`"approved_at":%q,"expires_at":%q}`,
		c.name,
		c.refund(),
		ApprovedAt,
		ExpiresAt,
	)
}

func actionBody(c *Chain) string {
	return fmt.Sprintf(
		`{"type":"agent.action.v1","agent_id":%q,"run_id":"run-1",%s,"parent_approval_ref":%s,`+
			`"outcome":"performed","executed_at":%q}`,
		c.name,
		c.refund(),
		c.link("sha256:", "null"),
		ExecutedAt,
	)
}

func sealConsent(c *Chain, body string) (receipt, hash string) {
	return hashedWhole(with(body, `"signature":{"alg":"EdDSA","sig":%q,"key_id":%q}`, c.signBase64(canonical(body)),
		c.Signer))
}

// Cites makes the next receipt link to any JSON text. For an Action, that is its approval.
func (c *Chain) Cites(approval []byte) *Chain {
	_, c.previous = hashedWhole(string(approval))
	return c
}

func (c *Chain) actaDecision() string {
	decision := fmt.Sprintf(
		`"tool_name":"book_flight","decision":"allow","reason":"policy_allow","request_id":%q,`+
			`"policy_digest":"sha256:%s",`+
			`"timing":{"hook_latency_ms":1.25}`,
		c.booking(),
		hexHash("policy"),
	)
	if c.previous == "" {
		return decision
	}
	return decision + `,"previousReceiptHash":` + c.link("sha256:", "")
}

func actaPayload(c *Chain) string {
	return fmt.Sprintf(`{"type":"protectmcp:decision",%s,"issued_at":%q,"issuer_id":%q}`, c.actaDecision(), c.stamp(),
		c.Signer)
}

func sealActaEnvelope(c *Chain, payload string) (receipt, hash string) {
	return hashedWhole(fmt.Sprintf(`{"payload":%s,"signature":{"alg":"EdDSA","kid":%q,"sig":%q}}`, payload, c.Signer,
		c.signHex(canonical(payload))))
}

func actaV2Body(c *Chain) string {
	return fmt.Sprintf(
		`{"v":2,"type":"decision_receipt","algorithm":"ed25519","kid":%q,"issuer":%q,"issued_at":%q,"payload":{%s}}`,
		c.Signer, c.name, c.stamp(), c.actaDecision())
}

func actaFlatBody(c *Chain) string {
	return fmt.Sprintf(`{"v":1,"type":"decision_receipt","timestamp":%q,%s}`, c.stamp(), c.actaDecision())
}

func sealActaBare(c *Chain, body string) (receipt, hash string) {
	return hashedWhole(with(body, `"signature":%q`, c.signHex(canonical(body))))
}

func actaCommittedBody(c *Chain) string {
	return fmt.Sprintf(
		`{"type":"scopeblind.receipt.committed.v1","timestamp":%q,%s,"committed_fields_root":%q,`+
			`"committed_field_names":["tool","scope"]}`,
		c.stamp(),
		c.actaDecision(),
		c.contentHash("fields"),
	)
}

func sealActaCommitted(c *Chain, body string) (receipt, hash string) {
	return hashedWhole(with(body, `"signature":{"alg":"EdDSA","kid":%q,"issuer":%q,"sig":%q,"public_key":%q}`,
		c.Signer, c.name, c.signBase64(digest(canonical(body))), c.hexKey()))
}

func agtBody(c *Chain) string {
	return fmt.Sprintf(
		`{"agent_did":"did:mesh:%s","args_hash":%q,"cedar_decision":"allow",`+
			`"cedar_policy_id":"travel-v1","parent_receipt_hash":%s,`+
			`"receipt_id":%q,"session_id":"session-1","timestamp":%d.25,"tool_name":"book_flight"}`,
		c.name,
		c.contentHash("arguments"),
		c.link("", "null"),
		c.uuid(),
		c.time.Unix(),
	)
}

func sealAGT(c *Chain, body string) (receipt, hash string) {
	message := strings.Replace(body, `"parent_receipt_hash":null,`, "", 1)
	hash = hexHash(message)
	return with(body, `"payload_hash":%q,"signature":%q,"signer_public_key":%q,"error":null`, hash, c.signHex(message),
		c.hexKey()), hash
}

func agentReceiptBody(c *Chain) string {
	return fmt.Sprintf(
		`{"@context":["https://www.w3.org/ns/credentials/v2","https://agentreceipts.ai/context/v2"],`+
			`"id":"urn:receipt:%s",`+
			`"type":["VerifiableCredential","AgentReceipt"],"version":"0.5.0",`+
			`"issuer":{"id":"did:agent:%s"},"issuanceDate":%q,`+
			`"credentialSubject":{"principal":{"id":"did:user:traveller"},"action":{"id":"act_%[1]s",`+
			`"type":"travel.flight.book","risk_level":"low",`+
			`"parameters_hash":"sha256:%[4]s","timestamp":%[3]q},"outcome":{"status":"success"},`+
			`"chain":{"sequence":%[5]d,"previous_receipt_hash":%[6]s,"chain_id":"bookings"}}}`,
		c.uuid(),
		c.name,
		c.stamp(),
		c.contentHash("arguments"),
		c.Sequence+1,
		c.link("sha256:", "null"),
	)
}

func sealAgentReceipt(c *Chain, body string) (receipt, hash string) {
	message := canonical(body)
	return with(body, `"proof":{"type":"Ed25519Signature2020","created":%q,"verificationMethod":"did:agent:%s#key-1",`+
		`"proofPurpose":"assertionMethod",`+
		`"proofValue":"u%s"}`, c.stamp(), c.name, c.signBase64(message)), hexHash(message)
}

// Rotate signs the AgentReceipts receipt that hands the chain over to another key.
func (c *Chain) Rotate(to string, edits ...string) []byte {
	from := testkit.Key(c.Signer).Public().Public
	next := testkit.Key(to).Public().Public
	event := fmt.Sprintf(
		`"keyRotation":{"event_type":"key_rotated","signed_with":"old","old_algorithm":"ed25519",`+
			`"new_algorithm":"ed25519",`+
			`"new_public_key":"u%s","old_key_fingerprint":%q,"new_key_fingerprint":%q},"chain":`,
		next,
		from.Hash().
			Prefixed(),
		next.Hash().Prefixed(),
	)
	receipt := c.Next(append([]string{`"chain":`, event}, edits...)...)
	c.Signer = to
	return receipt
}

func pipelockRecord(c *Chain) string {
	return fmt.Sprintf(
		`{"version":1,"action_id":%q,"action_type":"write","timestamp":%q,"principal":"org:%s",`+
			`"actor":"agent","delegation_chain":null,`+
			`"target":"https://flights.example/book?id=%s\u0026seat=any",`+
			`"side_effect_class":"external_write","reversibility":"compensatable",`+
			`"policy_hash":%q,"verdict":"allow","transport":"fetch","method":"POST",`+
			`"chain_prev_hash":%s,"chain_seq":%d}`,
		c.uuid(),
		c.stamp(),
		c.name,
		c.booking(),
		hexHash("policy"),
		c.link("", `"genesis"`),
		c.Sequence,
	)
}

func sealPipelock(c *Chain, record string) (receipt, hash string) {
	receipt = fmt.Sprintf(`{"version":1,"action_record":%s,"signature":"ed25519:%s","signer_key":%q}`, record,
		c.signHex(digest(record)), c.hexKey())
	return receipt, hexHash(receipt)
}

// RecorderLine wraps detail as pipelock's recorder does, but for the values of its own hashes.
func RecorderLine(kind string, detail []byte) []byte {
	return fmt.Appendf(nil,
		`{"v":1,"seq":0,"ts":"2026-05-01T10:00:00Z","session_id":"proxy","type":%q,"transport":"fetch",`+
			`"summary":"receipt: allow write fetch","detail":%s,"prev_hash":%s,"hash":%[3]s}`, kind, detail, zeroLink)
}

const blankV2Signature = `{"algorithm":"","key_purpose":"","signature":"","signer_key_id":""}`

func pipelockV2Body(c *Chain) string {
	return fmt.Sprintf(
		`{"chain_prev_hash":%s,"chain_seq":%d,"event_id":%q,"payload":{"action_type":"connect",`+
			`"policy_sources":["travel"],`+
			`"target":"flights.example","transport":"forward","verdict":"allow"},`+
			`"payload_kind":"proxy_decision","receipt_version":2,`+
			`"record_type":"evidence_receipt_v2","signature":%s,"timestamp":%q}`,
		c.link("",
			`"genesis"`),
		c.Sequence,
		c.uuid(),
		blankV2Signature,
		c.stamp(),
	)
}

func sealPipelockV2(c *Chain, body string) (receipt, hash string) {
	signature := fmt.Sprintf(
		`{"signer_key_id":%q,"key_purpose":"receipt-signing","algorithm":"ed25519","signature":"ed25519:%s"}`, c.Signer,
		c.signHex(body))
	receipt = strings.Replace(body, blankV2Signature, signature, 1)
	return receipt, hexHash(strings.Replace(body, blankV2Signature, canonical(signature), 1))
}

func nobulexBody(c *Chain) string {
	action := fmt.Sprintf(`{"agent_id":%q,"action_type":"book_flight","scope":%q,"timestamp_ms":%d}`, c.name,
		c.booking(), c.time.UnixMilli())
	return with(action, `"verdict":"ALLOW","action_ref":%q,"version":"nobulex-receipt-v0.1","metadata":{"fare":12.5}`,
		hexHash(canonical(action)))
}

func sealNobulex(c *Chain, body string) (receipt, hash string) {
	return with(body, `"signature":%q,"signer_public_key":%q`, c.signHex(canonical(body)), c.hexKey()), ""
}

// Trail wraps Nobulex receipts, one entry to a line from the second on.
func Trail(chain ...[]byte) []byte {
	entries := make([]string, len(chain))
	head := strings.Trim(zeroLink, `"`)
	for i, text := range chain {
		var receipt struct {
			Reference string `json:"action_ref"`
		}
		if err := json.Unmarshal(text, &receipt); err != nil {
			panic(err)
		}
		previous := head
		head = hexHash(previous + receipt.Reference)
		entries[i] = fmt.Sprintf(`{"index":%d,"receipt":%s,"prev_hash":%q,"chain_hash":%q}`, i, text, previous, head)
	}
	return fmt.Appendf(nil, "{\"agent_id\":\"agent\",\"chain_length\":%d,\"head_hash\":%q,\"entries\":[\n%s\n]}",
		len(chain), head, strings.Join(entries, ",\n"))
}

// Bundle wraps acta receipts as an audit bundle, one to a line from the second on.
func Bundle(chain ...[]byte) []byte {
	lines := strings.ReplaceAll(strings.TrimSpace(string(testkit.Lines(chain...))), "\n", ",\n")
	return fmt.Appendf(nil, "{\"version\":1,\"receipts\":[\n%s\n],\"format\":\"scopeblind:audit-bundle\"}", lines)
}

func agoraCore(c *Chain) string {
	return fmt.Sprintf(
		`{"action":"mcp.book_flight","actor":%q,"input_sha256":%q,"meta":{"booking_id":%q,`+
			`"fare":120.0},"output_sha256":%q,"prev":%s,"seq":%d,"ts":%d.25}`,
		c.name,
		c.contentHash("arguments"),
		c.booking(),
		c.contentHash("result"),
		c.link("",
			zeroLink),
		c.Sequence,
		c.time.Unix(),
	)
}

func inspeximusCore(c *Chain) string {
	return fmt.Sprintf(
		`{"commit":{"attrib_sha256":%q,"born_status":"active","content_sha256":%q,"id":%q,`+
			`"immutable_sha256":%q,"mtype":"semantic","retires":[],`+
			`"status_sha256":%[1]q,"time_sha256":%[1]q,"value_sha256":%[2]q},"memory_id":%[3]q,`+
			`"prev":%[5]s,"seq":%[6]d,"ts":%[7]d.25}`,
		hexHash(c.name),
		c.contentHash("content"),
		c.booking(),
		c.contentHash("immutable"),
		c.link("",
			zeroLink),
		c.Sequence,
		c.time.Unix(),
	)
}

func tombstoneCore(c *Chain) string {
	return fmt.Sprintf(`{"auth":{"authorization":null,"authorized_by":null,"basis":"forget"},"memory_id":%q,"prev":%s,`+
		`"request_id":null,"seq":%d,"ts":%d.5}`, c.booking(), c.link("", zeroLink), c.Sequence, c.time.Unix())
}

func sealHashedCore(c *Chain, core string) (receipt, hash string) {
	hash = hexHash(core)
	return with(core, `"hash":%q,"pubkey":%q,"sig":%q`, hash, c.hexKey(), c.signHex(digest(core))), hash
}

// CarryingKey returns an approval or an action with its signer's key in it, as rlog's own have.
func CarryingKey(receipt []byte, signer string) []byte {
	key := testkit.Key(signer).Public().Public
	return Edit(receipt, `"alg":"EdDSA"`, fmt.Sprintf(`"alg":"EdDSA","public_key":"%s"`, key))
}
