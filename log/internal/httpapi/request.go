package httpapi

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"io"
	"net/http"
	"os"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/log/internal/refusal"
	"rlog/receipts"
	"rlog/receipts/findings"
)

var errBodyTooLarge = refusal.Errorf(findings.CodeTooLarge,
	"a request may have at most %d MiB; send several", api.MaxBody>>20)

// ReadBody returns the request's text as UTF-8, within the limit both before and after decompression.
func (r *Request) ReadBody() ([]byte, error) {
	if r.ContentLength > api.MaxBody {
		return nil, errBodyTooLarge
	}
	declared := int(max(r.ContentLength, 0))
	if err := r.pass.hold(declared); err != nil {
		return nil, err
	}
	var source io.Reader = http.MaxBytesReader(r.Out, r.Body, api.MaxBody)
	var err error
	switch r.Header.Get("Content-Encoding") {
	case "", "identity":
	case "gzip":
		source, err = gzip.NewReader(source)
	default:
		err = errors.New("the only Content-Encoding that the log takes is gzip")
	}
	body := bytes.NewBuffer(make([]byte, 0, declared+bytes.MinRead))
	if err == nil {
		_, err = body.ReadFrom(r.pass.meter(io.LimitReader(source, api.MaxBody+1)))
	}
	if _, over := errors.AsType[*http.MaxBytesError](err); over || body.Len() > api.MaxBody {
		return nil, errBodyTooLarge
	}
	if _, worded := errors.AsType[*refusal.Error](err); worded {
		return nil, err
	}
	if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, refusal.Errorf(api.CodeTimeout, "the request's body did not arrive within %v", r.Timeout)
	}
	if err != nil {
		return nil, refusal.Errorf(api.CodeBadRequest, "the request's body cannot be read: %v", err)
	}
	return receipts.DecodeBytes(body.Bytes()), nil
}

// WithJSON turns a function of a decoded body into a route's function.
func WithJSON[In any](serve func(*Request, In) error) func(*Request) error {
	return func(r *Request) error {
		body, err := r.ReadBody()
		if err != nil {
			return err
		}
		var in In
		if err := json.Unmarshal(body, &in, json.RejectUnknownMembers(true)); err != nil {
			return refusal.Errorf(api.CodeBadRequest,
				"the request's body is not as /v1/openapi.yaml describes it: %v", err)
		}
		return serve(r, in)
	}
}

// parameter reads a query parameter, or returns fallback if there is none.
func parameter[T any](r *Request, name string, fallback T, parse func(string) (T, error), want string) (T, error) {
	if !r.Query.Has(name) {
		return fallback, nil
	}
	value, err := parse(r.Query.Get(name))
	if err != nil {
		err = refusal.Errorf(api.CodeBadRequest, "the parameter %s must be %s", name, want)
	}
	return value, err
}

// ParseNumber reads an index or a size.
func ParseNumber(text string) (uint64, error) { return strconv.ParseUint(text, 10, 62) }

// Number reads a query parameter that is an index or a size.
func (r *Request) Number(name string, fallback uint64) (uint64, error) {
	return parameter(r, name, fallback, ParseNumber, "a whole number")
}

// Flag reads a query parameter that is true or false.
func (r *Request) Flag(name string) (bool, error) {
	parse := func(text string) (bool, error) { return strconv.ParseBool(cmp.Or(text, "true")) }
	return parameter(r, name, false, parse, "true or false")
}

// Wait returns how long the caller will wait for witnesses.
func (r *Request) Wait(fallback time.Duration) (time.Duration, error) {
	parse := func(text string) (time.Duration, error) { return time.ParseDuration(text + "s") }
	wait, err := parameter(r, "wait", fallback, parse, "a number of seconds")
	return min(wait, api.MaxWait), err
}
