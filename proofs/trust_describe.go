package proofs

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Fingerprint stands for all that is pinned, in a form that can be read out. The logs' addresses
// are left out, since they depend on where the trust was fetched.
func (t *Trust) Fingerprint() (string, error) {
	bare, logs := *t, t.Policy.Logs()
	for i := range logs {
		logs[i].URL = nil
	}
	var err error
	if bare.Policy, err = t.Policy.WithLogs(logs...); err != nil {
		return "", err
	}
	text, err := bare.File()
	hash := sha256.Sum256(text)
	var groups []string
	for group := range slices.Chunk(hash[:16], 2) {
		groups = append(groups, fmt.Sprintf("%x", group))
	}
	return strings.Join(groups, " "), err
}

// Describe lists everything that is pinned, for a person to confirm.
func (t *Trust) Describe() []string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	for _, log := range t.Policy.Logs() {
		if add("log      %s", log.VKey); log.URL != nil {
			add("         %s is at %s", log.VKey.Name(), log.URL)
		}
		if key, found := t.AdminKeys[log.VKey.Name()]; found {
			add("admin    %s %s", log.VKey.Name(), key)
		}
	}
	for _, witness := range t.Policy.Witnesses() {
		if add("witness  %s", shorten(witness.VKey)); witness.URL != nil {
			add("         %s is at %s", witness.VKey.Name(), witness.URL)
		}
	}
	add("policy   %s (%s)", t.Policy.Describe(), policyPrint(t.Policy))
	for _, past := range t.Past {
		add("past     %s up to %d entries, root %s: %s (%s)", past.Origin, past.Last.Size, past.Last.Root, past.Policy.Describe(), policyPrint(past.Policy))
	}
	for _, member := range slices.Sorted(maps.Keys(t.Members)) {
		if len(t.Members[member]) == 0 {
			add("member   %s has no keys", member)
		}
		for _, key := range t.Members[member] {
			add("member   %s %s %s", member, key.RoleOrAgent(), key.Public)
			for _, end := range key.Ends {
				add("         %s %s", key.Public, end)
			}
		}
	}
	return lines
}

// policyPrint stands for a policy's witnesses and groups, which its description leaves out.
func policyPrint(policy *Policy) string {
	rules := slices.DeleteFunc(strings.Split(policy.String(), "\n"), func(line string) bool { return strings.HasPrefix(line, "log ") })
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
