package client

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"math"
	"net"
	"net/http"
	"net/url"
	"slices"
	"syscall"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"rlog/api"
	"rlog/internal/parallel"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// AddOptions configure Add.
type AddOptions struct {
	// Keep sends whole receipts, for the log's private store. Otherwise only leaves are sent.
	Keep        bool
	AdmitLegacy bool
	// Wait is how long to wait for witnesses. With 0, Add returns once the receipts are durable.
	Wait time.Duration
	// Trust judges the head. If nil, the policy that the log names does, subject to Options.Pins.
	Trust *proofs.Trust
}

// An AddReport says what became of each receipt.
type AddReport struct {
	findings.Outcome
	// Added and Repeated count the receipts that are in the log: newly, and from before.
	Added    int `json:"added"`
	Repeated int `json:"repeated"`
	// Erased counts those of Repeated that were erased earlier, and are not kept again.
	Erased int `json:"erased,omitzero"`
	// Indexes gives their places in the log, in the order of the input.
	Indexes []Run `json:"indexes"`
	// Head, if set, has been checked to hold them all.
	Head *proofs.Head `json:"head,omitzero"`
}

// A Run is a number of consecutive indexes.
type Run struct {
	First uint64 `json:"first"`
	Count int    `json:"count"`
}

func (r Run) end() uint64 { return r.First + uint64(r.Count) }

// Batches are large enough to fill whole tiles, and well within the log's limits.
const (
	batchItems = 8192
	batchBytes = 3 << 20
)

// Add checks receipts against the caller's registered keys, and logs the good ones. It may simply
// be called again after any failure. The report is valid even if there is an error.
func (l *Log) Add(ctx context.Context, items iter.Seq[receipts.Item], options AddOptions) (*AddReport, error) {
	a := NewAddition(options)
	if err := a.Send(ctx, l, items); err != nil {
		return a.Report, err
	}
	return a.Report, a.Confirm(ctx, l)
}

// An Addition is Add for receipts that come in parts: Send each part, and Confirm at the end.
type Addition struct {
	// Report is valid even after an error.
	Report *AddReport

	options  AddOptions
	promised promises
	// pinned is the trust that the log's pin allowed when it was last checked.
	pinned  *proofs.Trust
	refused bool
	// maxBody is the size from which requests are split, since one that large was refused.
	maxBody int
}

// NewAddition returns an Addition that has sent nothing.
func NewAddition(options AddOptions) *Addition {
	return &Addition{
		Report:  &AddReport{Outcome: findings.Outcome{Verdict: receipts.Holds}},
		options: options,
		maxBody: math.MaxInt,
	}
}

// Refused reports whether the log is not as it was pinned. Then the report says so, and nothing more is sent.
func (a *Addition) Refused() bool { return a.refused }

// Send returns once the good receipts among items are durable.
func (a *Addition) Send(ctx context.Context, l *Log, items iter.Seq[receipts.Item]) error {
	if a.refused {
		return nil
	}
	// The keys are fetched while the pin is checked, which saves a round trip.
	var keys *receipts.Keyring
	var fetching errgroup.Group
	fetchCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	fetching.Go(func() (err error) {
		keys, err = l.ownKeys(fetchCtx)
		return err
	})
	if a.options.Trust == nil && l.options.Pins != nil {
		var err error
		a.pinned, err = l.trustOr(ctx, nil)
		if err != nil {
			a.refused = asFinding(err) != nil
			return a.fail(err)
		}
	}
	err := fetching.Wait()
	if err == nil {
		err = a.sendBatches(ctx, l, keys, items)
	}
	if err != nil {
		a.Report.Verdict = a.Report.Verdict.And(findings.CannotRun)
	}
	return err
}

func (a *Addition) sendBatches(
	ctx context.Context, l *Log, keys *receipts.Keyring, items iter.Seq[receipts.Item],
) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	checked := receipts.Checker{Keys: keys, AdmitLegacy: a.options.AdmitLegacy}.Check(items)
	send := func(b *batch) *batch { return a.send(ctx, l, b) }
	for b := range parallel.Map(batches(checked, a.options.Keep), 3, send) {
		b.tally(a.Report, &a.promised)
		if b.err != nil {
			cancel()
			return b.err
		}
	}
	return nil
}

// Confirm waits, as the options say, for a head that holds all that was sent.
func (a *Addition) Confirm(ctx context.Context, l *Log) error {
	if a.options.Wait <= 0 || len(a.promised) == 0 || a.refused {
		return nil
	}
	trust, err := l.trustOr(ctx, cmp.Or(a.options.Trust, a.pinned))
	if err != nil {
		return a.fail(err)
	}
	head, err := l.confirmQuickly(ctx, a.promised, trust, a.options.Wait)
	if err != nil {
		return a.fail(err)
	}
	if a.options.Trust == nil {
		l.pinHead(trust, head)
	}
	a.Report.Head = &head
	return nil
}

// fail puts err in the report, and returns it unless it is a finding.
func (a *Addition) fail(err error) error {
	if finding := asFinding(err); finding != nil {
		a.Report.Add(finding)
		return nil
	}
	a.Report.Verdict = a.Report.Verdict.And(findings.CannotRun)
	return err
}

