package recorder

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"path/filepath"
	"time"

	"rlog/api"
	"rlog/client"
	"rlog/internal/retry"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// Connect reaches a log for one round of sending, until release is called.
type Connect func(context.Context) (_ *client.Log, release func() error, _ error)

// LogAt reaches the log at a URL. It fails at once for an address or token that could never work.
func LogAt(address, token string) (Connect, error) {
	return LogWith(address, client.Options{Token: token})
}

// LogWith is LogAt with the client's options, such as a token that can be renewed.
func LogWith(address string, options client.Options) (Connect, error) {
	// The Recorder tries again by itself, and a client that retried would only delay Close.
	options.RetryTimeout = -1
	remote, err := client.New(address, options)
	if err != nil {
		return nil, err
	}
	return func(context.Context) (*client.Log, func() error, error) {
		return remote, func() error { return nil }, nil
	}, nil
}

// sent says how many bytes of each file a log has acknowledged.
type sent struct {
	Format    string      `json:"format"`
	Log       proofs.VKey `json:"log,omitzero"`
	Chain     int64       `json:"chain"`
	Approvals int64       `json:"approvals"`
	// FirstApproval is a hash of the start of the approvals' file, which may be moved away between runs.
	FirstApproval receipts.Hash `json:"first_approval,omitzero"`
	// These say the same of the logs that came before it.
	FormerChain     int64 `json:"former_chain,omitzero"`
	FormerApprovals int64 `json:"former_approvals,omitzero"`
}

const (
	sentFormat = "rlog/recorder-sent/v1"
	// gather is the least time between rounds, so that a busy recorder sends batches.
	gather     = 250 * time.Millisecond
	maxBackoff = 30 * time.Second
	lastChance = 10 * time.Second
	// witnessTimeout lets an audit that follows Close find the last receipts in a head.
	witnessTimeout = time.Second
	sendBytes      = 8 << 20
)

// A shipper sends receipts to the log. The files are its spool, so it holds nothing that a crash
// could lose, and sending a receipt twice is harmless.
type shipper struct {
	options Options
	dir     stateDir
	journal *journal
	sent    sent
	problem string // the last one reported
	// logged is one more than the highest index that the log has given in this run.
	logged uint64

	awake         chan struct{}
	closing, done chan struct{}
	cancel        context.CancelFunc
}

func newShipper(options Options, dir stateDir, chain Chain) (*shipper, error) {
	s := &shipper{
		options: options, dir: dir, sent: sent{Format: sentFormat},
		awake: make(chan struct{}, 1), closing: make(chan struct{}), done: make(chan struct{}),
	}
	return s, loadState(filepath.Join(options.Dir, chain.sentFile()), sentFormat, &s.sent)
}

func (s *shipper) wake() {
	select {
	case s.awake <- struct{}{}:
	default:
	}
}

func (s *shipper) start(j *journal) {
	if s.options.Log == nil {
		return
	}
	var ctx context.Context
	ctx, s.cancel = context.WithCancel(context.Background())
	s.journal = j
	if j.chain.Size() > 0 {
		s.wake()
	}
	go s.run(ctx)
}

func (s *shipper) run(ctx context.Context) {
	defer close(s.done)
	backoff := retry.NewBackoff(2*gather, maxBackoff)
	var again <-chan time.Time
	for {
		select {
		case <-s.awake:
		case <-again:
		case <-s.closing:
			if len(s.awake) == 0 && s.problem == "" && s.logged == 0 {
				return
			}
		}
		last := isClosed(s.closing)
		err := s.round(ctx, last)
		s.report(err)
		if last {
			return
		}
		pause := gather
		switch {
		case err == nil:
			backoff.Reset()
			again = nil
		case errors.Is(err, errApprovals): // The chain must not wait for those.
			backoff.Reset()
			again = time.After(maxBackoff)
		default:
			pause = backoff.Next()
			again = time.After(0)
		}
		select {
		case <-time.After(pause):
		case <-s.closing:
		}
	}
}

