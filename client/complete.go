package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rlog/api"
	"rlog/internal/disk/trustdir"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// CompleteOptions have Prove sign and log a statement that the proof holds all of a booking's receipts.
// Every audit checks that, and fails the member if it is false.
type CompleteOptions struct {
	// Key is one of the member's agent keys.
	Key *receipts.PrivateKey
	// Save, if set, stores the statement where an audit will be shown it, before it is logged. Without it,
	// the log must keep the booking's receipts, and keeps the statement with them.
	Save func(statement []byte) error
}

// A Statement is the one that Prove has logged.
type Statement struct {
	Proof
	proofs.Booking
	// AsOf is zero for a log with no witnesses.
	AsOf time.Time
	// Kept says that the log has a copy.
	Kept bool
}

// A completion is a statement in the making.
type completion struct {
	CompleteOptions
	booking   proofs.Booking
	member    string
	fromFiles bool
	heads     map[string]proofs.Head
	asOf      time.Time
}

// beginCompletion fixes the heads before any receipt is read, so that none below them can be missed.
func (p *proving) beginCompletion(ctx context.Context) (*completion, error) {
	options := &p.options
	if len(options.Where) != 1 || options.Blind {
		return nil, errors.New("a statement is about exactly one condition, and is not blind")
	}
	c := &completion{
		CompleteOptions: *options.Complete,
		booking:         proofs.Booking(options.Where[0]),
		fromFiles:       options.Items != nil,
		heads:           map[string]proofs.Head{},
	}
	if err := c.booking.Check(); err != nil {
		return nil, err
	}
	signer := p.own.listed.Find(c.Key.Public().Public)
	if signer == nil || signer.RoleOrAgent() != receipts.RoleAgent || len(signer.Ends) > 0 {
		return nil, fmt.Errorf(
			"a statement needs the member's token and an agent key that it has in use, and %s is none",
			c.Key.Public().Public)
	}
	c.member = signer.Member
	if options.Member != "" && options.Member != c.member {
		return nil, fmt.Errorf("the key is %q's, and cannot speak for %q", c.member, options.Member)
	}
	options.Member = c.member
	if err := p.addOtherLogs(c); err != nil {
		return nil, err
	}
	for _, prover := range p.provers {
		head, err := prover.log.Head(ctx, prover.trust, options.Wait)
		if err != nil {
			return nil, err
		}
		if head.Origin != prover.origin {
			return nil, fmt.Errorf("%s is the log %q, not %q", prover.log.base, head.Origin, prover.origin)
		}
		c.addHead(head, prover.trust)
	}
	return c, nil
}

func (c *completion) addHead(head proofs.Head, trust *proofs.Trust) {
	c.heads[head.Origin] = head
	if trust.NeedsFreshness(head) && (c.asOf.IsZero() || head.FreshAsOf.Before(c.asOf)) {
		c.asOf = head.FreshAsOf
	}
}

// addOtherLogs connects to the member's other logs. Their heads and proofs need no token.
func (p *proving) addOtherLogs(c *completion) error {
	trust := p.own.trust
	for _, origin := range trust.LogsOf(c.member) {
		if origin == p.own.origin {
			continue
		}
		if !c.fromFiles {
			return fmt.Errorf("%q is in the log %q too, so the receipts must come from its files", c.member, origin)
		}
		pinned, _ := trustdir.FindLog(trust, origin)
		if pinned.URL == nil {
			head, err := trust.OpenHead([]byte(trust.Heads[origin]))
			if err != nil || trust.NeedsFreshness(head) {
				return fmt.Errorf("the statement must cover the log %q too, and the trust has no address for it; "+
					"pin it by its URL", origin)
			}
			c.addHead(head, trust)
			continue
		}
		other, err := New(pinned.URL.String(), Options{RetryTimeout: p.own.log.options.RetryTimeout})
		if err != nil {
			return err
		}
		p.provers = append(p.provers,
			&prover{log: other, origin: origin, trust: trust, termStart: termStart(trust, origin)})
	}
	return nil
}

// termStart returns the index of a log's first entry that none of its pinned past policies witnessed.
func termStart(trust *proofs.Trust, origin string) (start uint64) {
	for _, past := range trust.Past {
		if past.Origin == origin {
			start = max(start, past.Last.Size)
		}
	}
	return start
}