// ownKeys returns the keys under which the log takes the caller's receipts.
func (l *Log) ownKeys(ctx context.Context) (*receipts.Keyring, error) {
	keys, err := l.Keys(ctx)
	if err != nil {
		return nil, err
	}
	members := keys.ByMember()
	if keys.You != "" {
		own, isMember := members[keys.You]
		if !isMember {
			return nil, fmt.Errorf(
				"the token is that of %q, who is no member; receipts are added with a member's token", keys.You)
		}
		members = map[string][]receipts.Key{keys.You: own}
	}
	ring, err := (&proofs.Trust{Members: members}).Keyring()
	if err == nil && ring.Len() == 0 {
		err = errors.New("no key is registered for these receipts; add one with rlog key add")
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
		size := func(in input) int { return len(in.JSON) }
		for group := range parallel.Batches(inputs, batchItems, batchBytes, size) {
			b := &batch{inputs: group, previous: previous, sent: make(chan struct{})}
			previous = b.sent
			if !yield(b) {
				return
			}
		}
	}
}

func (a *Addition) send(ctx context.Context, l *Log, b *batch) *batch {
	defer close(b.sent)
	good := make([]*input, 0, len(b.inputs))
	for i := range b.inputs {
		if b.inputs[i].Finding == nil {
			good = append(good, &b.inputs[i])
		}
	}
	var request call
	request, b.err = a.request(good)
	if b.previous != nil {
		<-b.previous
	}
	if b.err == nil && len(good) > 0 {
		b.results, b.err = a.postInParts(ctx, l, request, good)
	}
	return b
}

func (a *Addition) request(inputs []*input) (call, error) {
	if !a.options.Keep {
		leaves := make([]proofs.Leaf, len(inputs))
		for i, in := range inputs {
			leaves[i] = in.leaf
		}
		body, err := json.Marshal(api.Leaves{Leaves: leaves})
		return call{method: http.MethodPost, path: "v1/leaves", body: body}, err
	}
	lines := make([][]byte, len(inputs))
	for i, in := range inputs {
		lines[i] = in.JSON
	}
	request := call{method: http.MethodPost, path: "v1/receipts", body: bytes.Join(lines, []byte("\n"))}
	if a.options.AdmitLegacy {
		request.query = url.Values{"legacy": {"true"}}
	}
	return request, nil
}

var tooLargeToSend = findings.Newf(findings.CannotRun, findings.CodeTooLarge,
	"a proxy in front of the log refuses a request as large as this one receipt").
	WithHint("have the log's operator raise that proxy's limit on the size of a request's body")

// postInParts halves a request for as long as something in front of the log finds it too large.
// After an error it returns the results that it has.
func (a *Addition) postInParts(ctx context.Context, l *Log, whole call, inputs []*input) ([]api.Result, error) {
	size := len(whole.body)
	if size < a.maxBody || len(inputs) == 1 {
		results, err := l.post(ctx, whole, len(inputs))
		problem, answered := errors.AsType[*api.Problem](err)
		tooLarge := answered && problem.Status == http.StatusRequestEntityTooLarge
		if tooLarge && len(inputs) == 1 {
			return []api.Result{{Error: tooLargeToSend}}, nil
		}
		if !tooLarge && (len(inputs) == 1 || !cutOffWhileSending(err, size)) {
			return results, err
		}
		a.maxBody = size * 3 / 4 // The next batch is about as large.
	}
	var results []api.Result
	for half := range slices.Chunk(inputs, (len(inputs)+1)/2) {
		request, err := a.request(half)
		if err != nil {
			return results, err
		}
		more, err := a.postInParts(ctx, l, request, half)
		results = append(results, more...)
		if err != nil {
			return results, err
		}
	}
	return results, nil
}

// cutOffWhileSending reports whether an error may stand for a 413 that was lost, because the server
// closed the connection on a body that it had not read.
func cutOffWhileSending(err error, size int) bool {
	const usualLimit = 1 << 20
	closed := errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed)
	return closed && size > usualLimit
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
			if in.Finding.Code == findings.CodeUnknownKey {
				in.Finding.Hint = "the log takes only receipts under your registered keys; " +
					"add one with rlog key add"
			}
			report.Add(in.Finding)
			continue
		}
		if len(results) == 0 { // The rest could not be sent.
			return
		}
		result := results[0]
		results = results[1:]
		if result.Index == nil {
			verdict := findings.Fails
			if result.Error == tooLargeToSend {
				verdict = findings.CannotRun
			}
			refusal := findings.Newf(verdict, result.Error.Code, "%s", result.Error.Message)
			report.Add(refusal.At(in.Place).WithHint(result.Error.Hint))
			continue
		}
		if result.Repeated {
			report.Repeated++
		} else {
			report.Added++
		}
		if result.Erased {
			report.Erased++
		}
		if last := len(report.Indexes) - 1; last >= 0 && report.Indexes[last].end() == *result.Index {
			report.Indexes[last].Count++
		} else {
			report.Indexes = append(report.Indexes, Run{*result.Index, 1})
		}
		promised.add(*result.Index, in.leaf.Hash())
	}
}
