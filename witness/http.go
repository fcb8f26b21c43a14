package witness

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"rlog/internal/textfile"

	"golang.org/x/sync/errgroup"

	"rlog/internal/disk"
	"rlog/internal/web/httpserver"
	"rlog/internal/web/webpage"
	"rlog/internal/witnessclient"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

const (
	maxRequest     = 256 << 10
	maxProofHashes = 63
	// submitWait outlasts a round of gossip in which both peers and log are slow.
	submitWait = 8 * time.Second
)

// Serve answers on listener, and gossips, until ctx is done or the witness must stop. In that case
// it returns the reason.
func (w *Witness) Serve(ctx context.Context, listener net.Listener) error {
	path := filepath.Join(w.dir, servingFile)
	if err := disk.WriteJSON(path, serving{servingFormat, "http://" + listener.Addr().String()}); err != nil {
		return errors.Join(err, listener.Close())
	}
	defer os.Remove(path)
	tasks, ctx := errgroup.WithContext(ctx)
	tasks.Go(func() error { return w.runGossip(ctx) })
	tasks.Go(func() error { return httpserver.Serve(ctx, listener, w.Handler(), w.options.Logger) })
	return tasks.Wait()
}

// An answer is a whole response.
type answer struct {
	status      int
	contentType string
	body        []byte
}

const (
	textType = "text/plain; charset=utf-8"
	jsonType = "application/json"
	sizeType = "text/x.tlog.size"
)

func textAnswer(status int, text string) answer { return answer{status, textType, []byte(text)} }

// Handler returns the witness's HTTP interface.
func (w *Witness) Handler() http.Handler {
	mux := http.NewServeMux()
	for _, route := range []struct {
		pattern, name string
		serve         func(*http.Request) (answer, error)
	}{
		{"POST /add-checkpoint", "add-checkpoint", w.postCheckpoint},
		{"POST /submit", "submit", w.postSubmission},
		// The paths of a checkpoint and of evidence overlap, which a ServeMux does not allow.
		{"GET /{first}/{second}", "monitoring", w.getHeld},
		{"GET /status.json", "status", w.getStatus},
		{"GET /{$}", "status", w.getPage},
	} {
		mux.HandleFunc(route.pattern, func(out http.ResponseWriter, r *http.Request) {
			r.Body = http.MaxBytesReader(out, r.Body, maxRequest)
			result, err := route.serve(r)
			if err != nil {
				result = w.refusal(err)
			}
			w.metrics.count(route.name, result.status)
			if route.name == "monitoring" { // Any web page may read what is public.
				out.Header().Set("Access-Control-Allow-Origin", "*")
			}
			result.write(out)
		})
	}
	mux.Handle("GET /metrics", w.metrics.handler)
	return mux
}

func (a answer) write(out http.ResponseWriter) {
	header := out.Header()
	header.Set("Content-Type", a.contentType)
	header.Set("Cache-Control", "no-store")
	header.Set("X-Content-Type-Options", "nosniff")
	if a.contentType == webpage.ContentType {
		header.Set("Content-Security-Policy", webpage.HeaderPolicy())
	}
	out.WriteHeader(a.status)
	_, _ = out.Write(a.body) // The caller has gone, and there is nobody to tell.
}

var errTooLarge = fmt.Errorf("a request may have at most %d KiB", maxRequest>>10)

var statuses = map[error]int{
	errMalformed:    http.StatusBadRequest,
	errBadSignature: http.StatusForbidden,
	errForked:       http.StatusForbidden,
	errUnknownLog:   http.StatusNotFound,
	errNothingHeld:  http.StatusNotFound,
	errTooLarge:     http.StatusRequestEntityTooLarge,
	errInconsistent: http.StatusUnprocessableEntity,
	errNoEvidence:   http.StatusUnprocessableEntity,
	errBusy:         http.StatusTooManyRequests,
}

func (w *Witness) refusal(err error) answer {
	if stale, isStale := errors.AsType[*witnessclient.SizeError](err); isStale {
		return answer{http.StatusConflict, sizeType, fmt.Appendln(nil, stale.Size)}
	}
	for kind, status := range statuses {
		if errors.Is(err, kind) {
			return textAnswer(status, err.Error()+"\n")
		}
	}
	w.options.Logger.Error("cannot answer", "cause", err)
	return textAnswer(http.StatusInternalServerError, "the witness has failed; its operator can see why\n")
}

