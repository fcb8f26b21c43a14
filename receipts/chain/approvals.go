package chain

import (
	"cmp"
	"slices"
	"time"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/format"
	"rlog/receipts/shapes"
)

// approvals holds every approval and action until Finish, since they come in any order.
type approvals struct {
	// An approval has one commitment, but anyone can give it more hashes through its unsigned parts.
	byHash       map[receipts.Hash]*approval
	byCommitment map[receipts.Hash]*approval
	refused      map[receipts.Hash]findings.Verdict // approvals that did not verify, by hash
	actions      []action
	actionHashes map[receipts.Hash]struct{}
	actionIndex  map[receipts.Hash]int // by commitment
}

type approval struct {
	*format.Consent
	place  findings.Place
	key    *receipts.Key
	given  time.Time
	usedBy *action
}

type action struct {
	*format.Consent
	Position
	done time.Time
}

func newApprovals() approvals {
	return approvals{
		byHash:       map[receipts.Hash]*approval{},
		byCommitment: map[receipts.Hash]*approval{},
		refused:      map[receipts.Hash]findings.Verdict{},
		actionHashes: map[receipts.Hash]struct{}{},
		actionIndex:  map[receipts.Hash]int{},
	}
}

func (a *approvals) add(r *entry, at Position) {
	claim := &r.claim
	switch isApproval := claim.Consent.IsApproval; {
	case isApproval && r.Receipt == nil:
		a.refused[claim.Link.Self] = r.Finding.Verdict
	case isApproval:
		if a.byCommitment[at.Commitment] == nil {
			a.byCommitment[at.Commitment] = &approval{
				Consent: claim.Consent,
				place:   r.Place,
				key:     r.Receipt.Key,
				given:   r.Receipt.Time,
			}
		}
		a.byHash[claim.Link.Self] = a.byCommitment[at.Commitment]
	case r.Receipt != nil:
		a.actionHashes[claim.Link.Self] = struct{}{}
		if _, seen := a.actionIndex[at.Commitment]; !seen {
			a.actionIndex[at.Commitment] = len(a.actions)
			a.actions = append(a.actions, action{claim.Consent, at, r.Receipt.Time})
		}
	}
}

// judgeActions gives each approval to the earliest action that it allows. The approver's own
// organisation comes first, so that none that it approves for can use its approvals up.
func (c *Checker) judgeActions() {
	actions := c.approvals.actions
	foreign := func(a *action) int {
		if cited := c.approvals.byHash[a.Approval]; cited != nil && cited.key.Member != a.Member {
			return 1
		}
		return 0
	}
	slices.SortStableFunc(actions,
		func(a, b action) int { return cmp.Or(foreign(&a)-foreign(&b), a.done.Compare(b.done)) })
	for i := range actions {
		act := &actions[i]
		cited := c.approvals.byHash[act.Approval]
		if cited == nil {
			c.fault(act.Position, c.unapproved(act))
			continue
		}
		finding := cited.refusal(act, c.PolicyVersion)
		if finding == nil && cited.usedBy != nil {
			finding = findings.Failf(findings.CodeApprovalReplayed,
				"uses an approval that the action at %s has used", cited.usedBy.Place)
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

// unapproved explains an action whose approval is not at hand.
func (c *Checker) unapproved(act *action) *findings.Finding {
	if verdict, refused := c.approvals.refused[act.Approval]; refused {
		return findings.Newf(verdict, findings.CodeNotBound, "cites an approval that did not verify")
	}
	_, isAction := c.approvals.actionHashes[act.Approval]
	key := linkKey{c.members[act.Member], act.Approval}
	if isAction || c.tips.has(key) || c.followed(key) {
		return findings.Failf(findings.CodeWrongType,
			"cites as its approval a receipt that is not of the type %s", shapes.ApprovalType)
	}
	return findings.Failf(findings.CodeNotBound, "its parent_approval_ref is the hash of none of the approvals here").
		WithHint("give the approval too, as the agent received it")
}

func (a *approval) refusal(act *action, policyVersion string) *findings.Finding {
	if finding := a.key.CheckApprovesFor(act.Member); finding != nil {
		return finding
	}
	switch {
	case a.Action != act.Action:
		return findings.Failf(findings.CodeApprovalDigest, "is not the action that was approved at %s", a.place)
	case policyVersion != "" && a.PolicyVersion != policyVersion:
		return findings.Failf(findings.CodeStalePolicy, "was approved under the policy version %s, not %s",
			findings.Clip(a.PolicyVersion), findings.Clip(policyVersion))
	case a.Expires.IsZero():
		return findings.Failf(findings.CodeApprovalExpired, "its approval, at %s, has no expires_at", a.place)
	case !act.done.Before(a.Expires):
		return findings.Failf(findings.CodeApprovalExpired,
			"is dated %s, and its approval expired at %s", codec.Instant(act.done), codec.Instant(a.Expires))
	case act.done.Before(a.given):
		return findings.Failf(findings.CodeBeforeApproval,
			"is dated %s, before it was approved at %s", codec.Instant(act.done), codec.Instant(a.given))
	}
	return nil
}
