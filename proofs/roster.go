package proofs

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"

	"rlog/receipts"
)

// A MemberKind says what the holder of a token is.
type MemberKind string

// The kinds of token holder.
const (
	KindMember   MemberKind = "member"
	KindAuditor  MemberKind = "auditor"
	KindOperator MemberKind = "operator"
)

// A Member is an organisation or person that the log knows.
type Member struct {
	Name string         `json:"name"`
	Kind MemberKind     `json:"kind"`
	Keys []receipts.Key `json:"keys"`
	// Auditors may read the member's kept receipts.
	Auditors []string `json:"auditors,omitempty"`
	// Tokens holds the SHA-256 of each of its tokens that works.
	Tokens []Hash `json:"tokens,omitempty"`
	// Nothing of the member's is erased within RetentionDays of being witnessed, or under a hold.
	RetentionDays uint32 `json:"retention_days,omitzero"`
	Holds         []Hold `json:"holds,omitempty"`
}

// Names become file names, on file systems that ignore letter case too.
var memberName = regexp.MustCompile(`^[a-z0-9][a-z0-9._-]{0,63}$`)

// CheckMemberName reports why a member cannot have this name.
func CheckMemberName(name string) error {
	if !memberName.MatchString(name) {
		return fmt.Errorf("%q cannot be a member's name: use up to 64 lower-case letters, digits, dots, hyphens and underscores", name)
	}
	return nil
}

// A Roster is the state that a log's records add up to.
type Roster struct {
	Members map[string]*Member
	Policy  *Policy
	Custom  bool
	Past    []PastPolicy
	// Sealed says that the log takes no more receipts. Successor may name the log that does.
	Sealed    bool
	Successor VKey
	// Partial says that records about other members were withheld, so an auditor may be unknown.
	Partial bool

	origin   string
	adminKey Hash
	keys     map[Hash]keySlot
	tokens   map[Hash]string
}

type keySlot struct {
	member string
	at     int
}

// NewRoster returns the state of a log before its first record.
func NewRoster(log VKey, adminKey receipts.PublicKey) (*Roster, error) {
	policy, err := DefaultPolicy(log, nil)
	return &Roster{Members: map[string]*Member{}, Policy: policy, origin: log.Name(), adminKey: adminKey.Hash(), keys: map[Hash]keySlot{}, tokens: map[Hash]string{}}, err
}

// Key returns the member's key with the given hash, or nil.
func (r *Roster) Key(hash Hash) *receipts.Key {
	if slot, found := r.keys[hash]; found {
		return &r.Members[slot.member].Keys[slot.at]
	}
	return nil
}

// TokenHolder returns whose token has the given hash, or nil.
func (r *Roster) TokenHolder(hash Hash) *Member { return r.Members[r.tokens[hash]] }

// After is Apply on a copy, and leaves the roster as it is for those who are reading it. The two
// share whatever the record does not change, so Apply must not be called on either again.
func (r *Roster) After(record Record, index uint64) (*Roster, error) {
	next := *r
	next.Members, next.Past = maps.Clone(r.Members), slices.Clip(r.Past)
	if len(record.Keys) > 0 {
		next.keys = maps.Clone(r.keys)
	}
	if record.Token != (Hash{}) || len(record.Revoked) > 0 {
		next.tokens = maps.Clone(r.tokens)
	}
	if old := r.Members[record.Member]; old != nil {
		member := *old
		member.Auditors, member.Tokens, member.Holds = slices.Clone(old.Auditors), slices.Clone(old.Tokens), slices.Clone(old.Holds)
		if len(record.Keys) > 0 {
			member.Keys = append(make([]receipts.Key, 0, len(old.Keys)+len(record.Keys)), old.Keys...)
		}
		next.Members[record.Member] = &member
	}
	if err := next.Apply(record, index); err != nil {
		return nil, err
	}
	return &next, nil
}

// Apply carries out the record that stands at index. After an error the roster must be discarded.
func (r *Roster) Apply(record Record, index uint64) error {
	switch record.Act {
	case ActAddMember:
		return r.addMember(record)
	case ActSetPolicy:
		return r.setPolicy(record)
	case ActSeal:
		if r.Sealed {
			return errors.New("the log is sealed already")
		}
		r.Sealed, r.Successor = true, record.Successor
		return nil
	}
	member := r.Members[record.Member]
	if member == nil {
		return fmt.Errorf("the log has no member %q; add it with rlog member add", record.Member)
	} else if record.Act == ActIssueToken || record.Act == ActRevokeTokens {
		r.changeTokens(member, record)
		return nil
	} else if member.Kind != KindMember {
		return fmt.Errorf("%q is an %s, and has no keys or receipts of its own", member.Name, member.Kind)
	}
	switch record.Act {
	case ActAddKeys:
		return r.addKeys(member, record.Keys)
	case ActRetireKey:
		return r.retireKeys(member, record, index)
	case ActGrantAuditor, ActRevokeAuditor:
		return r.setGrant(member, record)
	case ActSetRetention:
		member.RetentionDays = record.RetentionDays
		return nil
	case ActPlaceHold, ActReleaseHold:
		return member.changeHolds(record)
	case ActErase, ActEraseValues:
		return nil
	}
	return fmt.Errorf("the act %q is not known to this rlog; a newer one may know it", record.Act)
}

