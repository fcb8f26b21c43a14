package log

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
	"rlog/receipts"
)

var errBodyTooLarge = refusef(receipts.CodeTooLarge, "a request may have at most %d MiB; send several", api.MaxBody>>20)

// body returns the request's text as UTF-8, within the limit both before and after decompression.
func (r *request) body() ([]byte, error) {
	if r.ContentLength > api.MaxBody {
		return nil, errBodyTooLarge
	}
	declared := int(max(r.ContentLength, 0))
	if err := r.pass.hold(declared); err != nil {
		return nil, err
	}
	var source io.Reader = http.MaxBytesReader(r.out, r.Body, api.MaxBody)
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
	} else if _, worded := errors.AsType[*refusal](err); worded {
		return nil, err
	} else if errors.Is(err, os.ErrDeadlineExceeded) {
		return nil, refusef(api.CodeTimeout, "the request's body did not arrive within %v", r.timeout)
	} else if err != nil {
		return nil, refusef(api.CodeBadRequest, "the request's body cannot be read: %v", err)
	}
	return receipts.DecodeBytes(body.Bytes()), nil
}

// withJSON turns a function of a decoded body into a route's function.
func withJSON[In any](serve func(*request, In) error) func(*request) error {
	return func(r *request) error {
		body, err := r.body()
		if err != nil {
			return err
		}
		var in In
		if err := json.Unmarshal(body, &in, json.RejectUnknownMembers(true)); err != nil {
			return refusef(api.CodeBadRequest, "the request's body is not as /v1/openapi.yaml describes it: %v", err)
		}
		return serve(r, in)
	}
}

// parameter reads a query parameter, or returns fallback if there is none.
func parameter[T any](r *request, name string, fallback T, parse func(string) (T, error), want string) (T, error) {
	if !r.query.Has(name) {
		return fallback, nil
	}
	value, err := parse(r.query.Get(name))
	if err != nil {
		err = refusef(api.CodeBadRequest, "the parameter %s must be %s", name, want)
	}
	return value, err
}

func parseNumber(text string) (uint64, error) { return strconv.ParseUint(text, 10, 62) }

func (r *request) number(name string, fallback uint64) (uint64, error) {
	return parameter(r, name, fallback, parseNumber, "a whole number")
}

func (r *request) flag(name string) (bool, error) {
	return parameter(r, name, false, func(text string) (bool, error) { return strconv.ParseBool(cmp.Or(text, "true")) }, "true or false")
}

func (r *request) wait(fallback time.Duration) (time.Duration, error) {
	wait, err := parameter(r, "wait", fallback, func(text string) (time.Duration, error) { return time.ParseDuration(text + "s") }, "a number of seconds")
	return min(wait, api.MaxWait), err
}
