package proofs

import (
	"bytes"
	"errors"
	"fmt"
	"net/url"
	"slices"

	"rlog/internal/textfile"

	"github.com/transparency-dev/formats/policy"
	"golang.org/x/mod/sumdb/note"
)

// A Policy is a C2SP tlog-policy: the logs, the witnesses and the quorum that a verifier believes.
// It never changes once made.
type Policy struct {
	spec      policy.TLogPolicy
	logs      []note.Verifier
	witnesses []note.Verifier
	groups    map[string]policy.Group
	counted   map[string]bool // the witnesses and groups that the quorum is made of
}

// A Witness is one witness of a policy.
type Witness struct {
	// Label is its name within the policy.
	Label string
	VKey  VKey
	// URL is nil if the policy gives none.
	URL      *url.URL
	Verifier note.Verifier
	// Optional says that it counts towards no quorum.
	Optional bool
}

const noQuorum = "none"

// MaxPolicySize bounds a policy file. It has room for over a hundred ML-DSA witnesses.
const MaxPolicySize = 256 << 10

// ParsePolicy reads a policy file.
func ParsePolicy(data []byte) (*Policy, error) {
	if len(data) > MaxPolicySize {
		return nil, fmt.Errorf("a policy may have at most %d KiB", MaxPolicySize>>10)
	}
	text := textfile.PlainText(data)
	if bytes.Contains(text, []byte("PRIVATE+KEY+")) { // The parser's errors quote their line.
		return nil, errors.New("the policy holds a private key; a policy lists vkeys")
	}
	p := &Policy{groups: map[string]policy.Group{}, counted: map[string]bool{}}
	if err := p.spec.Unmarshal(text); err != nil {
		return nil, err
	}
	for _, log := range p.spec.Logs {
		verifier, err := VKey(log.VKey).LogVerifier()
		if err != nil {
			return nil, err
		}
		p.logs = append(p.logs, verifier)
	}
	for _, witness := range p.spec.Witnesses {
		verifier, err := VKey(witness.VKey).WitnessVerifier()
		if err != nil {
			return nil, err
		}
		p.witnesses = append(p.witnesses, verifier)
	}
	for _, group := range p.spec.Groups {
		p.groups[group.Name] = group
	}
	for names := []string{p.spec.Quorum}; len(names) > 0; names = append(names[1:], p.groups[names[0]].Members...) {
		p.counted[names[0]] = true
	}
	return p, nil
}

// DefaultPolicy returns the policy for one log in which more than two thirds of the witnesses that are
// not optional make a quorum. It gives them labels of its own.
func DefaultPolicy(log VKey, witnesses []Witness) (*Policy, error) {
	spec := policy.TLogPolicy{Logs: []policy.Log{{VKey: string(log)}}, Quorum: noQuorum}
	var labels []string
	for i, witness := range witnesses {
		label := fmt.Sprintf("w%d", i+1)
		spec.Witnesses = append(spec.Witnesses,
			policy.Witness{Name: label, VKey: string(witness.VKey), URL: witness.URL})
		if !witness.Optional {
			labels = append(labels, label)
		}
	}
	if len(labels) > 0 {
		spec.Quorum = "witnesses"
		spec.Groups = []policy.Group{{Name: spec.Quorum, Threshold: uint(2*len(labels)/3 + 1), Members: labels}}
	}
	return ParsePolicy(spec.Marshal())
}

// WithLogs returns the same witnesses and quorum for other logs.
func (p *Policy) WithLogs(logs ...Log) (*Policy, error) {
	spec := p.spec
	spec.Logs = nil
	for _, log := range logs {
		spec.Logs = append(spec.Logs, policy.Log{VKey: string(log.VKey), URL: log.URL})
	}
	return ParsePolicy(spec.Marshal())
}

// MarshalText returns the policy file.
func (p *Policy) MarshalText() ([]byte, error) { return p.spec.Marshal(), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (p *Policy) UnmarshalText(text []byte) error {
	parsed, err := ParsePolicy(text)
	if err == nil {
		*p = *parsed
	}
	return err
}

func (p *Policy) String() string { return string(p.spec.Marshal()) }

// A Log is one log of a policy.
type Log struct {
	VKey VKey
	// URL is nil if the policy gives none.
	URL *url.URL
}

// Logs returns the policy's logs.
func (p *Policy) Logs() []Log {
	logs := make([]Log, len(p.spec.Logs))
	for i, log := range p.spec.Logs {
		logs[i] = Log{VKey(log.VKey), log.URL}
	}
	return logs
}

func (p *Policy) lists(origin string) bool {
	return slices.ContainsFunc(p.logs, func(log note.Verifier) bool { return log.Name() == origin })
}

// rules returns the policy's text without its logs.
func (p *Policy) rules() string {
	spec := p.spec
	spec.Logs = nil
	return string(spec.Marshal())
}

// SameRules reports whether two policies have the same witnesses and quorum, whatever their logs.
func (p *Policy) SameRules(other *Policy) bool { return p.rules() == other.rules() }

// Witnesses returns the policy's witnesses, also those that are in no quorum.
func (p *Policy) Witnesses() []Witness {
	witnesses := make([]Witness, len(p.spec.Witnesses))
	for i, w := range p.spec.Witnesses {
		witnesses[i] = Witness{w.Name, VKey(w.VKey), w.URL, p.witnesses[i], !p.counted[w.Name]}
	}
	return witnesses
}

// NeedsWitnesses reports whether a checkpoint needs any cosignature to meet the policy.
func (p *Policy) NeedsWitnesses() bool { return p.spec.Quorum != noQuorum }

// Quorum reports whether the witnesses for whose labels in returns true make a quorum.
func (p *Policy) Quorum(in func(label string) bool) bool {
	var met func(name string) bool
	met = func(name string) bool {
		group, isGroup := p.groups[name]
		if !isGroup {
			return in(name)
		}
		count := uint(0)
		for _, member := range group.Members {
			if met(member) {
				count++
			}
		}
		return count >= group.Threshold
	}
	return !p.NeedsWitnesses() || met(p.spec.Quorum)
}
