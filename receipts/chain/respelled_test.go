package chain_test

import (
	"bytes"
	"testing"

	"rlog/internal/testkit"
	"rlog/receipts"
	"rlog/receipts/chain"
	"rlog/receipts/findings"
)

func TestAForkCannotHideBehindUnsignedMembers(t *testing.T) {
	after := func(previous []byte, booking string) []byte {
		signer := testkit.Signer("acme")
		testkit.NoError(t, signer.Continue(previous))
		return testkit.Sign(signer, booking, "")
	}
	respell := func(receipt []byte, name string) []byte {
		return bytes.Replace(receipt, []byte(`"alg"`), []byte(`"`+name+`":1,"alg"`), 1)
	}
	start := testkit.Sign(testkit.Signer("acme"), "start", "")
	r := after(start, "middle")
	x := respell(r, "x")
	y := respell(r, "y")
	for name, c := range map[string]struct {
		chain [][]byte
		want  string
	}{
		"the first spelling is followed":  {[][]byte{start, r, x, after(r, "A")}, ""},
		"the second spelling is followed": {[][]byte{start, r, x, after(x, "A"), x, r}, ""},
		"both are followed":               {[][]byte{start, r, after(r, "A"), x, after(x, "B")}, "fork"},
		"two later ones are followed":     {[][]byte{start, r, x, y, after(x, "A"), after(y, "B")}, "fork"},
		"a start is followed twice":       {[][]byte{start, r, respell(start, "x"), after(respell(start, "x"), "B")}, "fork"},
	} {
		chains := chain.NewChecker()
		for result := range (receipts.Checker{Keys: testkit.Keyring("acme")}).Check(testkit.Items(c.chain...)) {
			chains.Add(result)
		}
		chains.Finish()
		var found []*findings.Finding
		for _, fault := range chains.Faults {
			found = append(found, fault.Finding)
		}
		if got := testkit.Codes(found); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