// covered returns the booking's receipts up to the heads, and the approvals and actions that came along.
func (c *completion) covered(proven []outcome, find func(...*findings.Finding)) []outcome {
	var below []*receipts.Receipt
	for _, o := range proven {
		if o.receipt().Key.Member == c.member && o.index() < c.heads[o.by.origin].Size {
			below = append(below, o.receipt())
		}
	}
	belongs := map[proofs.Hash]bool{}
	for _, receipt := range c.booking.Select(below) {
		belongs[receipt.Commitment] = true
	}
	if len(belongs) == 0 {
		find(findings.Newf(findings.Unproven, CodeNoMatch, "no witnessed receipt has %s as a plain value", c.booking).
			WithHint("if they have just been logged, run this again"))
		return nil
	}
	return slices.DeleteFunc(proven, func(o outcome) bool {
		left := !o.brought && !belongs[o.receipt().Commitment]
		if left {
			find(findings.Newf(
				receipts.Holds,
				proofs.CodeIncomplete,
				"is newer than the statement's head, and is left out",
			).At(o.Place).WithHint("run this again to cover it"))
		}
		return left
	})
}

// state signs and logs the statement about what covered returned.
func (c *completion) state(ctx context.Context, own *prover, proven []outcome) (outcome, *Statement, error) {
	statement := proofs.Statement{Member: c.member, Booking: c.booking, Time: time.Now()}
	for _, o := range proven {
		if o.brought {
			statement.Attached = append(statement.Attached, o.receipt().Commitment)
		} else {
			statement.Commitments = append(statement.Commitments, o.receipt().Commitment)
		}
	}
	for _, head := range c.heads {
		statement.Heads = append(statement.Heads, head.Note)
	}
	slices.Sort(statement.Heads)
	keep, err := c.keptByLog(ctx, own, proven)
	if err != nil {
		return outcome{}, nil, err
	}
	text, err := statement.Sign(c.Key)
	if err != nil {
		return outcome{}, nil, err
	}
	if err := c.log(ctx, own, text, keep); err != nil {
		return outcome{}, nil, err
	}
	logged := own.prove(ctx, choice{Result: checkUnderCarriedKey(receipts.Item{JSON: text})})
	return logged, &Statement{logged.Proof, c.booking, c.asOf, keep}, logged.err
}

func (c *completion) log(ctx context.Context, own *prover, statement []byte, keep bool) error {
	if c.Save == nil && !keep {
		return errors.New("the log does not keep these receipts, and there is no file to keep the statement beside")
	}
	if c.Save != nil {
		if err := c.Save(statement); err != nil {
			return fmt.Errorf("no statement was logged, since it cannot be saved: %w", err)
		}
	}
	addition := NewAddition(AddOptions{Keep: keep})
	err := addition.sendBatches(ctx, own.log, own.listed, slices.Values([]receipts.Item{{JSON: statement}}))
	if refusals := addition.Report.Findings; err == nil && len(refusals) > 0 {
		err = errors.New(refusals[0].Message)
	}
	if err != nil && c.Save != nil {
		return fmt.Errorf("the statement is saved, but may not be logged: %w; log its file as you do receipts", err)
	}
	return err
}

// keptByLog reports whether the log keeps the booking. If so its auditor may read nothing else, and if not, the
// log must not learn the booking's value. It refuses files that lack a receipt which the log keeps.
func (c *completion) keptByLog(ctx context.Context, own *prover, proven []outcome) (bool, error) {
	if !c.fromFiles {
		return true, nil
	}
	indexes := map[uint64]bool{}
	first := uint64(0)
	for _, o := range proven {
		if index := o.index(); o.by == own && !o.brought {
			if len(indexes) == 0 || index < first {
				first = index
			}
			indexes[index] = true
		}
	}
	keeps := false
	for kept, err := range own.log.Kept(ctx, c.member, nil, first) {
		if err != nil {
			return false, err
		}
		keeps = len(indexes) == 0 || indexes[kept.Index]
		break
	}
	if !keeps {
		return false, nil
	}
	return true, c.checkAgainstStore(ctx, own, proven)
}

func (c *completion) checkAgainstStore(ctx context.Context, own *prover, proven []outcome) error {
	have := map[proofs.Hash]bool{}
	for _, o := range proven {
		have[o.receipt().Commitment] = true
	}
	var failure error
	below := func(yield func(receipts.Item) bool) {
		for kept, err := range own.log.Kept(ctx, c.member, api.Where{api.Condition(c.booking)}, 0) {
			failure = err
			if err != nil || kept.Index >= c.heads[own.origin].Size || !yield(receipts.Item{JSON: kept.Receipt}) {
				return
			}
		}
	}
	missing := 0
	for r := range (receipts.Checker{Keys: own.listed, AdmitLegacy: true}).Check(below) {
		if r.Receipt != nil && c.booking.Names(r.Receipt) && !have[r.Receipt.Commitment] {
			missing++
		}
	}
	if failure == nil && missing > 0 {
		return fmt.Errorf("the statement would be false: the log keeps %d more of the booking's receipts than these "+
			"files hold; name all the member's files", missing)
	}
	return failure
}
