package admin

import (
	"errors"
	"fmt"
	"slices"

	"rlog/api/registry"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/storage"
)

// A Chain is the log's own chain of receipts. It is not safe for concurrent use.
type Chain struct {
	All []Link
	// Logged counts the records that are in the tree. The rest wait for the start-up guard.
	Logged int

	log      proofs.VKey
	adminKey receipts.PublicKey
	signer   receipts.Signer
	checker  receipts.Checker
	erased   erasedSet
}

// A Link is one record of a Chain.
type Link struct {
	registry.Record
	Receipt []byte
	Leaf    proofs.Leaf
	// Index is where the leaf stands in the tree, or will.
	Index uint64
	// Before, if set, is the leaf of the record's identity entry, which is still to be logged before its own.
	Before *proofs.Leaf
}

// ToAppend returns the leaves of a record that is not in the tree, in order.
func (l Link) ToAppend() []proofs.Leaf {
	if l.Before == nil {
		return []proofs.Leaf{l.Leaf}
	}
	return []proofs.Leaf{*l.Before, l.Leaf}
}

// NewChain returns the chain of a log, before any record is loaded.
func NewChain(log proofs.VKey, adminKey *receipts.PrivateKey) (Chain, error) {
	ring, err := receipts.NewKeyring(adminKey.Public())
	if err != nil {
		return Chain{}, err
	}
	return Chain{
		log:      log,
		adminKey: adminKey.Public().Public,
		signer:   *receipts.NewSigner(adminKey),
		checker:  receipts.Checker{Keys: ring},
	}, nil
}

// A Step is a chain with more records, which are not in force until Advance.
type Step struct {
	chain Chain
	State *State
	// SetsPolicy says that one of them sets a policy, and PolicyUnlogged that the last such is not in the tree.
	SetsPolicy, PolicyUnlogged bool
}

// Advance takes a step, whose records must be stored by now.
func (c *Chain) Advance(step *Step) {
	*c = step.chain
	c.erased.catchUp(c.All)
}

// place says where a record that is not in the tree will stand. Nothing else enters the tree while records wait.
func (c *Chain) place(store *storage.Store, link *Link) error {
	if link.Type == registry.AddIdentityEntry {
		// A crash may have come between the two leaves.
		_, logged, err := store.Position(link.Entry.Leaf.Hash())
		if err != nil {
			return err
		}
		if !logged {
			link.Before = new(link.Entry.Leaf)
		}
	}
	link.Index = store.Size() + uint64(len(link.ToAppend())) - 1
	for _, waiting := range c.All[c.Logged:] {
		link.Index += uint64(len(waiting.ToAppend()))
	}
	return nil
}

// Sign signs a change's record. It returns what must be stored, and the step that then follows.
func (c *Chain) Sign(store *storage.Store, state *State, change *Change) (storage.Change, *Step, error) {
	stored := storage.Change{Sequence: uint64(len(c.All)), Erase: change.Erase}
	link := Link{Record: change.Record}
	if err := c.place(store, &link); err != nil {
		return stored, nil, err
	}
	if link.Type == registry.SetPolicy {
		stored.SetsPolicy = true
		closes, err := c.closingTree(store, state)
		if err != nil {
			return stored, nil, err
		}
		link.Closes = closes
		if closes.Size == 0 {
			stored.ForgetHeadsFrom = new(state.PastUntil() + 1)
		}
	}
	next, err := state.after(link)
	if err != nil {
		return stored, nil, badRequest("%v", err)
	}
	step := &Step{chain: *c, State: next, SetsPolicy: stored.SetsPolicy, PolicyUnlogged: stored.SetsPolicy}
	link.Receipt, err = link.Sign(&step.chain.signer, c.log.Name())
	if err != nil {
		return stored, nil, badRequest("the change cannot be recorded: %v", err)
	}
	receipt, err := c.checker.CheckOne(link.Receipt)
	if err != nil {
		return stored, nil, err
	}
	link.Leaf = proofs.NewLeaf(receipt)
	step.chain.All = append(step.chain.All, link)
	stored.Receipt = link.Receipt
	return stored, step, nil
}

