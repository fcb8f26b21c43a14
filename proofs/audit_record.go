package proofs

import (
	"fmt"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/internal/textfile"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
)

const (
	auditRecordFormatPrefix = "rlog/audit-record/"
	auditRecordFormat       = auditRecordFormatPrefix + "v1"
)

// Findings about an audit's record.
const (
	CodeBadRecord       findings.Code = "bad-audit-record"
	CodeUnknownAuditor  findings.Code = "unknown-auditor"
	CodeRecordedVerdict findings.Code = "recorded-verdict"
)

// An AuditRecord is an auditor's word on one audit. It holds nothing of any receipt's content.
type AuditRecord struct {
	Verdict findings.Verdict `json:"verdict"`
	// Time is when the audit ran. Its verdict says nothing of what was witnessed after AsOf.
	Time time.Time `json:"time"`
	AsOf time.Time `json:"as_of,omitzero"`
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to,omitzero"`
	// Earlier, if set, is when the audit ran on whose state this one was built.
	Earlier time.Time `json:"earlier,omitzero"`
	// Heads has the closing head of each log that could be read.
	Heads []string `json:"heads"`
	// Trust is the fingerprint of the auditor's trust, and Inputs has the SHA-256 of each file shown.
	Trust    string          `json:"trust"`
	Inputs   []Hash          `json:"inputs"`
	Terms    AuditTerms      `json:"terms"`
	Members  []AuditedMember `json:"members"`
	Findings []FindingSum    `json:"findings"`
	Accepted []FindingSum    `json:"accepted"`
}

// AuditTerms are the limits and acceptances under which an audit ran.
type AuditTerms struct {
	MaxAgeSeconds   int64     `json:"max_age_seconds"`
	MaxDelaySeconds int64     `json:"max_delay_seconds"`
	Accept          []string  `json:"accept,omitempty"`
	AcceptBefore    time.Time `json:"accept_before,omitzero"`
	AcceptErasures  bool      `json:"accept_erasures,omitzero"`
	AdmitLegacy     bool      `json:"legacy,omitzero"`
	// Kept says that the receipts which the logs keep were read.
	Kept          bool   `json:"kept,omitzero"`
	PolicyVersion string `json:"policy_version,omitzero"`
	ToolPolicies  []Hash `json:"tool_policies,omitempty"`
}

// An AuditedMember is one organisation's result. A count is nil if it is unknown.
type AuditedMember struct {
	Name        string           `json:"name"`
	Verdict     findings.Verdict `json:"verdict"`
	Logged      *int             `json:"logged"`
	Shown       *int             `json:"shown"`
	Erased      *int             `json:"erased"`
	NotShown    *int             `json:"not_shown"`
	NeverLogged *int             `json:"never_logged"`
	// Drawn and Opened count the calls of its sample.
	Drawn  int `json:"drawn,omitzero"`
	Opened int `json:"opened,omitzero"`
}

// A FindingSum counts the receipts or entries that have one kind of finding.
type FindingSum struct {
	Member  string           `json:"member,omitzero"`
	Code    findings.Code    `json:"code"`
	Verdict findings.Verdict `json:"verdict"`
	Count   int              `json:"count"`
}

// Head returns the closing head of a log, unverified, or "" if the record has none.
func (r *AuditRecord) Head(origin string) string { return headOf(r.Heads, origin) }

// The file holds a receipt, so a record needs no signing rule of its own, and can be logged like any other.
type auditRecordFile struct {
	Format  string         `json:"format"`
	Receipt jsontext.Value `json:"receipt"`
}

// Sign returns the content of the record's file.
func (r *AuditRecord) Sign(key *receipts.PrivateKey) ([]byte, error) {
	body, err := json.Marshal(r)
	if err != nil {
		return nil, err
	}
	receipt, err := receipts.NewSigner(key).Sign(rawjson.Object{}.
		With("agent_id", rawjson.Quote("auditor")).
		With("policy_id", rawjson.Quote(auditRecordFormat)).
		With("tool_name", rawjson.Quote("rlog.audit")).
		With("tool_args", jsontext.Value("{}")).
		With("result", rawjson.Quote(string(r.Verdict))).
		With("record", body))
	if err != nil {
		return nil, err
	}
	return textfile.MarshalIndented(auditRecordFile{auditRecordFormat, receipt})
}

