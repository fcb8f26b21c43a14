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
	key    *Key
	given  time.Time
	usedBy *action
}

type action struct {
	*consent
	Position
	done time.Time
}

func newApprovals() approvals {
	return approvals{
		byHash: map[Hash]*approval{}, byCommitment: map[Hash]*approval{}, refused: map[Hash]Verdict{},
		actionHashes: map[Hash]struct{}{}, actionIndex: map[Hash]int{},
	}
}

func (a *approvals) add(r *Result, at Position) {
	claim := &r.claim
	switch isApproval := claim.receipt.Shape == ShapeApproval; {
	case isApproval && r.Receipt == nil:
		a.refused[claim.link.self] = r.Finding.Verdict
	case isApproval:
		if a.byCommitment[at.Commitment] == nil {
			a.byCommitment[at.Commitment] = &approval{consent: claim.consent, place: r.Place, key: r.Receipt.Key, given: r.Receipt.Time}
		}
		a.byHash[claim.link.self] = a.byCommitment[at.Commitment]
	case r.Receipt != nil:
		a.actionHashes[claim.link.self] = struct{}{}
		if _, seen := a.actionIndex[at.Commitment]; !seen {
			a.actionIndex[at.Commitment] = len(a.actions)
			a.actions = append(a.actions, action{claim.consent, at, r.Receipt.Time})
		}
	}
}

// judgeActions gives each approval to the earliest action that it allows. The approver's own
// organisation comes first, so that none that it approves for can use its approvals up.
func (c *Chains) judgeActions() {
	actions := c.approvals.actions
	foreign := func(a *action) int {
		if cited := c.approvals.byHash[a.approval]; cited != nil && cited.key.Member != a.Member {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(actions, func(a, b action) int { return cmp.Or(foreign(&a)-foreign(&b), a.done.Compare(b.done)) })
	for i := range actions {
		act := &actions[i]
		cited := c.approvals.byHash[act.approval]
		if cited == nil {
			c.fault(act.Position, c.unapproved(act))
			continue
		}
		finding := cited.refusal(act, c.PolicyVersion)
		if finding == nil && cited.usedBy != nil {
			finding = failf(CodeApprovalReplayed, "uses an approval that the action at %s has used", cited.usedBy.Place)
		}
		if finding != nil {
			c.fault(act.Position, finding)
			continue
		}
		cited.usedBy = act
		if c.PolicyVersion == "" {
			c.note("the policy version of approvals: name the current one with --policy-version")
		}
	}
}

// CheckApprovesFor returns why an approver's key may not approve a member's actions, or nil. A key with
// no member is one that the verifier itself named as the approver.
func (k *Key) CheckApprovesFor(member string) *Finding {
	if k.Member == "" || k.Member == member || slices.Contains(k.ApprovesFor, member) {
		return nil
	}
	if member == "" {
		return Findingf(Unproven, CodeForeignApprover, "was approved by an approver of %s, and its own key is no member's",
			clip(k.Member)).WithHint("pin the agent's key under its member's name")
	}
	return failf(CodeForeignApprover, "is an action of %s, but was approved by an approver of %s", clip(member), clip(k.Member)).
		WithHint("if the two have agreed on that, record it with rlog trust --delegate " + member + "=" + k.Member)
}

// unapproved explains an action whose approval is not at hand.
func (c *Chains) unapproved(act *action) *Finding {
	if verdict, refused := c.approvals.refused[act.approval]; refused {
		return Findingf(verdict, CodeNotBound, "cites an approval that did not verify")
	}
	_, isAction := c.approvals.actionHashes[act.approval]
	key := linkKey{c.members[act.Member], act.approval}
	if isAction || c.tips.has(key) || c.followed(key) {
		return failf(CodeWrongType, "cites as its approval a receipt that is not of the type %s", ApprovalType)
	}
	return failf(CodeNotBound, "its parent_approval_ref is the hash of none of the approvals here").
		WithHint("give the approval too, as the agent received it")
}

func (a *approval) refusal(act *action, policyVersion string) *Finding {
	if finding := a.key.CheckApprovesFor(act.Member); finding != nil {
		return finding
	}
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
	}
	return nil
}
