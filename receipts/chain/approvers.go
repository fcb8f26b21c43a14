package chain

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"rlog/receipts"
)

// An Approver sums up the decisions that one key has signed under one name.
type Approver struct {
	// Name is the signer's own word, in approver_id.
	Name       string             `json:"name"`
	Member     string             `json:"member,omitzero"`
	Key        receipts.PublicKey `json:"key"`
	Approvals  int                `json:"approvals"`
	Rejections int                `json:"rejections"`
}

// Approvers counts who has decided what. Its zero value has counted nothing.
type Approvers struct {
	counts map[Approver]Approver // by name, member and key
}

// longestName bounds the memory that a signer can tie up.
const longestName = 200

// Add counts a receipt, if it is an approval or a rejection under a pinned key. Give it each receipt once.
func (a *Approvers) Add(r *receipts.Receipt) {
	if r == nil || r.Key.Role != receipts.RoleApprover || !r.Pinned {
		return
	}
	name, _ := r.Signed.Bytes("approver_id")
	who := Approver{Member: r.Key.Member, Key: r.Key.Public}
	who.Name = strings.ToValidUTF8(string(name[:min(len(name), longestName)]), "")
	counted := cmp.Or(a.counts[who], who)
	if r.Shape.IsRejection() {
		counted.Rejections++
	} else {
		counted.Approvals++
	}
	if a.counts == nil {
		a.counts = map[Approver]Approver{}
	}
	a.counts[who] = counted
}

// List returns the approvers by member and name.
func (a *Approvers) List() []Approver {
	return slices.SortedFunc(maps.Values(a.counts), func(x, y Approver) int {
		return cmp.Or(strings.Compare(x.Member, y.Member), strings.Compare(x.Name, y.Name),
			strings.Compare(x.Key.String(), y.Key.String()))
	})
}
