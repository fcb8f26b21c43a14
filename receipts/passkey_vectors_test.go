package receipts_test

import (
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"path/filepath"
	"testing"

	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
)

func TestAssertionsThatChromiumMade(t *testing.T) {
	files := testkit.Must(filepath.Glob(testkit.Vector(t, "intake", "passkey", "*.json")))
	if len(files) == 0 {
		t.Fatal("there are no vectors")
	}
	reasons := map[string]findings.Code{
		"es256-bad-signature.json": findings.CodeBadSignature,
		"es256-no-up.json":         findings.CodeUserNotVerified,
		"es256-no-uv.json":         findings.CodeUserNotVerified,
	}
	for _, file := range files {
		vector := testkit.Must(receipts.ParseObject(testkit.ReadFile(t, file)))
		text := func(name string) string {
			value, _ := vector.Field(name)
			return value
		}
		decoded := func(name string) []byte { return testkit.Must(base64.RawURLEncoding.DecodeString(text(name))) }
		public := testkit.Must(x509.ParsePKIXPublicKey(decoded("registration.response.publicKey")))
		key := testkit.Must(receipts.NewPasskey(public, receipts.Site{Origin: text("origin"), RPID: text("rp_id")}))
		testkit.NoError(t, json.Unmarshal(testkit.Must(json.Marshal(key)), &key))
		assertion, err := key.Public.NewAssertion(decoded("assertion.response.authenticatorData"),
			decoded("assertion.response.clientDataJSON"), decoded("assertion.response.signature"))
		finding := key.CheckAssertion(sha256.Sum256([]byte(text("challenge_is_sha256_of"))), assertion)
		if err != nil {
			finding = findings.From(err)
		}
		var code findings.Code
		if finding != nil {
			code = finding.Code
		}
		name := filepath.Base(file)
		checktest.Equal(t, "the acceptance of "+name, code == "", text("expect") == "accept")
		checktest.Equal(t, "the code of "+name, code, reasons[name])
	}
}
