package audit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rlog/internal/textfile"

	"rlog/api"
	"rlog/api/registry"
	"rlog/audit/internal/facts"
	"rlog/client"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A LogReport says how far one log was read, and on whose word.
type LogReport struct {
	Origin string `json:"origin"`
	Policy string `json:"policy"`
	// Head is nil if the log could not be read.
	Head *proofs.Head `json:"head,omitzero"`
	// EntriesRead says that all the entries could be read. If so, those from First up to but not
	// including End were judged.
	EntriesRead bool             `json:"entries_read"`
	First       uint64           `json:"first"`
	End         uint64           `json:"end"`
	Witnesses   []*WitnessReport `json:"witnesses"`
	// Evidence, if set, is a fork that anyone can check with rlog verify.
	Evidence *proofs.Evidence `json:"evidence,omitzero"`
}

// An auditedLog is one log of the policy.
type auditedLog struct {
	*LogReport
	proofs.Log
	// policy is the log's present one.
	policy *proofs.Policy
	remote *client.Log
	// reader reads the tree of newest, which is the head's unless an earlier audit is repeated.
	reader *tiles.Reader
	newest proofs.Checkpoint
	// rehashed says that the entries were gone through up to the head, and whole that nothing was
	// damaged or refused on the way.
	rehashed, whole bool
	// refused says that a failed request has been reported. More would say the same.
	refused bool
	// forked says that the log has signed two histories, and disputed that it denies entries that it signed.
	forked, disputed bool
	// closesPeriod says that nothing beyond the head was witnessed in the period.
	closesPeriod bool
	// termStart is the size of the first tree that holds the record of the current policy.
	termStart uint64
	// sealPinned says that the trust has the log's seal, and the head holds all that came before it.
	sealPinned bool

	// known is the head up to which an earlier pass read the log, and memory what that left.
	known  proofs.Checkpoint
	memory *logMemory
	// recorded says that the log's own records were read, and claim no member's entry.
	recorded bool

	keys  []receipts.Key // of the covered members
	keyAt map[proofs.Hash]keyNumber
	lists []*facts.List // one for each key
	// listsOf has the numbers of each member's lists.
	listsOf map[string][]keyNumber
	// newKeys are those of which the index had no list.
	newKeys []keyNumber
	// unseen has the first entry of each member that is neither shown nor erased, and missing the first not shown.
	unseen, missing firstIndexes
	// times holds the heads of the current policy, and pastTimes those of past ones.
	times, pastTimes timeline
	// By the past ones too, the period has the entries from datedFirst up to datedEnd.
	datedFirst, datedEnd uint64
	// gaps says that some of the head history could not be had, so entries may look later than they were.
	gaps bool
	// sparse says that some heads were passed over, by the outline or in an earlier audit. Then the entries in exact
	// have their earliest head, and pinpoint, which has been called pinpoints times, fetches that of another.
	sparse    bool
	outline   []api.HeadTime
	exact     []facts.Span
	pinpoint  func(index uint64)
	pinpoints int
	// doubts says what the heads leave unchecked.
	doubts []string
	// sealed, erased and erasedValues are from the log's records.
	sealed       bool
	erased       map[uint64]registry.Erased
	erasedValues map[erasedValues]bool
	// erasedLeaves are the erased receipts of which the log had no copy.
	erasedLeaves map[erasedValues]bool
	// recordsWithheld says that the log showed only the records that concern the token's holder.
	recordsWithheld bool
	// identityReceipts are the entries of covered members' identity keys, and granted the keys that those add.
	identityReceipts [][]byte
	granted          []receipts.Key
	// opened has the index at which each of those entries counts, by its leaf's hash.
	opened map[proofs.Hash]uint64
	// carried holds the entries that a monitor left open before l.First.
	carried []OpenEntry
}

// firstIndexes holds an index for each of some members.
type firstIndexes map[string]uint64

// note keeps a member's index, unless it has one.
func (f firstIndexes) note(member string, index uint64) {
	if _, noted := f[member]; !noted {
		f[member] = index
	}
}

// hasBelow reports whether a member has an index below size.
func (f firstIndexes) hasBelow(member string, size uint64) bool {
	index, noted := f[member]
	return noted && index < size
}

