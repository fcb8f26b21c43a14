package receipts

import (
	"cmp"
	"slices"
	"time"
)

// approvals holds every approval and action until Finish, since they come in any order.
type approvals struct {
	// An approval has one commitment, but anyone can give it more hashes through its unsigned parts.
	byHash       map[Hash]*approval
	byCommitment map[Hash]*approval
	refused      map[Hash]Verdict // approvals that did not verify, by hash
	actions      []action
	actionHashes map[Hash]struct{}
	actionIndex  map[Hash]int // by commitment
}

type approval struct {
	*consent
	place  Place
	member string
	given  time.Time
	usedBy *action
}

type action struct {
	*consent
	Position
	done    time.Time
	excerpt bool
}

func newApprovals() approvals {
	return approvals{
		byHash: map[Hash]*approval{}, byCommitment: map[Hash]*approval{}, refused: map[Hash]Verdict{},
		actionHashes: map[Hash]struct{}{}, actionIndex: map[Hash]int{},
	}
}

func (a *approvals) add(r *Result, at Position, excerpt bool) {
	claim := &r.claim
	switch isApproval := claim.receipt.Shape == ShapeApproval; {
	case isApproval && r.Receipt == nil:
		a.refused[claim.link.self] = r.Finding.Verdict
	case isApproval:
		if a.byCommitment[at.Commitment] == nil {
			a.byCommitment[at.Commitment] = &approval{consent: claim.consent, place: r.Place, member: at.Member, given: r.Receipt.Time}
		}
		a.byHash[claim.link.self] = a.byCommitment[at.Commitment]
	case r.Receipt != nil:
		a.actionHashes[claim.link.self] = struct{}{}
		shown := action{claim.consent, at, r.Receipt.Time, excerpt}
		if i, seen := a.actionIndex[at.Commitment]; !seen {
			a.actionIndex[at.Commitment], a.actions = len(a.actions), append(a.actions, shown)
		} else if a.actions[i].excerpt {
			a.actions[i] = shown
		}
	}
}

// judgeActions gives each approval to the earliest action that it allows. The approver's own
// organisation comes first, so that no other can use its approvals up.
func (c *Chains) judgeActions() {
	actions := c.approvals.actions
	foreign := func(a *action) int {
		if cited := c.approvals.byHash[a.approval]; cited != nil && cited.member != a.Member {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(actions, func(a, b action) int { return cmp.Or(foreign(&a)-foreign(&b), a.done.Compare(b.done)) })
	for i := range actions {
		act := &actions[i]
		cited := c.approvals.byHash[act.approval]
		var finding *Finding
		if cited == nil {
			finding = c.unapproved(act)
		} else if finding = cited.refusal(act, c.PolicyVersion); finding == nil {
			cited.usedBy = act
			c.noteApproved(act, cited)
		}
		if finding != nil {
			c.fault(act.Position, finding)
		}
	}
}

func (c *Chains) noteApproved(act *action, cited *approval) {
	if c.PolicyVersion == "" {
		c.note("the policy version of approvals: name the current one with --policy-version")
	}
	if cited.member != act.Member {
		c.note("that an approver of " + clip(cited.member) + " may approve the actions of " + clip(act.Member))
	}
}

// unapproved explains an action whose approval is not at hand.
func (c *Chains) unapproved(act *action) *Finding {
	if verdict, refused := c.approvals.refused[act.approval]; refused {
		return Findingf(verdict, CodeNotBound, "cites an approval that did not verify")
	}
	_, isAction := c.approvals.actionHashes[act.approval]
	key := linkKey{c.members[act.Member], act.approval}
	if isAction || c.tips.has(key) || c.followed(key) {
		return failf(CodeWrongType, "cites as its approval a receipt that is not of the type %s", approvalType)
	}
	if act.excerpt {
		c.note("that an action was approved: its approval was not shown with it")
		return nil
	}
	return failf(CodeNotBound, "its parent_approval_ref is the hash of none of the approvals here").
		WithHint("give the approval too, as the agent received it")
}

func (a *approval) refusal(act *action, policyVersion string) *Finding {
	switch {
	case a.action != act.action:
		return failf(CodeApprovalDigest, "is not the action that was approved at %s", a.place)
	case policyVersion != "" && a.policyVersion != policyVersion:
		return failf(CodeStalePolicy, "was approved under the policy version %s, not %s", clip(a.policyVersion), clip(policyVersion))
	case a.expires.IsZero():
		return failf(CodeApprovalExpired, "its approval, at %s, has no expires_at", a.place)
	case !act.done.Before(a.expires):
		return failf(CodeApprovalExpired, "is dated %s, and its approval expired at %s", instant(act.done), instant(a.expires))
	case act.done.Before(a.given):
		return failf(CodeBeforeApproval, "is dated %s, before it was approved at %s", instant(act.done), instant(a.given))
	case a.usedBy != nil:
		return failf(CodeApprovalReplayed, "uses an approval that the action at %s has used", a.usedBy.Place)
	}
	return nil
}
