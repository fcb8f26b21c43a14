package log

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"rlog/api"
	"rlog/api/registry"
	"rlog/client"
	"rlog/log/internal/cosigner"
	"rlog/proofs"
	"rlog/storage"
)

func (l *Log) policyRoutes() []route {
	return []route{
		{"GET /v1/witnesses", operators, func(r *request) error {
			return sendJSON(r, l.describeWitnesses(), nil)
		}},
		{"POST /v1/witnesses", operators, withJSON(func(r *request, terms api.NewWitness) error {
			return r.changed(l.addWitness(r.Context(), terms))
		})},
		{"DELETE /v1/witnesses", operators, func(r *request) error {
			return r.changed(l.removeWitness(r.Context(), r.query.Get("witness")))
		}},
		{"PUT /v1/witnesses/budget", operators, withJSON(func(r *request, budget api.Budget) error {
			return r.changed(&api.Changed{}, l.setBudget(r.Context(), budget))
		})},
		{"PUT /v1/policy", operators, withJSON(func(r *request, policy api.NewPolicy) error {
			return r.changed(l.setPolicy(r.Context(), policy))
		})},
	}
}

func (l *Log) addWitness(ctx context.Context, terms api.NewWitness) (*api.Changed, error) {
	return l.changeWitnesses(ctx, func(witnesses []proofs.Witness) ([]proofs.Witness, error) {
		if _, err := terms.VKey.WitnessVerifier(); err != nil {
			return nil, err
		}
		address, err := client.ParseURL(terms.URL)
		if err != nil {
			return nil, err
		}
		added := proofs.Witness{VKey: terms.VKey, URL: address, Optional: terms.Optional}
		switch i := slices.IndexFunc(witnesses, func(w proofs.Witness) bool { return w.VKey == terms.VKey }); {
		case i < 0:
			return append(witnesses, added), nil
		case witnesses[i].Optional && !terms.Optional:
			return slices.Replace(witnesses, i, i+1, added), nil
		}
		return nil, fmt.Errorf("%q is a witness of this log already; to change its URL, remove it first", terms.VKey.Name())
	})
}

func (l *Log) removeWitness(ctx context.Context, nameOrKey string) (*api.Changed, error) {
	return l.changeWitnesses(ctx, func(witnesses []proofs.Witness) ([]proofs.Witness, error) {
		leaving, err := findWitness(witnesses, nameOrKey)
		return slices.DeleteFunc(witnesses, func(w proofs.Witness) bool { return w.VKey == leaving }), err
	})
}

func findWitness(witnesses []proofs.Witness, nameOrKey string) (proofs.VKey, error) {
	matches := slices.DeleteFunc(slices.Clone(witnesses), func(w proofs.Witness) bool { return !w.VKey.GoesBy(nameOrKey) })
	if len(matches) != 1 {
		return "", fmt.Errorf("%d of the log's witnesses go by %q; give the name or vkey of one", len(matches), nameOrKey)
	}
	return matches[0].VKey, nil
}

// changeWitnesses sets the default policy for the witnesses that edit returns.
func (l *Log) changeWitnesses(ctx context.Context, edit func([]proofs.Witness) ([]proofs.Witness, error)) (*api.Changed, error) {
	return l.enact(ctx, func(r *roster) (*act, error) {
		if r.Custom {
			return nil, errors.New("the log's policy was set from a file, and this would replace its quorum; " +
				"edit the file and run rlog witness policy again, or first run rlog witness policy --default")
		}
		witnesses, err := edit(r.Policy.Witnesses())
		if err != nil {
			return nil, err
		}
		policy, err := proofs.DefaultPolicy(l.config.VKey, witnesses)
		if err != nil {
			return nil, err
		}
		return policyAct(r, policy, false)
	})
}

func (l *Log) setPolicy(ctx context.Context, wanted api.NewPolicy) (*api.Changed, error) {
	changed, err := l.enact(ctx, func(r *roster) (*act, error) {
		var policy *proofs.Policy
		var err error
		switch {
		case wanted.Default == (wanted.Policy != nil):
			err = errors.New("give either a policy or default")
		case wanted.Default:
			policy, err = proofs.DefaultPolicy(l.config.VKey, r.Policy.Witnesses())
		default:
			policy, err = l.ownPolicy(wanted.Policy)
		}
		if err != nil || (r.Custom != wanted.Default && policy.String() == r.Policy.String()) {
			return nil, err
		}
		return policyAct(r, policy, !wanted.Default)
	})
	if err == nil && changed.Policy == nil { // It was in force already.
		changed.Policy = l.Policy()
	}
	return changed, err
}