// listLogs sets up the logs of the trust.
func (e *examination) listLogs() {
	for _, log := range e.Trust.Logs() {
		policy := e.Trust.PolicyOf(log.VKey.Name())
		report := &LogReport{Origin: log.VKey.Name(), Policy: policy.Describe()}
		e.logs = append(e.logs, &auditedLog{
			LogReport: report,
			Log:       log,
			policy:    policy,
			known:     proofs.Checkpoint{Tree: proofs.EmptyTree()},
			memory:    newLogMemory(),
			unseen:    firstIndexes{},
			missing:   firstIndexes{},
			opened:    map[proofs.Hash]uint64{},
		})
		e.outcome.Logs = append(e.outcome.Logs, report)
	}
}

// inDoubt reports whether the log may hold an entry that the audit has not seen.
func (l *auditedLog) inDoubt() bool { return !l.whole || l.forked || l.disputed }

// signed returns the newest checkpoint that the log says it has signed, witnessed or not.
func (l *auditedLog) signed(ctx context.Context) (proofs.Checkpoint, error) {
	info, err := l.remote.Info(ctx)
	if err != nil {
		return proofs.Checkpoint{}, err
	}
	checkpoint, _, err := l.policy.OpenCheckpoint([]byte(info.Signed))
	return checkpoint, err
}

func (e *examination) findAbout(l *auditedLog, f *Finding) {
	f.Log = l.Origin
	e.outcome.find(f)
}

// unreadable reports why a log could not be read. What it did say may be a finding in itself.
func (e *examination) unreadable(l *auditedLog, err error) {
	l.whole = false
	if _, isFinding := errors.AsType[*findings.Finding](err); isFinding {
		e.findAbout(l, &Finding{Finding: *findings.From(err)})
	} else if api.HasCode(err, proofs.CodeNotWitnessed) {
		e.findAbout(l, findingf(findings.Unproven, proofs.CodeNotWitnessed, "%v", err))
	} else if !l.refused {
		l.refused = true
		finding := findingf(findings.Unproven, codeLogUnreadable, "the log could not be read: %v", err)
		finding.Hint = "give --log, with an auditor's token, for each log of the policy"
		e.findAbout(l, finding)
	}
}

var errNoAddress = errors.New("it is not among the logs given, and the policy has no URL for it")

// connect pairs each log of the policy with a client. It fails only if no log can be reached.
func (e *examination) connect(ctx context.Context) error {
	remotes := map[string]*client.Log{}
	var failures []error
	for _, remote := range e.Logs {
		info, err := remote.Info(ctx)
		if err != nil {
			failures = append(failures, err)
			continue
		}
		if !slices.ContainsFunc(e.logs, func(l *auditedLog) bool { return l.VKey == info.VKey }) {
			return fmt.Errorf("the log %s is %w", info.VKey, ErrUnknownLog)
		}
		remotes[info.Origin] = remote
	}
	if len(remotes) == 0 && len(failures) > 0 {
		return fmt.Errorf("%w: %w", ErrUnreachable, errors.Join(failures...))
	}
	for _, l := range e.logs {
		var err error
		switch {
		case remotes[l.Origin] != nil:
			l.remote = remotes[l.Origin]
		case l.URL != nil:
			l.remote, err = client.New(l.URL.String(), client.Options{Transport: e.Transport})
		default:
			err = errors.Join(append(failures, errNoAddress)...)
		}
		if err != nil {
			e.unreadable(l, err)
		}
	}
	return nil
}

// headWait is how long a log gets to have its newest entries cosigned.
const headWait = 10 * time.Second

// fixHead returns the head that the audit goes up to, and the tree from which its entries are read.
func (e *examination) fixHead(ctx context.Context, l *auditedLog) (proofs.Head, proofs.Checkpoint, error) {
	if e.repeats != nil {
		return e.recordedHead(ctx, l)
	}
	head, err := l.remote.Head(ctx, e.Trust, headWait)
	return head, head.Checkpoint, err
}

