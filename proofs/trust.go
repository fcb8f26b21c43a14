package proofs

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"rlog/receipts"
)

// Trust is all that a verifier believes. It is the content of a trust directory or a trust file.
type Trust struct {
	// Policy judges the logs that it lists.
	Policy *Policy
	// OtherPolicies judge further logs, whose witnesses differ. No log is in two policies.
	OtherPolicies []*Policy
	Past          []PastPolicy
	// AdminKeys holds, by origin, the key that signs each log's own records.
	AdminKeys map[string]receipts.PublicKey
	// Heads holds, by origin, the newest head seen. A head under a new policy must extend it.
	Heads map[string]string
	// Seals holds, by origin, the size at which a log stopped taking receipts.
	Seals map[string]uint64
	// Members holds each member's keys, by the member's name.
	Members     map[string][]receipts.Key
	Delegations []Delegation
	// EndsKnown says, by member and then by the origin of each of its logs, as of when its keys' ends are known.
	EndsKnown map[string]map[string]EndsKnown
	// Auditors holds the keys that sign audit records, by the auditor's name.
	Auditors map[string][]receipts.PublicKey
}

// A Delegation lets the approvers of one member approve the actions of another.
type Delegation struct {
	Member   string `json:"member"`
	Approver string `json:"approver"`
}

func (t *Trust) policies() []*Policy {
	if t.Policy == nil && len(t.OtherPolicies) == 0 { // Only keys are believed so far.
		return nil
	}
	return slices.Concat([]*Policy{t.Policy}, t.OtherPolicies)
}

// Logs returns the logs of all the policies.
func (t *Trust) Logs() []Log {
	var logs []Log
	for _, policy := range t.policies() {
		logs = append(logs, policy.Logs()...)
	}
	return logs
}

// PolicyOf returns the current policy of a log. For a log that is not pinned, it returns one that
// refuses that log's checkpoints.
func (t *Trust) PolicyOf(origin string) *Policy {
	for _, policy := range t.OtherPolicies {
		if policy.lists(origin) {
			return policy
		}
	}
	return t.Policy
}

// policyFor returns the policy of the log that a signed note claims to be from.
func (t *Trust) policyFor(signed []byte) *Policy { return t.PolicyOf(claimedOrigin(signed)) }

// OpenCheckpoint verifies a checkpoint's signatures, whether or not they make a quorum.
func (t *Trust) OpenCheckpoint(signed []byte) (Checkpoint, []Cosignature, error) {
	return t.policyFor(signed).OpenCheckpoint(signed)
}

// OpenHead verifies a checkpoint, and checks that it meets its log's current policy or a past one
// that the verifier has accepted.
func (t *Trust) OpenHead(signed []byte) (Head, error) {
	head, err := t.OpenAnyHead(signed)
	if err == nil && !head.Current() {
		return Head{}, head.Past.replaced()
	}
	return head, err
}

// OpenAnyHead is OpenHead, but also takes a head that meets only a past policy. Such a head shows
// nothing by itself: it may date entries that a current head holds.
func (t *Trust) OpenAnyHead(signed []byte) (Head, error) {
	checkpoint, cosignatures, err := t.OpenCheckpoint(signed)
	if err != nil {
		return Head{}, err
	}
	head, err := t.PolicyOf(checkpoint.Origin).NewHead(checkpoint, cosignatures)
	if err == nil {
		return head, nil
	}
	for i := range t.Past {
		if head, ok := t.Past[i].open(checkpoint); ok {
			return head, nil
		}
	}
	return Head{}, err
}

// VerifyEvidence reads and verifies an evidence file against the pinned logs.
func (t *Trust) VerifyEvidence(text []byte) (Fork, error) {
	evidence, err := ParseEvidence(text)
	if err != nil {
		return Fork{}, err
	}
	return evidence.Verify(t.policyFor([]byte(evidence.Smaller)).logs...)
}

