package batch_test

import (
	"bytes"
	standard "crypto/ed25519"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"

	"rlog/internal/testkit"
	"rlog/receipts/internal/batch"
	"rlog/receipts/internal/checktest"
)

func scalarOf(parts ...[]byte) *scalar.Scalar {
	return testkit.Must(scalar.NewFromBytesModOrderWide(new(sha512.Sum512(slices.Concat(parts...)))[:]))
}

// encode returns nB plus one of the eight points of small order, of which the first is the identity.
func encode(n *scalar.Scalar, torsion int) []byte {
	point := new(curve.EdwardsPoint).MulBasepoint(curve.ED25519_BASEPOINT_TABLE, n)
	return testkit.Must(point.Add(point, curve.EIGHT_TORSION[torsion]).MarshalBinary())
}

// craft signs as one who knows the secret and the nonce, and may encode their points at will.
func craft(secret, nonce *scalar.Scalar, key, r, message []byte) batch.Triple {
	s := scalar.New().Mul(scalarOf(r, key, message), secret)
	signature := slices.Concat(r, testkit.Must(s.Add(s, nonce).MarshalBinary()))
	return batch.Triple{Key: [32]byte(key), Message: message, Signature: [64]byte(signature)}
}

func honest(signer, n int) batch.Triple {
	message := fmt.Append(nil, "message ", n)
	secret := scalarOf(fmt.Append(nil, "signer ", signer))
	nonce := scalarOf(message, []byte{byte(signer)})
	return craft(secret, nonce, encode(secret, 0), encode(nonce, 0), message)
}

// shifted adds to a signature's s.
func shifted(signed batch.Triple, by *scalar.Scalar) batch.Triple {
	s := testkit.Must(scalar.NewFromCanonicalBytes(signed.Signature[32:]))
	copy(signed.Signature[32:], testkit.Must(s.Add(s, by).MarshalBinary()))
	return signed
}

type edgeCase struct {
	name   string
	signed batch.Triple
	holds  bool
}

func edgeCases() (cases []edgeCase) {
	secret := scalarOf([]byte("secret"))
	nonce := scalarOf([]byte("nonce"))
	zero := scalar.New()
	message := []byte("edge")
	key := encode(secret, 0)
	add := func(name string, holds bool, signed batch.Triple) {
		cases = append(cases, edgeCase{name, signed, holds})
	}
	for i := range curve.EIGHT_TORSION {
		add(fmt.Sprint("a key of small order ", i), false,
			craft(zero, nonce, encode(zero, i), encode(nonce, 0), message))
		add(fmt.Sprint("an R of small order ", i), true, craft(secret, zero, key, encode(zero, i), message))
		for j := range curve.EIGHT_TORSION {
			mixed := craft(secret, nonce, encode(secret, i), encode(nonce, j), message)
			add(fmt.Sprint("mixed orders ", i, j), true, mixed)
			add(fmt.Sprint("mixed orders and a wrong s ", i, j), false, shifted(mixed, scalar.One()))
		}
	}
	// Each spells a point of small order, so that the equation holds: y = p, y = p + 1, and x = −0.
	ones := bytes.Repeat([]byte{0xff}, 30)
	for _, spelling := range [][]byte{
		slices.Concat([]byte{0xed}, ones, []byte{0x7f}), slices.Concat([]byte{0xed}, ones, []byte{0xff}),
		slices.Concat([]byte{0xee}, ones, []byte{0x7f}), slices.Concat([]byte{0xee}, ones, []byte{0xff}),
		slices.Concat([]byte{0xec}, ones, []byte{0xff}), slices.Concat([]byte{1}, make([]byte, 30), []byte{0x80}),
	} {
		add(fmt.Sprintf("the R %x", spelling), false, craft(secret, zero, key, spelling, message))
		add(fmt.Sprintf("the key %x", spelling), false, craft(zero, nonce, spelling, encode(nonce, 0), message))
	}
	noPoint := append([]byte{2}, make([]byte, 31)...)
	add("an R off the curve", false, craft(secret, zero, key, noPoint, message))
	add("a key off the curve", false, craft(zero, nonce, noPoint, encode(nonce, 0), message))
	large := honest(0, 0)
	highBit := honest(0, 0)
	checktest.AddOrder(large.Signature[:])
	highBit.Signature[63] |= 0x80
	add("s plus the order", false, large)
	add("s with its top bit set", false, highBit)
	return cases
}

