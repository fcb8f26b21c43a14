package receipts_test

import (
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/gowebpki/jcs"

	"rlog/internal/testkit"
	"rlog/internal/testkit/samples"
	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/checktest"
)

// A file is the receipts on its lines.
type file = [][]byte

// flatParts returns what an acta-flat receipt signs, and its signature.
func flatParts(receipt []byte) (message, signature []byte) {
	object := testkit.Must(receipts.ParseObject(receipt))
	digits, _ := object.Text("signature")
	return testkit.Must(jcs.Transform(testkit.Must(object.Without("signature").
		MarshalJSON()))), testkit.Must(hex.DecodeString(digits))
}

func TestBatchesAndSingleChecksAgreeWithTheStandardLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(25519, 1))
	checker := checktest.Trusting("ann")
	public := checktest.StandardKey("ann").Public().(ed25519.PublicKey)
	// The first chunk is clean, the second has one bad signature, and the rest has many.
	chain := samples.ActaFlat.Chain("ann", 2400)
	want := make([]bool, len(chain))
	bad := 0
	for i, receipt := range chain {
		message, signature := flatParts(receipt)
		original := hex.EncodeToString(signature)
		if i == 1500 || (i >= 2048 && random.IntN(3) == 0) {
			bad++
			if bad%4 == 0 {
				checktest.AddOrder(signature)
			} else {
				signature[random.IntN(64)] ^= 1 << random.IntN(8)
			}
			chain[i] = samples.Edit(receipt, original, hex.EncodeToString(signature))
		}
		want[i] = ed25519.Verify(public, message, signature)
	}
	refused := 0
	for result := range checker.Check(testkit.Items(chain...)) {
		i := result.Line - 1
		checktest.Equal(t, fmt.Sprint("the batch's verdict on ", i), result.Receipt != nil, want[i])
		if i >= 2048 {
			_, err := checker.CheckOne(chain[i])
			checktest.Equal(t, fmt.Sprint("the single verdict on ", i), err == nil, want[i])
		}
		if result.Receipt == nil {
			refused++
		}
	}
	checktest.Equal(t, "the number refused", refused, bad)
}

func TestTheCommitmentCoversShapeSignatureAndMessage(t *testing.T) {
	text := samples.ActaFlat.Chain("ann", 1)[0]
	message, signature := flatParts(text)
	receipt := testkit.Must(checktest.Trusting("ann").CheckOne(text))
	checktest.Equal(t, "the commitment", receipt.Commitment,
		sha256.Sum256(slices.Concat([]byte("rlog/receipt/v1\nacta-flat\n"), signature, message)))
	checktest.Equal(t, "the key hash", receipt.KeyHash, sha256.Sum256(checktest.StandardKey("ann")[32:]))
}

func TestACarriedKeyProvesNothing(t *testing.T) {
	for _, format := range []samples.Format{samples.Lesson, samples.ActaCommitted, samples.AGT, samples.Pipelock, samples.Nobulex, samples.Agora, samples.Inspeximus} {
		forged := format.Chain("thief", 1)[0]
		checktest.CheckCode(t, checktest.Trusting("ann"), forged, findings.CodeUnknownKey)
		checktest.Equal(t, "Pinned", testkit.Must(receipts.Checker{AdmitOwnKey: true}.CheckOne(forged)).Pinned, false)
	}
	ann := checktest.StandardKey("ann")[32:]
	bob := checktest.StandardKey("bob")[32:]
	checktest.CheckCode(t, checktest.Trusting("ann"), samples.Edit(samples.AGT.Chain("ann", 1)[0],
		hex.EncodeToString(ann), hex.EncodeToString(bob)), findings.CodeKeyMismatch)
	for _, member := range []string{
		fmt.Sprintf(`"public_key":"%x"`, bob), fmt.Sprintf(`"verification_key":"%x"`, bob),
		fmt.Sprintf(`"verification_jwk":{"x":%q}`, base64.RawURLEncoding.EncodeToString(bob)),
	} {
		checktest.CheckCode(t, checktest.Trusting("ann"), samples.ActaEnvelope.Start("ann").Next("{", "{"+member+","),
			findings.CodeKeyMismatch)
	}
}

