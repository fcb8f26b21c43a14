// Package checktest holds what the tests of receipts and of the packages below it share.
package checktest

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"fmt"
	"iter"
	"math/big"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/findings"
)

// Trusting pins the keys of the given names for one member. "boss" is an approver.
func Trusting(names ...string) receipts.Checker {
	var keys []receipts.Key
	for _, name := range names {
		key := testkit.Key(name).Public()
		if name == "boss" {
			key.Role = receipts.RoleApprover
		}
		keys = append(keys, key)
	}
	return Pinning(keys...)
}

// Pinning trusts the given keys.
func Pinning(keys ...receipts.Key) receipts.Checker {
	return receipts.Checker{Keys: testkit.Must(receipts.NewKeyring(keys...))}
}

// Filed returns the items of files that are named a, b and so on.
func Filed(files ...[][]byte) iter.Seq[receipts.Item] {
	var items []receipts.Item
	for i, lines := range files {
		items = slices.AppendSeq(items, receipts.ReadBytes(string(rune('a'+i)), testkit.Lines(lines...)))
	}
	return slices.Values(items)
}

// A Judgement is what the checks of receipts and of chains make of some files.
type Judgement struct {
	*chain.Checker
	Findings []*findings.Finding
	Repeats  int
}

// Judge checks files of receipts, one on each line, and their chains.
func Judge(checker receipts.Checker, files ...[][]byte) Judgement {
	return JudgeWith(chain.NewChecker(), checker, Filed(files...))
}

// JudgeWith is Judge for any items and chains.
func JudgeWith(chains *chain.Checker, checker receipts.Checker, items iter.Seq[receipts.Item]) Judgement {
	j := Judgement{Checker: chains}
	for result := range checker.Check(items) {
		if result.Finding != nil {
			j.Findings = append(j.Findings, result.Finding)
		}
		if result.Parsed() && chains.Add(result) {
			j.Repeats++
		}
	}
	chains.Finish()
	for _, fault := range chains.Faults {
		j.Findings = append(j.Findings, fault.Finding)
	}
	slices.SortStableFunc(j.Findings,
		func(a, b *findings.Finding) int { return cmp.Or(strings.Compare(a.File, b.File), a.Compare(b.Place)) })
	return j
}

// Finds checks the findings, written as "a:2 broken-link, a:3 fork".
func (j Judgement) Finds(t *testing.T, want string) Judgement {
	t.Helper()
	var got []string
	for _, finding := range j.Findings {
		got = append(got, fmt.Sprintf("%s:%d %s", finding.File, finding.Line, finding.Code))
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("found %q, want %q\n%v", got, want, j.Findings)
	}
	return j
}

// Notes checks whether something that is not checked has the given words.
func (j Judgement) Notes(t *testing.T, part string, want bool) Judgement {
	t.Helper()
	if strings.Contains(strings.Join(j.NotChecked, "\n"), part) != want {
		t.Errorf("%q among what is not checked is %v: %q", part, !want, j.NotChecked)
	}
	return j
}

// WantCode checks the code of an error. No error has the empty code.
func WantCode(t *testing.T, err error, want findings.Code) {
	t.Helper()
	var got findings.Code
	if err != nil {
		got = findings.From(err).Code
	}
	if got != want {
		t.Errorf("got the code %q (%v), want %q", got, err, want)
	}
}

// CheckCode checks the code that one receipt gets.
func CheckCode(t *testing.T, checker receipts.Checker, receipt []byte, want findings.Code) {
	t.Helper()
	_, err := checker.CheckOne(receipt)
	WantCode(t, err, want)
}

// Equal checks one value.
func Equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s is %v, want %v", what, got, want)
	}
}

// Pick returns one of the choices.
func Pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// WithID returns the named test key with a key id.
func WithID(name, id string) receipts.Key {
	return receipts.Key{Public: testkit.Key(name).Public().Public, ID: id}
}

// Recorded returns receipts as the lines of pipelock's recorder.
func Recorded(chain ...[]byte) []byte {
	lines := [][]byte{samples.RecorderLine("checkpoint", []byte(`{"entry_count":0}`))}
	for _, receipt := range chain {
		lines = append(lines, samples.RecorderLine("action_receipt", receipt))
	}
	return testkit.Lines(lines...)
}

// StandardKey returns the named test key as crypto/ed25519 holds it.
func StandardKey(name string) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(new(sha256.Sum256([]byte(name)))[:])
}

// AddOrder adds the group's order to a signature's scalar, which leaves the equation true.
func AddOrder(signature []byte) {
	order, _ := new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)
	scalar := signature[32:]
	slices.Reverse(scalar)
	order.Add(order, new(big.Int).SetBytes(scalar)).FillBytes(scalar)
	slices.Reverse(scalar)
}
