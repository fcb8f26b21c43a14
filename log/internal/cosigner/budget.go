package cosigner

import (
	"bytes"
	"context"
	"fmt"
	"sync"
	"time"

	"rlog/internal/textfile"

	"rlog/proofs"
	"rlog/storage"
)

const (
	budgetsFormat = "rlog/budgets/v1"

	day = 24 * time.Hour
	// MaxPerDay is a request each millisecond, which no round is short enough to reach.
	MaxPerDay = uint64(day / time.Millisecond)
	// burst lets a log that was idle start up and log something at once.
	burst = 4
)

// A BudgetStore keeps the budgets, as [storage.Store] does.
type BudgetStore interface {
	Budgets() ([]byte, error)
	ChangeBudgets(ctx context.Context, durability storage.Durability, change func(old []byte) ([]byte, error)) error
}

// SetBudget limits the requests a day to a witness, durably, or lifts the limit if perDay is 0.
func (c *Cosigner) SetBudget(ctx context.Context, witness proofs.VKey, perDay uint64) error {
	err := c.budgets.set(ctx, witness, perDay)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.broadcast()
	return err
}

// budgets limits how often witnesses are asked. What is spent is stored too, since front ends share
// it, and each command on a directory opens the log anew. It is safe for concurrent use.
type budgets struct {
	store BudgetStore
	// changing comes before mu, which is not held while the storage is waited for.
	changing sync.Mutex

	mu        sync.Mutex
	text      []byte // as last read or written
	witnesses map[proofs.VKey]*budget
}

type storedBudgets struct {
	Format    string                  `json:"format"`
	Witnesses map[proofs.VKey]*budget `json:"witnesses"`
}

// A budget is a token bucket, kept as one instant.
type budget struct {
	PerDay uint64 `json:"per_day"`
	// Full is when the bucket is full again.
	Full time.Time `json:"full,omitzero"`
}

func (b *budgets) load() error {
	text, err := b.store.Budgets()
	if err != nil {
		return err
	}
	_, err = b.learn(text)
	return err
}

func parseBudgets(text []byte) (map[proofs.VKey]*budget, error) {
	stored := storedBudgets{Witnesses: map[proofs.VKey]*budget{}}
	if text == nil {
		return stored.Witnesses, nil
	}
	if err := textfile.UnmarshalFormat(text, budgetsFormat, &stored); err != nil {
		return nil, fmt.Errorf("the witnesses' budgets: %w", err)
	}
	for witness, budget := range stored.Witnesses {
		if budget == nil || budget.PerDay == 0 || budget.PerDay > MaxPerDay {
			return nil, fmt.Errorf("the budget of %q is not from 1 to %d requests a day", witness.Name(), MaxPerDay)
		}
	}
	return stored.Witnesses, nil
}

// learn takes in the budgets as they are stored, and reports whether they have changed.
func (b *budgets) learn(text []byte) (changed bool, err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if bytes.Equal(text, b.text) {
		return false, nil
	}
	witnesses, err := parseBudgets(text)
	if err != nil {
		return false, err
	}
	b.text = text
	b.witnesses = witnesses
	return true, nil
}

func (b *budgets) change(ctx context.Context, durability storage.Durability, edit func(map[proofs.VKey]*budget)) error {
	b.changing.Lock()
	defer b.changing.Unlock()
	var text []byte
	err := b.store.ChangeBudgets(ctx, durability, func(old []byte) ([]byte, error) {
		witnesses, err := parseBudgets(old)
		if err != nil {
			return nil, err
		}
		edit(witnesses)
		text, err = textfile.MarshalIndented(storedBudgets{budgetsFormat, witnesses})
		return text, err
	})
	if err != nil {
		return err
	}
	_, err = b.learn(text)
	return err
}

func (b *budgets) set(ctx context.Context, witness proofs.VKey, perDay uint64) error {
	return b.change(ctx, storage.Synced, func(witnesses map[proofs.VKey]*budget) {
		old := witnesses[witness]
		switch {
		case perDay == 0:
			delete(witnesses, witness)
		case old == nil || old.PerDay != perDay:
			witnesses[witness] = &budget{PerDay: perDay}
		}
	})
}

// spend counts one request.
func (b *budgets) spend(ctx context.Context, witness proofs.VKey) error {
	if b.perDay(witness) == 0 {
		return nil
	}
	return b.change(ctx, storage.Lazy, func(witnesses map[proofs.VKey]*budget) {
		if budget := witnesses[witness]; budget != nil {
			budget.settle(time.Now())
			budget.Full = budget.Full.Add(budget.interval())
		}
	})
}

// perDay returns 0 for a witness without a budget.
func (b *budgets) perDay(witness proofs.VKey) uint64 {
	b.mu.Lock()
	defer b.mu.Unlock()
	if budget := b.witnesses[witness]; budget != nil {
		return budget.PerDay
	}
	return 0
}

// wait returns how long it is until the witness may be asked.
func (b *budgets) wait(witness proofs.VKey, now time.Time) time.Duration {
	b.mu.Lock()
	defer b.mu.Unlock()
	budget := b.witnesses[witness]
	if budget == nil {
		return 0
	}
	budget.settle(now)
	return max(0, budget.Full.Sub(now)-(budget.size()-1)*budget.interval())
}

func (b *budget) interval() time.Duration { return day / time.Duration(b.PerDay) }

func (b *budget) size() time.Duration { return time.Duration(min(burst, b.PerDay)) }

// settle brings Full within what it can be now. A correction overdraws by one request, and any more
// means that the clock was set back.
func (b *budget) settle(now time.Time) {
	if latest := now.Add((b.size() + 1) * b.interval()); b.Full.After(latest) {
		b.Full = latest
	} else if b.Full.Before(now) {
		b.Full = now
	}
}
