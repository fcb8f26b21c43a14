// Package ledger puts a log to work, notes all that the log and its witnesses promise, and holds
// them to it after a fault.
package ledger

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
)

// Timeout is how long a ledger waits for witnesses that are up.
const Timeout = 30 * time.Second

// mainMember adds the receipts.
const mainMember = "acme"

// A Ledger holds the promises of one log. Work may be done concurrently, but only one act
// at a time, and nothing during Reach or Check.
type Ledger struct {
	vkey          proofs.VKey
	operatorToken string
	address       string
	transport     http.RoundTripper

	mu          sync.Mutex
	serial      int // makes names and bookings differ
	receipts    []receipt
	unanswered  []batch
	members     []*member
	policy      string          // empty while a change is unanswered
	checkpoints map[string]bool // signed notes
	cosigned    map[string]uint64
	breaches    []error
	// proven counts the receipts whose proofs Check has fetched.
	proven int
}

// A receipt is one that the log has acknowledged.
type receipt struct {
	text  []byte
	leaf  proofs.Leaf
	index uint64
	// kept is nil if the log need not keep it, and erased says that it must not.
	kept   []byte
	erased bool
}

type batch struct {
	signer *member
	chain  [][]byte
	keep   bool
}

// A member has testkit's key of the same name.
type member struct {
	name    string
	token   string // empty while its replacement is unanswered
	revoked []string
	key     keyState
	tried   bool // by Check, since the key's last change
}

type keyState int

const (
	keyUnknown keyState = iota // Its last change was not answered.
	keyInUse
	keyRetired
)

// New returns an empty ledger for the log with the given key.
func New(vkey proofs.VKey) *Ledger {
	return &Ledger{vkey: vkey, checkpoints: map[string]bool{}, cosigned: map[string]uint64{}}
}

// Enrol adds the operator and the member as whom the ledger works.
func (l *Ledger) Enrol(ctx context.Context, owner *client.Log) error {
	changed, err := owner.AddMember(ctx, api.NewMember{Name: "operator", Kind: registry.KindOperator})
	if err != nil {
		return err
	}
	l.operatorToken = changed.Token
	return l.addMember(ctx, owner, mainMember)
}

// Reach says where the log now is.
func (l *Ledger) Reach(address string, transport http.RoundTripper) {
	l.address = address
	l.transport = transport
}

// as returns a client that does not try again, so that work ends as soon as the log does.
func (l *Ledger) as(token string) *client.Log {
	return testkit.Must(client.New(l.address, client.Options{Token: token, Transport: l.transport, RetryTimeout: -1}))
}

func (l *Ledger) locked(change func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	change()
}

func (l *Ledger) newName(prefix string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.serial++
	return fmt.Sprint(prefix, l.serial)
}

// Add logs count new receipts.
func (l *Ledger) Add(ctx context.Context, count int, options client.AddOptions) error {
	return l.send(ctx, l.newBatch(l.main(), count, options.Keep), options.Wait)
}

// AddWitnessed logs a new receipt, and fails unless it is then witnessed.
func (l *Ledger) AddWitnessed(ctx context.Context) error {
	b := l.newBatch(l.main(), 1, false)
	if err := l.send(ctx, b, 0); err != nil {
		return err
	}
	report, err := l.as(b.signer.token).Add(ctx, testkit.Items(b.chain...), client.AddOptions{Wait: 3 * time.Second})
	if err == nil && report.Head == nil {
		err = fmt.Errorf("the receipt has no head: %v", report.Findings)
	}
	return err
}

func (l *Ledger) main() *member {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.members[0]
}

func (l *Ledger) newBatch(signer *member, count int, keep bool) batch {
	return batch{signer, testkit.Bookings(testkit.Signer(signer.name), l.newName("BK"), count), keep}
}

func (l *Ledger) send(ctx context.Context, b batch, wait time.Duration) error {
	report, err := l.as(b.signer.token).Add(ctx, testkit.Items(b.chain...), client.AddOptions{Keep: b.keep, Wait: wait})
	if report.Added+report.Repeated < len(b.chain) {
		l.locked(func() { l.unanswered = append(l.unanswered, b) })
		if err == nil {
			err = fmt.Errorf("the log refused receipts of %s: %v", b.signer.name, report.Findings)
		}
		return err
	}
	var placed []receipt
	for result := range (receipts.Checker{Keys: testkit.Keyring(b.signer.name)}).Check(testkit.Items(b.chain...)) {
		placed = append(placed, receipt{text: result.JSON, leaf: proofs.NewLeaf(result.Receipt)})
	}
	i := 0
	for _, run := range report.Indexes {
		for offset := range uint64(run.Count) {
			placed[i].index = run.First + offset
			if b.keep {
				placed[i].kept = b.chain[i]
			}
			i++
		}
	}
	l.locked(func() {
		l.receipts = append(l.receipts, placed...)
		if report.Head != nil {
			l.checkpoints[report.Head.Note] = true
		}
	})
	return err
}