func readBody(r *http.Request) ([]byte, error) {
	body, err := io.ReadAll(r.Body)
	if _, over := errors.AsType[*http.MaxBytesError](err); over {
		return nil, errTooLarge
	}
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errMalformed, err)
	}
	return body, nil
}

func (w *Witness) postCheckpoint(r *http.Request) (answer, error) {
	body, err := readBody(r)
	if err != nil {
		return answer{}, err
	}
	header, signed, found := bytes.Cut(body, []byte("\n\n"))
	lines := strings.SplitN(string(header), "\n", 2+maxProofHashes)
	oldSize, err := strconv.ParseUint(strings.TrimPrefix(lines[0], "old "), 10, 64)
	if !found || err != nil || lines[0] != fmt.Sprint("old ", oldSize) || len(lines) > 1+maxProofHashes ||
		len(signed) == 0 {
		return answer{}, fmt.Errorf(`%w: expected "old SIZE", up to %d hashes, an empty line and a checkpoint`,
			errMalformed, maxProofHashes)
	}
	path := make([]proofs.Hash, len(lines)-1)
	for i, line := range lines[1:] {
		hash, err := base64.StdEncoding.Strict().DecodeString(line)
		if err != nil || len(hash) != len(proofs.Hash{}) || len(line) != base64.StdEncoding.EncodedLen(len(hash)) {
			return answer{}, fmt.Errorf("%w: line %d is not a base64 hash", errMalformed, i+2)
		}
		path[i] = proofs.Hash(hash)
	}
	line, err := w.cosign(oldSize, path, signed)
	return textAnswer(http.StatusOK, line), err
}

func (w *Witness) postSubmission(r *http.Request) (answer, error) {
	body, err := readBody(r)
	if err != nil {
		return answer{}, err
	}
	submissions, err := proofs.Submissions(body)
	if err != nil {
		return answer{}, fmt.Errorf("%w: %w", errMalformed, err)
	}
	if len(submissions) > 1 {
		return answer{}, fmt.Errorf("%w: send one checkpoint at a time, as rlog-witness submit does", errMalformed)
	}
	ctx, cancel := context.WithTimeout(r.Context(), submitWait)
	defer cancel()
	if r.URL.Query().Get("wait") == "false" {
		cancel()
	}
	outcome, err := w.submit(ctx, submissions[0])
	switch outcome.Verdict {
	case receipts.Holds:
		return textAnswer(http.StatusOK, outcome.Remark+"\n"), err
	case findings.Fails:
		return answer{http.StatusConflict, jsonType, outcome.Evidence}, err
	}
	return textAnswer(http.StatusAccepted, outcome.Remark+"\n"), err
}

// getHeld answers /<origin hash>/checkpoint and /evidence/<origin hash>.
func (w *Witness) getHeld(r *http.Request) (answer, error) {
	var id proofs.Hash
	first := r.PathValue("first")
	second := r.PathValue("second")
	switch {
	case second == "checkpoint" && id.UnmarshalText([]byte(first)) == nil:
		get := w.Checkpoint
		if r.Header.Get(preferHeader) == preferNoWait {
			get = w.checkpointNow
		}
		checkpoint, err := get(id)
		return textAnswer(http.StatusOK, checkpoint), err
	case first == "evidence" && id.UnmarshalText([]byte(second)) == nil:
		evidence, err := w.Evidence(id)
		return answer{http.StatusOK, jsonType, evidence}, err
	}
	return textAnswer(http.StatusNotFound, "a witness has nothing at this path\n"), nil
}

func (w *Witness) getStatus(*http.Request) (answer, error) {
	text, err := textfile.MarshalIndented(w.Status())
	return answer{http.StatusOK, jsonType, text}, err
}

func (w *Witness) getPage(*http.Request) (answer, error) {
	var text bytes.Buffer
	err := page().Execute(&text, w.Status())
	return answer{http.StatusOK, webpage.ContentType, text.Bytes()}, err
}
