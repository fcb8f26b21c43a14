package keyfile_test

import (
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/base64"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
	"github.com/oasisprotocol/curve25519-voi/curve"
	"golang.org/x/crypto/ssh"
	"golang.org/x/text/encoding/unicode"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
	"rlog/receipts/keyfile"
	"rlog/receipts/rawjson"
)

// A file is the receipts on its lines.
type file = [][]byte

func pemText(kind string, content []byte) string {
	return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: content}))
}

// publicForms returns a key in every form.
func publicForms(public ed25519.PublicKey) map[string]string {
	jwk := fmt.Sprintf(`{"kty":"OKP","crv":"Ed25519","x":%q}`, base64.RawURLEncoding.EncodeToString(public))
	return map[string]string{
		"JWK":     jwk,
		"JWK Set": `{"keys":[{"kty":"RSA","n":"AQAB","e":"AQAB"},` + jwk + `]}`,
		"PEM":     pemText("PUBLIC KEY", testkit.Must(x509.MarshalPKIXPublicKey(public))),
		"OpenSSH": strings.TrimSpace(
			string(ssh.MarshalAuthorizedKey(testkit.Must(ssh.NewPublicKey(public)))),
		) + " ann@laptop\n",
		"hex":              hex.EncodeToString(public),
		"upper-case hex":   strings.ToUpper(hex.EncodeToString(public)) + "\n",
		"base64url":        base64.RawURLEncoding.EncodeToString(public),
		"padded base64url": base64.URLEncoding.EncodeToString(public) + "\n",
	}
}

func privateForms(name string) map[string]string {
	return map[string]string{
		"JWK":     string(testkit.Key(name).JWK()),
		"PKCS #8": pemText("PRIVATE KEY", testkit.Must(x509.MarshalPKCS8PrivateKey(checktest.StandardKey(name)))),
		"OpenSSH": string(pem.EncodeToMemory(testkit.Must(ssh.MarshalPrivateKey(checktest.StandardKey(name), "")))),
	}
}

func TestPublicKeysInEveryForm(t *testing.T) {
	want := testkit.Key("ann").Public().Public
	for form, text := range publicForms(want.Bytes()) {
		for way, saved := range map[string]string{
			"as it is": text,
			"CRLF":     "\r\n" + strings.ReplaceAll(text, "\n", "\r\n") + "\r\n",
			"BOM":      "\ufeff" + text,
			"UTF-16":   testkit.Must(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(text)),
		} {
			if keys, err := keyfile.ParsePublic([]byte(saved)); err != nil || len(keys) != 1 || keys[0].Public != want {
				t.Errorf("%s, %s: %v, %v", form, way, keys, err)
			}
		}
	}
	for _, form := range []string{"PEM", "OpenSSH", "upper-case hex"} {
		both := publicForms(want.Bytes())[form] +
			publicForms(checktest.StandardKey("bob").Public().(ed25519.PublicKey))[form]
		checktest.Equal(t, "the number of keys as "+form, len(testkit.Must(keyfile.ParsePublic([]byte(both)))), 2)
	}
}

func TestAPrivateKeyIsRefusedAndNotEchoed(t *testing.T) {
	forms := privateForms("ann")
	for form, text := range forms {
		checktest.Equal(t, "the public half of "+form, testkit.Must(keyfile.ParsePrivate([]byte(text))).Public().Public,
			testkit.Key("ann").Public().Public)
	}
	forms["JWK Set"], forms["hex"] = `{"keys":[`+forms["JWK"]+`]}`, hex.EncodeToString(checktest.StandardKey("ann"))
	for form, text := range forms {
		if _, err := keyfile.ParsePublic([]byte(text)); !errors.Is(err, receipts.ErrPrivateKey) {
			t.Errorf("%s: %v", form, err)
		}
		for end := range len(text) {
			_, err := keyfile.ParsePublic([]byte(text[:end]))
			if err != nil && end > 40 && strings.Contains(err.Error(), text[end-12:end]) {
				t.Fatalf("%s, cut at %d: %v", form, end, err)
			}
		}
	}
}

func TestUnusableKeysAreNamed(t *testing.T) {
	other := testkit.Must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)).Public()
	for text, want := range map[string]string{
		"":                              "no key in it",
		"abc":                           "not a key",
		"02" + strings.Repeat("00", 31): "not an Ed25519 public key",
		`{"kty":"OKP","crv":"X25519"}`:  "not an Ed25519 key",
		"{\n\"kty\" 1}":                 "line 2",
		pemText("PUBLIC KEY", testkit.Must(x509.MarshalPKIXPublicKey(other))):   "not an Ed25519 key",
		string(ssh.MarshalAuthorizedKey(testkit.Must(ssh.NewPublicKey(other)))): "not an Ed25519 key",
	} {
		_, err := keyfile.ParsePublic([]byte(text))
		testkit.ErrorContains(t, err, want)
	}
}

