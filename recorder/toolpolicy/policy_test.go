package toolpolicy_test

import (
	"crypto/sha256"
	"slices"
	"strings"
	"testing"

	"rlog/internal/testkit"
	"rlog/receipts"
	"rlog/recorder/toolpolicy"
)

const rules = `permit (principal == Agent::"bot", action == Action::"call", resource);
forbid (principal, action, resource == Tool::"refund") when { context.args.amount > 1000 };
@hold("a large refund")
forbid (principal, action, resource == Tool::"refund") when { context.args.amount > 100 };
forbid (principal, action, resource == Tool::"pay") unless { context.args.fee.lessThan(decimal("2.5")) };
forbid (principal, action, resource == Tool::"own") unless { context.args.owner == principal };
forbid (principal, action, resource == Tool::"tag") when { context.args has tags && context.args.tags.contains("secret") };
forbid (principal, action, resource == Tool::"buy") unless { context.decimals.item.price.lessThan(decimal("50.5")) };
`

var decisions = []struct {
	agent, tool, args string
	want              toolpolicy.Decision
}{
	{"bot", "refund", `{"amount":100}`, toolpolicy.Allow},
	{"bot", "refund", `{"amount":1.01e2}`, toolpolicy.Hold},
	{"bot", "refund", `{"amount":1001}`, toolpolicy.Deny},
	{"stranger", "refund", `{"amount":101}`, toolpolicy.Deny}, // An approval is no permit.
	// Cedar skips a forbid that fails, and would allow each of these.
	{"bot", "refund", `{}`, toolpolicy.Deny},
	{"bot", "refund", `{"amount":"5000"}`, toolpolicy.Deny},
	{"bot", "refund", `{"amount":5000.5}`, toolpolicy.Deny},
	{"bot", "refund", `{"amount":99999999999999999999}`, toolpolicy.Deny},
	{"bot", "refund", `{"amount":1,"Amount":5000}`, toolpolicy.Deny},
	{"bot", "refund", `{"amount":1,"at":52.123456,"note":null,"cut":"\ud83d"}`, toolpolicy.Allow},
	{"bot", "pay", `{"fee":2.25}`, toolpolicy.Allow},
	{"bot", "pay", `{"fee":2.75}`, toolpolicy.Deny},
	{"bot", "buy", `{"item":{"price":50}}`, toolpolicy.Allow},
	{"bot", "buy", `{"item":{"price":-0.5}}`, toolpolicy.Allow},
	{"bot", "buy", `{"item":{"price":5.05e1}}`, toolpolicy.Deny},
	{"bot", "own", `{"owner":{"__entity":{"type":"Agent","id":"bot"}}}`, toolpolicy.Deny},
	{"bot", "tag", `{"tags":null}`, toolpolicy.Allow},
	{"bot", "tag", `{"tags":["a",null,"\u0073ecret"]}`, toolpolicy.Deny},
	{"bot", "tag", `{"tags":[` + strings.Repeat(`"a",`, 10_000) + `"secret"]}`, toolpolicy.Deny},
	{"bot", "tag", strings.Repeat("[", 70) + strings.Repeat("]", 70), toolpolicy.Deny},
}

func TestDecide(t *testing.T) {
	policy := testkit.Must(toolpolicy.Parse("p.cedar", []byte(rules)))
	for _, c := range decisions {
		if got, reason := policy.Decide(c.agent, c.tool, []byte(c.args)); got != c.want {
			t.Errorf("%s calls %s with %.60s: got %s (%s), want %s", c.agent, c.tool, c.args, got, reason, c.want)
		}
	}
}

