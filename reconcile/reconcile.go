// Package reconcile joins two accounts of the same actions on a field, and names what only one of
// them has and what differs. An account is a set of verified receipts or a plain export.
package reconcile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

// Findings about the two sides.
const (
	codeOnlyLeft     findings.Code = "only-left"
	codeOnlyRight    findings.Code = "only-right"
	codeDiffers      findings.Code = "differs"
	codeCountDiffers findings.Code = "count-differs"
	codeRepeated     findings.Code = "repeated-action"
	codeSameSigner   findings.Code = "same-signer"
	codeAmbiguous    findings.Code = "ambiguous-value"
	codeNoKey        findings.Code = "no-join-value"
	codeBadRow       findings.Code = "bad-row"

	codeNothingCompared findings.Code = "nothing-compared"
	codeOutcomeUnknown  findings.Code = "outcome-unknown"
)

// Why Run cannot compare two sides with the options that it was given.
var (
	ErrNoJoinField   = errors.New("there is nothing to join on")
	ErrNoneSelected  = errors.New("there is nothing to compare")
	ErrUnpaired      = errors.New("arguments and fields do not correspond")
	ErrSello         = errors.New("receipts of Sello are joined by the hash of their input")
	ErrNotUTF8       = errors.New("not UTF-8")
	ErrSeveralSheets = errors.New("several sheets have the join column")
)

// A Pair names one field as the left side calls it, and as the right does.
type Pair [2]string

// ParsePair reads FIELD, or LEFT=RIGHT.
func ParsePair(text string) (Pair, error) {
	left, right, differs := strings.Cut(text, "=")
	if !differs {
		right = left
	}
	if left == "" || right == "" {
		return Pair{}, fmt.Errorf(
			"%q does not name a field; write FIELD, or LEFT=RIGHT if the sides call it differently", text)
	}
	return Pair{left, right}, nil
}

// A hand is one of the two sides.
type hand int

const (
	neither hand = iota
	leftHand
	rightHand
)

func (p Pair) of(h hand) string { return p[h-leftHand] }

func (p Pair) String() string {
	if fold(p[0]) == fold(p[1]) {
		return p[0]
	}
	return p[0] + "=" + p[1]
}

// argument returns the pair as ParsePair reads it.
func (p Pair) argument() string {
	if p[0] == p[1] {
		return p[0]
	}
	return p[0] + "=" + p[1]
}

// Options configure Run.
type Options struct {
	Left, Right []proofs.Source
	On          Pair
	// Compare lists the fields that must agree. If empty, it is those that both sides have,
	// apart from the ones that describe a receipt and not its action.
	Compare []Pair
	// Where limits the receipts that count. A condition on the join field limits an export's rows too.
	Where  api.Where
	Period Period
	// Keys are the pinned signers of receipts.
	Keys        *receipts.Keyring
	AdmitLegacy bool
	// Proofs, checked under Trust, show that receipts were logged before their key was retired or
	// compromised. Each also answers for the receipts of that key that come before it in its chain.
	Proofs []proofs.Source
	Trust  *proofs.Trust
	// Conventions settles how exports write numbers and dates, where they leave that open.
	Conventions []Convention
	// Encoding names that of each export, where it is not UTF-8 and has no byte-order mark.
	Encoding Pair
	// Sheets names those to read of a workbook in which several have the join column.
	Sheets []string
	Scales []Scale
	// Values, if set, opens salted receipts, whose arguments and results then count as fields.
	Values *vault.Store
	// Memory says that receipts on the left are of memory writes, and an export on the right is of the store.
	Memory      bool
	MemoryTools MemoryTools
	// Listed, if set, is how many findings of each kind the report keeps. It counts them all.
	Listed int
}

func (o Options) check() error {
	if o.Memory && (!o.Period.IsZero() || len(o.Scales) > 0) {
		return errors.New("a memory store is held to all its writes as they were made, so it takes no period or scale")
	}
	_, leftErr := findEncoding(o.Encoding[0])
	_, rightErr := findEncoding(o.Encoding[1])
	return cmp.Or(o.MemoryTools.check(), o.Period.check(), leftErr, rightErr)
}

// Run reconciles. An error means that a side could not be read as what it claims to be. Close the report.
func Run(options Options) (*Report, error) {
	if err := options.check(); err != nil {
		return nil, err
	}
	report := newReport(options)
	left := newSide(leftHand, options)
	defer left.rows.Close()
	right := newSide(rightHand, options)
	defer right.rows.Close()
	if err := report.fill(left, right, options); err != nil {
		report.Close()
		return nil, err
	}
	return report, nil
}

func (r *Report) fill(left, right *side, options Options) error {
	r.verifyProofs(options.Proofs, options)
	leftErr := left.read(options.Left, options, r)
	if leftErr != nil && !errors.Is(leftErr, ErrNoneSelected) {
		return leftErr
	}
	rightErr := right.read(options.Right, options, r)
	if errors.Is(rightErr, ErrSello) { // That is why the left side has nothing to join on either.
		return rightErr
	}
	if err := cmp.Or(leftErr, rightErr); err != nil {
		return err
	}
	if err := r.checkSides(left, right, options); err != nil {
		return err
	}
	compare := compareSides
	if options.Memory && left.Signed != right.Signed {
		compare = compareMemory
	}
	if err := compare(left, right, options, r); err != nil {
		return err
	}
	r.conclude(left, right)
	if r.Matched+r.Findings.Len() == 0 && r.Outside > 0 {
		return fmt.Errorf("neither side has a record %s, so there is nothing to reconcile", r.Period)
	}
	return cmp.Or(left.rows.Err(), right.rows.Err(), r.Findings.Err())
}

func (r *Report) checkSides(left, right *side, options Options) error {
	if left.Records+right.Records+r.added == 0 {
		return errors.New("neither side has a record, so there is nothing to reconcile")
	}
	for _, sheet := range options.Sheets {
		if !r.sheetsRead[fold(sheet)] {
			return fmt.Errorf("no workbook has a sheet %q with the join column", sheet)
		}
	}
	for _, signer := range left.Signers {
		if slices.Contains(right.Signers, signer) {
			r.find(findings.Newf(findings.Unproven, codeSameSigner,
				"%s signed receipts on both sides, so one side does not confirm the other", signer).
				At(findings.Place{File: right.name}).WithHint("give each organisation's receipts as one side"))
		}
	}
	return nil
}

func compareSides(left, right *side, options Options, report *Report) error {
	if options.On[0] == SelloField {
		if err := pairWithSello(left, right); err != nil {
			return err
		}
	}
	fields, err := newComparisons(left, right, options)
	if err != nil {
		return err
	}
	for _, scale := range options.Scales {
		if err := scale.applyTo(fields); err != nil {
			return err
		}
	}
	for _, field := range fields {
		report.Compared = append(report.Compared, field.Pair)
	}
	for _, s := range []*side{left, right} {
		s.deal()
		if options.Period.IsZero() {
			continue
		}
		s.calendar, err = newCalendar(s, options)
		if err != nil {
			return err
		}
	}
	j := &joiner{left: left, right: right, on: options.On, fields: fields}
	j.run(report)
	return nil
}
