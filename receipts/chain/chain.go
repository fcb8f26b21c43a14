// Package chain judges checked receipts against one another: that each chain is whole, in order and
// not forked, and that each action has an approval of its own. A [Checker] takes whole chains, and
// [Excerpts] takes receipts that are shown without theirs.
package chain

import (
	"cmp"
	"slices"
	"strings"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
)

// A Checker judges how receipts follow one another. Chains may be interleaved, and may continue
// across files given in any order; within one file, order counts.
//
// It also judges what else concerns several receipts: a chain's name, key and end, repeated ids,
// and each action against its approval.
//
// It keeps the open end of each chain, every approval and action, and a few bytes for every other receipt.
type Checker struct {
	// PolicyVersion, if set before Finish, is the one under which every approval must have been given.
	PolicyVersion string
	// CountOnly spares the memory of Starts.
	CountOnly bool

	// Faults is complete once Finish has been called.
	Faults []Fault
	// Starts lists the first receipt of each chain, unless CountOnly is set. Count counts them.
	Starts []Position
	Count  int
	// NotChecked says, after Finish, what the formats that were seen leave unproven or warn of.
	NotChecked []string

	added     int
	tips      tips
	orphans   map[linkKey][]orphan       // receipts whose predecessor has not been seen, by that predecessor
	loose     map[receipts.Hash]struct{} // commitments of orphans and forks
	memory    recall
	respelled map[identity][]Position // the successors of respelled receipts
	members   map[string]memberIndex  // keeps strings out of the large maps

	names     names
	approvals approvals
	noted     map[string]struct{}
	lastActa  Position
}

// A Position identifies a receipt that was given to a Checker.
type Position struct {
	findings.Place
	// Ordinal counts the calls to Add before this receipt's.
	Ordinal int    `json:"ordinal"`
	Member  string `json:"member"`
	// KeyHash and Commitment are zero if the receipt's signature failed.
	KeyHash    receipts.Hash `json:"key_hash"`
	Commitment receipts.Hash `json:"commitment"`
}

func (p Position) authentic() bool { return p.Commitment != receipts.Hash{} }

// A Fault is a finding about how a receipt stands to others.
type Fault struct {
	Finding *findings.Finding `json:"finding"`
	Position
}

type memberIndex uint32

// A linkKey is a receipt's hash within one member, so that no member can fork another's chain.
type linkKey struct {
	member memberIndex
	hash   receipts.Hash
}

// An identity is enough of a commitment to tell receipts apart.
type identity [14]byte

type orphan struct {
	Position
	link      format.Link
	displaced bool // it was not added right where it stood, after its predecessor
}

// An entry is a result with what its receipt says of others.
type entry struct {
	*receipts.Result
	claim  format.Relations
	member string
}

func entryOf(r *receipts.Result) entry {
	return entry{Result: r, claim: r.Relations(), member: r.Member()}
}

// NewChecker returns a Checker that has seen no receipt.
func NewChecker() *Checker { return newChecker(Memory{newMapIndex(), newMapIndex()}) }

func newChecker(memory Memory) *Checker {
	return &Checker{
		tips:      newTips(),
		orphans:   map[linkKey][]orphan{},
		loose:     map[receipts.Hash]struct{}{},
		memory:    recall{Memory: memory},
		respelled: map[identity][]Position{},
		members:   map[string]memberIndex{},
		names:     names{chains: map[memberChain]findings.Place{}},
		approvals: newApprovals(),
		noted:     map[string]struct{}{},
	}
}

// Add takes the next result, good or bad, and reports whether it repeats an earlier receipt.
func (c *Checker) Add(result *receipts.Result) (repeated bool) {
	r := new(entryOf(result))
	at := c.take(r, c.added)
	c.added++
	link := &r.claim.Link
	previous := c.key(r, link.Previous)
	if repeated = r.Receipt != nil && c.repeats(link, previous, at.Commitment); !repeated {
		c.judge(r, at, previous)
		c.judgeNames(r, at)
	}
	// A repeat whose unsigned parts differ has another hash, and may be the one that is linked to.
	if link.Chained && (!repeated || !c.followed(c.key(r, link.Self))) {
		c.anchor(r, repeated)
	}
	return repeated
}

