package proofs

import (
	"fmt"
	"slices"
	"time"

	"rlog/receipts"
	"rlog/receipts/findings"
)

// A Completeness is a member's signed and logged promise that a proof holds all of a booking's receipts.
// Only an audit can tell whether the promise is true.
type Completeness struct {
	findings.Place
	Member   string `json:"member"`
	Booking  `json:",embed"`
	Receipts int `json:"receipts"`
	// AsOf is the earliest time at which one of the statement's heads was fresh. PastPolicy says that it rests
	// on former witnesses.
	AsOf       time.Time `json:"as_of,omitzero"`
	PastPolicy bool      `json:"past_policy,omitzero"`
}

// proofContent is what one proof file holds, apart from grants.
type proofContent struct {
	place findings.Place
	// elements counts all but the statements. present holds the commitments of the well-signed ones.
	elements int
	present  map[Hash]bool
	// unchecked says that some could not be told good or bad.
	unchecked         bool
	proven            []loggedReceipt
	statements        []loggedStatement
	tooManyStatements bool
}

type loggedReceipt struct {
	*receipts.Receipt
	place  findings.Place
	origin string
	index  uint64
}

type loggedStatement struct {
	*Statement
	commitment Hash
	place      findings.Place
	origin     string
	index      uint64
}

// maxStatements bounds the distinct statements of one proof file, since each is compared with every receipt.
const maxStatements = 16

func (v *verification) takeStatement(result *receipts.Result, entry FileEntry, content *proofContent) {
	logged, err := verifyReceipt(v.heads, result.Receipt, *entry.Proof, entry.Earlier)
	var statement *Statement
	if err == nil {
		statement, err = ParseStatement(result.Receipt)
	}
	if err != nil {
		v.report.Add(findings.From(err).At(result.Place))
		return
	}
	v.noteHead(logged.Head)
	commitment := result.Receipt.Commitment
	switch {
	case slices.ContainsFunc(content.statements, func(s loggedStatement) bool { return s.commitment == commitment }):
	case len(content.statements) < maxStatements:
		content.statements = append(content.statements,
			loggedStatement{statement, commitment, result.Place, logged.Head.Origin, logged.Index})
	case !content.tooManyStatements:
		content.tooManyStatements = true
		v.report.Add(findings.Newf(findings.CannotRun, findings.CodeTooLarge,
			"a proof holds at most %d statements", maxStatements).At(result.Place).
			WithHint("ask for the file that rlog prove --complete writes, which has one"))
	}
}

// judgeStatements holds a proof file to its statements, whether or not one was asked for.
func (v *verification) judgeStatements(content proofContent) {
	v.proofFiles++
	answered := false
	for _, statement := range content.statements {
		complete := Completeness{
			Place:    statement.place,
			Member:   statement.Member,
			Booking:  statement.Booking,
			Receipts: len(statement.Commitments),
		}
		sizes := v.openStatementHeads(statement, &complete)
		v.report.Add(statement.compare(content, sizes)...)
		if !v.coversAllLogs(statement) {
			continue
		}
		v.report.Complete = append(v.report.Complete, complete)
		answered = answered || v.Complete == nil || *v.Complete == Booking{} || *v.Complete == statement.Booking
	}
	if answered {
		v.covered += len(content.proven)
	} else {
		v.report.notChecked(notAll)
	}
}

const notAll = "that these are all of the booking's receipts, and their links to receipts that the proof leaves out"

// coversAllLogs reports whether a statement has a head of each of its member's logs. An older one may not, and
// then costs a proof nothing but the promise.
func (v *verification) coversAllLogs(statement loggedStatement) bool {
	for _, origin := range append(v.Trust.LogsOf(statement.Member), statement.origin) {
		if statement.Head(origin) == "" {
			v.report.notChecked(
				fmt.Sprintf("the statement of %s, which does not cover its log %s", statement.Member, origin),
			)
			return false
		}
	}
	return true
}

// openStatementHeads dates a statement, and returns the size of each of its heads that could be opened.
func (v *verification) openStatementHeads(statement loggedStatement, complete *Completeness) map[string]uint64 {
	find := func(finding *findings.Finding) { v.report.Add(finding.At(statement.place)) }
	sizes := map[string]uint64{}
	for _, signed := range statement.Heads {
		head, finding := v.openStatementHead(signed)
		if finding != nil {
			find(finding)
			continue
		}
		sizes[head.Origin] = head.Size
		if v.Trust.NeedsFreshness(head) && (complete.AsOf.IsZero() || head.FreshAsOf.Before(complete.AsOf)) {
			complete.AsOf = head.FreshAsOf
		}
		complete.PastPolicy = complete.PastPolicy || head.PastPolicy
		v.noteHead(head)
	}
	if sizes[statement.origin] > statement.index {
		find(failf(CodeFalseStatement, "%s speaks of a head that came after its statement", statement.Member))
	}
	if len(sizes) == len(statement.Heads) && complete.AsOf.Before(v.NotBefore) {
		find(unprovenf(CodeOldStatement, "the statement is as of %s, which is before %s",
			complete.AsOf.UTC().Format(time.RFC3339), v.NotBefore.UTC().Format(time.RFC3339)).
			WithHint("ask " + statement.Member + " for a new proof"))
	}
	return sizes
}

