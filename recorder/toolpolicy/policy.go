// Package toolpolicy decides tool calls by a Cedar policy.
//
// A request's principal is Agent::"ID", its action Action::"call" and its resource Tool::"NAME".
// The arguments are context.args, and again context.decimals, where every number is a decimal.
// A forbid that is marked @hold asks for a person's approval in place of denying.
package toolpolicy

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"rlog/internal/textfile"

	"github.com/cedar-policy/cedar-go"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
)

// A Decision is what a policy says of a call.
type Decision string

// The decisions.
const (
	Allow Decision = "allow"
	Deny  Decision = "deny"
	Hold  Decision = "hold"
)

// MaxSize bounds a policy's text.
const MaxSize = 1 << 20

// A Policy is safe for concurrent use.
type Policy struct {
	rules  *cedar.PolicySet
	digest receipts.Hash
	holds  map[cedar.PolicyID]bool
	// namesDecimals is false if the text has no use for context.decimals, which is then left out.
	namesDecimals bool
}

// Parse reads Cedar text. name is for messages.
func Parse(name string, file []byte) (*Policy, error) {
	// The digest must not depend on which editor or checkout last saved the file.
	text := []byte(strings.TrimRight(textfile.UnixText(file), " \t\n") + "\n")
	rules, err := cedar.NewPolicySetFromBytes(name, text)
	if err != nil {
		return nil, errors.New("not a Cedar policy: " + strings.Replace(err.Error(), "<input>", name, 1))
	}
	p := &Policy{rules: rules, digest: sha256.Sum256(text), holds: map[cedar.PolicyID]bool{}}
	p.namesDecimals = bytes.Contains(text, []byte("decimals"))
	count := 0
	for id, rule := range rules.All() {
		count++
		_, marked := rule.Annotations()["hold"]
		if marked && rule.Effect() == cedar.Permit {
			return nil, fmt.Errorf("%s:%d: @hold belongs on a forbid, which an approval then lifts", name,
				rule.Position().Line)
		}
		if marked {
			p.holds[id] = true
		}
	}
	if count == 0 {
		return nil, errors.New(name + " has no rules, so it would deny every call")
	}
	return p, nil
}

// Digest identifies the policy's text.
func (p *Policy) Digest() receipts.Hash { return p.digest }

// CanHold reports whether any rule asks for approval.
func (p *Policy) CanHold() bool { return len(p.holds) > 0 }

// A Ruling is a decision with its grounds.
type Ruling struct {
	Decision Decision
	// Reason is for the caller alone, as it may quote an argument.
	Reason string
	// Rule is the @id of the rule that denied or held the call, or else its line. Text is that rule in Cedar,
	// and any other that an approval would lift. Both are empty if no one rule did.
	Rule, Text string
}

// Decide decides a call. The reason is for the caller alone, as it may quote an argument.
func (p *Policy) Decide(agent, tool string, args jsontext.Value) (_ Decision, reason string) {
	ruling := p.Judge(agent, tool, args)
	return ruling.Decision, ruling.Reason
}

// Judge is Decide, and names the rule too.
func (p *Policy) Judge(agent, tool string, args jsontext.Value) Ruling {
	context, err := p.context(args)
	if err != nil {
		return Ruling{Decision: Deny, Reason: "the policy cannot read the arguments: " + err.Error()}
	}
	request := cedar.Request{
		Principal: cedar.NewEntityUID("Agent", cedar.String(agent)),
		Action:    cedar.NewEntityUID("Action", "call"),
		Resource:  cedar.NewEntityUID("Tool", cedar.String(tool)),
		Context:   context,
	}
	allowed, diagnostic := cedar.Authorize(p.rules, nil, request)
	switch {
	case len(diagnostic.Errors) > 0: // Cedar itself skips a rule that fails, even a forbid.
		failure := slices.MinFunc(diagnostic.Errors, func(a, b cedar.DiagnosticError) int {
			return a.Position.Offset - b.Position.Offset
		})
		return p.ruling(Deny, failure.PolicyID, "failed: "+explain(failure.Message))
	case allowed == cedar.Allow:
		return Ruling{Decision: Allow}
	}
	// Cedar gives them in any order, and a call must name the same rule each time.
	slices.SortFunc(diagnostic.Reasons, func(a, b cedar.DiagnosticReason) int {
		return a.Position.Offset - b.Position.Offset
	})
	for _, forbid := range diagnostic.Reasons {
		if !p.holds[forbid.PolicyID] {
			return p.ruling(Deny, forbid.PolicyID, "forbids it")
		}
	}
	if allowed, _ = cedar.Authorize(withoutHolds{p}, nil, request); allowed == cedar.Allow {
		held := p.ruling(Hold, diagnostic.Reasons[0].PolicyID, "asks for approval")
		for _, further := range diagnostic.Reasons[1:] {
			held.Text += "\n\n" + string(p.rules.Get(further.PolicyID).MarshalCedar())
		}
		return held
	}
	return Ruling{Decision: Deny, Reason: "no rule of the policy permits it"}
}

func (p *Policy) ruling(decision Decision, id cedar.PolicyID, what string) Ruling {
	rule := p.rules.Get(id)
	line := fmt.Sprint("line ", rule.Position().Line)
	return Ruling{
		Decision: decision,
		Reason:   "the policy's rule at " + line + " " + what,
		Rule:     cmp.Or(string(rule.Annotations()["id"]), line),
		Text:     string(rule.MarshalCedar()),
	}
}

// A HoldRule is a rule that asks for approval, as a person is told of it.
type HoldRule struct {
	// ID is its @id, and Why the text of its @hold. Either may be empty.
	ID, Why string
}

// HoldRules returns the rules in a Ruling's Text, or none if that is not Cedar.
func HoldRules(text string) (rules []HoldRule) {
	list, _ := cedar.NewPolicyListFromBytes("", []byte(text))
	for _, rule := range list {
		rules = append(rules, HoldRule{string(rule.Annotations()["id"]), string(rule.Annotations()["hold"])})
	}
	return rules
}

func (p *Policy) context(args jsontext.Value) (cedar.Record, error) {
	value, err := asWritten.value(args, 0)
	if err != nil {
		return cedar.Record{}, err
	}
	context := cedar.RecordMap{"args": value}
	if p.namesDecimals {
		context["decimals"], err = asDecimals.value(args, 0)
	}
	if err != nil {
		return cedar.Record{}, err
	}
	return cedar.NewRecord(context), nil
}

// explain adds the remedy to Cedar's complaint about a whole number in place of a decimal, or the reverse.
func explain(failure string) string {
	if !strings.Contains(failure, "got decimal") && !strings.Contains(failure, "expected decimal, got long") {
		return failure
	}
	return failure + `; a rule for 49.99 and 50 alike is context.decimals.NAME.lessThanOrEqual(decimal("50.00"))`
}

// withoutHolds is the policy as it stands once a person has approved.
type withoutHolds struct{ *Policy }

func (w withoutHolds) All() iter.Seq2[cedar.PolicyID, *cedar.Policy] {
	return func(yield func(cedar.PolicyID, *cedar.Policy) bool) {
		for id, rule := range w.rules.All() {
			if !w.holds[id] && !yield(id, rule) {
				return
			}
		}
	}
}
