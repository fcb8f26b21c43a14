// Package batch verifies Ed25519 signatures, many at a time. It holds all of rlog's own curve
// arithmetic, and knows nothing of receipts.
//
// There is one acceptance rule, alone and in batches: RFC 8032's cofactored equation, with
// canonical encodings and no key of small order. It is the library's default.
package batch

import (
	"crypto/rand"
	"crypto/sha512"
	"math/big"
	"slices"
	"sync"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
)

// A Signature is one to be checked, with room for the answer.
type Signature struct {
	Key     *Key
	Message []byte
	Bytes   *[64]byte
	Valid   bool
}

func (s *Signature) verifySingly() { s.Valid = s.Key.Verifies(s.Message, s.Bytes) }

// A signature (R, s) under the key A holds if R + kA − sB has small order, where k hashes R, A and
// the message. A batch gives each signature a secret random weight z of 128 bits, and asks the same of
//
//	Σ zR + Σ (Σ zk)A − (Σ zs)B
//
// Good signatures always pass, and a sum with a bad one passes with probability 2⁻¹²⁸. The library's
// own batch verifier uses this equation too, but multiplies A once for each signature, and here the
// inner sum does it once for each key. A batch only ever accepts: what it cannot, Verifies judges.
type batch struct {
	terms   []term
	weights []byte
	hashed  []byte

	// These serve one sum at a time.
	factors map[*Key]*big.Int
	scalars []*scalar.Scalar
	points  []*curve.EdwardsPoint
}

// A term is one signature's share of the sum. Its numbers are big-endian, as math/big reads them.
type term struct {
	signature *Signature
	r         curve.EdwardsPoint
	z         [weightSize]byte
	s         [scalar.ScalarSize]byte
	k         [sha512.Size]byte
	// weight is z for the curve.
	weight scalar.Scalar
}

const weightSize = 16

var batches = sync.Pool{New: func() any { return &batch{factors: map[*Key]*big.Int{}} }}

// Verify sets Valid on each signature.
func Verify(signatures []Signature) {
	if len(signatures) == 1 {
		signatures[0].verifySingly()
		return
	}
	b := batches.Get().(*batch)
	defer batches.Put(b)
	b.weights = slices.Grow(b.weights[:0], weightSize*len(signatures))[:weightSize*len(signatures)]
	rand.Read(b.weights)
	b.terms = slices.Grow(b.terms[:0], len(signatures))
	for i := range signatures {
		s := &signatures[i]
		if !b.add(s, b.weights[i*weightSize:][:weightSize]) {
			s.verifySingly()
		}
	}
	if len(b.terms) > 0 {
		b.settle(b.terms, b.sum(b.terms))
	}
	clear(b.terms) // The pool must not keep the signatures alive.
}

// add appends a signature's term, and reports whether its key and encodings allow one.
func (b *batch) add(s *Signature, weight []byte) bool {
	t := term{signature: s}
	encodedR := s.Bytes[:32]
	encodedS := s.Bytes[32:]
	if s.Key.point() == nil || !decodePoint(&t.r, encodedR) || !scalar.ScMinimalVartime(encodedS) {
		return false
	}
	b.hashed = append(append(append(b.hashed[:0], encodedR...), s.Key.public[:]...), s.Message...)
	t.k = sha512.Sum512(b.hashed)
	copy(t.s[:], encodedS)
	copy(t.z[:], weight)
	var padded [scalar.ScalarSize]byte
	copy(padded[:], weight)
	_, _ = t.weight.SetBits(padded[:]) // It fails only for a wrong length.
	slices.Reverse(t.k[:])
	slices.Reverse(t.s[:])
	slices.Reverse(t.z[:])
	b.terms = append(b.terms, t)
	return true
}

// sum adds up the inner sums as whole numbers, and so reduces each of them only once.
func (b *batch) sum(terms []term) *curve.EdwardsPoint {
	defer clear(b.factors)
	b.scalars = b.scalars[:0]
	b.points = b.points[:0]
	var base, z, operand, product big.Int
	for i := range terms {
		t := &terms[i]
		factor := b.factors[t.signature.Key]
		if factor == nil {
			factor = new(big.Int)
			b.factors[t.signature.Key] = factor
		}
		z.SetBytes(t.z[:])
		factor.Add(factor, product.Mul(&z, operand.SetBytes(t.k[:])))
		base.Sub(&base, product.Mul(&z, operand.SetBytes(t.s[:])))
		b.include(&t.weight, &t.r)
	}
	for key, factor := range b.factors {
		b.include(reduce(factor), key.point())
	}
	b.include(reduce(&base), curve.ED25519_BASEPOINT_POINT)
	return new(curve.EdwardsPoint).MultiscalarMulVartime(b.scalars, b.points)
}

func (b *batch) include(factor *scalar.Scalar, point *curve.EdwardsPoint) {
	b.scalars = append(b.scalars, factor)
	b.points = append(b.points, point)
}

// order is that of the base point: L in RFC 8032, section 5.1.
var order, _ = new(big.Int).SetString("1000000000000000000000000000000014def9dea2f79cd65812631a5cf5d3ed", 16)

// reduce returns n modulo the order, and overwrites n.
func reduce(n *big.Int) *scalar.Scalar {
	var encoded [scalar.ScalarSize]byte
	n.Mod(n, order).FillBytes(encoded[:])
	slices.Reverse(encoded[:])
	reduced, _ := scalar.NewFromBits(encoded[:]) // It fails only for a wrong length.
	return reduced
}

// settle judges terms by their sum, and halves them until the bad ones are found.
func (b *batch) settle(terms []term, sum *curve.EdwardsPoint) {
	switch {
	case sum.IsSmallOrder():
		for i := range terms {
			terms[i].signature.Valid = true
		}
	case len(terms) <= 4:
		for i := range terms {
			terms[i].signature.verifySingly()
		}
	default:
		left := terms[:len(terms)/2]
		right := terms[len(terms)/2:]
		leftSum := b.sum(left)
		b.settle(right, sum.Sub(sum, leftSum))
		b.settle(left, leftSum)
	}
}
