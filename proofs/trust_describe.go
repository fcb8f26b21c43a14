package proofs

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Fingerprint stands for all that is pinned, in a form that can be read out. The logs' addresses
// and newest heads, and the dates, are left out, since they depend on where and when the trust was fetched.
func (t *Trust) Fingerprint() (string, error) {
	var policies []*Policy
	for _, policy := range t.policies() {
		logs := policy.Logs()
		for i := range logs {
			logs[i].URL = nil
		}
		policy, err := policy.WithLogs(logs...)
		if err != nil {
			return "", err
		}
		policies = append(policies, policy)
	}
	bare := *t
	bare.Policy = policies[0]
	bare.OtherPolicies = policies[1:]
	bare.Heads = nil
	bare.EndsKnown = nil
	text, err := bare.File()
	hash := sha256.Sum256(text)
	var groups []string
	for group := range slices.Chunk(hash[:16], 2) {
		groups = append(groups, fmt.Sprintf("%x", group))
	}
	return strings.Join(groups, " "), err
}

// Describe lists everything that is pinned, for a person to confirm. Each line stands by itself, so
// that two lists can be compared line by line.
func (t *Trust) Describe() []string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, policy := range t.policies() {
		lines = append(lines, t.describeLogs(policy)...)
	}
	for i := range t.Past {
		lines = append(lines, t.Past[i].describe()...)
	}
	for _, delegation := range t.Delegations {
		add("delegate the approvers of %s may approve for %s", delegation.Approver, delegation.Member)
	}
	for _, auditor := range slices.Sorted(maps.Keys(t.Auditors)) {
		for _, key := range t.Auditors[auditor] {
			add("auditor  %s %s", auditor, key)
		}
	}
	for _, member := range slices.Sorted(maps.Keys(t.Members)) {
		if len(t.Members[member]) == 0 {
			add("member   %s has no keys", member)
		}
		for _, key := range t.Members[member] {
			add("member   %s %s %s", member, key.RoleOrAgent(), key.Public)
			for _, grant := range key.Grants {
				add("         %s %s", key.Public, grant)
			}
			for _, end := range key.Ends {
				add("         %s %s", key.Public, end)
			}
		}
	}
	return lines
}

// describeLogs lists a policy's logs and witnesses.
func (t *Trust) describeLogs(policy *Policy) []string {
	var lines, origins []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, log := range policy.Logs() {
		origin := log.VKey.Name()
		origins = append(origins, origin)
		add("log      %s", log.VKey)
		if log.URL != nil {
			add("         %s is at %s", origin, log.URL)
		}
		if key, found := t.AdminKeys[origin]; found {
			add("admin    %s %s", origin, key)
		}
		if size, sealed := t.Seals[origin]; sealed {
			add("sealed   %s takes no receipts after its first %d entries", origin, size)
		}
	}
	scope := ""
	if len(t.OtherPolicies) > 0 {
		scope = ", for " + strings.Join(origins, " and ")
	}
	for _, witness := range policy.Witnesses() {
		add("witness  %s%s", shorten(witness.VKey), scope)
		if witness.URL != nil {
			add("         %s is at %s", witness.VKey.Name(), witness.URL)
		}
	}
	add("policy   %s (%s)%s", policy.Describe(), policyPrint(policy), scope)
	return lines
}

func (p *PastPolicy) describe() []string {
	name := p.Name()
	lines := []string{
		fmt.Sprintf("past     %s, of %s up to %d entries: %s", name, p.Origin, p.Last.Size, p.Policy.Describe()),
	}
	for _, witness := range p.Policy.Witnesses() {
		lines = append(lines, fmt.Sprintf("         %s had the witness %s", name, shorten(witness.VKey)))
	}
	if p.NotAfter.IsZero() {
		return append(lines, fmt.Sprintf("         %s dates no entries, since the end of its term is not known", name))
	}
	bounds := "no later than " + p.NotAfter.UTC().Format(time.RFC3339)
	if !p.NotBefore.IsZero() {
		bounds = "no earlier than " + p.NotBefore.UTC().Format(time.RFC3339) + " and " + bounds
	}
	return append(lines, fmt.Sprintf("         %s may date those from index %d on, %s", name, p.First, bounds))
}

// policyPrint stands for a policy's witnesses and groups, which its description leaves out.
func policyPrint(policy *Policy) string {
	rules := slices.DeleteFunc(strings.Split(policy.String(), "\n"),
		func(line string) bool { return strings.HasPrefix(line, "log ") })
	return fingerprint(strings.Join(rules, "\n"))
}

func fingerprint(text string) string {
	hash := sha256.Sum256([]byte(text))
	return fmt.Sprintf("sha256 %x", hash[:16])
}

// shorten replaces an ML-DSA key, of nearly 2,000 characters, by its fingerprint.
func shorten(vkey VKey) string {
	if len(vkey) < 400 {
		return string(vkey)
	}
	return fmt.Sprintf("%s (%s)", vkey.Name(), fingerprint(string(vkey)))
}
