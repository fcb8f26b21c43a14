package httpapi

import (
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts/findings"
)

var statuses = map[findings.Code]int{
	api.CodeBadRequest:          http.StatusBadRequest,
	api.CodeUnauthorized:        http.StatusUnauthorized,
	api.CodeForbidden:           http.StatusForbidden,
	api.CodeIdentityKey:         http.StatusForbidden,
	api.CodeInvitationUsed:      http.StatusGone,
	api.CodeInvitationExpired:   http.StatusGone,
	api.CodeInvitationWithdrawn: http.StatusGone,
	api.CodeNotFound:            http.StatusNotFound,
	api.CodeNotLogged:           http.StatusNotFound,
	api.CodeWrongMethod:         http.StatusMethodNotAllowed,
	proofs.CodeNotWitnessed:     http.StatusConflict,
	findings.CodeTooLarge:       http.StatusRequestEntityTooLarge,
	api.CodeRefused:             http.StatusUnprocessableEntity,
	api.CodeTooBusy:             http.StatusTooManyRequests,
	api.CodeTimeout:             http.StatusRequestTimeout,
	api.CodeInternal:            http.StatusInternalServerError,
	api.CodeWritesHeld:          http.StatusServiceUnavailable,
	api.CodeUnavailable:         http.StatusServiceUnavailable,
}

// Problem answers with the status that goes with the problem's code.
func (r *Request) Problem(problem api.Problem) {
	problem.Status = statuses[problem.Code]
	problem.Title = http.StatusText(problem.Status)
	switch problem.Status {
	case http.StatusUnauthorized:
		r.Out.Header().Set("WWW-Authenticate", "Bearer")
	case http.StatusServiceUnavailable, http.StatusConflict, http.StatusTooManyRequests:
		r.Out.Header().Set("Retry-After", "1")
	}
	body, _ := json.Marshal(problem, api.Lenient)
	r.Respond(problem.Status, api.ProblemType, noStore, append(body, '\n'))
}

// Values of Content-Type and Cache-Control.
const (
	JSONType   = "application/json"
	TextType   = "text/plain; charset=utf-8"
	BinaryType = "application/octet-stream"

	noStore          = "no-store"
	Immutable        = "max-age=31536000, immutable"
	PrivateImmutable = "private, " + Immutable
)

// Respond writes the whole answer.
func (r *Request) Respond(status int, contentType, caching string, body []byte) {
	header := r.Out.Header()
	header.Set("Content-Type", contentType)
	header.Set("Cache-Control", caching)
	header.Set("Content-Length", strconv.Itoa(len(body)))
	header.Set("X-Content-Type-Options", "nosniff")
	_ = http.NewResponseController(r.Out).SetWriteDeadline(time.Now().Add(r.Timeout)) // Not every writer has deadlines.
	r.Status = status
	r.Out.WriteHeader(status)
	_, _ = r.Out.Write(body) // The caller has gone, and there is nobody to tell.
}

// Send answers with body, unless err is set.
func (r *Request) Send(contentType string, body []byte, err error) error {
	if err == nil {
		r.Respond(http.StatusOK, contentType, noStore, body)
	}
	return err
}

// SendJSON answers with value, unless err is set.
func SendJSON[T any](r *Request, value T, err error) error {
	if err != nil {
		return err
	}
	body, err := json.Marshal(value, api.Lenient)
	return r.Send(JSONType, append(body, '\n'), err)
}