func (r *Roster) addMember(record Record) error {
	if r.Members[record.Member] != nil {
		return fmt.Errorf("the log has a member %q already; choose another name", record.Member)
	}
	if !slices.Contains([]MemberKind{KindMember, KindAuditor, KindOperator}, record.Kind) {
		return fmt.Errorf("%q is not a kind of member", record.Kind)
	}
	r.Members[record.Member] = &Member{Name: record.Member, Kind: record.Kind}
	r.changeTokens(r.Members[record.Member], record)
	return CheckMemberName(record.Member)
}

func (r *Roster) changeTokens(member *Member, record Record) {
	member.Tokens = slices.DeleteFunc(member.Tokens, func(token Hash) bool { return slices.Contains(record.Revoked, token) })
	for _, token := range record.Revoked {
		delete(r.tokens, token)
	}
	if record.Token != (Hash{}) {
		member.Tokens, r.tokens[record.Token] = append(member.Tokens, record.Token), member.Name
	}
}

func (m *Member) changeHolds(record Record) error {
	name := record.Hold.Name
	switch i := slices.IndexFunc(m.Holds, func(h Hold) bool { return h.Name == name }); {
	case record.Act == ActReleaseHold && i < 0:
		return fmt.Errorf("%q has no hold %q; rlog member list shows its holds", m.Name, name)
	case record.Act == ActReleaseHold:
		m.Holds = slices.Delete(m.Holds, i, i+1)
	case i >= 0:
		return fmt.Errorf("%q has a hold %q already; choose another name", m.Name, name)
	case !memberName.MatchString(name):
		return fmt.Errorf("%q cannot be a hold's name: use up to 64 lower-case letters, digits, dots, hyphens and underscores", name)
	default:
		m.Holds = append(m.Holds, record.Hold)
	}
	return nil
}

func (r *Roster) addKeys(member *Member, keys []receipts.Key) error {
	for _, key := range keys {
		hash := key.Public.Hash()
		if known := r.Key(hash); known != nil {
			return fmt.Errorf("key %s is registered already, to %q as %s; a key has one member and one role", key.Public, known.Member, known.Role)
		} else if hash == r.adminKey {
			return fmt.Errorf("key %s is the log's own; a member needs a key of its own", key.Public)
		} else if key.Role == "" {
			return fmt.Errorf("key %s has no role", key.Public)
		}
		r.keys[hash] = keySlot{member.Name, len(member.Keys)}
		member.Keys = append(member.Keys, receipts.Key{
			Public: key.Public, ID: key.ID, Role: key.Role, Member: member.Name, Replaces: key.Replaces,
		})
	}
	return nil
}

func (r *Roster) retireKeys(member *Member, record Record, index uint64) error {
	for _, named := range record.Keys {
		key := r.Key(named.Public.Hash())
		if key == nil || key.Member != member.Name {
			return fmt.Errorf("key %s is not one of %q's", named.Public, member.Name)
		}
		// A compromise may come to light after the retirement.
		if len(key.Ends) > 0 && record.Compromised.IsZero() {
			return fmt.Errorf("key %s is retired already", named.Public)
		}
		key.Ends = append(slices.Clip(key.Ends), receipts.KeyEnd{Origin: r.origin, Index: index, Compromised: record.Compromised})
	}
	return nil
}

func (r *Roster) setGrant(member *Member, record Record) error {
	auditor := r.Members[record.Auditor]
	if !r.Partial && (auditor == nil || auditor.Kind != KindAuditor) {
		return fmt.Errorf("the log has no auditor %q; the operator adds one with rlog member add --auditor", record.Auditor)
	}
	member.Auditors = slices.DeleteFunc(member.Auditors, func(name string) bool { return name == record.Auditor })
	if record.Act == ActGrantAuditor {
		member.Auditors = append(member.Auditors, record.Auditor)
	}
	return nil
}

func (r *Roster) setPolicy(record Record) error {
	if record.Policy == nil {
		return errors.New("the record holds no policy")
	}
	if record.Closes.Size > 0 {
		r.Past = append(r.Past, PastPolicy{Origin: r.origin, Last: record.Closes, Policy: r.Policy})
	}
	r.Policy, r.Custom = record.Policy, record.Custom
	return nil
}