// A RecordedAudit is a record that a pinned auditor has signed.
type RecordedAudit struct {
	findings.Place
	Auditor     string `json:"auditor"`
	AuditRecord `json:"record"`
}

// OpenAuditRecord verifies a record's file under the pinned auditors' keys. Its errors are of type *findings.Finding.
func (v Verifier) OpenAuditRecord(text []byte) (*RecordedAudit, error) {
	var file auditRecordFile
	if err := textfile.UnmarshalFormat(receipts.DecodeBytes(text), auditRecordFormat, &file); err != nil {
		return nil, findings.Newf(findings.CannotRun, CodeBadRecord, "not a whole audit record: %v", err)
	}
	receipt, err := receipts.Checker{AdmitOwnKey: true}.CheckOne(file.Receipt)
	if err != nil {
		return nil, err
	}
	audit := &RecordedAudit{Auditor: v.auditorOf(receipt.Key.Public)}
	if audit.Auditor == "" {
		return nil, unprovenf(CodeUnknownAuditor,
			"the record is signed by the key %s, which is no pinned auditor's: anyone could have written it",
			receipt.Key.Public).WithHint("get the auditor's key by another channel, and give it with --key; " +
			"rlog trust --auditor pins it for good")
	}
	if err := audit.read(receipt); err != nil {
		return nil, failf(CodeBadRecord, "the auditor has signed this, but not as an audit record: %v", err)
	}
	return audit, nil
}

// auditorOf returns the name under which a key is pinned as an auditor's, or "".
func (v Verifier) auditorOf(key receipts.PublicKey) string {
	if v.Trust != nil {
		for name, keys := range v.Trust.Auditors {
			if slices.Contains(keys, key) {
				return name
			}
		}
	}
	if slices.Contains(v.Auditors, key) {
		return key.String()
	}
	return ""
}

func (r *AuditRecord) read(receipt *receipts.Receipt) error {
	if !receipt.Signed.Is("policy_id", auditRecordFormat) {
		return fmt.Errorf("its policy_id is not %s", auditRecordFormat)
	}
	if err := json.Unmarshal(receipt.Signed.Get("record"), r, json.RejectUnknownMembers(true)); err != nil {
		return err
	}
	verdicts := []findings.Verdict{receipts.Holds, findings.Unproven, findings.CannotRun, findings.Fails}
	if !slices.Contains(verdicts, r.Verdict) {
		return fmt.Errorf("%s is no verdict", findings.Clip(r.Verdict))
	}
	return nil
}

// auditRecord never ends better than the audit did.
func (v *verification) auditRecord(document Document) error {
	audit, err := v.OpenAuditRecord(document.Text)
	if err != nil {
		return err
	}
	audit.Place = document.Place
	if err := v.checkClosingHeads(audit.Heads); err != nil {
		return err
	}
	v.report.Audits = append(v.report.Audits, *audit)
	v.report.notChecked("the audit itself: its result is the auditor's word (rlog audit --repeat checks it)")
	if audit.Verdict == receipts.Holds {
		return nil
	}
	return findings.Newf(audit.Verdict, CodeRecordedVerdict,
		"the record is genuine, and says that the audit's verdict was %q", audit.Verdict)
}

// checkClosingHeads takes a past policy's heads too: a record is about the time of its audit.
func (v *verification) checkClosingHeads(heads []string) error {
	if v.Trust == nil {
		v.report.notChecked("that the record's heads are a log's, and witnessed: no trust was given")
		return nil
	}
	for _, signed := range heads {
		head, err := v.Trust.OpenAnyHead([]byte(signed))
		if err != nil {
			return err
		}
		if !head.Current() {
			v.report.notChecked(
				"the record's head by today's witnesses: it rests on the past policy " + head.Past.Name(),
			)
		}
	}
	return nil
}
