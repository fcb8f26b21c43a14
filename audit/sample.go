package audit

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"math"
	mathrand "math/rand/v2"
	"slices"

	"rlog/audit/internal/facts"
	"rlog/internal/textfile"
	"rlog/internal/words"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// MaxSample is how many calls can be drawn for a member.
const MaxSample = 10_000

const sampleFormat = "rlog/sample/v1"

// A Sample is the calls that an auditor has drawn, for the members to open. It holds nothing of their content.
type Sample struct {
	Format string `json:"format"`
	// Seed and Heads give the same draw again.
	Seed    string                   `json:"seed"`
	Heads   map[string]proofs.Tree   `json:"heads"`
	Members map[string]*MemberSample `json:"members"`
}

// A MemberSample is the draw among one member's calls.
type MemberSample struct {
	// Calls counts those that could be drawn. Erased ones could not, nor Unsalted ones, which have no values to open.
	Calls    int         `json:"calls"`
	Erased   int         `json:"erased"`
	Unsalted int         `json:"unsalted"`
	Drawn    []DrawnCall `json:"drawn"`
}

// A DrawnCall is an entry whose receipt is to be opened.
type DrawnCall struct {
	Log   string      `json:"log"`
	Index uint64      `json:"index"`
	Leaf  proofs.Hash `json:"leaf_hash"`
}

// A SampleResult says how many of a member's calls were drawn, and opened.
type SampleResult struct {
	Calls  int `json:"calls"`
	Drawn  int `json:"drawn"`
	Opened int `json:"opened"`
}

// File returns the content of the sample's file.
func (s *Sample) File() ([]byte, error) { return textfile.MarshalIndented(s) }

// ParseSample reads what File returns.
func ParseSample(text []byte) (*Sample, error) {
	sample := new(Sample)
	if err := textfile.UnmarshalFormat(receipts.DecodeBytes(text), sampleFormat, sample); err != nil {
		return nil, fmt.Errorf("not a sample that rlog audit --draw wrote: %w", err)
	}
	for name, member := range sample.Members {
		if member == nil || len(member.Drawn) > min(member.Calls, MaxSample) {
			return nil, fmt.Errorf("the sample of %q does not fit the number of its calls", name)
		}
	}
	return sample, nil
}

// IsSample reports whether a file that starts like this is a sample.
func IsSample(start []byte) bool { return bytes.Contains(start, []byte(`"`+sampleFormat+`"`)) }

// leaves returns the leaf hashes of all the calls drawn.
func (s *Sample) leaves() map[proofs.Hash]bool {
	leaves := map[proofs.Hash]bool{}
	for _, member := range s.Members {
		for _, drawn := range member.Drawn {
			leaves[drawn.Leaf] = true
		}
	}
	return leaves
}

// draw picks each member's sample. The seed is picked now, when the heads are fixed.
func (a *auditRun) draw() {
	if a.options.Draw == 0 || !a.entriesRead() {
		return
	}
	sample := &Sample{
		Format:  sampleFormat,
		Seed:    cmp.Or(a.options.Seed, rand.Text()),
		Heads:   map[string]proofs.Tree{},
		Members: map[string]*MemberSample{},
	}
	for _, l := range a.logs {
		sample.Heads[l.Origin] = l.Head.Tree
	}
	for _, member := range a.Members {
		sample.Members[member] = a.drawFor(member, sample.Seed)
	}
	a.report.Sample = sample
}

func (a *auditRun) drawFor(member, seed string) *MemberSample {
	material := fmt.Appendf(nil, "%s\n%q\n%q\n", sampleFormat, seed, member)
	for _, l := range a.logs {
		material = binary.BigEndian.AppendUint64(append(material, l.Head.Root[:]...), l.Head.Size)
	}
	random := mathrand.New(mathrand.NewChaCha8(sha256.Sum256(material)))
	intents := a.calls.intentsToDraw()
	sample := new(MemberSample)
	for _, l := range a.logs {
		for entry := range a.entriesOfMember(l, member, outsidePeriod) {
			if a.canBeDrawn(entry, intents, sample) {
				sample.offer(DrawnCall{l.Origin, entry.Index, entry.Hash}, a.options.Draw, random)
			}
		}
	}
	slices.SortFunc(sample.Drawn, func(x, y DrawnCall) int {
		return cmp.Or(cmp.Compare(x.Log, y.Log), cmp.Compare(x.Index, y.Index))
	})
	return sample
}

// intentsToDraw returns the leaves of the intents that hold all the values there are of their calls.
func (c *callFacts) intentsToDraw() map[proofs.Hash]bool {
	leaves := map[proofs.Hash]bool{}
	for _, open := range c.Calls {
		if open.isDrawnByIntent() {
			leaves[open.SaltedIntent] = true
		}
	}
	return leaves
}

// canBeDrawn counts the calls that cannot. An entry that is not shown can, so that hiding it does not help.
func (a *auditRun) canBeDrawn(e loggedAt, intents map[proofs.Hash]bool, sample *MemberSample) bool {
	switch {
	case !a.countsHere(e), e.Has(facts.Intent) && e.Has(facts.Salted) && !intents[e.Hash]:
	case a.valuesAreErased(e), e.isErased() && !e.Shown():
		sample.Erased++
	case !e.Shown(), e.Has(facts.Salted):
		return true
	case e.Has(facts.Foreign | facts.Decides):
		sample.Unsalted++
	}
	return false
}

