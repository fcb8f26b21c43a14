// Package api holds the messages of a log's HTTP interface. openapi.yaml describes them for other
// languages.
package api

import (
	_ "embed"
	"time"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/api/registry"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// OpenAPI describes the HTTP interface.
//
//go:embed openapi.yaml
var OpenAPI []byte

// Lenient lets a message be written that quotes a user's invalid UTF-8, as U+FFFD.
var Lenient = jsontext.AllowInvalidUTF8(true)

// Limits on one request.
const (
	MaxBody  = 64 << 20
	MaxBatch = 100_000
	// MaxProofBatch bounds a batch that asks for proofs in its reply.
	MaxProofBatch = 10_000
	// MaxWait bounds how long one request waits for witnesses.
	MaxWait = 30 * time.Second
)

// Info describes a log. It is the log's own word: a verifier takes keys from it only to have
// them confirmed by another channel.
type Info struct {
	Origin   string              `json:"origin"`
	VKey     proofs.VKey         `json:"vkey"`
	AdminKey receipts.PublicKey  `json:"admin_key"`
	Policy   *proofs.Policy      `json:"policy"`
	Past     []proofs.PastPolicy `json:"past_policies"`
	// Signed is the newest checkpoint that the log has signed, witnessed or not.
	Signed        string   `json:"signed_checkpoint"`
	IndexedFields []string `json:"indexed_fields"`
	// Sealed says that the log takes no more receipts. Successor may name the log that does.
	Sealed    bool        `json:"sealed,omitzero"`
	Successor proofs.VKey `json:"successor,omitzero"`
}

// Trust returns the log's own view, under which every head of its history counts. It is for
// checking that the log agrees with itself, and never for a verdict on a receipt.
func (i *Info) Trust() *proofs.Trust {
	trust := i.CurrentTrust()
	for _, past := range i.Past {
		past.Accepted = true
		trust.Past = append(trust.Past, past)
	}
	return trust
}

// CurrentTrust returns the keys and the policy that the log names for itself today.
func (i *Info) CurrentTrust() *proofs.Trust {
	return &proofs.Trust{Policy: i.Policy, AdminKeys: map[string]receipts.PublicKey{i.Origin: i.AdminKey}}
}

// TermStart returns the index of the first entry that no past policy witnessed.
func (i *Info) TermStart() uint64 {
	if len(i.Past) == 0 {
		return 0
	}
	return i.Past[len(i.Past)-1].Last.Size
}

// Keys lists the log's members with their public keys.
type Keys struct {
	// You is the caller's name. It is empty for the owner of the log's directory.
	You     string            `json:"you"`
	Members []registry.Member `json:"members"`
	// Readable names the members whose kept receipts the caller may read.
	Readable []string `json:"readable"`
	// Invitations lists those that can still be used, for an operator.
	Invitations []registry.Invitation `json:"invitations,omitempty"`
}

// ByMember returns the keys of each member, leaving out auditors and operators.
func (k *Keys) ByMember() map[string][]receipts.Key {
	members := map[string][]receipts.Key{}
	for _, member := range k.Members {
		if member.Kind == registry.KindMember {
			members[member.Name] = member.Keys
		}
	}
	return members
}

// Leaves is a batch of leaves to be logged.
type Leaves struct {
	Leaves []proofs.Leaf `json:"leaves"`
}

// Results has one result for each receipt or leaf of a batch, in order.
type Results struct {
	Results []Result `json:"results"`
}

// A Result has an Index or an Error. It has both if the receipt is logged but its proof is not ready.
type Result struct {
	// Index says that the entry is durable.
	Index    *uint64     `json:"index,omitzero"`
	Repeated bool        `json:"repeated,omitzero"`
	LeafHash proofs.Hash `json:"leaf_hash,omitzero"`
	// Erased says that the receipt was erased before, so the log has its leaf and keeps no copy.
	Erased bool              `json:"erased,omitzero"`
	Proof  *proofs.Inclusion `json:"proof,omitzero"`
	Error  *findings.Finding `json:"error,omitzero"`
}

// Heads is one page of the head history, as signed notes.
type Heads struct {
	Heads []string `json:"heads"`
	// Next, if set, is where the next page starts.
	Next uint64 `json:"next,omitzero"`
}

// Consistency is an RFC 6962 consistency proof.
type Consistency struct {
	Path []proofs.Hash `json:"path"`
}

// Receipts is one page of kept receipts, or of the log's own records.
type Receipts struct {
	Receipts []Receipt `json:"receipts"`
	// Next, if set, is where the next page starts. A page before the last may be empty.
	Next uint64 `json:"next,omitzero"`
}

// A Receipt is a stored receipt, byte for byte.
type Receipt struct {
	Index   uint64         `json:"index"`
	Receipt jsontext.Value `json:"receipt,omitzero"`
	// Withheld stands in place of one of the log's records that is about another than the caller.
	Withheld bool `json:"withheld,omitzero"`
}

// NewMember asks for a member, auditor or operator to be added.
type NewMember struct {
	Name string        `json:"name"`
	Kind registry.Kind `json:"kind,omitzero"`
	// Monitor is ignored: every member may read the log's entries.
	Monitor bool `json:"monitor,omitzero"`
}

// NewKeys asks for keys to be registered. It is a JWK Set.
type NewKeys struct {
	Keys  []receipts.Key `json:"keys"`
	Label string         `json:"label,omitzero"`
}

// IdentityEntry asks for what a member's identity key has signed to be logged, and put in force.
type IdentityEntry struct {
	Receipt jsontext.Value `json:"receipt"`
	// Label is that of a granted key.
	Label string `json:"label,omitzero"`
}

// Retirement asks for keys to be retired.
type Retirement struct {
	Keys        []receipts.Key `json:"keys"`
	Compromised time.Time      `json:"compromised,omitzero"`
}

// Changed answers a change to the log's members, keys or witnesses. The change is durable and in force.
type Changed struct {
	// Token is a new one. The log keeps only its hash.
	Token  string         `json:"token,omitzero"`
	Policy *proofs.Policy `json:"policy,omitzero"`
	// Invitation is a new one. The log keeps only its hash.
	Invitation *Invitation `json:"invitation,omitzero"`
	// Held says that the change's record enters the tree only once the witnesses have answered.
	Held bool `json:"held,omitzero"`
}

// StoreCheck is the outcome of a log's check of its own index and private store.
type StoreCheck struct {
	Indexed  uint64              `json:"indexed"`
	Kept     uint64              `json:"kept"`
	Findings []*findings.Finding `json:"findings"`
}
