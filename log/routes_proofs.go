package log

import (
	"errors"
	"io"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/log/internal/httpapi"
	"rlog/log/internal/refusal"
	"rlog/receipts/findings"
)

// maxLeafHashesBody leaves room for any spacing. Strangers' bodies count towards no share, so it is small.
const maxLeafHashesBody = 128 * api.MaxLeafHashes

var errTooManyHashes = refusal.Errorf(findings.CodeTooLarge,
	"a request may ask for at most %d proofs, in %d bytes; send several", api.MaxLeafHashes, maxLeafHashesBody)

// postProofs is getProof for many leaves.
func (s *server) postProofs(r *httpapi.Request) error {
	wait, err := r.Wait(0)
	if err != nil {
		return err
	}
	asked, err := readLeafHashes(r)
	if err != nil {
		return err
	}
	deadline := time.Now().Add(wait)
	answers := make([]api.LeafProof, len(asked.LeafHashes))
	for i, leafHash := range asked.LeafHashes {
		proof, err := s.proveLeaf(r.Context(), leafHash, time.Until(deadline))
		answers[i].Error, err = splitRefusal(err)
		if err != nil {
			return err
		}
		if answers[i].Error == nil {
			answers[i].Proof = &proof
		}
	}
	body, err := json.Marshal(api.Proofs{Proofs: answers}, api.Lenient)
	if err != nil {
		return err
	}
	return r.Send(httpapi.JSONType, r.Compressed(body), nil) // Neighbours share a checkpoint, and most of a path.
}

func readLeafHashes(r *httpapi.Request) (asked api.LeafHashes, _ error) {
	body, err := io.ReadAll(io.LimitReader(r.Body, maxLeafHashesBody+1))
	if len(body) > maxLeafHashesBody {
		return asked, errTooManyHashes
	}
	if err == nil {
		err = json.Unmarshal(body, &asked, json.RejectUnknownMembers(true))
	}
	if err != nil {
		return asked, refusal.Errorf(api.CodeBadRequest,
			"the request's body is not as /v1/openapi.yaml describes it: %v", err)
	}
	if len(asked.LeafHashes) > api.MaxLeafHashes {
		return asked, errTooManyHashes
	}
	return asked, nil
}

// splitRefusal turns the refusal of one proof among many into a finding, and returns any other error.
func splitRefusal(err error) (*findings.Finding, error) {
	if refused, ok := errors.AsType[*refusal.Error](err); ok {
		return findings.Newf(findings.Unproven, refused.Code, "%s", refused.Detail), nil
	}
	return nil, err
}
