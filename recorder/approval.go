package recorder

import (
	"errors"
	"time"

	"rlog/receipts"
	"rlog/receipts/rawjson"
)

// CheckApproval reports why the signed fields of an approver's receipt do not let a call run at
// the given time.
func CheckApproval(signed rawjson.Object, call Record, at time.Time) error {
	approval := Record{signed}
	action, _ := call.Action().MarshalJSON() // It cannot fail.
	want, _ := receipts.ContentHash(action)
	got, _ := receipts.ContentHash(signed.Get("action"))
	from, fromErr := time.Parse(time.RFC3339, approval.text("approved_at"))
	until, untilErr := time.Parse(time.RFC3339, approval.text("expires_at"))
	// A receipt tells time in whole seconds, and must not seem to come before its approval.
	at = at.Truncate(time.Second)
	switch {
	case approval.text("type") != "human.approval.v1":
		return errors.New("it is no approval")
	case got != want || approval.text("action_digest") != want.Prefixed():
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