func anyWeight(i int) []byte { return new(sha256.Sum256(fmt.Append(nil, i)))[:16] }

func TestEdgeCasesGetOneVerdictAloneAndInBatches(t *testing.T) {
	for _, c := range edgeCases() {
		s := c.signed
		checktest.Equal(t, c.name+", by the library", ed25519.Verify(s.Key[:], s.Message, s.Signature[:]), c.holds)
		checktest.Equal(t, c.name+", alone", batch.VerifyAll([]batch.Triple{s})[0], c.holds)
		among := []batch.Triple{honest(0, 1), s, honest(1, 2), s}
		checktest.Equal(t, c.name+", by the sum", batch.SumHolds(among, anyWeight), c.holds)
		checktest.Equal(t, c.name+", in a batch", fmt.Sprint(batch.VerifyAll(among)),
			fmt.Sprint([]bool{true, c.holds, true, c.holds}))
	}
}

func TestBadSignaturesThatCancelAreRefused(t *testing.T) {
	by := scalarOf([]byte("shift"))
	for _, size := range []int{2, 5, 40, 300} {
		for _, signers := range []int{1, 2} {
			all := make([]batch.Triple, size)
			want := slices.Repeat([]bool{true}, size)
			for i := range all {
				all[i] = honest(i%signers, i)
			}
			for _, second := range []int{1, size - 1} {
				forged := slices.Clone(all)
				want := slices.Clone(want)
				forged[0], forged[second] = shifted(all[0], by), shifted(all[second], scalar.New().Neg(by))
				want[0], want[second] = false, false
				checktest.Equal(t, "the sum under equal weights",
					batch.SumHolds(forged, func(int) []byte { return anyWeight(0) }), true)
				checktest.Equal(t, "the verdicts", fmt.Sprint(batch.VerifyAll(forged)), fmt.Sprint(want))
			}
		}
	}
}

// The sizes lie on both sides of each point at which the library changes its method.
func TestRandomBatchesAgreeWithBothLibraries(t *testing.T) {
	random := rand.New(rand.NewPCG(8032, 1))
	edges := edgeCases()
	for _, size := range []int{2, 3, 4, 5, 9, 93, 187, 188, 497, 499, 797, 799, 1100} {
		signers := []int{1, 3, size}[random.IntN(3)]
		all := make([]batch.Triple, size)
		want := make([]bool, size)
		for i := range all {
			all[i] = honest(random.IntN(signers), i)
		}
		checktest.Equal(t, fmt.Sprint("the sum of ", size, " good signatures"), batch.SumHolds(all, anyWeight), true)
		spoiled := []int{1, 10, 100}[random.IntN(3)]
		library := ed25519.NewBatchVerifier()
		for i := range all {
			s := &all[i]
			switch random.IntN(4 * spoiled) {
			case 0:
				s.Signature[random.IntN(64)] ^= 1 << random.IntN(8)
			case 1:
				s.Key = honest(signers, 0).Key
			case 2:
				s.Message = append(s.Message, 0)
			}
			want[i] = standard.Verify(s.Key[:], s.Message, s.Signature[:])
			if random.IntN(20) == 0 { // The standard library has another rule for some of these.
				edge := edges[random.IntN(len(edges))]
				*s = edge.signed
				want[i] = edge.holds
			}
			library.Add(s.Key[:], s.Message, s.Signature[:])
		}
		_, theirs := library.Verify(nil)
		checktest.Equal(t, fmt.Sprint("the library's batch of ", size), fmt.Sprint(theirs), fmt.Sprint(want))
		checktest.Equal(t, fmt.Sprint("the batch of ", size), fmt.Sprint(batch.VerifyAll(all)), fmt.Sprint(want))
	}
}