// Keyring returns the members' keys, and any others given. t may be nil. The logs' own keys are not
// among them: an operator must not be able to sign a member's booking.
func (t *Trust) Keyring(others ...receipts.Key) (*receipts.Keyring, error) {
	if t == nil {
		return receipts.NewKeyring(others...)
	}
	approvesFor := map[string][]string{}
	for _, delegation := range t.Delegations {
		approvesFor[delegation.Approver] = append(approvesFor[delegation.Approver], delegation.Member)
	}
	var all []receipts.Key
	owners := map[receipts.PublicKey]string{}
	for _, member := range slices.Sorted(maps.Keys(t.Members)) {
		for _, key := range t.Members[member] {
			key.Member = member
			key.ApprovesFor = approvesFor[member]
			owners[key.Public] = member
			all = append(all, key)
		}
	}
	for _, key := range others {
		key.Member = owners[key.Public]
		all = append(all, key)
	}
	return receipts.NewKeyring(all...)
}

// Only returns the trust with no members but those named.
func (t *Trust) Only(members ...string) (*Trust, error) {
	only := *t
	only.Members = map[string][]receipts.Key{}
	only.EndsKnown = maps.Clone(t.EndsKnown)
	maps.DeleteFunc(only.EndsKnown, func(member string, _ map[string]EndsKnown) bool {
		return !slices.Contains(members, member)
	})
	for _, member := range members {
		if err := t.checkMember(member); err != nil {
			return nil, err
		}
		only.Members[member] = t.Members[member]
	}
	only.Delegations = slices.DeleteFunc(slices.Clone(t.Delegations), func(d Delegation) bool {
		return !slices.Contains(members, d.Member) || !slices.Contains(members, d.Approver)
	})
	return &only, nil
}

// Delegate records a delegation between two of the members.
func (t *Trust) Delegate(delegation Delegation) error {
	for _, member := range []string{delegation.Member, delegation.Approver} {
		if err := t.checkMember(member); err != nil {
			return err
		}
	}
	if !slices.Contains(t.Delegations, delegation) {
		t.Delegations = append(slices.Clip(t.Delegations), delegation)
	}
	return nil
}

// PinAuditor records a key that signs an auditor's records.
func (t *Trust) PinAuditor(name string, key receipts.PublicKey) error {
	if err := CheckMemberName(name); err != nil {
		return err
	}
	for other, keys := range t.Auditors {
		if other != name && slices.Contains(keys, key) {
			return fmt.Errorf("key %s is the auditor %q's already", key, other)
		}
	}
	auditors := map[string][]receipts.PublicKey{}
	maps.Copy(auditors, t.Auditors)
	if !slices.Contains(auditors[name], key) {
		auditors[name] = append(slices.Clip(auditors[name]), key)
	}
	t.Auditors = auditors
	return nil
}

func (t *Trust) checkMember(member string) error {
	if _, found := t.Members[member]; found {
		return nil
	}
	names := slices.Sorted(maps.Keys(t.Members))
	return fmt.Errorf("there is no member %q; the members are %s", member, strings.Join(names, ", "))
}

// check refuses trust that contradicts itself.
func (t *Trust) check() error {
	policyOf := map[string]*Policy{}
	for _, policy := range t.policies() {
		if policy == nil {
			return errors.New("a policy is null; remove it")
		}
		for _, log := range policy.Logs() {
			origin := log.VKey.Name()
			if other := policyOf[origin]; other != nil && other != policy {
				return fmt.Errorf("the log %q is in two policies; remove it from one", origin)
			}
			policyOf[origin] = policy
		}
	}
	for _, past := range t.Past {
		if past.Policy == nil || !past.Policy.NeedsWitnesses() {
			return fmt.Errorf("a past policy of %q requires no witnesses; remove it", past.Origin)
		}
	}
	for member, keys := range t.Members {
		if err := checkOneIdentity(member, keys); err != nil {
			return err
		}
	}
	_, err := t.Keyring()
	return err
}
