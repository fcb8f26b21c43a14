// Package refusal marks the errors of a log that its callers may see.
package refusal

import (
	"fmt"

	"rlog/receipts/findings"
)

// An Error is for the caller to hear. Any other error is the operator's.
type Error struct {
	Code   findings.Code
	Detail string
}

func (e *Error) Error() string { return e.Detail }

// Errorf returns an [Error].
func Errorf(code findings.Code, format string, args ...any) error {
	return &Error{code, fmt.Sprintf(format, args...)}
}
