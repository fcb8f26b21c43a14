package receipts

import (
	"crypto/rand"
	"crypto/sha512"
	"slices"
	"sync"

	"github.com/oasisprotocol/curve25519-voi/curve"
	"github.com/oasisprotocol/curve25519-voi/curve/scalar"
	"github.com/oasisprotocol/curve25519-voi/primitives/ed25519"
)

// There is one acceptance rule, alone and in batches: RFC 8032's cofactored equation, with
// canonical encodings and no key of small order. It is the library's default.

func (v *verifier) verifies(message []byte, c *claim) bool {
	return v.expanded() != nil && ed25519.VerifyExpanded(v.expanded(), message, c.signature[:])
}

// A signature (R, s) under the key A holds if R + kA − sB has small order, where k hashes R, A and
// the message. A batch gives each signature a secret random weight z of 128 bits, and asks the same of
//
//	Σ zR + Σ (Σ zk)A − (Σ zs)B
//
// Good signatures always pass, and a sum with a bad one passes with probability 2⁻¹²⁸. The library's
// own batch verifier uses this equation too, but multiplies A once for each signature, and here the
// inner sum does it once for each key. A batch only ever accepts: what it cannot, verifies judges.
type batch struct {
	terms   []term
	weights []byte
	hashed  []byte

	// These serve one sum at a time.
	factors map[*verifier]*scalar.Scalar
	scalars []*scalar.Scalar
	points  []*curve.EdwardsPoint
}

// A term is one signature's share of the sum.
type term struct {
	result    *Result
	r         curve.EdwardsPoint
	z, zk, zs scalar.Scalar
}

const weightSize = 16

var batches = sync.Pool{New: func() any { return &batch{factors: map[*verifier]*scalar.Scalar{}} }}

// verifyAll sets valid on each result.
func verifyAll(results []*Result) {
	if len(results) == 1 {
		results[0].verifySingly()
		return
	}
	b := batches.Get().(*batch)
	defer batches.Put(b)
	b.weights = slices.Grow(b.weights[:0], weightSize*len(results))[:weightSize*len(results)]
	rand.Read(b.weights)
	b.terms = slices.Grow(b.terms[:0], len(results))
	for i, r := range results {
		if !b.add(r, b.weights[i*weightSize:][:weightSize]) {
			r.verifySingly()
		}
	}
	if len(b.terms) > 0 {
		b.settle(b.terms, b.sum(b.terms))
	}
	clear(b.terms) // The pool must not keep the results alive.
}

func (r *Result) verifySingly() { r.valid = r.key.verifies(r.claim.message, &r.claim) }

// add appends a signature's term, and reports whether its key and encodings allow one.
func (b *batch) add(r *Result, weight []byte) bool {
	t, encodedR, encodedS := term{result: r}, r.claim.signature[:32], r.claim.signature[32:]
	if r.key.point() == nil || !decodePoint(&t.r, encodedR) || !scalar.ScMinimalVartime(encodedS) {
		return false
	}
	b.hashed = append(append(append(b.hashed[:0], encodedR...), r.key.Public[:]...), r.claim.message...)
	k := sha512.Sum512(b.hashed)
	var z [scalar.ScalarSize]byte
	copy(z[:], weight)
	// These fail only for a wrong length.
	_, _ = t.z.SetBits(z[:])
	_, _ = t.zs.SetBits(encodedS)
	_, _ = t.zk.SetBytesModOrderWide(k[:])
	t.zs.Mul(&t.zs, &t.z)
	t.zk.Mul(&t.zk, &t.z)
	b.terms = append(b.terms, t)
	return true
}

// decodePoint sets point, and reports whether 32 bytes were its one encoding.
func decodePoint(point *curve.EdwardsPoint, encoded []byte) bool {
	compressed := (*curve.CompressedEdwardsY)(encoded)
	_, err := point.SetCompressedY(compressed)
	return err == nil && compressed.IsCanonicalVartime()
}

func (b *batch) sum(terms []term) *curve.EdwardsPoint {
	defer clear(b.factors)
	base := scalar.New()
	b.scalars, b.points = append(b.scalars[:0], base), append(b.points[:0], curve.ED25519_BASEPOINT_POINT)
	for i := range terms {
		t := &terms[i]
		factor := b.factors[t.result.key]
		if factor == nil {
			factor = scalar.New()
			b.factors[t.result.key] = factor
			b.scalars, b.points = append(b.scalars, factor), append(b.points, t.result.key.point())
		}
		factor.Add(factor, &t.zk)
		base.Add(base, &t.zs)
		b.scalars, b.points = append(b.scalars, &t.z), append(b.points, &t.r)
	}
	base.Neg(base)
	return new(curve.EdwardsPoint).MultiscalarMulVartime(b.scalars, b.points)
}

// settle judges terms by their sum, and halves them until the bad ones are found.
func (b *batch) settle(terms []term, sum *curve.EdwardsPoint) {
	switch {
	case sum.IsSmallOrder():
		for i := range terms {
			terms[i].result.valid = true
		}
	case len(terms) <= 4:
		for i := range terms {
			terms[i].result.verifySingly()
		}
	default:
		left, right := terms[:len(terms)/2], terms[len(terms)/2:]
		leftSum := b.sum(left)
		b.settle(right, sum.Sub(sum, leftSum))
		b.settle(left, leftSum)
	}
}
