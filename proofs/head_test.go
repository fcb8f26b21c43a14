package proofs_test

import (
	"bytes"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"fmt"
	"strings"
	"testing"
	"testing/fstest"

	"golang.org/x/mod/sumdb/note"

	"rlog/internal/testkit"
	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/findings"
)

// A handCosigner writes cosignatures from the spec, at any time that a test likes.
type handCosigner string

func (c handCosigner) key() ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(c))
	return ed25519.NewKeyFromSeed(seed[:])
}

func handVKey(name string, typedKey []byte) (proofs.VKey, []byte) {
	id := sha256.Sum256(append([]byte(name+"\n"), typedKey...))
	return proofs.VKey(fmt.Sprintf("%s+%x+%s", name, id[:4], base64.StdEncoding.EncodeToString(typedKey))), id[:4]
}

func (c handCosigner) vkey() (proofs.VKey, []byte) {
	return handVKey(string(c), append([]byte{4}, c.key()[32:]...))
}

func (c handCosigner) line(checkpoint proofs.Checkpoint, seconds uint64) string {
	text, _, _ := strings.Cut(checkpoint.Note, "\n\n")
	_, id := c.vkey()
	signature := ed25519.Sign(c.key(), fmt.Appendf(nil, "cosignature/v1\ntime %d\n%s\n", seconds, text))
	return fmt.Sprintf("— %s %s\n", c,
		base64.StdEncoding.EncodeToString(append(binary.BigEndian.AppendUint64(id, seconds), signature...)))
}

var handLogSecret, handLogVKey, _ = note.GenerateKey(bytes.NewReader(make([]byte, 32)), "log.example")

func handPolicy(cosigners ...handCosigner) *proofs.Policy {
	var witnesses []proofs.Witness
	for _, cosigner := range cosigners {
		vkey, _ := cosigner.vkey()
		witnesses = append(witnesses, proofs.Witness{VKey: vkey})
	}
	return testkit.Must(proofs.DefaultPolicy(proofs.VKey(handLogVKey), witnesses))
}

func handCheckpoint(tree proofs.Tree) proofs.Checkpoint {
	return testkit.Must(proofs.SignCheckpoint(tree, testkit.Must(note.NewSigner(handLogSecret))))
}

func TestOneLiarMovesNeitherTimeInItsFavour(t *testing.T) {
	policy := handPolicy("a", "b", "c", "d")
	checkpoint := handCheckpoint(proofs.Tree{Size: 9})
	for _, c := range []struct {
		times                []uint64 // of a, b, c and d; 0 is none
		existedBy, freshAsOf int64
	}{
		{[]uint64{100, 101, 102, 103}, 102, 101},
		{[]uint64{1, 101, 102, 103}, 102, 101},
		{[]uint64{1, 101, 102, 0}, 102, 1},
		{[]uint64{100, 101, 9999, 0}, 9999, 100},
	} {
		signed := checkpoint.Note
		for i, seconds := range c.times {
			if seconds > 0 {
				signed += handCosigner(rune('a'+i)).line(checkpoint, seconds)
			}
		}
		head := testkit.Must(policy.OpenHead([]byte(signed)))
		if head.ExistedBy.Unix() != c.existedBy || head.FreshAsOf.Unix() != c.freshAsOf {
			t.Errorf("%v: existed by %d, fresh as of %d", c.times, head.ExistedBy.Unix(), head.FreshAsOf.Unix())
		}
	}
}

func TestWhatMakesNoQuorum(t *testing.T) {
	policy := handPolicy("a", "b", "c", "d")
	checkpoint := handCheckpoint(proofs.Tree{Size: 9})
	two := checkpoint.Note + handCosigner("a").line(checkpoint, 5) + handCosigner("b").line(checkpoint, 5)
	for third, want := range map[string]findings.Code{
		handCosigner("a").line(checkpoint, 6):                           proofs.CodeNotWitnessed,
		handCosigner("stranger").line(checkpoint, 6):                    proofs.CodeNotWitnessed,
		handCosigner("c").line(checkpoint, 0):                           proofs.CodeNotWitnessed,
		handCosigner("c").line(handCheckpoint(proofs.Tree{Size: 8}), 6): proofs.CodeBadCheckpoint,
	} {
		if _, err := policy.OpenHead([]byte(two + third)); err == nil || findings.From(err).Code != want {
			t.Errorf("with %s: got %v, want %s", third, err, want)
		}
	}
}

func TestTrustDirectory(t *testing.T) {
	trust := &proofs.Trust{
		Policy: handPolicy(
			"a"), AdminKeys: map[string]receipts.PublicKey{"log.example": testkit.Key("admin").Public().Public},
		Members: map[string][]receipts.Key{"acme": {testkit.Key("acme").Public()}},
	}
	load := func(edit func(fstest.MapFS)) (*proofs.Trust, error) {
		dir := fstest.MapFS{}
		for name, content := range testkit.Must(trust.Files()) {
			dir[name] = &fstest.MapFile{
				Data: append([]byte("\ufeff"), bytes.ReplaceAll(content, []byte("\n"), []byte("\r\n"))...),
			}
		}
		edit(dir)
		return proofs.LoadTrust(dir)
	}
	loaded := testkit.Must(load(func(fstest.MapFS) {}))
	got := fmt.Sprint(testkit.Must(loaded.Files()))
	want := fmt.Sprint(testkit.Must(trust.Files()))
	if got != want || testkit.Must(loaded.Keyring()).Len() != 1 {
		t.Errorf("a directory saved on Windows reads back as %v", loaded)
	}
	smallOrder, _ := handVKey("w", append([]byte{4, 1}, make([]byte, 31)...))
	for want, edit := range map[string]func(fstest.MapFS){
		"not a trust directory": func(dir fstest.MapFS) { delete(dir, "policy") },
		"small order":           func(dir fstest.MapFS) { dir["policy"].Data = []byte("witness w " + smallOrder + "\nquorum w\n") },
		"a key has one member":  func(dir fstest.MapFS) { dir["members/other.jwks"] = dir["members/acme.jwks"] },
		"rename or remove":      func(dir fstest.MapFS) { dir["members/other.json"] = dir["members/acme.jwks"] },
		"a newer rlog":          func(dir fstest.MapFS) { dir["logs.json"].Data = []byte(`{"format":"rlog/trust/v9"}`) },
		"private key":           func(dir fstest.MapFS) { dir["members/acme.jwks"].Data = testkit.Key("acme").JWK() },
	} {
		_, err := load(edit)
		testkit.ErrorContains(t, err, want)
	}
}

func TestTheLeafIsAsSpecified(t *testing.T) {
	text := testkit.Sign(testkit.Signer("acme"), "BK-1", "")
	object := testkit.Must(receipts.ParseObject(text))
	encoded, _ := object.Field("signature.sig")
	signature := testkit.Must(base64.RawURLEncoding.DecodeString(encoded))
	message := testkit.Must(receipts.Canonical(testkit.Must(object.Without("signature").MarshalJSON())))
	public := testkit.Key("acme").Public().Public
	keyHash := sha256.Sum256(public.Bytes())
	commitment := sha256.Sum256(fmt.Appendf(nil, "rlog/receipt/v1\nlesson18\n%s%s", signature, message))
	leaf := proofs.NewLeaf(testkit.Must(receipts.Checker{Keys: testkit.Keyring("acme")}.CheckOne(text)))
	want := fmt.Sprintf("\x01%s%s", keyHash, commitment)
	if string(leaf[:]) != want || leaf.Hash() != sha256.Sum256([]byte("\x00"+want)) {
		t.Errorf("got the leaf %x, want %x", leaf, want)
	}
}