// closingTree returns the last head of the outgoing policy, which then stays on as a past one, if
// members' proofs depend on it. Otherwise it returns the zero tree, and that policy's heads are to go,
// so that the weak policies on the way to a full set of witnesses are never trusted.
func (c *Chain) closingTree(store *storage.Store, state *State) (proofs.Tree, error) {
	last, err := store.LastHead()
	if err != nil || last == nil || c.memberEntries(last.Size) <= c.memberEntries(state.PastUntil()) {
		return proofs.Tree{}, err
	}
	verifier, err := c.log.LogVerifier()
	if err != nil {
		return proofs.Tree{}, err
	}
	head, err := proofs.OpenCheckpoint(last.Note, verifier)
	return head.Tree, err
}

// memberEntries counts the entries of a tree that are not the log's own.
func (c *Chain) memberEntries(size uint64) uint64 {
	count := size
	for _, link := range c.All[:c.Logged] {
		if link.Index < size {
			count--
		}
	}
	return count
}

// Load reads the stored records that are not known to be in the tree. state may be nil the first time.
func (c *Chain) Load(store *storage.Store, state *State) (*Step, error) {
	step := &Step{chain: *c}
	next := &step.chain
	next.All = slices.Clip(c.All[:c.Logged])
	if err := next.readStored(store); err != nil {
		return nil, err
	}
	known := min(len(c.All), len(next.All))
	for i := known; i < len(next.All); i++ {
		if next.All[i].Type == registry.SetPolicy {
			step.SetsPolicy = true
			step.PolicyUnlogged = i >= next.Logged
		}
	}
	var err error
	if known > 0 && len(c.All) == c.Logged {
		step.State, err = state.after(next.All[known:]...)
	} else { // Records that were waiting may stand elsewhere than was thought.
		step.State, err = next.replay()
	}
	return step, err
}

// readStored adds the stored records to a chain whose own are all in the tree.
func (c *Chain) readStored(store *storage.Store) error {
	stored, err := store.Records(uint64(c.Logged))
	if err != nil {
		return err
	}
	var from uint64
	if c.Logged > 0 {
		from = c.All[c.Logged-1].Index + 1
	}
	inTree, err := store.OwnLeaves(from)
	if err != nil {
		return err
	}
	items := make([]receipts.Item, len(stored))
	for i, receipt := range stored {
		items[i].JSON = receipt
	}
	for result := range c.checker.Check(slices.Values(items)) {
		link, err := parseLink(result)
		if err != nil {
			return fmt.Errorf("the log's own record %d cannot be read: %w", len(c.All), err)
		}
		index, logged := inTree[link.Leaf.Hash()]
		if logged {
			link.Index = index
			c.Logged++
			delete(inTree, link.Leaf.Hash())
		} else if err := c.place(store, &link); err != nil {
			return err
		}
		c.All = append(c.All, link)
	}
	if len(inTree) > 0 {
		return errors.New("the tree holds records that the private store lacks: " +
			"an older copy of the private store was put back; restore the newest copy")
	}
	if len(stored) == 0 {
		return nil
	}
	return c.signer.Continue(stored[len(stored)-1])
}

func parseLink(result *receipts.Result) (Link, error) {
	if result.Finding != nil {
		return Link{}, result.Finding
	}
	record, err := registry.ParseRecord(result.Receipt)
	return Link{Record: record, Receipt: result.JSON, Leaf: proofs.NewLeaf(result.Receipt)}, err
}

func (c *Chain) replay() (*State, error) {
	sum, err := registry.New(c.log, c.adminKey)
	if err != nil {
		return nil, err
	}
	for _, link := range c.All {
		if err := sum.Apply(link.Record, link.Index); err != nil {
			return nil, err
		}
	}
	return &State{Registry: sum, log: c.log}, nil
}
