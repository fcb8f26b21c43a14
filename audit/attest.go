package audit

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"hash"
	"io"
	"reflect"
	"slices"
	"time"

	"rlog/proofs"
	"rlog/receipts/findings"
)

// This file makes an audit's record, and repeats an audit by one.

// digestSources makes each source add its SHA-256 to the audit's inputs, once it is read.
func (a *auditRun) digestSources(sources []proofs.Source) []proofs.Source {
	for i, source := range sources {
		sources[i].Open = func() (io.ReadCloser, error) {
			file, err := source.Open()
			if err != nil {
				return nil, err
			}
			return &digestedFile{file, sha256.New(), &a.inputs}, nil
		}
	}
	return sources
}

type digestedFile struct {
	io.ReadCloser
	sum  hash.Hash
	into *[]proofs.Hash
}

func (f *digestedFile) Read(p []byte) (int, error) {
	n, err := f.ReadCloser.Read(p)
	f.sum.Write(p[:n])
	return n, err
}

func (f *digestedFile) Close() error {
	*f.into = append(*f.into, proofs.Hash(f.sum.Sum(nil)))
	return f.ReadCloser.Close()
}

// record returns what the auditor would sign of the finished report.
func (a *auditRun) record() (*proofs.AuditRecord, error) {
	r := a.report
	trust, err := a.Trust.Fingerprint()
	record := &proofs.AuditRecord{
		Verdict:  r.Verdict,
		Time:     r.Time,
		AsOf:     r.AsOf,
		From:     r.From,
		To:       r.To,
		Earlier:  r.Earlier,
		Trust:    trust,
		Inputs:   a.inputs,
		Terms:    a.terms(),
		Findings: sumFindings(r.Findings),
		Accepted: sumFindings(r.Accepted),
	}
	for _, l := range a.logs {
		if l.Head != nil {
			record.Heads = append(record.Heads, l.Head.Note)
		}
	}
	for _, member := range r.Members {
		record.Members = append(record.Members, member.recorded())
	}
	return record, err
}

func (a *auditRun) terms() proofs.AuditTerms {
	terms := proofs.AuditTerms{
		MaxAgeSeconds:   int64(a.MaxAge / time.Second),
		MaxDelaySeconds: int64(a.maxDelay / time.Second),
		AcceptBefore:    a.options.AcceptBefore,
		AcceptErasures:  a.AcceptErasures,
		AdmitLegacy:     a.AdmitLegacy,
		PolicyVersion:   a.options.PolicyVersion,
		Kept:            a.readsKept,
	}
	for _, policy := range a.options.ToolPolicies {
		terms.ToolPolicies = append(terms.ToolPolicies, policy.Digest())
	}
	// One that excused nothing here may be about a member that this record is not for.
	for _, acceptance := range a.Accept {
		if slices.ContainsFunc(a.report.Accepted, func(f *Finding) bool { return a.isExcusedBy(f, acceptance) }) {
			terms.Accept = append(terms.Accept, acceptance.String())
		}
	}
	return terms
}

func (a *auditRun) isExcusedBy(f *Finding, acceptance Acceptance) bool {
	if f.Reason != acceptance.Reason {
		return false
	}
	if acceptance.isByID() {
		return len(a.excuses.places[acceptance.IDs.First]) > 0
	}
	overlaps := func(r Range) bool { return r.First <= acceptance.Last && acceptance.First <= r.Last }
	return (acceptance.Origin == "" || acceptance.Origin == f.Log) && slices.ContainsFunc(f.Indexes, overlaps)
}

func (m *MemberReport) recorded() proofs.AuditedMember {
	number := func(c Count) *int {
		if !c.Known() {
			return nil
		}
		return new(int(c))
	}
	member := proofs.AuditedMember{
		Name:        m.Name,
		Verdict:     m.Verdict,
		Logged:      number(m.Logged),
		Shown:       number(m.Shown),
		Erased:      number(m.Erased),
		NotShown:    number(m.NotShown),
		NeverLogged: number(m.NeverLogged),
	}
	if m.Sample != nil {
		member.Drawn = m.Sample.Drawn
		member.Opened = m.Sample.Opened
	}
	return member
}

