package batch

// A Triple is a signature with its key and message.
type Triple struct {
	Key       [32]byte
	Message   []byte
	Signature [64]byte
}

func signaturesOf(all []Triple) []Signature {
	signatures := make([]Signature, len(all))
	keys := map[[32]byte]*Key{}
	for i, s := range all {
		if keys[s.Key] == nil {
			keys[s.Key] = NewKey(s.Key)
		}
		signatures[i] = Signature{Key: keys[s.Key], Message: s.Message, Bytes: &s.Signature}
	}
	return signatures
}

// VerifyAll returns the verdict on each signature, from one batch.
func VerifyAll(all []Triple) []bool {
	signatures := signaturesOf(all)
	Verify(signatures)
	verdicts := make([]bool, len(all))
	for i, s := range signatures {
		verdicts[i] = s.Valid
	}
	return verdicts
}

// SumHolds reports whether the batch equation alone, with no single check, accepts all the signatures.
func SumHolds(all []Triple, weight func(i int) []byte) bool {
	b := batches.New().(*batch)
	for i, s := range signaturesOf(all) {
		if !b.add(&s, weight(i)) {
			return false
		}
	}
	return b.sum(b.terms).IsSmallOrder()
}
