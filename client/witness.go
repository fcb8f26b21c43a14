package client

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"

	"rlog/api"
	"rlog/proofs"
	"rlog/receipts"
)

// A Witness talks C2SP tlog-witness.
type Witness struct {
	witness proofs.Witness
	http    *http.Client
}

// NewWitness returns a client for a witness that has a URL. transport may be nil.
func NewWitness(witness proofs.Witness, transport http.RoundTripper) *Witness {
	return &Witness{witness, newHTTPClient(transport)}
}

// Close drops idle connections.
func (w *Witness) Close() { w.http.CloseIdleConnections() }

// Room for a checkpoint with some dozens of ML-DSA cosignatures.
const maxWitnessReply = 256 << 10

// A SizeError is a witness's unsigned claim to hold a tree of another size than the log expected.
type SizeError struct{ Size uint64 }

func (e *SizeError) Error() string {
	return fmt.Sprintf("it claims to hold a tree of %d entries", e.Size)
}

// ErrInconsistent is a witness's unsigned claim that a checkpoint contradicts the one it holds.
var ErrInconsistent = errors.New("it claims that the checkpoint contradicts one that it cosigned before")

// A Cosignature is a verified cosignature, with its line for the note.
type Cosignature struct {
	proofs.Cosignature
	Line string
}

// Cosign asks the witness to cosign a checkpoint, given the size it holds and the proof from there.
func (w *Witness) Cosign(ctx context.Context, checkpoint proofs.Checkpoint, oldSize uint64, path []proofs.Hash) (Cosignature, error) {
	body := fmt.Appendf(nil, "old %d\n", oldSize)
	for _, hash := range path {
		body = append(base64.StdEncoding.AppendEncode(body, hash[:]), '\n')
	}
	answer, err := askOnce(ctx, w.http, http.MethodPost, w.witness.URL.JoinPath("add-checkpoint"), append(append(body, '\n'), checkpoint.Note...), maxWitnessReply)
	if err != nil {
		return Cosignature{}, err
	}
	switch answer.status {
	case http.StatusOK:
		return w.verify(checkpoint, answer.body)
	case http.StatusConflict:
		if size, err := strconv.ParseUint(strings.TrimSpace(string(answer.body)), 10, 63); err == nil {
			return Cosignature{}, &SizeError{size}
		}
		return Cosignature{}, ErrInconsistent // As tlog-witness v1.0.0 answers another root.
	case http.StatusUnprocessableEntity:
		return Cosignature{}, ErrInconsistent
	case http.StatusNotFound:
		return Cosignature{}, errors.New("it does not know this log; check its URL, and that its operator ran rlog-witness add-log")
	}
	return Cosignature{}, answer.unexpected()
}

func (w *Witness) verify(checkpoint proofs.Checkpoint, lines []byte) (Cosignature, error) {
	text := checkpoint.Text()
	opened, err := note.Open(append([]byte(text+"\n"), lines...), note.VerifierList(w.witness.Verifier))
	if err == nil && opened.Text == text {
		signature := opened.Sigs[0]
		if cosignature, ok := proofs.NewCosignature(w.witness, signature); ok {
			return Cosignature{cosignature, proofs.SignatureLine(signature)}, nil
		}
	}
	return Cosignature{}, errors.New("its answer holds no valid cosignature by its key; check that the vkey and the URL belong together")
}

// Checkpoint returns the newest checkpoint of a log that the witness shows to monitors, unverified.
// It fails with fs.ErrNotExist if the witness shows none.
func (w *Witness) Checkpoint(ctx context.Context, origin string) ([]byte, error) {
	return w.get(ctx, maxWitnessReply, proofs.OriginHash(origin).String(), "checkpoint")
}

// Evidence returns the fork evidence that the witness holds against a log, unverified.
// It fails with fs.ErrNotExist if the witness shows none.
func (w *Witness) Evidence(ctx context.Context, origin string) ([]byte, error) {
	return w.get(ctx, maxWitnessReply, "evidence", proofs.OriginHash(origin).String())
}

// Room for the status of tens of thousands of logs.
const maxStatusReply = 32 << 20

// Status returns an rlog-witness's account of itself, as JSON.
func (w *Witness) Status(ctx context.Context) ([]byte, error) {
	return w.get(ctx, maxStatusReply, "status.json")
}

// An Outcome is a witness's unsigned word on what it was handed.
type Outcome struct {
	// Verdict is Holds if all is consistent, Fails if the witness has evidence against the log, and
	// Unproven if it cannot tell.
	Verdict receipts.Verdict
	// Evidence comes with Fails, unverified.
	Evidence []byte
	// Remark is the witness's explanation of the other verdicts.
	Remark string
}

// ErrNoSubmissions says that a witness does not know the log, or is of a kind that takes no submissions.
var ErrNoSubmissions = errors.New("it does not know this log, or is no rlog-witness")

// Submit hands the witness a checkpoint or evidence. With wait, the witness takes a few seconds,
// if need be, to ask the log for a proof.
func (w *Witness) Submit(ctx context.Context, text []byte, wait bool) (Outcome, error) {
	u := w.witness.URL.JoinPath("submit")
	if !wait {
		u.RawQuery = "wait=false"
	}
	answer, err := askOnce(ctx, w.http, http.MethodPost, u, text, maxWitnessReply)
	if err != nil {
		return Outcome{}, err
	}
	switch remark := fmt.Sprintf("%.500s", bytes.TrimSpace(answer.body)); answer.status {
	case http.StatusOK:
		if remark == api.Consistent { // Some servers answer 200 to anything.
			return Outcome{Verdict: receipts.Holds, Remark: remark}, nil
		}
	case http.StatusAccepted:
		return Outcome{Verdict: receipts.Unproven, Remark: remark}, nil
	case http.StatusConflict:
		if _, err := proofs.ParseEvidence(answer.body); err == nil {
			return Outcome{Verdict: receipts.Fails, Evidence: answer.body}, nil
		}
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return Outcome{}, ErrNoSubmissions
	}
	return Outcome{}, answer.unexpected()
}

func (w *Witness) get(ctx context.Context, limit int64, path ...string) ([]byte, error) {
	if w.witness.URL == nil {
		return nil, errors.New("the policy gives no URL for it")
	}
	return getOnce(ctx, w.http, w.witness.URL.JoinPath(path...), limit)
}