// AddMember adds a member, and then its key.
func (l *Ledger) AddMember(ctx context.Context) error {
	return l.addMember(ctx, l.as(l.operatorToken), l.newName("member"))
}

func (l *Ledger) addMember(ctx context.Context, operator *client.Log, name string) error {
	changed, err := operator.AddMember(ctx, api.NewMember{Name: name})
	if err != nil {
		return err
	}
	added := &member{name: name, token: changed.Token}
	l.locked(func() { l.members = append(l.members, added) })
	if _, err = operator.AddKeys(ctx, name, added.keys()); err == nil {
		l.setKey(added, keyInUse)
	}
	return err
}

func (m *member) keys() []receipts.Key { return []receipts.Key{testkit.Key(m.name).Public()} }

func (l *Ledger) setKey(m *member, state keyState) {
	l.locked(func() {
		m.key = state
		m.tried = false
	})
}

// RetireKey retires a key that AddMember has added, if one is in use.
func (l *Ledger) RetireKey(ctx context.Context) error {
	var leaving *member
	l.locked(func() {
		i := slices.IndexFunc(l.members, func(m *member) bool { return m.key == keyInUse && m.name != mainMember })
		if i >= 0 {
			leaving = l.members[i]
		}
	})
	if leaving == nil {
		return nil
	}
	l.setKey(leaving, keyUnknown)
	_, err := l.as(l.operatorToken).RetireKeys(ctx, leaving.name, api.Retirement{Keys: leaving.keys()})
	if err == nil {
		l.setKey(leaving, keyRetired)
	}
	return err
}

// ReplaceToken revokes the token of the member that AddMember added last, and issues another.
func (l *Ledger) ReplaceToken(ctx context.Context) error {
	var last *member
	l.locked(func() { last = l.members[len(l.members)-1] })
	if last.name == mainMember {
		return nil
	}
	old := last.token
	last.token = ""
	changed, err := l.as(l.operatorToken).
		ChangeTokens(ctx, last.name, api.TokenChange{Issue: true, Revoke: api.AllTokens})
	if err == nil {
		last.token = changed.Token
		if old != "" {
			last.revoked = append(last.revoked, old)
		}
	}
	return err
}

// Erase erases the oldest kept receipt, if there is one.
func (l *Ledger) Erase(ctx context.Context) error {
	var oldest int
	var erasure api.Erasure
	l.locked(func() {
		if oldest = slices.IndexFunc(l.receipts, func(r receipt) bool { return r.kept != nil }); oldest >= 0 {
			erasure.Leaves = []proofs.Leaf{l.receipts[oldest].leaf}
			l.receipts[oldest].kept = nil
		}
	})
	if oldest < 0 {
		return nil
	}
	_, err := l.as(l.main().token).Erase(ctx, erasure)
	l.locked(func() { l.receipts[oldest].erased = err == nil })
	return err
}

// ToggleWitness adds a witness to the policy, or removes it if it is there.
func (l *Ledger) ToggleWitness(ctx context.Context, witness api.NewWitness) error {
	operator := l.as(l.operatorToken)
	info, err := operator.Info(ctx)
	if err != nil {
		return err
	}
	l.locked(func() { l.policy = "" })
	var changed *api.Changed
	if slices.ContainsFunc(info.Policy.Witnesses(), func(w proofs.Witness) bool { return w.VKey == witness.VKey }) {
		changed, err = operator.RemoveWitness(ctx, string(witness.VKey))
	} else {
		changed, err = operator.AddWitness(ctx, witness)
	}
	if err == nil {
		l.locked(func() { l.policy = changed.Policy.String() })
	}
	return err
}

// Look notes the newest checkpoint that the log has signed, witnessed or not.
func (l *Ledger) Look(ctx context.Context) error {
	info, err := l.as("").Info(ctx)
	if err == nil {
		l.locked(func() { l.checkpoints[info.Signed] = true })
	}
	return err
}

// Receipts returns all that the log has acknowledged.
func (l *Ledger) Receipts() (all [][]byte) {
	l.locked(func() {
		for _, r := range l.receipts {
			all = append(all, r.text)
		}
	})
	return all
}

// A Tally counts what a ledger holds.
type Tally struct{ Receipts, Tokens, Checkpoints int }

// Tally returns the counts so far.
func (l *Ledger) Tally() Tally {
	l.mu.Lock()
	defer l.mu.Unlock()
	return Tally{len(l.receipts), len(l.members), len(l.checkpoints)}
}
