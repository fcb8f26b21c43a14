package client

import (
	"context"
	"net/http"
	"slices"
	"time"

	"rlog/api"
)

// AddWitness adds a witness to the log's policy, or gives an optional one a part in the quorum.
func (l *Log) AddWitness(ctx context.Context, witness api.NewWitness) (*api.Changed, error) {
	return change(ctx, l, http.MethodPost, "v1/witnesses", witness)
}

// RemoveWitness takes the witness with the given name or vkey out of the log's policy.
func (l *Log) RemoveWitness(ctx context.Context, witness string) (*api.Changed, error) {
	return fetch[api.Changed](
		ctx,
		l,
		call{
			method: http.MethodDelete,
			path:   "v1/witnesses",
			query:  map[string][]string{"witness": {witness}},
			once:   true,
		},
	)
}

// SetPolicy replaces the log's witnesses and quorum in one step.
func (l *Log) SetPolicy(ctx context.Context, policy api.NewPolicy) (*api.Changed, error) {
	return change(ctx, l, http.MethodPut, "v1/policy", policy)
}

// SetBudget limits how often the log asks a witness.
func (l *Log) SetBudget(ctx context.Context, budget api.Budget) (*api.Changed, error) {
	return change(ctx, l, http.MethodPut, "v1/witnesses/budget", budget)
}

// Witnesses returns the log's account of its witnesses.
func (l *Log) Witnesses(ctx context.Context) (*api.Witnesses, error) {
	witnesses, err := fetch[api.Witnesses](ctx, l, get("v1/witnesses", nil))
	if err == nil && witnesses.Policy == nil {
		return nil, l.notAnRlog()
	}
	return witnesses, err
}

// AwaitWitnesses is Witnesses, once the log has heard from those of interest or a second has passed.
func (l *Log) AwaitWitnesses(ctx context.Context, ofInterest func(api.WitnessStatus) bool) (*api.Witnesses, error) {
	unheard := func(w api.WitnessStatus) bool { return ofInterest(w) && w.Cosigned == nil && w.Problem == "" }
	for giveUp := time.Now().Add(time.Second); ; {
		all, err := l.Witnesses(ctx)
		if err != nil || !slices.ContainsFunc(all.Witnesses, unheard) || time.Now().After(giveUp) {
			return all, err
		}
		// A log that no server holds asks its witnesses only when someone waits for them.
		if _, err := l.Status(ctx, 20*time.Millisecond); err != nil {
			return nil, err
		}
		time.Sleep(10 * time.Millisecond)
	}
}