func TestKeysOfSmallOrderAreRefusedEverywhere(t *testing.T) {
	for _, point := range curve.EIGHT_TORSION {
		raw := testkit.Must(point.MarshalBinary())
		for _, text := range publicForms(raw) {
			_, err := keyfile.ParsePublic([]byte(text))
			testkit.ErrorContains(t, err, "small order")
		}
	}
	// Under the neutral point this signature fits every message, and crypto/ed25519 accepts it.
	neutral := append([]byte{1}, make([]byte, 31)...)
	signature := append(neutral[:32:32], make([]byte, 32)...)
	checktest.Equal(t, "crypto/ed25519's verdict", ed25519.Verify(neutral, []byte("anything"), signature), true)
	forged := testkit.Must(testkit.Must(receipts.ParseObject(samples.Agora.Chain("ann", 1)[0])).
		With("pubkey", rawjson.Quote(hex.EncodeToString(neutral))).
		With("sig", rawjson.Quote(hex.EncodeToString(signature))).MarshalJSON())
	checktest.Judge(receipts.Checker{AdmitOwnKey: true}, file{forged, forged}).
		Finds(t, "a:1 bad-signature, a:2 bad-signature")
	checktest.CheckCode(t, receipts.Checker{AdmitOwnKey: true}, forged, findings.CodeBadSignature)

	next := testkit.Key("bob").Public().Public
	rotation := samples.AgentReceipts.Start("ann").
		Rotate("bob", next.String(), base64.RawURLEncoding.EncodeToString(neutral),
			next.Hash().String(), receipts.Hash(sha256.Sum256(neutral)).String())
	_, err := checktest.Trusting("ann").CheckOne(rotation)
	testkit.ErrorContains(t, err, "small order")
}

func TestAKeyHasOneMemberAndOneRole(t *testing.T) {
	public := testkit.Key("ann").Public().Public
	_, err := receipts.NewKeyring(receipts.Key{Public: public},
		receipts.Key{Public: public, Role: receipts.RoleApprover})
	testkit.ErrorContains(t, err, "one role")
	_, err = receipts.NewKeyring(receipts.Key{Public: public, Member: "a"}, receipts.Key{Public: public, Member: "b"})
	testkit.ErrorContains(t, err, "one member")
}

func TestAKeysPeriodIncludesItsStartAndNotItsEnd(t *testing.T) {
	receipt := samples.ActaEnvelope.Chain("ann", 1)[0]
	issued := testkit.Must(checktest.Trusting("ann").CheckOne(receipt)).Time
	for _, c := range []struct {
		from, until time.Duration
		want        findings.Code
	}{{0, time.Second, ""}, {time.Second, time.Hour, findings.CodeKeyNotValid}, {-time.Hour, 0, findings.CodeKeyNotValid}} {
		bare := testkit.Key("ann").Public()
		limited := receipts.Key{Public: bare.Public, ValidFrom: issued.Add(c.from), ValidUntil: issued.Add(c.until)}
		limited = testkit.Must(keyfile.ParsePublic(testkit.Must(json.Marshal(limited))))[0]
		checktest.CheckCode(t, checktest.Pinning(limited), receipt, c.want)
		checktest.CheckCode(t, checktest.Pinning(bare, limited), receipt, c.want)
	}
}

func FuzzParseKeys(f *testing.F) {
	for _, forms := range []map[string]string{publicForms([]byte(checktest.StandardKey("ann")[32:])), privateForms("ann")} {
		for _, text := range forms {
			f.Add([]byte(text))
		}
	}
	secret, _ := testkit.Must(receipts.ParseObject(testkit.Key("ann").JWK())).Text("d")
	f.Fuzz(func(t *testing.T, text []byte) {
		keys, err := keyfile.ParsePublic(text)
		_, privateErr := keyfile.ParsePrivate(text)
		for _, err := range []error{err, privateErr} {
			if err != nil && strings.Contains(err.Error(), secret[:20]) {
				t.Fatal(err)
			}
		}
		for _, key := range keys {
			if _, keyErr := receipts.NewPublicKey(key.Public.Bytes()); err == nil && keyErr != nil {
				t.Fatal(keyErr)
			}
		}
	})
}
