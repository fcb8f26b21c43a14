package receipts

// MaxKeyTrials is maxKeyTrials.
const MaxKeyTrials = maxKeyTrials

func inDialect(d *dialect, text []byte) (string, error) {
	object, err := ParseObject(append(append([]byte(`{"":`), text...), '}'))
	if err != nil {
		return "", err
	}
	w := new(writer).start(d).value(object[0].Value)
	if w.finding != nil {
		return "", w.finding
	}
	return string(w.text), nil
}

// CheckedCanonical returns the form of a value that checking uses, where signing uses Canonical.
func CheckedCanonical(text []byte) (string, error) { return inDialect(rfc8785, text) }

// PythonJSON returns a value as Python writes it.
func PythonJSON(text []byte) (string, error) { return inDialect(pythonJSON, text) }

// JavaScriptJSON returns a value as protect-mcp writes it.
func JavaScriptJSON(text []byte) (string, error) { return inDialect(javaScriptJSON, text) }

// LinkHash returns the hash by which a receipt is linked to.
func (r *Result) LinkHash() Hash { return r.claim.link.self }

// CountUnbatched returns how many of the receipts, taken in turn, have no key to be batched under.
func (c Checker) CountUnbatched(texts [][]byte) (count int) {
	run := &checking{Checker: c}
	for _, text := range texts {
		r := &Result{Item: Item{JSON: text}}
		if parseClaim(text, &r.claim) != nil {
			panic("not a receipt")
		}
		if key := run.likelyKey(&r.claim, nil); key == nil || !key.verifies(r.claim.message, &r.claim) {
			count++
			run.conclude(r)
		}
	}
	return count
}

// A Triple is a signature with its key and message.
type Triple struct {
	Key       PublicKey
	Message   []byte
	Signature [64]byte
}

func resultsOf(all []Triple) []*Result {
	results, keys := make([]*Result, len(all)), map[PublicKey]*verifier{}
	for i, s := range all {
		if keys[s.Key] == nil {
			keys[s.Key] = newVerifier(Key{Public: s.Key}, pinned)
		}
		results[i] = &Result{key: keys[s.Key], claim: claim{message: s.Message, signature: s.Signature}}
	}
	return results
}

// VerifyAll returns the verdict on each signature, from one batch.
func VerifyAll(all []Triple) []bool {
	results, verdicts := resultsOf(all), make([]bool, len(all))
	verifyAll(results)
	for i, r := range results {
		verdicts[i] = r.valid
	}
	return verdicts
}

// SumHolds reports whether the batch equation alone, with no single check, accepts all the signatures.
func SumHolds(all []Triple, weight func(i int) []byte) bool {
	b := batches.New().(*batch)
	for i, r := range resultsOf(all) {
		if !b.add(r, weight(i)) {
			return false
		}
	}
	return b.sum(b.terms).IsSmallOrder()
}
