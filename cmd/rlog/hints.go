package main

import (
	"errors"
	"fmt"

	"rlog/audit"
	"rlog/client"
	"rlog/reconcile"
)

// flagHints says which flags put a library's error right, since the libraries know of none.
var flagHints = []struct {
	cause error
	hint  string
}{
	{client.ErrNoConditions, "give --where FIELD=VALUE"},
	{client.ErrTooManyReceipts, "choose fewer with --where FIELD=VALUE"},
	{client.ErrSeveralMembers, "choose one with --member"},
	{audit.ErrUnknownMember, "rlog trust --update adds new members"},
	{audit.ErrUnknownLog, "check --log and --trust"},
	{reconcile.ErrNoJoinField, "name the field or column with --on LEFT=RIGHT"},
	{reconcile.ErrNoneSelected, "check --on and --where"},
	{reconcile.ErrNotUTF8, "name the file's encoding with --encoding, such as windows-1252 for Excel on Windows"},
	{reconcile.ErrSeveralSheets, "choose with --sheet NAME, which may be repeated"},
	{reconcile.ErrSello, "give --on " + reconcile.SelloField},
	{reconcile.ErrUnpaired, "pair them with --compare ARGUMENT=FIELD"},
}

// withFlagHint adds to an error what the command's user can do about it.
func withFlagHint(err error) error {
	for _, known := range flagHints {
		if errors.Is(err, known.cause) {
			return fmt.Errorf("%w; %s", err, known.hint)
		}
	}
	return err
}