func isClosed(c chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

var errApprovals = errors.New("the log does not take the approvals")

func (s *shipper) round(ctx context.Context, last bool) (err error) {
	remote, release, err := s.options.Log(ctx)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, release()) }()
	info, err := remote.Info(ctx)
	if err != nil {
		return err
	}
	trust, err := s.pin(ctx, remote, info)
	if err != nil {
		return err
	}
	before := s.sent
	if s.sent.Log != info.VKey { // Another log has none of them.
		s.sent = sent{
			Format:          sentFormat,
			Log:             info.VKey,
			FormerChain:     max(before.Chain, before.FormerChain),
			FirstApproval:   before.FirstApproval,
			FormerApprovals: max(before.Approvals, before.FormerApprovals),
		}
	}
	err = s.send(ctx, remote, s.journal.chain, &s.sent.Chain, &s.sent.FormerChain)
	approvals := s.journal.approvals.Load()
	if err == nil && approvals != nil {
		err = s.sendApprovals(ctx, remote, approvals)
		if err != nil {
			err = errors.Join(errApprovals, err)
		}
	}
	if s.sent != before {
		err = errors.Join(err, saveIn(s.dir, s.journal.number.sentFile(), &s.sent))
	}
	if last && s.logged > 0 {
		// The receipts are durable in the log, whether or not the witnesses are there.
		head, unwitnessed := remote.HeadCovering(ctx, trust, s.logged-1, witnessTimeout)
		if unwitnessed == nil && !s.options.OwnLog {
			s.pins().Saw(info.VKey, head)
		}
	}
	return err
}

func (s *shipper) pins() *client.Pins {
	return &client.Pins{Dir: filepath.Join(s.options.Dir, pinsDir), Logger: s.options.Logger}
}

// pin returns the trust by which to judge the log's heads. It fails if the log has changed to
// weaker witnesses than it had at its first use.
func (s *shipper) pin(ctx context.Context, remote *client.Log, info *api.Info) (*proofs.Trust, error) {
	if s.options.OwnLog {
		return info.CurrentTrust(), nil
	}
	return s.pins().Pin(ctx, remote, info)
}

// A spool is a file of receipts, which may grow while it is read.
type spool interface {
	Size() int64
	LineStart(end int64) (int64, error)
	Section(from int64) *io.SectionReader
}

// sendApprovals starts again if the file is another than before. Sending a receipt twice is harmless.
func (s *shipper) sendApprovals(ctx context.Context, remote *client.Log, file spool) error {
	line, err := bufio.NewReader(file.Section(0)).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	first := receipts.Hash(sha256.Sum256(line))
	if first != s.sent.FirstApproval {
		s.sent.Approvals = 0
		s.sent.FormerApprovals = 0
		s.sent.FirstApproval = first
	}
	return s.send(ctx, remote, file, &s.sent.Approvals, &s.sent.FormerApprovals)
}

// send moves offset past the receipts that the log acknowledges or can never take, and no further.
// Those before former are in an earlier log, so this one may refuse them: it need not know their keys.
func (s *shipper) send(ctx context.Context, remote *client.Log, file spool, offset, former *int64) error {
	if max(*offset, *former) > file.Size() { // The approvals were moved away, and these are new ones.
		*offset = 0
		*former = 0
	}
	for size := file.Size(); *offset < size; {
		limit := size
		loggedBefore := *offset < *former
		if loggedBefore {
			limit = *former
		}
		end, err := file.LineStart(min(limit, *offset+sendBytes))
		if err != nil {
			return err
		}
		if end <= *offset && loggedBefore { // It is another file than the earlier log saw.
			*former = 0
			continue
		}
		lines := io.LimitReader(file.Section(*offset), end-*offset)
		report, err := remote.Add(ctx, receipts.Read("", lines), client.AddOptions{Keep: s.options.Keep})
		if err != nil {
			return err
		}
		if !loggedBefore {
			if err := s.judgeRefusals(report.Findings); err != nil {
				return err
			}
		}
		for _, run := range report.Indexes {
			s.logged = max(s.logged, run.First+uint64(run.Count))
		}
		*offset = end
	}
	return nil
}

// judgeRefusals returns the first refusal that later receipts must wait for.
func (s *shipper) judgeRefusals(refusals []*findings.Finding) error {
	for _, refusal := range refusals {
		if refusal.Code != proofs.CodeKeyEnded {
			return refusal.At(findings.Place{})
		}
	}
	if len(refusals) > 0 { // Those under the next key must not wait for them.
		s.options.Logger.Error("the log cannot take receipts whose key ended before they were sent; "+
			"keep them, for an auditor to accept", "receipts", len(refusals))
	}
	return nil
}

func (s *shipper) report(err error) {
	switch {
	case err == nil && s.problem != "":
		s.problem = ""
		s.options.Logger.Info("the log takes receipts again")
	case err != nil && err.Error() != s.problem:
		s.problem = err.Error()
		s.options.Logger.Warn("receipts wait on disk for the log", "error", err)
	}
}

// finish makes one last round, if anything waits.
func (s *shipper) finish() {
	if s.options.Log == nil {
		return
	}
	close(s.closing)
	defer time.AfterFunc(lastChance, s.cancel).Stop()
	<-s.done
	s.cancel()
}