// read takes a fresh head that extends the known one, and rehashes the entries that are new. It reports
// whether it got as far as the entries.
func (e *examination) read(ctx context.Context, l *auditedLog) bool {
	// Witnesses are asked first, so that an honest log's head is at least as large as theirs.
	e.askWitnesses(ctx, l)
	if l.remote == nil {
		return false
	}
	head, newest, err := e.fixHead(ctx, l)
	if err == nil && head.Origin != l.Origin {
		err = fmt.Errorf("it shows the head of %q", head.Origin)
	}
	if err == nil {
		l.reader, err = tiles.NewReader(ctx, l.remote, newest.Tree)
	}
	if err != nil {
		e.unreadable(l, err)
		return false
	}
	l.Head = &head
	l.newest = newest
	l.End = head.Size
	l.whole = true
	if head.Past != nil { // The auditor has accepted that policy, as for an old export.
		l.policy = head.Past.Policy
		l.Policy = l.policy.Describe()
		l.Witnesses = nil
		e.askWitnesses(ctx, l)
	}
	seal, sealed := e.Trust.Seals[l.Origin]
	l.sealPinned = sealed && head.Size >= seal
	defer e.reportDamage(l)
	defer e.judgeHead(l) // It needs the records.
	e.hearCosignatures(l)
	e.judgeSilence(l)
	e.compareWitnesses(ctx, l)
	e.judgeAhead(ctx, l)
	if !e.goesOn(ctx, l) {
		l.whole = false
		return false
	}
	records := e.readRecords(ctx, l)
	l.recorded = records != nil
	if err := e.readEntries(ctx, l, records); err != nil {
		e.unreadable(l, err)
	} else {
		l.rehashed = true
		l.EntriesRead = true
	}
	return true
}

// goesOn reports whether the log's head extends the known one, and the log still has that head.
func (e *examination) goesOn(ctx context.Context, l *auditedLog) bool {
	if l.known.Size <= l.Head.Size {
		hasHead := l.newest.Tree == l.Head.Tree || e.extends(ctx, l, l.Head.Checkpoint, "the one in the record") == nil
		return hasHead && e.extends(ctx, l, l.known, "the head seen before") == nil
	}
	withheld := findings.Newf(findings.Fails, codeHeadWithheld,
		"the log shows a head of %d entries, but has shown one of %d before", l.Head.Size, l.known.Size)
	if l.remote.IsStatic() {
		withheld.Verdict = findings.Unproven
		withheld.Hint = "this export is older than the state; give a newer one"
	}
	e.unreadable(l, withheld)
	return false
}

var errForked = errors.New("the log has forked")

// extends checks that the log's head extends an older checkpoint, which whose describes.
// Any error has been reported, or is damage that will be.
func (e *examination) extends(ctx context.Context, l *auditedLog, older proofs.Checkpoint, whose string) error {
	prefix, err := l.reader.Prefix(ctx, older.Size)
	switch {
	case errors.Is(err, tiles.ErrHidden):
	case err != nil:
		e.unreadable(l, err)
	case prefix != older.Tree:
		e.reportFork(ctx, l, older, l.newest, whose)
		return errForked
	}
	return err
}

// reportFork reports two checkpoints that cannot both be true, with evidence if the tiles yield it.
func (e *examination) reportFork(ctx context.Context, l *auditedLog, smaller, larger proofs.Checkpoint, whose string) {
	l.forked = true
	finding := &Finding{Finding: *proofs.Fork{Smaller: smaller, Larger: larger}.Finding()}
	finding.Message += ": its head and " + whose
	e.findAbout(l, finding)
	if l.Evidence == nil {
		l.Evidence = l.evidenceOf(ctx, smaller, larger)
	}
}

// evidenceOf returns verified evidence that two checkpoints are a fork, or nil.
func (l *auditedLog) evidenceOf(ctx context.Context, smaller, larger proofs.Checkpoint) *proofs.Evidence {
	evidence, err := tiles.FindFork(ctx, l.remote, smaller, larger)
	if err != nil || evidence == nil {
		return nil
	}
	text, err := textfile.MarshalIndented(evidence)
	if err != nil {
		return nil
	}
	if _, err := l.policy.VerifyEvidence(text); err != nil {
		return nil
	}
	return evidence
}
