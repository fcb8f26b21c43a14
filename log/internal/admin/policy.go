package admin

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"rlog/api"
	"rlog/api/registry"
	"rlog/internal/web/httpclient"
	"rlog/proofs"
)

// AddWitness adds a witness, or makes an optional one count.
func AddWitness(terms api.NewWitness) Decision {
	return changeWitnesses(func(witnesses []proofs.Witness) ([]proofs.Witness, error) {
		if _, err := terms.VKey.WitnessVerifier(); err != nil {
			return nil, err
		}
		address, err := httpclient.ParseURL(terms.URL)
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
		return nil, fmt.Errorf("%q is a witness of this log already; to change its URL, remove it first",
			terms.VKey.Name())
	})
}

// RemoveWitness removes a witness.
func RemoveWitness(nameOrKey string) Decision {
	return changeWitnesses(func(witnesses []proofs.Witness) ([]proofs.Witness, error) {
		leaving, err := FindWitness(witnesses, nameOrKey)
		return slices.DeleteFunc(witnesses, func(w proofs.Witness) bool { return w.VKey == leaving }), err
	})
}

// FindWitness returns the one witness that goes by a name or vkey.
func FindWitness(witnesses []proofs.Witness, nameOrKey string) (proofs.VKey, error) {
	matches := slices.DeleteFunc(slices.Clone(witnesses),
		func(w proofs.Witness) bool { return !w.VKey.GoesBy(nameOrKey) })
	if len(matches) != 1 {
		return "", fmt.Errorf("%d of the log's witnesses go by %q; give the name or vkey of one", len(matches),
			nameOrKey)
	}
	return matches[0].VKey, nil
}

var errCustomPolicy = badRequest("the log's policy was set from a file, and this would replace its quorum; " +
	"edit the file and run rlog witness policy again, or first run rlog witness policy --default")

// changeWitnesses sets the default policy for the witnesses that edit returns.
func changeWitnesses(edit func([]proofs.Witness) ([]proofs.Witness, error)) Decision {
	return func(s *State) (*Change, error) {
		if s.Custom {
			return nil, errCustomPolicy
		}
		witnesses, err := edit(s.Policy.Witnesses())
		if err != nil {
			return nil, badRequest("%v", err)
		}
		policy, err := proofs.DefaultPolicy(s.log, witnesses)
		if err != nil {
			return nil, badRequest("%v", err)
		}
		return policyChange(s, policy, false)
	}
}

// SetPolicy puts the operator's own policy in force, or goes back to the default one.
func SetPolicy(wanted api.NewPolicy) Decision {
	return func(s *State) (*Change, error) {
		var policy *proofs.Policy
		var err error
		switch {
		case wanted.Default == (wanted.Policy != nil):
			return nil, badRequest("give either a policy or default")
		case wanted.Default:
			policy, err = proofs.DefaultPolicy(s.log, s.Policy.Witnesses())
		default:
			policy, err = s.ownPolicy(wanted.Policy)
		}
		if err != nil {
			return nil, badRequest("%v", err)
		}
		custom := !wanted.Default
		if s.Custom == custom && policy.String() == s.Policy.String() {
			return nil, nil
		}
		return policyChange(s, policy, custom)
	}
}

// ownPolicy narrows a policy, which may list several logs or none, to this log.
func (s *State) ownPolicy(policy *proofs.Policy) (*proofs.Policy, error) {
	logs := policy.Logs()
	if len(logs) == 0 {
		return policy.WithLogs(proofs.Log{VKey: s.log})
	}
	i := slices.IndexFunc(logs, func(log proofs.Log) bool { return log.VKey == s.log })
	if i < 0 {
		return nil, fmt.Errorf("the policy is for other logs; add the line: log %s", s.log)
	}
	return policy.WithLogs(logs[i])
}

// maxWitnesses leaves room for the log's own line among the 100 that a note may have.
const maxWitnesses = 99

// policyChange returns the change that sets a policy, if the log can work under it.
func policyChange(s *State, policy *proofs.Policy, custom bool) (*Change, error) {
	witnesses := policy.Witnesses()
	if len(witnesses) > maxWitnesses {
		return nil, badRequest("a log may have at most %d witnesses", maxWitnesses)
	}
	if s.Policy.NeedsWitnesses() && !policy.NeedsWitnesses() {
		return nil, badRequest(
			"the log's last witness that counts cannot go, as nothing would then stop a fork; add its successor first")
	}
	owners := map[string]string{}
	for _, witness := range witnesses {
		name := witness.VKey.Name()
		if witness.URL == nil {
			return nil, badRequest("the policy gives no URL for %q, so the log cannot ask it; add one to its line",
				name)
		}
		address, err := httpclient.ParseURL(witness.URL.String())
		if err != nil {
			return nil, badRequest("the URL of %q: %v", name, err)
		}
		place := strings.ToLower(address.Host) + path.Clean("/"+address.Path)
		if other, taken := owners[place]; taken {
			return nil, badRequest(
				"%q and %q have one URL, so one witness would count twice; list one key for each witness", other, name)
		}
		owners[place] = name
	}
	return &Change{Record: registry.Record{Type: registry.SetPolicy, Policy: policy, Custom: custom}}, nil
}