func TestKeyIDs(t *testing.T) {
	envelope := samples.ActaEnvelope.Chain("ann", 1)[0]
	checktest.CheckCode(t, checktest.Pinning(checktest.WithID("bob", "bob"), checktest.WithID("ann", "ann")), envelope,
		"")
	checktest.CheckCode(t, checktest.Pinning(checktest.WithID("bob", "bob"), checktest.WithID("ann", "")), envelope, "")
	checktest.CheckCode(t, checktest.Pinning(checktest.WithID("ann", "retired")), envelope, findings.CodeUnknownKey)
	checktest.CheckCode(t, checktest.Pinning(checktest.WithID("bob", "ann"), checktest.WithID("ann", "")), envelope,
		findings.CodeBadSignature)
	checktest.CheckCode(t, receipts.Checker{}, envelope, findings.CodeNoPinnedKey)
	// These formats leave open how a key's name is resolved.
	checktest.CheckCode(t, checktest.Pinning(checktest.WithID("ann", "any")), samples.AgentReceipts.Chain("ann", 1)[0],
		"")
	checktest.CheckCode(t, checktest.Pinning(checktest.WithID("ann", "any")), samples.PipelockV2.Chain("ann", 1)[0], "")
}

func manyNames(count int) []string {
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint("member-", i)
	}
	return names
}

func TestReceiptsThatNameNoKeyAreBatchedAmongManyKeys(t *testing.T) {
	checker := receipts.Checker{Keys: testkit.Keyring(manyNames(100)...)}
	signers := []string{"member-99", "member-7", "member-70"}
	var mixed file
	var chains []*samples.Chain
	for _, signer := range signers {
		chains = append(chains, samples.AgentReceipts.Start(signer))
	}
	for i := range 60 {
		mixed = append(mixed, chains[i%3].Next())
	}
	checktest.Equal(t, "the number checked singly", checker.CountUnbatched(mixed), len(signers))
	// A signer that takes another's name is still found, and a forgery is laid at nobody's door.
	chains[0].Signer = "member-8"
	mixed = append(mixed, chains[0].Next(), samples.Edit(chains[1].Next(), "success", "failure"))
	want := append(slices.Repeat(signers, 20), "member-8", "")
	for result := range checker.Check(testkit.Items(mixed...)) {
		checktest.Equal(t, fmt.Sprint("the member at ", result.Place), result.Member(), want[result.Line-1])
		checktest.Equal(t, fmt.Sprint("a receipt at ", result.Place), result.Receipt != nil, result.Member() != "")
	}
}

func TestTooManyKeysToTryGetARefusal(t *testing.T) {
	var keys []receipts.Key
	for _, name := range manyNames(receipts.MaxKeyTrials + 1) {
		keys = append(keys, checktest.WithID(name, ""))
	}
	receipt := samples.AgentReceipts.Chain("member-3", 1)[0]
	_, err := checktest.Pinning(keys...).CheckOne(receipt)
	testkit.ErrorContains(t, err, "tries at most")
	keys[3].ID = "did:agent:member-3#key-1"
	checktest.CheckCode(t, checktest.Pinning(keys...), receipt, "")
}

func TestAKeyThatAReceiptHintsAtIsTriedFirst(t *testing.T) {
	var keys []receipts.Key
	var firsts file
	for _, name := range manyNames(20) {
		keys = append(keys, checktest.WithID(name, "did:agent:"+name+"#key-1"))
		firsts = append(firsts, samples.AgentReceipts.Chain(name, 1)...)
	}
	checktest.Equal(t, "the number checked singly", checktest.Pinning(keys...).CountUnbatched(firsts), 0)
}

func TestAKeyringRemembersSignersFromOneCallToTheNext(t *testing.T) {
	checker := checktest.Trusting(manyNames(20)...)
	chain := samples.AgentReceipts.Chain("member-7", 2)
	checktest.Equal(t, "the number checked singly at first", checker.CountUnbatched(chain[:1]), 1)
	checktest.Equal(t, "the number checked singly later", checker.CountUnbatched(chain[1:]), 0)
}

func TestARememberedSignerChangesNoVerdict(t *testing.T) {
	checker := checktest.Pinning(checktest.WithID("ann", "other"), checktest.WithID("bob", "bob"))
	hinting := samples.ActaFlat.Start("ann").Next("{", `{"issuer":"x",`)
	naming := samples.ActaFlat.Start("ann").Next("{", `{"kid":"x",`)
	checktest.CheckCode(t, checker, naming, findings.CodeUnknownKey)
	for result := range checker.Check(testkit.Items(hinting, naming)) {
		checktest.Equal(t, fmt.Sprint("a receipt at ", result.Place), result.Receipt != nil, result.Line == 1)
	}
}
