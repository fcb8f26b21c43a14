package receipts_test

import (
	"crypto/x509"
	"encoding/pem"
	"testing"

	"github.com/go-json-experiment/json"

	"rlog/internal/testkit"
	"rlog/receipts"
	"rlog/receipts/internal/checktest"
)

func pemOf(kind string, content []byte) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content})
}

func TestAPrivateKeyIsReadFromJWKAndPEM(t *testing.T) {
	want := testkit.Key("ann")
	pkcs8 := testkit.Must(x509.MarshalPKCS8PrivateKey(checktest.StandardKey("ann")))
	for _, text := range [][]byte{want.JWK(), pemOf("PRIVATE KEY", pkcs8)} {
		key := testkit.Must(receipts.ParsePrivateKey(text))
		checktest.Equal(t, "the public half", key.Public().Public, want.Public().Public)
	}
}

func TestWhatIsNoUsablePrivateKeyIsNamed(t *testing.T) {
	for _, c := range []struct {
		text []byte
		want string
	}{
		{nil, "no key in it"},
		{[]byte("abc"), "not an Ed25519 private key"},
		{testkit.Must(json.Marshal(testkit.Key("ann").Public())), "this is a public key"},
		{pemOf("PUBLIC KEY", nil), "this is a public key"},
		{pemOf("PRIVATE KEY", []byte("torn")), "not an Ed25519 private key"},
		{pemOf("ENCRYPTED PRIVATE KEY", nil), "passphrase"},
		{pemOf("OPENSSH PRIVATE KEY", nil), "keyfile.ParsePrivate"},
	} {
		_, err := receipts.ParsePrivateKey(c.text)
		testkit.ErrorContains(t, err, c.want)
	}
}