// ownPolicy narrows a policy, which may list several logs or none, to this log.
func (l *Log) ownPolicy(policy *proofs.Policy) (*proofs.Policy, error) {
	logs := policy.Logs()
	if len(logs) == 0 {
		return policy.WithLogs(proofs.Log{VKey: l.config.VKey})
	}
	i := slices.IndexFunc(logs, func(log proofs.Log) bool { return log.VKey == l.config.VKey })
	if i < 0 {
		return nil, fmt.Errorf("the policy is for other logs; add the line: log %s", l.config.VKey)
	}
	return policy.WithLogs(logs[i])
}

// maxWitnesses leaves room for the log's own line among the 100 that a note may have.
const maxWitnesses = 99

// policyAct returns the act that sets a policy, if the log can work under it.
func policyAct(r *roster, policy *proofs.Policy, custom bool) (*act, error) {
	witnesses := policy.Witnesses()
	if len(witnesses) > maxWitnesses {
		return nil, fmt.Errorf("a log may have at most %d witnesses", maxWitnesses)
	} else if r.Policy.NeedsWitnesses() && !policy.NeedsWitnesses() {
		return nil, errors.New("the log's last witness that counts cannot go, as nothing would then stop a fork; add its successor first")
	}
	owners := map[string]string{}
	for _, witness := range witnesses {
		name := witness.VKey.Name()
		if witness.URL == nil {
			return nil, fmt.Errorf("the policy gives no URL for %q, so the log cannot ask it; add one to its line", name)
		}
		address, err := client.ParseURL(witness.URL.String())
		if err != nil {
			return nil, fmt.Errorf("the URL of %q: %w", name, err)
		}
		place := strings.ToLower(address.Host) + path.Clean("/"+address.Path)
		if other, taken := owners[place]; taken {
			return nil, fmt.Errorf("%q and %q have one URL, so one witness would count twice; list one key for each witness", other, name)
		}
		owners[place] = name
	}
	return &act{Record: registry.Record{Type: registry.SetPolicy, Policy: policy, Custom: custom}}, nil
}

func (l *Log) setBudget(ctx context.Context, budget api.Budget) error {
	witness := proofs.VKey(budget.Witness)
	if _, err := witness.WitnessVerifier(); err != nil {
		if witness, err = findWitness(l.Policy().Witnesses(), budget.Witness); err != nil {
			return refusef(api.CodeBadRequest, "%v", err)
		}
	}
	if budget.PerDay > cosigner.MaxPerDay {
		return refusef(api.CodeBadRequest, "a budget is at most %d requests a day; 0 lifts it", cosigner.MaxPerDay)
	}
	return l.cosigner.SetBudget(ctx, witness, budget.PerDay)
}

// storePolicy stores a change of policy. last is the last head of the history, or nil.
//
// The outgoing policy stays on as a past one only if members' proofs depend on it. Otherwise its
// heads go, so that the weak policies on the way to a full set of witnesses are never trusted.
func (l *Log) storePolicy(tx *storage.WriteTx, content registry.Record, change storage.Change, last *storage.StoredHead) error {
	sealed := l.roster.Load().sealed()
	if last != nil && l.memberEntries(last.Size) > l.memberEntries(sealed) {
		head, err := proofs.OpenCheckpoint(last.Note, l.keys.verifier)
		if err != nil {
			return err
		}
		content.Closes = head.Tree
	} else {
		change.ForgetHeadsFrom = new(sealed + 1)
	}
	return l.storeRecord(tx, content, change)
}

// sealed returns the size up to which heads belong to past policies.
func (r *roster) sealed() uint64 {
	if len(r.Past) == 0 {
		return 0
	}
	return r.Past[len(r.Past)-1].Last.Size
}

// memberEntries counts the entries of a tree that are not the log's own.
func (l *Log) memberEntries(size uint64) uint64 {
	count := size
	for _, r := range l.records.all[:l.records.logged] {
		if r.index < size {
			count--
		}
	}
	return count
}
