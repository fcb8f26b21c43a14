package proofs_test

import (
	"bytes"
	"strings"
	"testing"

	"rlog/internal/textfile"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/proofs"
	"rlog/receipts"
)

func TestTrustFile(t *testing.T) {
	key := testkit.Key("acme").Public()
	key.Ends = []receipts.KeyEnd{{Origin: "log.example", Index: 7}}
	trust := &proofs.Trust{
		Policy: handPolicy(
			"a"), AdminKeys: map[string]receipts.PublicKey{"log.example": testkit.Key("admin").Public().Public},
		Past:    []proofs.PastPolicy{{Origin: "log.example", Last: proofs.Tree{Size: 10}, Policy: handPolicy("old")}},
		Members: map[string][]receipts.Key{"acme": {key}, "keyless": nil},
	}
	text := testkit.Must(trust.File())
	want := testkit.Must(trust.Fingerprint())
	fingerprint := func(text []byte) string {
		return testkit.Must(testkit.Must(proofs.ReadTrustFile(bytes.NewReader(text))).Fingerprint())
	}
	got := fingerprint(append([]byte("\ufeff"), bytes.ReplaceAll(text, []byte("\n"), []byte("\r\n"))...))
	if got != want {
		t.Errorf("saved on Windows, it has the fingerprint %s, not %s", got, want)
	}
	for old, changed := range map[string]string{
		`"acme"`: `"acne"`, `"index": 7`: `"index": 8`, `"size": 10`: `"size": 11`, key.Public.String(): testkit.Key(
			"thief").Public().Public.String(),
	} {
		if fingerprint(samples.Edit(text, old, changed)) == want {
			t.Errorf("the fingerprint does not cover %s", old)
		}
	}
	keySet := string(testkit.Must(textfile.MarshalIndented(receipts.KeySet{Keys: []receipts.Key{key}})))
	for want, bad := range map[string][]byte{
		"a newer rlog":         samples.Edit(text, "trust-file/v1", "trust-file/v9"),
		"not a whole":          text[:len(text)/2],
		`no "policy"`:          []byte(`{"format":"rlog/trust-file/v1"}`),
		"not a trust file":     nil,
		"this is a proof file": []byte(`{"format":"rlog/proof/v1"}`),
		"receipts":             samples.Edit(text, `"members"`, `"receipts": [], "members"`),
		"a key has one member": samples.Edit(text, `"acme"`, `"other": `+keySet+`, "acme"`),
		"private key":          samples.Edit(text, `"acme"`, `"other": `+string(testkit.Key("other").JWK())+`, "acme"`),
		"../acme":              samples.Edit(text, `"acme"`, `"../acme"`),
		"larger than":          []byte(strings.Repeat(" ", proofs.MaxFileSize+1)),
	} {
		_, err := proofs.ReadTrustFile(bytes.NewReader(bad))
		testkit.ErrorContains(t, err, want)
	}
}

func TestADamagedIdentityKeyIsNotDroppedFromATrust(t *testing.T) {
	trust := identityTrust()
	trust.Members["acme"] = append(trust.Members["acme"], testkit.Key("agent").Public())
	damaged := bytes.Replace(testkit.Must(trust.File()), []byte(`"OKP"`), []byte(`"okp"`), 1)
	_, err := proofs.ReadTrustFile(bytes.NewReader(damaged))
	testkit.ErrorContains(t, err, "the keys of acme: key 1")
}
