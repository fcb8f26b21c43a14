package recorder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"rlog/client"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/rawjson"
	"rlog/receipts/shapes"
	"rlog/recorder/internal/roster"
)

// CheckApproval reports why the signed fields of an approver's receipt do not let a call run at
// the given time.
func CheckApproval(signed rawjson.Object, call Record, at time.Time) error {
	approval := Record{signed}
	from, fromErr := time.Parse(time.RFC3339, approval.text("approved_at"))
	until, untilErr := time.Parse(time.RFC3339, approval.text("expires_at"))
	// A receipt tells time in whole seconds, and must not seem to come before its approval.
	at = at.Truncate(time.Second)
	switch {
	case approval.text("type") != "human.approval.v1":
		return errors.New("it is no approval")
	case !isAbout(signed, call):
		return errors.New("it is for another action")
	case approval.text("policy_version") != call.PolicyDigest():
		return errors.New("it is for another policy")
	case fromErr != nil || at.Before(from):
		return errors.New("it is dated after the call")
	case untilErr != nil || !at.Before(until):
		return errors.New("it has expired")
	}
	return nil
}

// checkRejection reports why the signed fields of an approver's receipt do not reject a call.
func checkRejection(signed rawjson.Object, call Record) error {
	if !isAbout(signed, call) {
		return errors.New("it is for another action")
	}
	return nil
}

func isAbout(decision rawjson.Object, call Record) bool {
	action, _ := call.Action().MarshalJSON() // It cannot fail.
	want, _ := receipts.ContentHash(action)
	got, _ := receipts.ContentHash(decision.Get("action"))
	return got == want && decision.Is("action_digest", want.Prefixed())
}

// An Answer is a person's approval or rejection of a held call.
type Answer struct {
	// Text is the receipt, as canonical JSON, and Ref the hash by which others cite it.
	Text       []byte
	Ref        receipts.Hash
	Rejected   bool
	By, Reason string

	key receipts.PublicKey
}

// checkAnswer returns an approval or a rejection of a call, if it counts now. It must be signed by one of
// the given approvers or, if rosterDir is set, by a passkey that the console has confirmed there.
func checkAnswer(text []byte, given []receipts.Key, rosterDir string, call Record, now time.Time) (*Answer, error) {
	text = bytes.TrimSpace(receipts.DecodeBytes(text))
	keys, err := keysFor(text, given, rosterDir)
	if err != nil {
		return nil, err
	}
	receipt, err := receipts.Checker{Keys: keys}.CheckOne(text)
	if err != nil {
		return nil, fmt.Errorf("no approver's key verifies it (%s)", findings.From(err).Code)
	}
	if receipt.Shape.IsRejection() {
		err = checkRejection(receipt.Signed, call)
	} else {
		err = CheckApproval(receipt.Signed, call, now)
	}
	if err != nil {
		return nil, err
	}
	answer, err := newAnswer(text)
	if err != nil {
		return nil, err
	}
	answer.key = receipt.Key.Public
	return answer, nil
}

// newAnswer reads an approval or a rejection that has been checked.
func newAnswer(text []byte) (*Answer, error) {
	signed, err := receipts.UnverifiedFields(text)
	if err != nil {
		return nil, err
	}
	answer := &Answer{Rejected: signed.Is("type", shapes.RejectionType)}
	answer.Ref, _ = receipts.DecisionRef(text)
	answer.By, _ = signed.Text("approver_id")
	answer.Reason, _ = signed.Text("reason")
	answer.Text, err = receipts.Canonical(text)
	return answer, err
}

// checkListed refuses an answer under a key that the log has ended. It also refuses a console's passkey that the
// log does not list, so that whoever can write the roster, such as one of the agent's tools, cannot approve.
func (h *holds) checkListed(answer *Answer) error {
	state := h.journal.key.Load()
	listed := state.member
	isGiven := slices.ContainsFunc(h.approvers, func(key receipts.Key) bool { return key.Public == answer.key })
	mustBeListed := !isGiven && listed.Member != ""
	if mustBeListed && listed.Find(answer.key) == nil { // The owner may have confirmed it a moment ago.
		var err error
		listed, err = h.listKeys(state.key.Public().Public)
		if err != nil {
			return errors.New("its passkey is new, and the log cannot be asked about it")
		}
	}
	switch key := listed.Find(answer.key); {
	case key == nil && mustBeListed:
		return errors.New("the log does not list its passkey")
	case key != nil && len(key.Ends) > 0:
		return errors.New("its approver's key has ended in the log")
	}
	return nil
}

// listKeys asks the log now for what the key watch will learn within a second.
func (h *holds) listKeys(own receipts.PublicKey) (client.MemberKeys, error) {
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	once := keyWatch{options: h.options}
	err := once.fetch(ctx, own)
	return once.known, err
}

// keysFor returns the keys under which an answer may count.
func keysFor(text []byte, given []receipts.Key, rosterDir string) (*receipts.Keyring, error) {
	keys, err := receipts.NewKeyring(given...)
	named, _ := receipts.CarriedKey(text)
	if err != nil || !named.Public.IsPasskey() || keys.Find(named.Public) != nil {
		return keys, err
	}
	if rosterDir == "" {
		return nil, errors.New("it is signed with a passkey, and the recorder was not told to take the console's")
	}
	people, err := roster.Read(rosterDir)
	if err != nil {
		return nil, err
	}
	fields, _ := receipts.UnverifiedFields(text) // It has been parsed.
	name, _ := fields.Text("approver_id")
	key, err := people.Vouch(named.Public, name)
	if err != nil {
		return nil, err
	}
	return receipts.NewKeyring(key)
}
