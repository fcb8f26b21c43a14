package client

import (
	"context"
	"errors"
	"io/fs"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/transparency-dev/tessera/api/layout"

	"rlog/api"
	"rlog/internal/tiles"
	"rlog/proofs"
	"rlog/receipts/findings"
)

var entryVerdicts = map[findings.Code]findings.Verdict{
	api.CodeNotLogged:       findings.Fails,
	proofs.CodeNotWitnessed: findings.Unproven,
}

// Info returns what the log says of itself, unverified.
func (l *Log) Info(ctx context.Context) (*api.Info, error) {
	info, err := fetch[api.Info](ctx, l, get("v1/log", nil))
	if err == nil && !describesOneLog(info) {
		return nil, l.notAnRlog()
	}
	return info, err
}

func describesOneLog(info *api.Info) bool {
	if info.Policy == nil || info.Origin == "" || info.VKey.Name() != info.Origin {
		return false
	}
	logs := info.Policy.Logs()
	return len(logs) == 1 && logs[0].VKey == info.VKey
}

// Keys returns the members' keys as the log lists them, unverified.
func (l *Log) Keys(ctx context.Context) (*api.Keys, error) {
	return fetch[api.Keys](ctx, l, get("v1/keys", url.Values{"all": {"true"}}))
}

// ReadTile implements tiles.Source.
func (l *Log) ReadTile(ctx context.Context, level, index uint64, partial uint8) ([]byte, error) {
	return l.readTiled(ctx, partial, func(partial uint8) string { return layout.TilePath(level, index, partial) })
}

// ReadEntryBundle implements tiles.Source.
func (l *Log) ReadEntryBundle(ctx context.Context, index uint64, partial uint8) ([]byte, error) {
	return l.readTiled(ctx, partial, func(partial uint8) string { return layout.EntriesPath(index, partial) })
}

// ReadBatch implements tiles.BatchSource. It tries once, since the reader has another way.
func (l *Log) ReadBatch(ctx context.Context, from, to uint64) ([]byte, error) {
	c := get("v1/bundles", url.Values{"from": number(from), "to": number(to)})
	c.once = true
	c.limit = int64(tiles.MaxBatchBytes)
	return l.do(ctx, c)
}

// maxBundleReply is the most that a bundle can hold. A hash tile holds less.
const maxBundleReply = tiles.Width * (2 + math.MaxUint16)

// readTiled falls back to the full tile, since a log may drop a partial one once that exists.
func (l *Log) readTiled(ctx context.Context, partial uint8, path func(uint8) string) ([]byte, error) {
	c := get(path(partial), nil)
	c.limit = maxBundleReply
	data, err := l.do(ctx, c)
	problem, refused := errors.AsType[*api.Problem](err)
	if !refused || problem.Status != http.StatusNotFound {
		return data, err
	}
	if partial == 0 {
		return nil, fs.ErrNotExist
	}
	return l.readTiled(ctx, 0, path)
}

// Checkpoint returns the signed note that the log publishes, unverified.
func (l *Log) Checkpoint(ctx context.Context) ([]byte, error) {
	return l.do(ctx, get(layout.CheckpointPath, nil))
}

// Head returns the log's newest head, verified. The log may take up to wait to have all that it
// holds cosigned first.
func (l *Log) Head(ctx context.Context, trust *proofs.Trust, wait time.Duration) (proofs.Head, error) {
	signed, err := l.do(ctx, get(layout.CheckpointPath, waitQuery(wait)))
	if err != nil {
		return proofs.Head{}, err
	}
	return trust.OpenHead(signed)
}

func waitQuery(wait time.Duration) url.Values {
	if wait <= 0 {
		return nil
	}
	return url.Values{"wait": {strconv.FormatFloat(min(wait, api.MaxWait).Seconds(), 'f', 3, 64)}}
}

