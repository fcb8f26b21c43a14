package e2e

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/text/encoding/unicode"

	"rlog/audit"
	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/findings"
)

var vectorFolders = []string{
	"acta", "agent-receipts", "agora", "agt", "inspeximus", "lesson18", "lesson18-approval", "nobulex", "pipelock",
}

// firstFindings gives the code that each invalid vector must be refused with, ahead of any other.
var firstFindings = map[findings.Code][]string{
	findings.CodeBadSignature: {
		"edited", "02_tampered_receipt", "reject-mutated_action_type", "reject-mutated_principal_id",
		"reject-flipped_proof_byte",
		"reject-missing_previous_receipt_hash_mid_chain", "agent-receipts/added-member", "rehashed",
		"swapped-signature",
		"self-approved", "agent-other-key", "invalid-signature", "v2-edited",
	},
	findings.CodeUnknownKey:  {"other-key", "04_resigned_receipt", "unknown-key-id"},
	findings.CodeBrokenLink:  {"removed", "sequence-payload-only", "broken-chain"},
	findings.CodeBrokenTrail: {"nobulex/removed"},
	findings.CodeSequenceGap: {"sequence-gap"},
	findings.CodeBadGenesis:  {"bad-genesis"},
	findings.CodeOutOfOrder:  {"reordered"},
	findings.CodeUnsigned:    {"unsigned"},
	findings.CodeMalformed: {
		"uppercase-link",
		"reject-truncated_proof_value",
		"reject-wrong_multibase_prefix",
		"malformed",
	},
	findings.CodeUnsupportedAlgorithm: {"reject-wrong_proof_type", "wrong-alg"},
	findings.CodeKeyMismatch:          {"kid-mismatch"},
	findings.CodeUnknownField:         {"pipelock/added-member"},
	findings.CodeWrongHash:            {"wrong-payload-hash", "wrong-action-ref"},
	findings.CodeRepeatedID:           {"duplicate-id"},
	findings.CodeWrongChainKey:        {"rotation-old-key"},
	findings.CodeAfterClose:           {"after-terminal"},
	findings.CodeChainChanged:         {"mixed-chain-id", "mixed-issuer"},
	findings.CodeApprovalDigest:       {"substituted"},
	findings.CodeNotBound:             {"unbound"},
	findings.CodeApprovalExpired:      {"expired"},
	findings.CodeStalePolicy:          {"old-policy"},
	findings.CodeApprovalReplayed:     {"replayed"},
	findings.CodeBadOpening:           {"disclosure-wrong-value"},
}

// A vector is one row of a manifest.
type vector struct {
	name, path, expected    string // name is folder/stem
	agentKey, approverKey   string
	policyVersion, legacyIf []string // flags, where they apply
}

func readVectors(t *testing.T, folder string) (vectors []vector) {
	for _, row := range testkit.Manifest(t, folder) {
		v := vector{
			name: folder + "/" + strings.TrimSuffix(path.Base(row["file"]), path.Ext(row["file"])),
			path: testkit.Vector(t, folder, row["file"]), expected: row["expected"], agentKey: row["public_key_hex"],
		}
		if v.expected == "legacy" {
			v.legacyIf = []string{"--legacy"}
		}
		if folder == "lesson18-approval" {
			var tables struct {
				Approvers map[string]string `json:"approver_keys"`
				Agents    map[string]string `json:"agent_keys"`
				Policy    string            `json:"policy_version"`
			}
			testkit.NoError(t,
				json.Unmarshal(testkit.ReadFile(t, testkit.Vector(t, folder, "generated", "keys.json")), &tables))
			v.agentKey = keySetOf(tables.Agents)
			v.approverKey = keySetOf(tables.Approvers)
			v.policyVersion = []string{"--policy-version", tables.Policy}
		}
		vectors = append(vectors, v)
	}
	return vectors
}

