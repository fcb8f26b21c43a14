package proofs_test

import (
	"strings"
	"testing"

	"rlog/proofs"
)

func TestMemberNames(t *testing.T) {
	for name, valid := range map[string]bool{
		"a": true, "0.a_b-": true, strings.Repeat("a", 64): true,
		"": false, ".a": false, "-a": false, "a/b": false, "aBc": false, "a\n": false, "aéb": false,
		strings.Repeat("a", 65): false,
	} {
		if err := proofs.CheckMemberName(name); (err == nil) != valid {
			t.Errorf("%q: %v", name, err)
		}
	}
}
