package client

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/go-json-experiment/json"

	"rlog/api"
	"rlog/internal/parallel"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/tiles"
)

// AddOptions configure Add.
type AddOptions struct {
	// Keep sends whole receipts, for the log's private store. Otherwise only leaves are sent.
	Keep        bool
	AdmitLegacy bool
	// Wait is how long to wait for witnesses. With 0, Add returns once the receipts are durable.
	Wait time.Duration
	// Trust judges the head. If nil, the policy that the log names for itself does.
	Trust *proofs.Trust
}

// An AddReport says what became of each receipt.
type AddReport struct {
	Verdict receipts.Verdict `json:"verdict"`
	// Added and Repeated count the receipts that are in the log: newly, and from before.
	Added    int `json:"added"`
	Repeated int `json:"repeated"`
	// Indexes gives their places in the log, in the order of the input.
	Indexes []Run `json:"indexes"`
	// Head, if set, has been checked to hold them all.
	Head     *proofs.Head        `json:"head,omitzero"`
	Findings []*receipts.Finding `json:"findings"`
}

// A Run is a number of consecutive indexes.
type Run struct {
	First uint64 `json:"first"`
	Count int    `json:"count"`
}

func (r Run) end() uint64 { return r.First + uint64(r.Count) }

func (r *AddReport) find(finding *receipts.Finding) {
	r.Findings, r.Verdict = append(r.Findings, finding), r.Verdict.And(finding.Verdict)
}

// Batches are large enough to fill whole tiles, and well within the log's limits.
const (
	batchItems = 8192
	batchBytes = 3 << 20
)