// openStatementHead also takes a head of a past policy, since it only dates the statement.
func (v *verification) openStatementHead(signed string) (Head, *findings.Finding) {
	origin := ClaimedOrigin(signed)
	if !v.Trust.PolicyOf(origin).lists(origin) {
		return Head{}, unprovenf(CodeUnknownLog, "the statement covers the log %s too, which is not pinned",
			findings.Clip(origin)).WithHint("pin that log with rlog trust --update")
	}
	opened, err := v.heads.open([]byte(signed))
	if err != nil {
		return Head{}, findings.From(err)
	}
	if opened.refusal != nil && (opened.Past == nil || opened.Past.NotAfter.IsZero()) {
		return Head{}, unprovenf(CodeNotWitnessed, "no trusted witnesses date the statement's head of %q", origin).
			WithHint("ask for a new proof")
	}
	return opened.Head, nil
}

// compare checks that a proof file holds exactly the statement's receipts, and that they bear it out.
func (s loggedStatement) compare(content proofContent, sizes map[string]uint64) (found []*findings.Finding) {
	missing := 0
	for _, commitment := range slices.Concat(s.Commitments, s.Attached) {
		if !content.present[commitment] {
			missing++
		}
	}
	if missing > 0 {
		finding := failf(CodeIncomplete, "the proof lacks %d of the receipts that %s lists for %s",
			missing, s.Member, findings.Clip(s.Booking.String())).WithHint("ask for the whole proof")
		if content.unchecked {
			finding.Verdict = findings.Unproven
		}
		found = append(found, finding.At(s.place))
	}
	// Unless all are at hand, the one that ties a call to the booking may be among the others.
	whole := missing == 0 && len(content.proven) == content.elements && len(sizes) == len(s.Heads)
	belongs := s.belonging(content.proven, sizes)
	var omitted, strangers, further []loggedReceipt
	seen := map[Hash]bool{}
	for _, receipt := range content.proven {
		listed := s.lists(receipt.Commitment)
		switch {
		case seen[receipt.Commitment]:
		case belongs[receipt.Commitment] && !listed:
			omitted = append(omitted, receipt)
		case listed && !belongs[receipt.Commitment] && whole:
			strangers = append(strangers, receipt)
		case !listed && !s.attaches(receipt.Commitment):
			further = append(further, receipt)
		}
		seen[receipt.Commitment] = true
	}
	if len(omitted) > 0 {
		found = append(found, failf(CodeFalseStatement, "%s leaves out %d of the booking's receipts, %s",
			s.Member, len(omitted), firstOf(omitted)).At(s.place))
	}
	if len(strangers) > 0 {
		found = append(found, failf(CodeFalseStatement, "%d of the receipts that %s lists are not the booking's, %s",
			len(strangers), s.Member, firstOf(strangers)).At(s.place))
	}
	if len(further) > 0 {
		found = append(found, unprovenf(CodeIncomplete, "the statement does not list %d of the proof's receipts, %s",
			len(further), firstOf(further)).At(s.place).WithHint("verify those on their own, or ask for a new proof"))
	}
	return found
}

func firstOf(some []loggedReceipt) string {
	return fmt.Sprint("the first at item ", some[0].place.Item)
}

// belonging returns the commitments of those receipts that a true statement would list.
func (s loggedStatement) belonging(proven []loggedReceipt, sizes map[string]uint64) map[Hash]bool {
	var covered []*receipts.Receipt
	for _, receipt := range proven {
		if receipt.Key.Member == s.Member && receipt.index < sizes[receipt.origin] {
			covered = append(covered, receipt.Receipt)
		}
	}
	belongs := map[Hash]bool{}
	for _, receipt := range s.Select(covered) {
		belongs[receipt.Commitment] = true
	}
	return belongs
}

// finishStatements requires a statement if that was asked for, and keeps the report from calling
// anything complete that does not hold.
func (v *verification) finishStatements() {
	uncovered := v.covered == 0 || v.covered < len(v.report.Proven) || v.added > 0
	if v.Complete != nil && uncovered {
		v.report.Add(v.noStatement())
	}
	if v.report.Verdict != receipts.Holds {
		v.report.Complete = nil
	}
	switch {
	case len(v.report.Complete) > 0:
		v.report.notChecked("that the statement is true: only an audit compares it with all that its signer logged")
		v.report.notChecked("receipts that spell the booking otherwise, or do not have it in the clear")
	case v.proofFiles > 0:
		v.report.notChecked(notAll)
	}
}

func (v *verification) noStatement() *findings.Finding {
	what := "of one booking's receipts"
	if *v.Complete != (Booking{}) {
		what = "the receipts with " + findings.Clip(v.Complete.String())
	}
	return unprovenf(CodeNoStatement, "no statement shows that these are all %s, and no others", what).
		WithHint("ask for the file that rlog prove --complete writes, and give only that")
}