// sumFindings leaves out places and messages, which can quote a receipt.
func sumFindings(found []*Finding) []proofs.FindingSum {
	var sums []proofs.FindingSum
	for _, kind := range findings.ByKind(found) {
		sum := proofs.FindingSum{Member: kind.Member, Code: kind.Code, Verdict: kind.Verdict}
		for _, finding := range kind.Found {
			sum.Count += max(finding.Count, 1)
		}
		sums = append(sums, sum)
	}
	slices.SortStableFunc(sums, func(a, b proofs.FindingSum) int {
		return cmp.Or(cmp.Compare(a.Member, b.Member), cmp.Compare(a.Code, b.Code), cmp.Compare(a.Verdict, b.Verdict))
	})
	return sums
}

// asRecorded returns the options with the period, members, time and terms of the audit that they repeat.
func (o Options) asRecorded() (Options, error) {
	record := o.Repeat
	if o.State != "" {
		return o, errors.New("an audit is repeated from the receipts, and not from a state")
	}
	o.From = record.From
	o.To = record.To
	o.Now = record.Time
	o.MaxAge = time.Duration(record.Terms.MaxAgeSeconds) * time.Second
	o.MaxDelay = time.Duration(record.Terms.MaxDelaySeconds) * time.Second
	o.AcceptBefore = record.Terms.AcceptBefore
	o.AcceptErasures = record.Terms.AcceptErasures
	o.AdmitLegacy = record.Terms.AdmitLegacy
	o.PolicyVersion = record.Terms.PolicyVersion
	o.Kept = record.Terms.Kept
	o.Members = nil
	for _, member := range record.Members {
		o.Members = append(o.Members, member.Name)
	}
	o.Accept = nil
	for _, text := range record.Terms.Accept {
		acceptance, err := ParseAcceptance(text)
		if err != nil {
			return o, err
		}
		o.Accept = append(o.Accept, acceptance)
	}
	return o, nil
}

// recordedHead returns the head of the audit that is repeated, and the log's newest tree, which has its entries.
func (e *examination) recordedHead(ctx context.Context, l *auditedLog) (proofs.Head, proofs.Checkpoint, error) {
	head, err := e.Trust.OpenHead([]byte(e.repeats.Head(l.Origin)))
	if err != nil {
		return head, proofs.Checkpoint{}, err
	}
	newest, err := l.signed(ctx)
	if err == nil && newest.Size < head.Size {
		err = findings.Newf(findings.Unproven, codeHeadWithheld,
			"it has %d entries, and the recorded audit went up to %d", newest.Size, head.Size).
			WithHint("give an export that was made after that audit")
	}
	return head, newest, err
}

// compareWithRecord says whether the repeated audit has come to the recorded result.
func (a *auditRun) compareWithRecord(repeated *proofs.AuditRecord) {
	record := a.repeats
	if repeated.Trust != record.Trust {
		a.report.notChecked("the recorded audit's own trust, whose fingerprint is %s: this one has another",
			record.Trust)
	}
	if len(record.Terms.ToolPolicies) > 0 && len(a.options.ToolPolicies) == 0 {
		a.report.notChecked("the recorded audit's check of tool policies: give --policy and the values to repeat it")
	}
	sameCounts := slices.EqualFunc(repeated.Members, record.Members, func(x, y proofs.AuditedMember) bool {
		if x.Drawn == 0 && y.Drawn > 0 {
			a.report.notChecked("the recorded audit's sample: give --sample and the openings to repeat it")
			x.Drawn = y.Drawn
			x.Opened = y.Opened
		}
		return reflect.DeepEqual(x, y)
	})
	sameFindings := slices.Equal(repeated.Findings, record.Findings) && slices.Equal(repeated.Accepted, record.Accepted)
	if !sameCounts || !sameFindings || repeated.Verdict != record.Verdict || !repeated.AsOf.Equal(record.AsOf) {
		finding := findingf(findings.Unproven, codeRecordDiffers,
			"the result is not that of the record, whose verdict is %q", record.Verdict)
		a.report.find(finding.withHint("rlog verify lists what the record says; " +
			"other receipts, or a trust that knows more, can explain a difference"))
		a.report.Proved = nil
		return
	}
	a.report.SameAsRecord = true
}
