// Package witnessclient talks to a witness: C2SP tlog-witness, and the routes that rlog-witness adds.
package witnessclient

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
	"rlog/internal/web/httpclient"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A Client talks to one witness.
type Client struct {
	witness proofs.Witness
	http    *http.Client
}

// New returns a client for a witness that has a URL. transport may be nil.
func New(witness proofs.Witness, transport http.RoundTripper) *Client {
	return &Client{witness, httpclient.New(transport)}
}

// Close drops idle connections.
func (c *Client) Close() { c.http.CloseIdleConnections() }

// Room for a checkpoint with some dozens of ML-DSA cosignatures.
const maxReply = 256 << 10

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
func (c *Client) Cosign(
	ctx context.Context, checkpoint proofs.Checkpoint, oldSize uint64, path []proofs.Hash,
) (Cosignature, error) {
	body := fmt.Appendf(nil, "old %d\n", oldSize)
	for _, hash := range path {
		body = append(base64.StdEncoding.AppendEncode(body, hash[:]), '\n')
	}
	body = append(body, '\n')
	body = append(body, checkpoint.Note...)
	u := c.witness.URL.JoinPath("add-checkpoint")
	answer, err := httpclient.Send(ctx, c.http, http.MethodPost, u, body, maxReply)
	if err != nil {
		return Cosignature{}, err
	}
	switch answer.Status {
	case http.StatusOK:
		return c.verify(checkpoint, answer.Body)
	case http.StatusConflict:
		if size, err := strconv.ParseUint(strings.TrimSpace(string(answer.Body)), 10, 63); err == nil {
			return Cosignature{}, &SizeError{size}
		}
		return Cosignature{}, ErrInconsistent // As tlog-witness v1.0.0 answers another root.
	case http.StatusUnprocessableEntity:
		return Cosignature{}, ErrInconsistent
	case http.StatusNotFound:
		return Cosignature{}, errors.New(
			"it does not know this log; check its URL, and that its operator ran rlog-witness add-log")
	}
	return Cosignature{}, answer.Unexpected()
}

func (c *Client) verify(checkpoint proofs.Checkpoint, lines []byte) (Cosignature, error) {
	text := checkpoint.Text()
	opened, err := note.Open(append([]byte(text+"\n"), lines...), note.VerifierList(c.witness.Verifier))
	if err == nil && opened.Text == text {
		signature := opened.Sigs[0]
		if cosignature, ok := proofs.NewCosignature(c.witness, signature); ok {
			return Cosignature{cosignature, proofs.SignatureLine(signature)}, nil
		}
	}
	return Cosignature{}, errors.New(
		"its answer holds no valid cosignature by its key; check that the vkey and the URL belong together")
}

// Checkpoint returns the newest checkpoint of a log that the witness shows to monitors, unverified.
// It fails with fs.ErrNotExist if the witness shows none.
func (c *Client) Checkpoint(ctx context.Context, origin string) ([]byte, error) {
	return c.get(ctx, maxReply, proofs.OriginHash(origin).String(), "checkpoint")
}

// Evidence returns the fork evidence that the witness holds against a log, unverified.
// It fails with fs.ErrNotExist if the witness shows none.
func (c *Client) Evidence(ctx context.Context, origin string) ([]byte, error) {
	return c.get(ctx, maxReply, "evidence", proofs.OriginHash(origin).String())
}

// Room for the status of tens of thousands of logs.
const maxStatusReply = 32 << 20

// Status returns an rlog-witness's account of itself, as JSON.
func (c *Client) Status(ctx context.Context) ([]byte, error) {
	return c.get(ctx, maxStatusReply, "status.json")
}

// An Outcome is a witness's unsigned word on what it was handed.
type Outcome struct {
	// Verdict is Holds if all is consistent, Fails if the witness has evidence against the log, and
	// Unproven if it cannot tell.
	Verdict findings.Verdict
	// Evidence comes with Fails, unverified.
	Evidence []byte
	// Remark is the witness's explanation of the other verdicts.
	Remark string
}

// ErrNoSubmissions says that a witness does not know the log, or is of a kind that takes no submissions.
var ErrNoSubmissions = errors.New("it does not know this log, or is no rlog-witness")

// Submit hands the witness a checkpoint or evidence. With wait, the witness takes a few seconds,
// if need be, to ask the log for a proof.
func (c *Client) Submit(ctx context.Context, text []byte, wait bool) (Outcome, error) {
	u := c.witness.URL.JoinPath("submit")
	if !wait {
		u.RawQuery = "wait=false"
	}
	answer, err := httpclient.Send(ctx, c.http, http.MethodPost, u, text, maxReply)
	if err != nil {
		return Outcome{}, err
	}
	remark := fmt.Sprintf("%.500s", bytes.TrimSpace(answer.Body))
	switch answer.Status {
	case http.StatusOK:
		if remark == api.Consistent { // Some servers answer 200 to anything.
			return Outcome{Verdict: receipts.Holds, Remark: remark}, nil
		}
	case http.StatusAccepted:
		return Outcome{Verdict: findings.Unproven, Remark: remark}, nil
	case http.StatusConflict:
		if _, err := proofs.ParseEvidence(answer.Body); err == nil {
			return Outcome{Verdict: findings.Fails, Evidence: answer.Body}, nil
		}
	case http.StatusNotFound, http.StatusMethodNotAllowed:
		return Outcome{}, ErrNoSubmissions
	}
	return Outcome{}, answer.Unexpected()
}

func (c *Client) get(ctx context.Context, limit int64, path ...string) ([]byte, error) {
	if c.witness.URL == nil {
		return nil, errors.New("the policy gives no URL for it")
	}
	return httpclient.Get(ctx, c.http, c.witness.URL.JoinPath(path...), limit)
}