// offer keeps each of the calls offered with the same chance.
func (s *MemberSample) offer(drawn DrawnCall, size int, random *mathrand.Rand) {
	s.Calls++
	if len(s.Drawn) < size {
		s.Drawn = append(s.Drawn, drawn)
	} else if place := random.IntN(s.Calls); place < size {
		s.Drawn[place] = drawn
	}
}

// checkOpening notes whether a receipt that was drawn is opened whole.
func (a *auditRun) checkOpening(result *receipts.Result, leaf proofs.Hash) {
	if !a.closed[leaf] {
		return
	}
	opened, err := a.values.Opened(result)
	if err != nil {
		at := shownAt{Place: result.Place, Member: result.Member(), Leaf: leaf}
		a.badValues[leaf] = callFault{at, findings.From(err)}
	} else if opened != nil && len(opened.Hidden) == 0 && !opened.Unlisted {
		delete(a.closed, leaf)
	}
}

var sampleClosed = findings.Newf(findings.Unproven, codeSampleClosed,
	"drawn for the sample, and not opened whole").
	WithHint("the member opens it with rlog reveal --sample; give that file with --values")

// judgeSample reports the calls that were drawn and stay closed, and says what the others show.
func (a *auditRun) judgeSample(ctx context.Context) {
	sample := a.options.Sample
	if sample == nil {
		return
	}
	if !a.drawnFromThese(ctx, sample) {
		finding := findingf(findings.Unproven, codeSampleClosed, "the sample was drawn from another log or history")
		a.report.find(finding.withHint("draw a new one with --draw"))
		return
	}
	for _, member := range a.report.Members {
		drawn := cmp.Or(sample.Members[member.Name], new(MemberSample))
		member.Sample = &SampleResult{Calls: drawn.Calls, Drawn: len(drawn.Drawn)}
		a.judgeDrawn(member, drawn)
		a.stateSample(member, drawn)
	}
	if !slices.ContainsFunc(a.report.Members, func(m *MemberReport) bool { return m.Sample.Drawn > 0 }) {
		finding := findingf(findings.Unproven, codeSampleClosed, "the sample holds no call of these members")
		a.report.find(finding.withHint("only calls with salted values can be drawn; check --member, --from and --to"))
	}
	a.report.notChecked("the values of the calls that were not drawn, and whether any opened value is true")
}

func (a *auditRun) drawnFromThese(ctx context.Context, sample *Sample) bool {
	found := 0
	for _, l := range a.logs {
		tree, named := sample.Heads[l.Origin]
		if !named || l.reader == nil {
			continue
		}
		if prefix, err := l.reader.Prefix(ctx, tree.Size); err == nil && prefix == tree {
			found++
		}
	}
	return found == len(sample.Heads)
}

func (a *auditRun) judgeDrawn(member *MemberReport, sample *MemberSample) {
	closed := map[*auditedLog]*runs{}
	for _, l := range a.logs {
		closed[l] = new(a.newRuns(l, member.Name))
	}
	for _, drawn := range sample.Drawn {
		entries := a.entriesOf(drawn.Leaf)
		damage, damaged := a.badValues[drawn.Leaf]
		switch {
		case len(entries) == 0 || entries[0].key.Member != member.Name:
			finding := findingf(findings.Unproven, codeSampleClosed,
				"the sample names an entry that is not the member's")
			finding.Member = member.Name
			a.report.find(finding.withHint("use the auditor's own copy of the sample"))
		case !a.closed[drawn.Leaf]:
			member.Sample.Opened++
		case damaged:
			finding := &Finding{Finding: *damage.Finding, Count: 1}
			finding.Place = damage.At.Place
			a.locateInLog(finding, entries[0])
		default:
			closed[entries[0].log].add(entries[0].Index, findings.Place{}, sampleClosed)
		}
	}
	for _, l := range a.logs {
		closed[l].flush()
	}
}

func (a *auditRun) stateSample(member *MemberReport, sample *MemberSample) {
	result := member.Sample
	switch {
	case result.Opened == 0 || result.Opened < result.Drawn:
	case result.Drawn == result.Calls:
		a.report.Proved = append(a.report.Proved, fmt.Sprintf(
			"%s opened all of its %s, each with the values that it signed",
			member.Name, words.Count(result.Calls, "salted call")))
	default:
		a.report.Proved = append(a.report.Proved, fmt.Sprintf(
			"%s opened %s drawn at random from %s, each with the values that it signed; "+
				"a fault in %s or more of those calls would be in such a sample at least 95 times in 100",
			member.Name, words.Count(result.Drawn, "call"), words.Number(result.Calls), surelyMet(result.Drawn)))
	}
	if sample.Erased > 0 {
		a.report.notChecked("%s of %s whose erasure was logged before the draw, so that none could be drawn",
			words.Count(sample.Erased, "receipt"), member.Name)
	}
	if sample.Unsalted > 0 {
		a.report.notChecked("%s of %s with no salted values to open, so that none could be drawn",
			words.Count(sample.Unsalted, "call"), member.Name)
	}
}

// surelyMet returns the smallest share that a sample of some size misses at most 5 times in 100, rounded up.
func surelyMet(size int) string {
	share := 1 - math.Pow(0.05, 1/float64(size))
	return fmt.Sprintf("%.1f%%", math.Ceil(1000*share)/10)
}
