package receipts

import (
	"cmp"
	"slices"
)

// Chains judges how receipts follow one another. Chains may be interleaved, and may continue
// across files given in any order; within one file, order counts.
//
// It also judges what else concerns several receipts: a chain's name, key and end, repeated ids,
// and each action against its approval.
//
// It keeps the open end of each chain, every approval and action, and a few bytes for every other receipt.
type Chains struct {
	// PolicyVersion, if set before Finish, is the one under which every approval must have been given.
	PolicyVersion string
	// CountOnly spares the memory of Starts.
	CountOnly bool

	// Faults is complete once Finish has been called.
	Faults []ChainFault
	// Starts lists the first receipt of each chain, unless CountOnly is set. Count counts them.
	Starts []Position
	Count  int
	// NotChecked says, after Finish, what the formats that were seen leave unproven or warn of.
	NotChecked []string

	added     int
	tips      tips
	orphans   map[linkKey][]orphan // receipts whose predecessor has not been seen, by that predecessor
	exact     map[Hash]struct{}    // commitments of starts, orphans and forks
	next      successors
	respelled map[identity][]Position // the successors of respelled receipts
	members   map[string]memberIndex  // keeps strings out of the large maps

	names     names
	approvals approvals
	noted     map[string]struct{}
	lastActa  Position
}

// A Position identifies a receipt that was given to Chains.
type Position struct {
	Place
	// Ordinal counts the calls to Add before this receipt's.
	Ordinal int
	Member  string
	// KeyHash and Commitment are zero if the receipt's signature failed.
	KeyHash, Commitment Hash
}

// A ChainFault is a finding about how a receipt stands to others.
type ChainFault struct {
	Finding *Finding
	Position
}

type memberIndex uint32

// A linkKey is a receipt's hash within one member, so that no member can fork another's chain.
type linkKey struct {
	member memberIndex
	hash   Hash
}

// An identity is enough of a commitment to tell receipts apart.
type identity [14]byte

type orphan struct {
	Position
	link      link
	displaced bool // it was not added right where it stood, after its predecessor
}

// NewChains returns an empty Chains.
func NewChains() *Chains {
	return &Chains{
		tips: newTips(), orphans: map[linkKey][]orphan{}, exact: map[Hash]struct{}{},
		next: newSuccessors(), respelled: map[identity][]Position{}, members: map[string]memberIndex{},
		names: newNames(), approvals: newApprovals(), noted: map[string]struct{}{},
	}
}

// Chained reports whether the receipt has a link, and whether it has a sequence number.
func (r *Result) Chained() (linked, numbered bool) {
	return r.claim.link.chained, r.claim.link.numbered
}

// Continues reports whether the receipt says that it comes after another.
func (r *Result) Continues() bool {
	link := &r.claim.link
	return link.chained && !link.first && (!link.numbered || link.sequence != uint64(link.firstSequence) || link.restarts())
}

// Add takes the next result, good or bad, and reports whether it repeats an earlier receipt.
func (c *Chains) Add(r *Result) (repeated bool) {
	at := c.take(r, c.added)
	c.added++
	link := &r.claim.link
	previous := c.key(r, link.previous)
	if repeated = r.Receipt != nil && c.repeats(link, previous, at.Commitment); !repeated {
		c.judge(r, at, previous)
		c.judgeNames(r, at)
	}
	// A repeat whose unsigned parts differ has another hash, and may be the one that is linked to.
	if link.chained && (!repeated || !c.followed(c.key(r, link.self))) {
		c.anchor(r, repeated)
	}
	return repeated
}

// take does what is due for every result, repeated or not.
func (c *Chains) take(r *Result, ordinal int) Position {
	at := Position{Place: r.Place, Ordinal: ordinal, Member: r.Member()}
	if r.Receipt != nil {
		at.KeyHash, at.Commitment = r.Receipt.KeyHash, r.Receipt.Commitment
		c.takeCaveats(r, at)
		if c.note(r.claim.format.unproven); r.Receipt.Rotated {
			c.note("that a key which a chain rotated to is the signer's: it is not pinned, and only the chain's earlier key vouches for it")
		}
	}
	if r.claim.consent != nil {
		c.approvals.add(r, at)
	}
	if r.wrapping != nil {
		if c.note(r.wrapping.unproven); r.wrapping.fault != nil {
			c.fault(at, r.wrapping.fault)
		}
	}
	return at
}

func (c *Chains) note(unproven string) {
	if unproven == "" {
		return
	}
	if _, noted := c.noted[unproven]; !noted {
		c.noted[unproven], c.NotChecked = struct{}{}, append(c.NotChecked, unproven)
	}
}

func (c *Chains) judgeNames(r *Result, at Position) {
	if r.Receipt == nil {
		return
	}
	if finding := c.names.add(r); finding != nil {
		c.fault(at, finding)
	}
	if r.Receipt.Shape.isActa() && at.Line > 0 {
		if r.claim.link.first && c.lastActa.File == at.File && c.lastActa.KeyHash == at.KeyHash {
			c.note("what came before an acta receipt that has no link though it is not its file's first: it starts a new chain")
		}
		c.lastActa = at
	}
}

