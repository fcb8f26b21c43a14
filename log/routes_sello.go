package log

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/rawjson"
	"rlog/receipts/sello"
	"rlog/storage"
)

// selloRoutes are the two that Sello's SDK uses. An owner is no member, and has no token. The hash that it asks
// by is secret, and what it gets is encrypted.
func (s *server) selloRoutes() []route {
	return []route{
		{"POST " + sello.APIPath + "/entries", httpapi.Adders, s.postSelloEntry},
		{"GET " + sello.APIPath + "/entries", httpapi.Anyone, s.getSelloEntries},
	}
}

func (s *server) postSelloEntry(r *httpapi.Request) error {
	wait, err := r.Wait(api.MaxWait)
	if err != nil {
		return err
	}
	body, err := r.ReadBody()
	if err != nil {
		return err
	}
	var sent api.SelloSubmission
	if err := json.Unmarshal(body, &sent); err != nil {
		return refusal.Errorf(api.CodeBadRequest, "the request's body is not as /v1/openapi.yaml describes it: %v", err)
	}
	receipt := sent.Receipt()
	signed, err := receipts.UnverifiedFields(receipt)
	if err != nil {
		return refusal.Errorf(api.CodeRefused, "%v", err)
	}
	if !signed.Is(sello.FieldLogURL, sent.LogURL) {
		return refusal.Errorf(api.CodeRefused, "logUrl is not the log that the envelope names")
	}
	results, err := s.addReceipts(r.Context(), r.Caller, receipt, receiptOptions{})
	if err != nil {
		return err
	}
	if results[0].Index == nil {
		return refusal.Errorf(api.CodeRefused, "%s", results[0].Error.Message)
	}
	entry, err := s.selloEntry(r.Context(), sent, *results[0].Index, wait, map[string]time.Time{})
	return httpapi.SendJSON(r, entry, err)
}

// selloEntry proves a logged receipt. times remembers each head's, since opening one takes signatures.
func (l *Log) selloEntry(
	ctx context.Context, receipt api.SelloSubmission, index uint64, wait time.Duration, times map[string]time.Time,
) (api.SelloEntry, error) {
	proof, err := l.proveIndex(ctx, index, wait)
	if err != nil {
		return api.SelloEntry{}, err
	}
	existedBy, known := times[string(proof.Checkpoint)]
	if !known {
		head, _ := l.state.Load().Policy.OpenHead(proof.Checkpoint) // One that misses the quorum has no time.
		existedBy = head.ExistedBy.UTC()
		times[string(proof.Checkpoint)] = existedBy
	}
	// Revocation rests on this time, so neither the sender's clock nor the log's own will do.
	if existedBy.IsZero() {
		return api.SelloEntry{}, refusal.Errorf(proofs.CodeNotWitnessed,
			"in the log at index %d, but no witness has dated it, and Sello needs that time", index)
	}
	text, err := proof.MarshalText()
	return api.SelloEntry{SelloSubmission: receipt, Index: index, IntegratedTime: existedBy, Proof: string(text)}, err
}

const selloPage = 1000

func (s *server) getSelloEntries(r *httpapi.Request) error {
	var ref receipts.Hash
	if err := ref.UnmarshalText([]byte(strings.ToLower(r.Query.Get(sello.FieldTokenRef)))); err != nil {
		return refusal.Errorf(api.CodeBadRequest, "the parameter %s must be 64 hex digits", sello.FieldTokenRef)
	}
	from, err := r.Number("from", 0)
	if err != nil {
		return err
	}
	kept, err := s.keptUnderToken(ref, from)
	if err != nil {
		return err
	}
	page, err := s.selloEntries(r.Context(), ref, kept)
	return httpapi.SendJSON(r, page, err)
}

// keptUnderToken returns the first receipts under a token, of all members and in order: a page and one more.
func (l *Log) keptUnderToken(ref receipts.Hash, from uint64) ([]storage.KeptReceipt, error) {
	var first []storage.KeptReceipt
	for member := range l.state.Load().Members {
		var own []storage.KeptReceipt
		for kept, err := range l.store.Lookup(member, storage.SelloKey(member, ref.String()), from) {
			if err != nil {
				return nil, err
			}
			own = append(own, storage.KeptReceipt{Index: kept.Index, JSON: slices.Clone(kept.JSON)})
			if pageLength(own) < len(own) {
				break
			}
		}
		if len(own) == 0 {
			continue
		}
		first = append(first, own...)
		slices.SortFunc(first, func(a, b storage.KeptReceipt) int { return cmp.Compare(a.Index, b.Index) })
		first = first[:min(len(first), pageLength(first)+1)]
	}
	return first, nil
}

// pageLength returns how many of the receipts one page holds.
func pageLength(kept []storage.KeptReceipt) int {
	size := 0
	for i, receipt := range kept {
		if i == selloPage || size >= pageBytes {
			return i
		}
		size += len(receipt.JSON)
	}
	return len(kept)
}

func (l *Log) selloEntries(
	ctx context.Context, ref receipts.Hash, kept []storage.KeptReceipt,
) (api.SelloEntries, error) {
	page := api.SelloEntries{Completeness: "discovery-only"}
	if length := pageLength(kept); length < len(kept) {
		page.Next = kept[length].Index
		kept = kept[:length]
	}
	times := map[string]time.Time{}
	for _, receipt := range kept {
		// Whatever the index says, a stranger gets nothing but the envelopes under this token.
		signed, _ := receipts.UnverifiedFields(receipt.JSON)
		if own, _ := sello.TokenRefOf(signed); own != ref.String() {
			continue
		}
		var shown api.SelloSubmission
		shown.LogURL, _ = signed.Text(sello.FieldLogURL)
		shown.Envelope, _ = new(rawjson.Buffer).Of(receipt.JSON).Text("envelope")
		entry, err := l.selloEntry(ctx, shown, receipt.Index, 0, times)
		if refused, is := errors.AsType[*refusal.Error](err); is && refused.Code == proofs.CodeNotWitnessed {
			page.Pending++
			continue
		}
		if err != nil {
			return page, err
		}
		page.Entries = append(page.Entries, entry)
	}
	return page, nil
}