// take does what is due for every result, repeated or not.
func (c *Checker) take(r *entry, ordinal int) Position {
	at := Position{Place: r.Place, Ordinal: ordinal, Member: r.member}
	if r.Receipt != nil {
		at.KeyHash = r.Receipt.KeyHash
		at.Commitment = r.Receipt.Commitment
		c.takeCaveats(r, at)
		c.note(r.claim.Unproven)
		if r.Receipt.Rotated {
			c.note(
				"that a key which a chain rotated to is the signer's: " +
					"it is not pinned, and only the chain's earlier key vouches for it",
			)
		}
	}
	if r.claim.Consent != nil {
		c.approvals.add(r, at)
	}
	if r.claim.Wrapping != nil {
		c.note(r.claim.Wrapping.Unproven)
		if r.claim.Wrapping.Fault != nil {
			c.fault(at, r.claim.Wrapping.Fault)
		}
	}
	return at
}

func (c *Checker) note(unproven string) {
	if unproven == "" {
		return
	}
	if _, noted := c.noted[unproven]; !noted {
		c.noted[unproven] = struct{}{}
		c.NotChecked = append(c.NotChecked, unproven)
	}
}

func (c *Checker) judgeNames(r *entry, at Position) {
	if r.Receipt == nil {
		return
	}
	if finding := c.names.add(r, &c.memory); finding != nil {
		c.fault(at, finding)
	}
	if strings.HasPrefix(string(r.Receipt.Shape), "acta-") && at.Line > 0 {
		if r.claim.Link.First && c.lastActa.File == at.File && c.lastActa.KeyHash == at.KeyHash {
			c.note(
				"what came before an acta receipt that has no link though it is not its file's first: " +
					"it starts a new chain",
			)
		}
		c.lastActa = at
	}
}

// anchor lets a chain go on from r.
func (c *Checker) anchor(r *entry, repeated bool) {
	self := c.key(r, r.claim.Link.Self)
	if known, _ := c.tips.get(self); known.authentic {
		return
	}
	end := tip{r.Place, r.claim.Link.Terms, tipFacts{sequence: r.claim.Link.Sequence, respelled: repeated}}
	if r.Receipt != nil {
		end.authentic = true
		end.identity = identity(r.Receipt.Commitment[:])
	}
	c.tips.set(self, end)
}

func (c *Checker) key(r *entry, hash receipts.Hash) linkKey {
	member, ok := c.members[r.member]
	if !ok {
		member = memberIndex(len(c.members))
		c.members[r.member] = member
	}
	return linkKey{member, hash}
}

// followed reports whether a receipt was seen and has a successor. It consults fingerprints only
// for a receipt that is no open end, so that honest chains never depend on them.
func (c *Checker) followed(key linkKey) bool {
	if c.tips.has(key) {
		return false
	}
	found, _ := c.memory.successor(key, receipts.Hash{})
	return found
}

func (c *Checker) repeats(link *format.Link, previous linkKey, commitment receipts.Hash) bool {
	if !link.Chained || link.First {
		return c.memory.hasSeen(string(commitment[:]))
	}
	if _, seen := c.loose[commitment]; seen {
		return true
	}
	if !c.followed(previous) {
		return false
	}
	_, same := c.memory.successor(previous, commitment)
	return same
}

func (c *Checker) judge(r *entry, at Position, previous linkKey) {
	link := &r.claim.Link
	authentic := r.Receipt != nil
	before, open := c.tips.get(previous)
	switch {
	case !link.Chained:
	case link.First:
		if link.Numbered && link.Sequence != uint64(link.FirstSequence) {
			c.fault(at, findings.Failf(findings.CodeSequenceGap,
				"has no predecessor, but its sequence is %d, not %d", link.Sequence, link.FirstSequence))
		}
		if authentic {
			c.Count++
			if !c.CountOnly {
				c.Starts = append(c.Starts, at)
			}
		}
	case open:
		c.follow(previous, before, orphan{at, *link, r.claim.HeldBack})
		return
	case !link.Continues():
		c.fault(at, findings.Failf(findings.CodeBadGenesis,
			"has sequence %d, so it starts a chain, but it links to a predecessor", link.Sequence))
	default:
		c.orphans[previous] = append(c.orphans[previous], orphan{at, *link, true})
	}
	switch {
	case !authentic:
	case !link.Chained || link.First:
		c.memory.see(string(at.Commitment[:]))
	default:
		c.loose[at.Commitment] = struct{}{}
	}
}

