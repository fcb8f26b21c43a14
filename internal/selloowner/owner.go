// Package selloowner makes an owner's checks of Sello receipts, and decrypts those that pass.
package selloowner

import (
	"cmp"
	"slices"
	"time"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/sello"
	"rlog/receipts/shapes"
)

// Findings about a receipt that is well signed, and not what the owner asked for.
const (
	codeOtherLog   findings.Code = "wrong-log"
	codeOtherToken findings.Code = "wrong-token"
)

// An Owner is whoever issued an agent its tokens.
type Owner struct {
	Key *sello.OwnerKey
	// TokenRefs are the hashes of the tokens.
	TokenRefs []receipts.Hash
	// LogURL is what receipts call the log, and Trust judges its heads.
	LogURL string
	Trust  *proofs.Trust
	// Registry names the services and their keys. Without one, the signers are the trust's members, and
	// Services lists the identifiers that they may have.
	Registry []sello.Service
	Services []string
	// NeedComplete makes the report unproven unless a statement shows its receipts to be all.
	NeedComplete bool
}

// A Report says what an owner's receipts come to.
type Report struct {
	findings.Outcome
	Calls []Call `json:"calls"`
	// Complete holds the services' logged promises that these are all their receipts under a token. With none,
	// the set is not shown to be complete.
	Complete   []proofs.Completeness `json:"complete"`
	NotChecked []string              `json:"not_checked"`

	entries []proofs.FileEntry
}

// A Call is a receipt that passed every check.
type Call struct {
	sello.Body `json:",embed"`
	TokenRef   string    `json:"sello_token_ref"`
	Index      uint64    `json:"index"`
	ExistedBy  time.Time `json:"existed_by"`
	// Duplicate says that an earlier receipt is of the same event.
	Duplicate bool `json:"duplicate,omitzero"`
}

// File returns a proof file of the calls, in which each receipt can be read without the owner's key.
func (r *Report) File() ([]byte, error) { return proofs.MarshalFile(r.entries) }

// A review is the state of one report.
type review struct {
	*Owner
	report *Report
	// keys has the registry's keys as the trust knows them too, or else the trust's.
	keys   *receipts.Keyring
	events map[sello.Event]bool
}

func (o *Owner) newReview() (*review, error) {
	r := &review{Owner: o, report: &Report{}, events: map[sello.Event]bool{}}
	r.report.Verdict = receipts.Holds
	var err error
	if o.Registry == nil {
		r.keys, err = o.Trust.Keyring()
		return r, err
	}
	pinned := map[receipts.PublicKey]receipts.Key{}
	for _, keys := range o.Trust.Members {
		for _, key := range keys {
			pinned[key.Public] = key
		}
	}
	var keys []receipts.Key
	for _, service := range o.Registry {
		key := service.Key
		key.Ends = slices.Concat(key.Ends, pinned[key.Public].Ends)
		keys = append(keys, key)
	}
	r.keys, err = receipts.NewKeyring(keys...)
	return r, err
}

// open makes the checks that need no proof, and returns the receipt with its opening, or nil.
func (r *review) open(result *receipts.Result) []byte {
	if result.Finding != nil {
		r.report.Add(result.Finding)
		return nil
	}
	opened, err := r.decrypt(result)
	if err != nil {
		r.report.Add(findings.From(err).At(result.Place))
	}
	return opened
}

func (r *review) decrypt(result *receipts.Result) ([]byte, error) {
	signed := result.Receipt.Signed
	isItsToken := func(ref receipts.Hash) bool { return signed.Is(sello.FieldTokenRef, ref.String()) }
	switch caveat := result.Relations().Caveat; {
	case result.Receipt.Shape != shapes.Sello:
		return nil, findings.Failf(findings.CodeUnsupportedShape, "is not a Sello receipt")
	case caveat != nil:
		return nil, caveat
	case !signed.Is(sello.FieldLogURL, r.LogURL):
		named := findings.Clip(rawjson.Plain(signed.Get(sello.FieldLogURL)))
		return nil, findings.Failf(codeOtherLog, "was signed for the log %s, and not for %q", named, r.LogURL).
			WithHint("if services know this log by that name, give it to --log-url")
	case !slices.ContainsFunc(r.TokenRefs, isItsToken):
		return nil, findings.Failf(codeOtherToken, "is under another token than those that were asked for")
	}
	var failure error = findings.Failf(findings.CodeUnknownKey,
		"names the kid %s, which the registry does not give to its signer", signed.Get(sello.FieldKeyID))
	for _, service := range r.servicesOf(result.Receipt) {
		var opened []byte
		opened, failure = r.Key.Open(result.JSON, service)
		if failure == nil || findings.From(failure).Code != sello.CodeSealed {
			return opened, failure
		}
	}
	return nil, failure
}

func (r *review) servicesOf(receipt *receipts.Receipt) []string {
	if r.Registry == nil {
		return r.Services
	}
	kid, _ := receipt.Signed.Text(sello.FieldKeyID)
	byKeyID := func(service sello.Service, kid string) int { return cmp.Compare(service.Key.ID, kid) }
	i, listed := slices.BinarySearchFunc(r.Registry, kid, byKeyID)
	if !listed || r.Registry[i].Key.Public != receipt.Key.Public {
		return nil
	}
	return []string{r.Registry[i].Identifier}
}

// accept takes an opened receipt if its proof holds, and dates it before any end of its key.
func (r *review) accept(result *receipts.Result, entry proofs.FileEntry) {
	logged, err := r.Trust.VerifyReceipt(result.Receipt, *entry.Proof, entry.Earlier)
	if err == nil && logged.Head.ExistedBy.IsZero() {
		err = findings.Newf(findings.Unproven, proofs.CodeNoWitness,
			"no witness has seen it: the log's policy needs none")
	}
	var body *sello.Body
	if err == nil {
		body, err = sello.Read(entry.Receipt)
	}
	if err != nil {
		r.report.Add(findings.From(err).At(result.Place))
		return
	}
	event := body.Event(result.Receipt.Signed)
	call := Call{Body: *body, Index: logged.Index, ExistedBy: logged.Dating().ExistedBy, Duplicate: r.events[event]}
	call.TokenRef, _ = result.Receipt.Signed.Text(sello.FieldTokenRef)
	r.events[event] = true
	r.report.Calls = append(r.report.Calls, call)
	r.report.entries = append(r.report.entries, entry)
}

func (r *review) finish() *Report {
	report := r.report
	if len(report.Calls)+len(report.Findings) == 0 {
		report.Add(findings.Newf(findings.Unproven, findings.CodeEmpty,
			"no receipt was found under the token, which does not show that there is none"))
	}
	if report.Verdict != receipts.Holds {
		report.Complete = nil
	}
	if r.NeedComplete && len(report.Complete) == 0 {
		command := "rlog prove --complete --where " + sello.FieldTokenRef + "=HASH"
		report.Add(findings.Newf(findings.Unproven, proofs.CodeNoStatement,
			"nothing shows that these are all the receipts").
			WithHint("ask each service for the file that " + command + " writes"))
	}
	if r.Registry != nil {
		report.NotChecked = append(report.NotChecked, "that no newer registry revokes a key: it has no date")
	}
	report.NotChecked = append(report.NotChecked,
		"that the services told the truth, and made a receipt for every call",
		"receipts in the other logs that a token names")
	return report
}