// anchor lets a chain go on from r.
func (c *Chains) anchor(r *Result, repeated bool) {
	self := c.key(r, r.claim.link.self)
	if known, _ := c.tips.get(self); known.authentic {
		return
	}
	end := tip{r.Place, r.claim.link.terms, tipFacts{sequence: r.claim.link.sequence, respelled: repeated}}
	if r.Receipt != nil {
		end.authentic, end.identity = true, identity(r.Receipt.Commitment[:])
	}
	c.tips.set(self, end)
}

func (c *Chains) key(r *Result, hash Hash) linkKey {
	member, ok := c.members[r.Member()]
	if !ok {
		member = memberIndex(len(c.members))
		c.members[r.Member()] = member
	}
	return linkKey{member, hash}
}

// followed reports whether a receipt was seen and has a successor. It consults fingerprints only
// for a receipt that is no open end, so that honest chains never depend on them.
func (c *Chains) followed(key linkKey) bool {
	if c.tips.has(key) {
		return false
	}
	found, _ := c.next.find(key, Hash{})
	return found
}

func (c *Chains) repeats(link *link, previous linkKey, commitment Hash) bool {
	if _, seen := c.exact[commitment]; seen {
		return true
	}
	if !link.chained || link.first || !c.followed(previous) {
		return false
	}
	_, same := c.next.find(previous, commitment)
	return same
}

func (c *Chains) judge(r *Result, at Position, previous linkKey) {
	link, authentic := &r.claim.link, r.Receipt != nil
	before, open := c.tips.get(previous)
	switch {
	case !link.chained:
	case link.first:
		if link.numbered && link.sequence != uint64(link.firstSequence) {
			c.fault(at, failf(CodeSequenceGap, "has no predecessor, but its sequence is %d, not %d", link.sequence, link.firstSequence))
		}
		if authentic {
			if c.Count++; !c.CountOnly {
				c.Starts = append(c.Starts, at)
			}
		}
	case open:
		c.follow(previous, before, orphan{at, *link, r.heldBack})
		return
	case !r.Continues():
		c.fault(at, failf(CodeBadGenesis, "has sequence %d, so it starts a chain, but it links to a predecessor", link.sequence))
	default:
		c.orphans[previous] = append(c.orphans[previous], orphan{at, *link, true})
	}
	if authentic {
		c.exact[at.Commitment] = struct{}{}
	}
}

// follow joins a receipt to the open end that it links to.
func (c *Chains) follow(key linkKey, before tip, r orphan) {
	if r.displaced && r.Line > 0 && before.place.File == r.File && r.Compare(before.place) <= 0 {
		c.fault(r.Position, failf(CodeOutOfOrder, "stands before its predecessor, which is at %s", before.place))
	}
	if r.link.restarts() && r.link.sequence != 0 {
		c.fault(r.Position, failf(CodeSequenceGap, "has sequence %d, but a new key starts at 0", r.link.sequence))
	} else if r.link.numbered && !r.link.restarts() && r.link.sequence != before.sequence+1 {
		c.fault(r.Position, failf(CodeSequenceGap, "has sequence %d, but its predecessor has %d", r.link.sequence, before.sequence))
	}
	if r.authentic() && before.authentic {
		if finding := breach(before, &r.link); finding != nil {
			c.fault(r.Position, finding)
		}
	}
	// A forgery must not use up an honest end, or the true successor would look like a fork.
	if r.authentic() {
		if c.next.add(key, r.Commitment); before.respelled {
			c.respelled[before.identity] = append(c.respelled[before.identity], r.Position)
		}
	}
	if r.authentic() || !before.authentic {
		c.tips.remove(key)
	}
}

func (o orphan) authentic() bool { return o.Commitment != Hash{} }

func (c *Chains) fault(at Position, finding *Finding) {
	c.Faults = append(c.Faults, ChainFault{finding.At(at.Place), at})
}

// Finish judges the receipts whose predecessor did not come just before them, and sorts the faults.
func (c *Chains) Finish() {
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
				unlinked, lost = append(unlinked, o), lost || o.authentic()
			}
		}
	}
	clear(c.orphans)
	c.judgeUnlinked(unlinked)
	c.judgeRespelled()
	c.judgeActions()
	c.note(c.names.warning())
	slices.SortStableFunc(c.Faults, func(a, b ChainFault) int { return cmp.Compare(a.Ordinal, b.Ordinal) })
}

func forkFinding() *Finding {
	return failf(CodeFork, "is a second receipt after one predecessor: its signer made two histories")
}

// judgeRespelled finds the forks whose branches link to different spellings of one receipt.
func (c *Chains) judgeRespelled() {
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
func (c *Chains) judgeUnlinked(unlinked []orphan) {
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
		c.fault(o.Position, failf(CodeBrokenLink, "links to a predecessor that is not among these receipts: it was removed, changed or left out"))
		if o.link.numbered && !o.link.restarts() && !ends[end{c.members[o.Member], o.link.sequence - 1}] {
			c.fault(o.Position, failf(CodeSequenceGap, "has sequence %d, but no chain here stops at %d", o.link.sequence, o.link.sequence-1))
		}
	}
}