// follow joins a receipt to the open end that it links to.
func (c *Checker) follow(key linkKey, before tip, r orphan) {
	if r.displaced && r.Line > 0 && before.place.File == r.File && r.Compare(before.place) <= 0 {
		c.fault(r.Position,
			findings.Failf(findings.CodeOutOfOrder, "stands before its predecessor, which is at %s", before.place))
	}
	if r.link.Restarts() && r.link.Sequence != 0 {
		c.fault(r.Position,
			findings.Failf(findings.CodeSequenceGap, "has sequence %d, but a new key starts at 0", r.link.Sequence))
	} else if r.link.Numbered && !r.link.Restarts() && r.link.Sequence != before.sequence+1 {
		c.fault(r.Position, findings.Failf(findings.CodeSequenceGap,
			"has sequence %d, but its predecessor has %d", r.link.Sequence, before.sequence))
	}
	if r.authentic() && before.authentic {
		if finding := breach(before, &r.link); finding != nil {
			c.fault(r.Position, finding)
		}
	}
	// A forgery must not use up an honest end, or the true successor would look like a fork.
	if r.authentic() {
		c.memory.addSuccessor(key, r.Commitment)
		if before.respelled {
			c.respelled[before.identity] = append(c.respelled[before.identity], r.Position)
		}
	}
	if r.authentic() || !before.authentic {
		c.tips.remove(key)
	}
}

func (c *Checker) fault(at Position, finding *findings.Finding) {
	finding.Member = at.Member
	c.Faults = append(c.Faults, Fault{finding.At(at.Place), at})
}

// Finish judges the receipts whose predecessor did not come just before them, and sorts the faults.
func (c *Checker) Finish() {
	var unlinked []orphan
	for key, orphans := range c.orphans {
		lost := false
		for _, o := range orphans {
			before, open := c.tips.get(key)
			switch {
			case open:
				c.follow(key, before, o)
			case o.authentic() && (lost || c.followed(key)):
				c.fault(o.Position, forkFinding())
			case !c.followed(key):
				unlinked = append(unlinked, o)
				lost = lost || o.authentic()
			}
		}
	}
	clear(c.orphans)
	c.judgeUnlinked(unlinked)
	c.judgeRespelled()
	c.judgeActions()
	c.note(c.names.warning())
	slices.SortStableFunc(c.Faults, func(a, b Fault) int { return cmp.Compare(a.Ordinal, b.Ordinal) })
}

func forkFinding() *findings.Finding {
	return findings.Failf(findings.CodeFork, "is a second receipt after one predecessor: its signer made two histories")
}

// judgeRespelled finds the forks whose branches link to different spellings of one receipt.
func (c *Checker) judgeRespelled() {
	if len(c.respelled) == 0 {
		return
	}
	for _, end := range c.tips.all() {
		// Nothing follows the first spelling, so one successor of the others is no fork.
		if successors := c.respelled[end.identity]; len(successors) > 0 && !end.respelled {
			c.respelled[end.identity] = successors[1:]
		}
	}
	for _, successors := range c.respelled {
		for _, at := range successors {
			c.fault(at, forkFinding())
		}
	}
}

// judgeUnlinked reports broken links, and judges those receipts' sequence on its own: it holds if
// some chain of the member stops at the number before.
func (c *Checker) judgeUnlinked(unlinked []orphan) {
	if len(unlinked) == 0 {
		return
	}
	type end struct {
		member   memberIndex
		sequence uint64
	}
	ends := map[end]bool{}
	for key, tip := range c.tips.all() {
		ends[end{key.member, tip.sequence}] = true
	}
	for _, o := range unlinked {
		c.fault(o.Position, findings.Failf(findings.CodeBrokenLink,
			"links to a predecessor that is not among these receipts: it was removed, changed or left out"))
		if o.link.Numbered && !o.link.Restarts() && !ends[end{c.members[o.Member], o.link.Sequence - 1}] {
			c.fault(o.Position, findings.Failf(findings.CodeSequenceGap,
				"has sequence %d, but no chain here stops at %d", o.link.Sequence, o.link.Sequence-1))
		}
	}
}

// takeCaveats reports what an authentic receipt says and rlog cannot judge.
func (c *Checker) takeCaveats(r *entry, at Position) {
	c.note(r.claim.Reference)
	if r.claim.Caveat != nil {
		c.fault(at, new(*r.claim.Caveat))
	}
}