// Add checks receipts against the caller's registered keys, and logs the good ones. It may simply
// be called again after any failure. The report is valid even if there is an error.
func (l *Log) Add(ctx context.Context, items iter.Seq[receipts.Item], options AddOptions) (*AddReport, error) {
	report := &AddReport{Verdict: receipts.Holds}
	keys, err := l.ownKeys(ctx)
	if err != nil {
		report.Verdict = receipts.CannotRun
		return report, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var promised promises
	checked := receipts.Checker{Keys: keys, AdmitLegacy: options.AdmitLegacy}.Check(items)
	for b := range parallel.Map(batches(checked, options.Keep), 3, func(b *batch) *batch { return l.send(ctx, b, options) }) {
		if b.err != nil {
			cancel()
			report.Verdict = report.Verdict.And(receipts.CannotRun)
			return report, b.err
		}
		b.tally(report, &promised)
	}
	if options.Wait > 0 && len(promised) > 0 {
		head, err := l.confirm(ctx, promised, options)
		if finding := asFinding(err); finding != nil {
			report.find(finding)
		} else if err != nil {
			report.Verdict = report.Verdict.And(receipts.CannotRun)
			return report, err
		} else {
			report.Head = &head
		}
	}
	return report, nil
}

// ownKeys returns the keys under which the log takes the caller's receipts.
func (l *Log) ownKeys(ctx context.Context) (*receipts.Keyring, error) {
	keys, err := l.Keys(ctx)
	if err != nil {
		return nil, err
	}
	members := membersOf(keys)
	if keys.You != "" {
		own, isMember := members[keys.You]
		if !isMember {
			return nil, fmt.Errorf("the token is that of %q, who is no member; receipts are added with a member's token", keys.You)
		}
		members = map[string][]receipts.Key{keys.You: own}
	}
	ring, err := (&proofs.Trust{Members: members}).Keyring()
	if err == nil && ring.Len() == 0 {
		err = errors.New("no key is registered for these receipts; the log's operator adds one with rlog key add")
	}
	return ring, err
}

// A batch is one request's worth of input.
type batch struct {
	inputs []input
	// Batches are sent one after another, so that the log's order is the input's.
	previous, sent chan struct{}
	results        []api.Result
	err            error
}

type input struct {
	receipts.Item // JSON is set only if it is to be sent
	leaf          proofs.Leaf
}

func batches(checked iter.Seq[*receipts.Result], keep bool) iter.Seq[*batch] {
	inputs := func(yield func(input) bool) {
		for result := range checked {
			in := input{Item: result.Item}
			if result.Receipt != nil {
				in.leaf = proofs.NewLeaf(result.Receipt)
			}
			if !keep || result.Receipt == nil {
				in.JSON = nil
			}
			if !yield(in) {
				return
			}
		}
	}
	return func(yield func(*batch) bool) {
		var previous chan struct{}
		for group := range parallel.Batches(inputs, batchItems, batchBytes, func(in input) int { return len(in.JSON) }) {
			b := &batch{inputs: group, previous: previous, sent: make(chan struct{})}
			if previous = b.sent; !yield(b) {
				return
			}
		}
	}
}

func (l *Log) send(ctx context.Context, b *batch, options AddOptions) *batch {
	defer close(b.sent)
	request := call{method: http.MethodPost, path: "v1/leaves"}
	leaves, lines := make([]proofs.Leaf, 0, len(b.inputs)), [][]byte(nil)
	for _, in := range b.inputs {
		if in.Finding == nil {
			if leaves = append(leaves, in.leaf); options.Keep {
				lines = append(lines, in.JSON)
			}
		}
	}
	if !options.Keep {
		request.body, b.err = json.Marshal(api.Leaves{Leaves: leaves})
	} else if request.path, request.body = "v1/receipts", bytes.Join(lines, []byte("\n")); options.AdmitLegacy {
		request.query = url.Values{"legacy": {"true"}}
	}
	if b.previous != nil {
		<-b.previous
	}
	if b.err == nil && len(leaves) > 0 {
		b.results, b.err = l.post(ctx, request, len(leaves))
	}
	return b
}

func (l *Log) post(ctx context.Context, request call, count int) ([]api.Result, error) {
	answer, err := fetch[api.Results](ctx, l, request)
	if problem, ok := errors.AsType[*api.Problem](err); ok && problem.Code == api.CodeRefused {
		answer = &api.Results{Results: problem.Results}
	} else if err != nil {
		return nil, err
	}
	unanswered := func(r api.Result) bool {
		return (r.Index == nil && r.Error == nil) || (r.Index != nil && *r.Index >= proofs.MaxTreeSize)
	}
	if len(answer.Results) != count || slices.ContainsFunc(answer.Results, unanswered) {
		return nil, errors.New("the log did not answer for every receipt; send them again")
	}
	return answer.Results, nil
}

func (b *batch) tally(report *AddReport, promised *promises) {
	results := b.results
	for _, in := range b.inputs {
		if in.Finding != nil {
			if in.Finding.Code == receipts.CodeUnknownKey {
				in.Finding.Hint = "the log takes only receipts under your registered keys; its operator adds one with rlog key add"
			}
			report.find(in.Finding)
			continue
		}
		result := results[0]
		if results = results[1:]; result.Index == nil {
			report.find(receipts.Findingf(receipts.Fails, result.Error.Code, "%s", result.Error.Message).At(in.Place).WithHint(result.Error.Hint))
			continue
		}
		if result.Repeated {
			report.Repeated++
		} else {
			report.Added++
		}
		if last := len(report.Indexes) - 1; last >= 0 && report.Indexes[last].end() == *result.Index {
			report.Indexes[last].Count++
		} else {
			report.Indexes = append(report.Indexes, Run{*result.Index, 1})
		}
		promised.add(*result.Index, in.leaf.Hash())
	}
}

// A promise is the log's word that a run within one tile holds certain leaves.
type promise struct {
	Run
	digest proofs.Hash
}

type promises []promise

func chainDigest(digest, leafHash proofs.Hash) proofs.Hash {
	var both [2 * sha256.Size]byte
	copy(both[copy(both[:], digest[:]):], leafHash[:])
	return sha256.Sum256(both[:])
}

func (p *promises) add(index uint64, leafHash proofs.Hash) {
	if n := len(*p); n == 0 || (*p)[n-1].end() != index || index%tiles.Width == 0 {
		*p = append(*p, promise{Run: Run{First: index}})
	}
	last := &(*p)[len(*p)-1]
	last.Count, last.digest = last.Count+1, chainDigest(last.digest, leafHash)
}