func TestTheDocumentedPolicy(t *testing.T) {
	_, text, _ := strings.Cut(string(testkit.ReadFile(t, testkit.Root()+"/docs/proxy.md")), "```cedar")
	text, _, _ = strings.Cut(text, "```")
	policy := testkit.Must(toolpolicy.Parse("proxy.md", []byte(text)))
	const allow, hold, deny = toolpolicy.Allow, toolpolicy.Hold, toolpolicy.Deny
	for amount, want := range map[string]toolpolicy.Decision{
		`49.99`: allow, `50`: allow, `50.0`: allow, `5e1`: allow, `100`: allow, `"49.99"`: allow, `"50"`: allow,
		`100.0001`: hold, `101`: hold, `5000`: hold, `"5000.00"`: hold,
		`5000.01`: deny, `5001`: deny, `922337203685478`: deny, `1e400`: deny, `100.00001`: deny,
		`"5,000"`: deny, `"1e9"`: deny, `"050"`: deny, `"50\n"`: deny, `[50]`: deny, `null`: deny,
	} {
		if got, _ := policy.Decide("bot", "refund", []byte(`{"amount":`+amount+`}`)); got != want {
			t.Errorf("a refund of %s gets %s, want %s", amount, got, want)
		}
	}
}

// Audits decide old receipts again, so context.args must go on meaning what it did.
func TestARuleForOneKindOfNumberDeniesTheOtherAndSaysWhatToWrite(t *testing.T) {
	for condition, amount := range map[string]string{
		`context.args.amount <= 50`:                            "49.99",
		`context.args.amount.lessThanOrEqual(decimal("50.0"))`: "50",
	} {
		policy := testkit.Must(toolpolicy.Parse("p",
			[]byte("permit (principal, action, resource) when {"+condition+"};")))
		got, reason := policy.Decide("bot", "refund", []byte(`{"amount":`+amount+`}`))
		if got != toolpolicy.Deny || !strings.Contains(reason, "context.decimals") {
			t.Errorf("under %s, %s gets %s: %s", condition, amount, got, reason)
		}
	}
}

func TestDigestIsThatOfTheCleanFile(t *testing.T) {
	for _, text := range []string{rules, "\uFEFF" + strings.ReplaceAll(rules, "\n", "\r\n") + "\r\n", strings.TrimSpace(rules)} {
		got := testkit.Must(toolpolicy.Parse("p.cedar", []byte(text))).Digest()
		if got != sha256.Sum256([]byte(rules)) {
			t.Errorf("%.20q has the digest %s", text, got)
		}
	}
}

func TestBadPoliciesAreRefused(t *testing.T) {
	for text, want := range map[string]string{
		"// nothing yet\n": "no rules",
		"\n\npermit (principal, action, resource) wen { true };": "p.cedar:3:",
		"\n@hold permit (principal, action, resource);":          "p.cedar:2: @hold belongs on a forbid",
	} {
		_, err := toolpolicy.Parse("p.cedar", []byte(text))
		testkit.ErrorContains(t, err, want)
	}
}

// An audit decides on the canonical form, and must come to what the proxy did.
func FuzzDecide(f *testing.F) {
	for _, c := range decisions {
		f.Add(c.tool, []byte(c.args))
	}
	policy := testkit.Must(toolpolicy.Parse("p.cedar", []byte(rules)))
	f.Fuzz(func(t *testing.T, tool string, args []byte) {
		got, _ := policy.Decide("bot", tool, args)
		if canonical, err := receipts.Canonical(args); err == nil {
			if want, _ := policy.Decide("bot", tool, canonical); got != want {
				t.Errorf("%s gets %s, and %s gets %s", args, got, canonical, want)
			}
		}
	})
}

func TestAHoldNamesEveryRuleThatAnApprovalWouldLift(t *testing.T) {
	policy := testkit.Must(toolpolicy.Parse("p", []byte(`permit (principal, action, resource);
		@id("large") @hold("Over \"100\" euros.") forbid (principal, action, resource) when { context.args.amount > 100 };
		@id("huge") @hold forbid (principal, action, resource) when { context.args.amount > 1000 };
		@hold forbid (principal, action, resource) when { context.args has payee };`)))
	got := toolpolicy.HoldRules(policy.Judge("agent", "refund", []byte(`{"amount":500,"payee":"Eve"}`)).Text)
	if want := []toolpolicy.HoldRule{{ID: "large", Why: `Over "100" euros.`}, {}}; !slices.Equal(got, want) {
		t.Errorf("the rules are %q", got)
	}
}