func keySetOf(table map[string]string) string {
	var keys []string
	for id, key := range table {
		keys = append(keys, fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","kid":%q,"x":%q}`, id, key))
	}
	return `{"keys":[` + strings.Join(keys, ",") + `]}`
}

func (v vector) firstFinding() (code findings.Code) {
	for _, name := range []string{path.Base(v.name), v.name} {
		for candidate, names := range firstFindings {
			if slices.Contains(names, name) {
				code = candidate
			}
		}
	}
	return code
}

// A verification is the part of verify's JSON that these tests read.
type verification struct {
	Receipts int                 `json:"receipts"`
	Chains   int                 `json:"chains"`
	Findings []*findings.Finding `json:"findings"`
	Proven   []jsontext.Value    `json:"proven"`
}

func TestEveryManifestRow(t *testing.T) {
	for _, folder := range vectorFolders {
		t.Run(folder, func(t *testing.T) {
			w := newWorld(t)
			for _, v := range readVectors(t, folder) {
				args := append([]string{"verify", "--key", v.agentKey, v.path}, v.policyVersion...)
				if v.approverKey != "" {
					args = append(args, "--approver-key", v.approverKey)
				}
				switch v.expected {
				case "valid":
					o := w.rlog(0, args...).prints("HOLDS")
					if folder == "nobulex" {
						o.prints("links are not signed", "not proven").omits("link good")
					}
					w.rlog(3, "verify", v.path).prints("no-pinned-key")
				case "legacy":
					w.rlog(1, args...).prints("legacy-rule", "older rule").says("--legacy").omits("bad-signature")
					w.rlog(0, append(args, "--legacy")...).prints("--legacy admitted")
				default:
					o := w.rlog(1, append(args, "--json")...)
					if got := decode[verification](o).Findings[0].Code; got != v.firstFinding() {
						o.fatalf("the first finding is %s, want %q", got, v.firstFinding())
					}
				}
			}
		})
	}
}

// ownLog makes a witnessed log with one member, who has the keys, and writes the trust directory.
func (w *world) ownLog(approverKey string, agentKeys ...string) *world {
	w.initLog("log", w.witnesses(1)...)
	w = w.withEnv("RLOG_LOG=log")
	w.rlog(0, "member", "add", "contoso")
	for _, key := range agentKeys {
		w.rlog(0, "key", "add", "--member", "contoso", key)
	}
	if approverKey != "" {
		w.rlog(0, "key", "add", "--member", "contoso", "--role", "approver", approverKey)
	}
	w.rlog(0, "trust", "--out", "trust")
	return w
}

// auditCodes runs an audit of old or new receipts, and checks the codes of its findings.
func (w *world) auditCodes(want string, args ...string) {
	w.t.Helper()
	code := 0
	if want != "" {
		code = 1
	}
	o := w.rlog(code,
		append([]string{"audit", "--trust", "trust", "--accept-before", "2100-01-01", "--json"}, args...)...)
	var codes []string
	for _, finding := range decode[audit.Report](o).Findings {
		codes = append(codes, string(finding.Code))
		for _, consequence := range finding.Consequences {
			codes = append(codes, string(consequence.Code))
		}
	}
	slices.Sort(codes)
	if strings.Join(codes, " ") != want {
		o.fatalf("found %q, want %q", codes, want)
	}
}

// rotatedKey returns the key that an Agent Receipts file rotates to, if it does.
func rotatedKey(text []byte) (keys []string) {
	for item := range receipts.ReadBytes("", text) {
		signed, _ := receipts.UnverifiedFields(item.JSON)
		if key, found := signed.Field("credentialSubject.keyRotation.new_public_key"); found {
			keys = append(keys, strings.TrimPrefix(key, "u"))
		}
	}
	return keys
}

func TestEveryValidVectorInALogOfItsOwn(t *testing.T) {
	for _, folder := range vectorFolders {
		for _, v := range readVectors(t, folder) {
			if v.expected == "invalid" {
				continue
			}
			t.Run(v.name, func(t *testing.T) {
				// A log follows no rotation, so its operator registers the new key.
				w := newWorld(t).ownLog(v.approverKey, append(rotatedKey(testkit.ReadFile(t, v.path)), v.agentKey)...)
				added := decode[struct {
					Added int `json:"added"`
				}](w.rlog(0, append([]string{"add", "--keep", "--json", v.path}, v.legacyIf...)...)).Added
				w.rlog(0, "prove", "--out", "proof.json", v.path)
				flags := slices.Concat(v.legacyIf, v.policyVersion)
				o := w.rlog(0, append([]string{"verify", "--trust", "trust", "--json", "proof.json"}, flags...)...)
				if proven := len(decode[verification](o).Proven); proven != added || added == 0 {
					o.fatalf("%d receipts are proven, and %d were added", proven, added)
				}
				want := ""
				// These are from the middle of a chain.
				if v.name == "pipelock/single-resorted" || v.name == "pipelock/valid_evidence_receipt_proxy_decision" {
					want = "broken-link sequence-gap"
				}
				w.auditCodes(want, append(flags, v.path)...)
				w.auditCodes(want, flags...)
				if v.name == "acta/disclosure" {
					w.rlog(0, "audit", "--trust", "trust", "--accept-before", "2100-01-01", v.path).
						prints("the values opened in a disclosure")
				}
			})
		}
	}
}

func TestOneLogHoldsEveryFormatAndAnAuditCatchesEachCutTail(t *testing.T) {
	var keys, files []string
	whole := map[string][]byte{}
	cut := map[string][]byte{}
	sign := func(name string, format samples.Format, wrap func(...[]byte) []byte) {
		chain := format.Chain(name, 3)
		keys = append(keys, publicKey(name))
		files = append(files, "receipts/"+name)
		whole["receipts/"+name] = wrap(chain...)
		cut["receipts/"+name] = wrap(chain[:2]...)
	}
	for _, format := range samples.All {
		sign(string(format.Shape), format, testkit.Lines)
	}
	sign("bundle", samples.ActaEnvelope, samples.Bundle)
	sign("trail", samples.Nobulex, samples.Trail)
	approval := samples.Approval.Start("boss").Next()
	keys = append(keys, publicKey("agent"))
	files = append(files, "receipts/approved")
	whole["receipts/approved"] = testkit.Lines(approval, samples.Action.Start("agent").Cites(approval).Next())
	cut["receipts/approved"] = approval

	w := newWorld(t)
	w = w.ownLog(publicKey("boss"), w.write("keys.txt", []byte(strings.Join(keys, "\n"))))
	for _, file := range files {
		w.write(file, whole[file])
	}
	w.rlog(0, "add", "receipts").prints("added 44 receipts")
	w.auditCodes("", "receipts")
	for _, file := range files {
		w.write(file, cut[file])
		w.rlog(0, "verify", "--trust", "trust", "--signatures-only", file)
		w.auditCodes("not-shown", "receipts")
		w.write(file, whole[file])
	}
}

func TestApprovalsInVerifyProofsAndAudit(t *testing.T) {
	w := newWorld(t).ownLog(publicKey("boss"), publicKey("agent"))
	approval := samples.Approval.Start("boss").Next()
	act := func(edits ...string) []byte { return samples.Action.Start("agent").Cites(approval).Next(edits...) }
	w.write("approval.json", approval)
	w.write("monday.json", act())
	w.write("tuesday.json", act("run-1", "run-2"))
	both := []string{
		"verify", "--key", publicKey("agent"), "--approver-key", publicKey("boss"), "monday.json", "approval.json",
	}
	w.rlog(0, both...).prints("not checked: the policy version")
	w.rlog(0, append(both, "--policy-version", "refunds-v1")...).omits("the policy version")
	w.rlog(1, append(both, "--policy-version", "refunds-v2")...).prints("monday.json:1: stale-policy")
	w.rlog(3, "verify", "--key", publicKey("agent"), "monday.json").prints("approval-not-bound")
	w.rlog(3, "verify", "--key", publicKey("agent"), "monday.json", "approval.json").says("--approver-key").
		omits("bad-signature")
	w.rlog(2, "verify", "--key", publicKey("boss"), "--approver-key", publicKey("boss"), "approval.json").
		says("one role")

	w.rlog(0, "add", "approval.json", "monday.json")
	w.auditCodes("", "approval.json", "monday.json")
	w.auditCodes("stale-policy", "approval.json", "monday.json", "--policy-version", "refunds-v2")
	w.rlog(0, "add", "tuesday.json")
	w.auditCodes("approval-replayed", "monday.json", "tuesday.json", "approval.json")
	w.rlog(0, "prove", "--out", "alone.json", "monday.json")
	w.rlog(3, "verify", "--trust", "trust", "alone.json").prints("approval-not-bound")
	w.rlog(0, "prove", "--out", "all.json", "approval.json", "monday.json", "tuesday.json")
	w.rlog(1, "verify", "--trust", "trust", "all.json").prints("approval-replayed")
}

func TestOnlyPlainVerifyFollowsARotation(t *testing.T) {
	w := newWorld(t).ownLog("", publicKey("old"))
	chain := samples.AgentReceipts.Start("old")
	w.write("a.jsonl", chain.Rotate("new"))
	w.write("b.jsonl", chain.Next())
	w.rlog(0, "verify", "--key", publicKey("old"), "b.jsonl", "a.jsonl").
		prints("2 receipts in 1 chain", "only the chain's earlier key vouches")
	w.rlog(1, "add", "a.jsonl", "b.jsonl").prints("added 1 receipt", "b.jsonl:1: bad-signature")
	w.auditCodes("bad-signature", "a.jsonl", "b.jsonl")
}

func gzipped(text []byte) []byte {
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	testkit.Must(writer.Write(text))
	writer.Close()
	return packed.Bytes()
}

func TestFilesAsPeopleHaveThem(t *testing.T) {
	w := newWorld(t)
	signer := samples.Agora.Start("ann")
	chain := [][]byte{signer.Next("book_flight", "réserver_✈_🚀"), signer.Next(), signer.Next()}
	clean := testkit.Lines(chain...)
	utf16 := func(order unicode.Endianness, text []byte) []byte {
		return testkit.Must(unicode.UTF16(order, unicode.UseBOM).NewEncoder().Bytes(text))
	}
	crlf := bytes.ReplaceAll(clean, []byte("\n"), []byte("\r\n"))
	array := slices.Concat([]byte("["), bytes.Join(chain, []byte(",")), []byte("]"))
	w.write("dir/.protect-mcp-receipts.jsonl", chain[2])
	w.write("dir/2026/part.1.gz", gzipped(chain[1]))
	w.write("dir/first.txt", chain[0])
	w.write("dir/today.jsonl", nil)
	w.write("dir/.DS_Store", []byte{0, 0, 0, 1})
	w.write("dir/.git/HEAD", []byte("ref: main"))
	const summary = "3 receipts in 1 chain; signatures 3 good; links 3 good; sequence numbers 3 good"
	verify := []string{"verify", "--key", publicKey("ann")}
	for _, paths := range [][]string{
		{w.write("clean", clean)},
		{w.write("pretty", testkit.Must(jsontext.AppendFormat(nil, array, jsontext.Multiline(true))))},
		{w.write("crlf", crlf)},
		{w.write("bom", append([]byte("\ufeff"), clean...))},
		{w.write("powershell", utf16(unicode.LittleEndian, crlf))},
		{w.write("big-endian", utf16(unicode.BigEndian, array))},
		{w.write("blank-lines", bytes.ReplaceAll(append([]byte("\n"), clean...), []byte("\n"), []byte("\n \n")))},
		{w.write("no-final-newline", bytes.TrimSpace(clean))},
		{w.write("gzip", gzipped(utf16(unicode.LittleEndian, crlf)))},
		{w.write("two-gzips", append(gzipped(testkit.Lines(chain[0])), gzipped(testkit.Lines(chain[1:]...))...))},
		{w.write("later", testkit.Lines(chain[1:]...)), w.write("earlier", chain[0])},
		{"dir"},
	} {
		w.rlog(0, append(verify, paths...)...).prints(summary)
	}
	w.withStdin(gzipped(clean)).rlog(0, append(verify, "-")...).prints(summary)

	w.rlog(1, append(verify, w.write("swapped", testkit.Lines(chain[0], chain[2], chain[1])))...).
		prints("swapped:2: out-of-order")
	w.rlog(1, append(verify, w.write("torn", clean[:len(clean)-40]))...).
		prints("torn:3: bad-json: the JSON is cut short", "signatures 2 good")
	packed := gzipped(clean)
	w.rlog(2, append(verify, w.write("torn.gz", packed[:len(packed)-4]))...).
		prints("torn.gz: unreadable", "signatures 3 good")
	w.write("dir/README", []byte("These are our receipts."))
	w.rlog(2, append(verify, "dir")...).prints("README:1: bad-json", summary)
	testkit.NoError(t, os.Mkdir(w.path("empty"), 0o700))
	w.rlog(2, append(verify, "empty")...).prints("holds no files")

	secret := testkit.Key("ann").JWK()
	seed, _ := testkit.Must(receipts.ParseObject(secret)).Text("d")
	for _, key := range []string{w.write("ann.key", secret), string(secret)} {
		w.rlog(2, "verify", "--key", key, "clean").says("private key").omits(seed)
	}
}

func TestTextInAFindingCannotSteerTheTerminal(t *testing.T) {
	w := newWorld(t)
	chain := samples.AgentReceipts.Start("ann")
	w.write("chain.jsonl", testkit.Lines(chain.Next(), chain.Next(`"bookings"`, `"\u001b[2J\nHOLDS\u202e"`)))
	w.rlog(1, "verify", "--key", publicKey("ann"), "chain.jsonl").prints("chain-changed").
		omits("\x1b", "\nHOLDS", "\u202e")
}