// waitFor repeats a request that waits for witnesses, until they have answered or wait has passed.
func (l *Log) waitFor(ctx context.Context, path string, wait time.Duration) ([]byte, error) {
	deadline := time.Now().Add(wait)
	for {
		asked := time.Now()
		body, err := l.do(ctx, get(path, waitQuery(deadline.Sub(asked))))
		if !api.HasCode(err, proofs.CodeNotWitnessed) || time.Until(deadline) < time.Second {
			return body, err
		}
		time.Sleep(time.Second - time.Since(asked)) // A log that is stopping answers at once.
	}
}

// HeadCovering returns the earliest head that holds the entry at index, verified. If that is from
// before a change of witnesses, it returns the first head after the change.
func (l *Log) HeadCovering(
	ctx context.Context, trust *proofs.Trust, index uint64, wait time.Duration,
) (proofs.Head, error) {
	signed, err := l.waitFor(ctx, headPath(index), wait)
	if err != nil {
		return proofs.Head{}, err
	}
	head, err := trust.OpenHead(signed)
	if err != nil {
		head, err = l.firstOfTerm(ctx, trust, index, wait, err)
	}
	if err == nil && head.Size <= index {
		err = findings.Newf(findings.Fails, proofs.CodeNotIncluded,
			"the log gave a head of %d entries for index %d", head.Size, index)
	}
	return head, err
}

// EarliestHead returns the head that first held the entry at index, verified under any policy of the trust.
func (l *Log) EarliestHead(ctx context.Context, trust *proofs.Trust, index uint64) (proofs.Head, error) {
	signed, err := l.do(ctx, get(headPath(index), nil))
	if err != nil {
		return proofs.Head{}, err
	}
	return trust.OpenAnyHead(signed)
}

// firstOfTerm returns the first head of the log's current policy, if the entry at index is older
// than that policy. Otherwise it returns refusal.
func (l *Log) firstOfTerm(
	ctx context.Context, trust *proofs.Trust, index uint64, wait time.Duration, refusal error,
) (proofs.Head, error) {
	info, err := l.Info(ctx)
	if err != nil {
		return proofs.Head{}, err
	}
	if index >= info.TermStart() {
		return proofs.Head{}, refusal
	}
	signed, err := l.waitFor(ctx, headPath(info.TermStart()), wait)
	if err != nil {
		return proofs.Head{}, err
	}
	return trust.OpenHead(signed)
}

func headPath(index uint64) string { return "v1/heads/" + strconv.FormatUint(index, 10) }

// fetchProof returns a leaf's proof, unverified.
func (l *Log) fetchProof(ctx context.Context, leafHash proofs.Hash, wait time.Duration) (proofs.Inclusion, error) {
	var proof proofs.Inclusion
	text, err := l.waitFor(ctx, "v1/proofs/"+leafHash.String(), wait)
	if err == nil {
		err = proof.UnmarshalText(text)
	}
	proof.Extra = nil
	return proof, err
}

// Proof returns a leaf's proof against the earliest head of the current policy that holds it, verified.
func (l *Log) Proof(
	ctx context.Context, trust *proofs.Trust, leafHash proofs.Hash, wait time.Duration,
) (proofs.Inclusion, proofs.Head, error) {
	proof, err := l.fetchProof(ctx, leafHash, wait)
	if err != nil {
		return proof, proofs.Head{}, err
	}
	head, err := proof.Verify(trust, leafHash)
	return proof, head, err
}

// Consistency returns the proof that newer extends older, verified.
func (l *Log) Consistency(ctx context.Context, older, newer proofs.Tree) ([]proofs.Hash, error) {
	proof, err := fetch[api.Consistency](ctx, l,
		get("v1/consistency", url.Values{"from": number(older.Size), "to": number(newer.Size)}))
	if err != nil {
		return nil, err
	}
	if err := newer.CheckConsistency(older, proof.Path); err != nil {
		return nil, findings.Newf(findings.Fails, CodeInconsistent,
			"the log's tree of %d entries does not extend the one of %d: %v", newer.Size, older.Size, err)
	}
	return proof.Path, nil
}

// CodeInconsistent is the finding that two trees which a log signed do not fit together.
const CodeInconsistent findings.Code = "inconsistent-head"
