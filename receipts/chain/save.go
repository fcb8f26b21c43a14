package chain

import (
	"maps"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
)

// saved is what a Checker knows beside its Memory. Audits store it, so its JSON must stay as it is.
type saved struct {
	Added      int             `json:"added"`
	Members    []string        `json:"members"`
	Faults     []Fault         `json:"faults"`
	Starts     []Position      `json:"starts"`
	NotChecked []string        `json:"not_checked"`
	Tips       []savedTip      `json:"tips"`
	Orphans    []savedOrphan   `json:"orphans"`
	Loose      []receipts.Hash `json:"loose"`
	Respelled  []savedBranches `json:"respelled"`

	Names            []savedName    `json:"names"`
	RepeatedKeys     int            `json:"repeated_keys"`
	FirstRepeatedKey findings.Place `json:"first_repeated_key"`

	Approvals    []savedApproval `json:"approvals"`
	Actions      []savedAction   `json:"actions"`
	ActionHashes []receipts.Hash `json:"action_hashes"`
}

type savedTip struct {
	Member    memberIndex    `json:"member"`
	Hash      receipts.Hash  `json:"hash"`
	Place     findings.Place `json:"place"`
	Terms     *format.Terms  `json:"terms,omitzero"`
	Sequence  uint64         `json:"sequence"`
	Respelled bool           `json:"respelled,omitzero"`
	Identity  identity       `json:"identity"`
}

type savedOrphan struct {
	At        Position    `json:"at"`
	Link      format.Link `json:"link"`
	Displaced bool        `json:"displaced,omitzero"`
}

type savedBranches struct {
	Identity   identity   `json:"identity"`
	Successors []Position `json:"successors"`
}

type savedName struct {
	Member string           `json:"member"`
	Chain  format.ChainName `json:"chain"`
	Place  findings.Place   `json:"place"`
}

type savedApproval struct {
	Hash       receipts.Hash   `json:"hash"`
	Commitment receipts.Hash   `json:"commitment"`
	Consent    *format.Consent `json:"consent"`
	Place      findings.Place  `json:"place"`
	Key        receipts.Hash   `json:"key"`
	Given      time.Time       `json:"given"`
}

type savedAction struct {
	At      Position        `json:"at"`
	Consent *format.Consent `json:"consent"`
	Done    time.Time       `json:"done"`
}

// Save returns what Resume needs beside the Memory, which no longer changes from then on. Call it before
// AddErased and Finish. It leaves out the receipts whose signatures failed, since anyone could have made those.
func (c *Checker) Save() (jsontext.Value, error) {
	c.memory.Memory = Memory{newOverlay(c.memory.Successors), newOverlay(c.memory.Seen)}
	state := saved{
		Added:            c.added,
		Members:          make([]string, len(c.members)),
		Faults:           slices.DeleteFunc(slices.Clone(c.Faults), func(f Fault) bool { return !f.authentic() }),
		Starts:           c.Starts,
		NotChecked:       c.NotChecked,
		Loose:            slices.Collect(maps.Keys(c.loose)),
		RepeatedKeys:     c.names.repeatedKeys,
		FirstRepeatedKey: c.names.firstRepeatedKey,
	}
	for name, number := range c.members {
		state.Members[number] = name
	}
	for name, place := range c.names.chains {
		state.Names = append(state.Names, savedName{name.member, name.chain, place})
	}
	c.saveLinks(&state)
	c.approvals.save(&state)
	return json.Marshal(state, jsontext.AllowInvalidUTF8(true))
}

func (c *Checker) saveLinks(state *saved) {
	for key := range c.tips.all() {
		if end, _ := c.tips.get(key); end.authentic {
			state.Tips = append(state.Tips,
				savedTip{key.member, key.hash, end.place, end.terms, end.sequence, end.respelled, end.identity})
		}
	}
	for previous, orphans := range c.orphans {
		// A later file of the same name is another file, so only a predecessor at hand can be out of order.
		displaced := c.tips.has(previous)
		for _, o := range orphans {
			if o.authentic() {
				state.Orphans = append(state.Orphans, savedOrphan{o.Position, o.link, o.displaced && displaced})
			}
		}
	}
	for id, successors := range c.respelled {
		state.Respelled = append(state.Respelled, savedBranches{id, successors})
	}
}

func (a *approvals) save(state *saved) {
	commitments := map[*approval]receipts.Hash{}
	for commitment, given := range a.byCommitment {
		commitments[given] = commitment
	}
	for hash, given := range a.byHash {
		state.Approvals = append(state.Approvals,
			savedApproval{hash, commitments[given], given.Consent, given.place, given.key.Public.Hash(), given.given})
	}
	for _, act := range a.actions {
		state.Actions = append(state.Actions, savedAction{act.Position, act.Consent, act.done})
	}
	state.ActionHashes = slices.Collect(maps.Keys(a.actionHashes))
}

// Resume returns a Checker that goes on where a saved one stood, or a new one if text is nil. keys gives
// the pinned key with a hash. An approval whose key is no longer among them is forgotten.
func Resume(text jsontext.Value, memory Memory, keys map[receipts.Hash]*receipts.Key) (*Checker, error) {
	c := newChecker(memory)
	if text == nil {
		return c, nil
	}
	var state saved
	if err := json.Unmarshal(text, &state, json.RejectUnknownMembers(true)); err != nil {
		return nil, err
	}
	c.added = state.Added
	c.Faults = state.Faults
	c.Starts = state.Starts
	c.Count = len(state.Starts)
	c.names.repeatedKeys = state.RepeatedKeys
	c.names.firstRepeatedKey = state.FirstRepeatedKey
	for number, name := range state.Members {
		c.members[name] = memberIndex(number)
	}
	for _, unproven := range state.NotChecked {
		c.note(unproven)
	}
	for _, name := range state.Names {
		c.names.chains[memberChain{name.Member, name.Chain}] = name.Place
	}
	c.resumeLinks(state)
	c.approvals.resume(state, keys)
	return c, nil
}

func (c *Checker) resumeLinks(state saved) {
	for _, end := range state.Tips {
		facts := tipFacts{sequence: end.Sequence, authentic: true, respelled: end.Respelled, identity: end.Identity}
		c.tips.set(linkKey{end.Member, end.Hash}, tip{end.Place, end.Terms, facts})
	}
	for _, o := range state.Orphans {
		previous := linkKey{c.members[o.At.Member], o.Link.Previous}
		c.orphans[previous] = append(c.orphans[previous], orphan{o.At, o.Link, o.Displaced})
	}
	for _, commitment := range state.Loose {
		c.loose[commitment] = struct{}{}
	}
	for _, branches := range state.Respelled {
		c.respelled[branches.Identity] = branches.Successors
	}
}

func (a *approvals) resume(state saved, keys map[receipts.Hash]*receipts.Key) {
	for _, given := range state.Approvals {
		key := keys[given.Key]
		if key == nil {
			continue
		}
		if a.byCommitment[given.Commitment] == nil {
			a.byCommitment[given.Commitment] = &approval{
				Consent: given.Consent,
				place:   given.Place,
				key:     key,
				given:   given.Given,
			}
		}
		a.byHash[given.Hash] = a.byCommitment[given.Commitment]
	}
	for i, act := range state.Actions {
		a.actionIndex[act.At.Commitment] = i
		a.actions = append(a.actions, action{act.Consent, act.At, act.Done})
	}
	for _, hash := range state.ActionHashes {
		a.actionHashes[hash] = struct{}{}
	}
}
