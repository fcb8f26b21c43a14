// Package otlp turns the tool spans of OpenTelemetry traces into receipts. It takes OTLP over HTTP,
// in the GenAI conventions, OpenInference and the older form of Vercel's AI SDK.
//
// A span is the agent's own account, made after the call. No policy can stop such a call, and a span
// can be dropped before it arrives.
package otlp

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"mime"
	"net/http"
	"strings"

	"rlog/internal/words"
	"rlog/recorder"
)

// MaxRequest bounds a request, once it is unpacked.
const MaxRequest = 64 << 20

// maxAtOnce bounds the requests that are unpacked and stored at one time. The others wait.
const maxAtOnce = 8

// An encoding reads requests and writes answers.
type encoding interface {
	// eachSpan stops at visit's error. The span lasts only until visit returns.
	eachSpan(request []byte, visit func(*span) error) error
	success(rejected int, message string) []byte
	failure(message string) []byte
}

const jsonType = "application/json"

var encodings = map[string]encoding{jsonType: jsonEncoding{}, "application/x-protobuf": protobufEncoding{}}

// A Receiver serves POST /v1/traces. It leaves it to its server to say who may call.
type Receiver struct {
	ledger ledger
	turns  chan struct{}
}

// NewReceiver returns a Receiver for a Recorder, whose state is in dir.
func NewReceiver(r *recorder.Recorder, dir string) *Receiver {
	return &Receiver{
		ledger: ledger{recorder: r, dir: dir, gate: newGate(dir), storing: map[string]*claim{}},
		turns:  make(chan struct{}, maxAtOnce),
	}
}

// Close lets go of the state's files.
func (r *Receiver) Close() { r.ledger.close() }

// A refusal is an answer other than 200. An exporter sends again after a 503, and after no other.
type refusal struct {
	status  int
	message string
}

// ServeHTTP answers 200 only once each tool span has its receipt on disk, or is counted as rejected.
func (r *Receiver) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	mediaType, _, _ := mime.ParseMediaType(request.Header.Get("Content-Type")) // It is looked up next.
	codec, known := encodings[mediaType]
	in := &intake{ledger: &r.ledger}
	var refused *refusal
	if known {
		refused = r.receive(request, codec, in)
	} else {
		mediaType = jsonType
		codec = jsonEncoding{}
		refused = &refusal{http.StatusUnsupportedMediaType, "send application/json or application/x-protobuf"}
	}
	w.Header().Set("Content-Type", mediaType)
	// Exporters seldom show what they are told, so the recorder says it too.
	logger := r.ledger.recorder.Logger()
	if refused != nil {
		logger.Warn("a request of spans was refused", "status", refused.status, "why", refused.message)
		w.WriteHeader(refused.status)
		_, _ = w.Write(codec.failure(refused.message)) // The client may have gone.
		return
	}
	warning := in.warning()
	if warning != "" {
		logger.Warn("not all spans were recorded whole", "why", warning)
	}
	_, _ = w.Write(codec.success(in.rejected, warning))
}

func (r *Receiver) receive(request *http.Request, codec encoding, in *intake) *refusal {
	// A sender that stalls holds no turn, only what it has sent.
	body, refused := readAll(request.Body, request.ContentLength)
	if refused != nil {
		return refused
	}
	select {
	case r.turns <- struct{}{}:
		defer func() { <-r.turns }()
	case <-request.Context().Done():
		return &refusal{http.StatusServiceUnavailable, "the recorder is busy"}
	}
	body, refused = unpack(body, request.Header.Get("Content-Encoding"))
	if refused != nil {
		return refused
	}
	// The spans before a fault are kept, since the exporter will not send them again.
	err := codec.eachSpan(body, func(s *span) error { return in.take(request.Context(), s) })
	err = cmp.Or(in.flush(request.Context(), 0), err)
	if _, ofStorage := errors.AsType[storageError](err); ofStorage {
		return &refusal{http.StatusServiceUnavailable, "the receipts could not be stored: " + err.Error()}
	}
	if err != nil {
		return &refusal{http.StatusBadRequest,
			fmt.Sprintf("the request cannot be read after %s: %v", words.Count(in.spans, "span"), err)}
	}
	return nil
}

func readAll(source io.Reader, size int64) ([]byte, *refusal) {
	tooLarge := &refusal{http.StatusRequestEntityTooLarge, fmt.Sprintf(
		"the request is larger than the limit of %d MiB; lower OTEL_BSP_MAX_EXPORT_BATCH_SIZE", MaxRequest>>20)}
	if size > MaxRequest {
		return nil, tooLarge
	}
	body, err := io.ReadAll(io.LimitReader(source, MaxRequest+1))
	if err != nil {
		return nil, &refusal{http.StatusBadRequest, "the request is damaged or cut short: " + err.Error()}
	}
	if len(body) > MaxRequest {
		return nil, tooLarge
	}
	return body, nil
}

func unpack(body []byte, contentEncoding string) ([]byte, *refusal) {
	switch strings.ToLower(contentEncoding) {
	case "", "identity":
		return body, nil
	case "gzip":
		unpacked, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, &refusal{http.StatusBadRequest, "the request is not gzip, as it says it is"}
		}
		return readAll(unpacked, 0)
	}
	return nil, &refusal{http.StatusUnsupportedMediaType, "send the request plain or in gzip"}
}

// warning is empty if every tool span was recorded whole.
func (in *intake) warning() string {
	var parts []string
	if in.rejected > 0 {
		parts = append(parts, fmt.Sprintf("rejected %s, first %v", words.Count(in.rejected, "span"), in.fault))
	}
	if in.cut > 0 {
		parts = append(parts, fmt.Sprintf("recorded %s with a value that is cut short, as text; "+
			"raise OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT", words.Count(in.cut, "span")))
	}
	return strings.Join(parts, "; ")
}
