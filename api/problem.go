package api

import (
	"errors"

	"rlog/receipts/findings"
)

// Codes of requests that fail as a whole.
const (
	CodeBadRequest   findings.Code = "bad-request"
	CodeUnauthorized findings.Code = "unauthorized"
	CodeForbidden    findings.Code = "forbidden"
	CodeNotFound     findings.Code = "not-found"
	CodeWrongMethod  findings.Code = "wrong-method"
	CodeNotLogged    findings.Code = "not-logged"
	CodeRefused      findings.Code = "refused"
	CodeWritesHeld   findings.Code = "writes-held"
	CodeUnavailable  findings.Code = "unavailable"
	CodeTooBusy      findings.Code = "too-busy"
	CodeTimeout      findings.Code = "timeout"
	CodeSealed       findings.Code = "log-sealed"
	// CodeIdentityKey refuses what only the member's identity key may do.
	CodeIdentityKey         findings.Code = "identity-key"
	CodeInvitationUsed      findings.Code = "invitation-used"
	CodeInvitationExpired   findings.Code = "invitation-expired"
	CodeInvitationWithdrawn findings.Code = "invitation-withdrawn"
	CodeInternal            findings.Code = "internal"
)

// ProblemType is the media type of a Problem.
const ProblemType = "application/problem+json"

// A Problem is an RFC 9457 problem detail.
type Problem struct {
	Title  string        `json:"title"`
	Status int           `json:"status"`
	Detail string        `json:"detail"`
	Code   findings.Code `json:"code"`
	// Results comes with CodeRefused: the rest of the batch was logged.
	Results []Result `json:"results,omitempty"`
}

func (p *Problem) Error() string { return p.Detail }

// HasCode reports whether err is a Problem with the given code.
func HasCode(err error, code findings.Code) bool {
	problem, ok := errors.AsType[*Problem](err)
	return ok && problem.Code == code
}
