package receipts

// MaxKeyTrials is maxKeyTrials.
const MaxKeyTrials = maxKeyTrials

// CountUnbatched returns how many of the receipts, taken in turn, have no key to be batched under.
func (c Checker) CountUnbatched(texts [][]byte) (count int) {
	run := &checking{Checker: c}
	for _, text := range texts {
		r := &Result{Item: Item{JSON: text}}
		if parseClaim(text, &r.claim) != nil {
			panic("not a receipt")
		}
		if key := run.likelyKey(&r.claim, nil); key == nil || !key.verifies(r.claim.Message, &r.claim) {
			count++
			run.conclude(r)
		}
	}
	return count
}
