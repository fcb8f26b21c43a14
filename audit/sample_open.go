package audit

import (
	"maps"
	"slices"
	"strings"

	"rlog/proofs"
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
	"rlog/recorder/vault"
)

// A SampleOpener is a member's answer to a sample: a client.Opener that opens each call drawn, whole.
type SampleOpener struct {
	sample *Sample
	values *vault.Store
	// closed holds the leaves that are not opened yet, and found those whose receipts have come by.
	closed, found map[proofs.Hash]bool
}

// Opener returns what opens the sample's calls from a store of values.
func (s *Sample) Opener(values *vault.Store) *SampleOpener {
	return &SampleOpener{s, values, s.leaves(), map[proofs.Hash]bool{}}
}

// Open implements client.Opener.
func (o *SampleOpener) Open(result *receipts.Result) (opening committed.Opening, wanted bool, _ error) {
	leaf := proofs.NewLeaf(result.Receipt).Hash()
	if !o.closed[leaf] {
		return opening, false, nil
	}
	o.found[leaf] = true
	content, err := o.values.Content(result.Receipt.Signed)
	if content == nil {
		return opening, false, err
	}
	var parts []string
	for _, field := range content.Fields() {
		part, _, _ := strings.Cut(field.Name, ".")
		parts = append(parts, part)
	}
	opening.Disclosure, err = content.Disclose(result.JSON, slices.Compact(parts)...)
	delete(o.closed, leaf)
	return opening, true, err
}

// Unopened implements client.Opener. It names nothing, since the calls that can be opened are worth sending.
func (o *SampleOpener) Unopened() []*findings.Finding { return nil }

// Closed returns a finding for each call that stays closed, of the members whose receipts have come by.
func (o *SampleOpener) Closed() (found []*findings.Finding) {
	if len(o.found) == 0 {
		return append(found, findings.Newf(findings.Unproven, codeSampleClosed, "none of these receipts was drawn").
			WithHint("name the files that the audit was shown"))
	}
	for _, name := range slices.Sorted(maps.Keys(o.sample.Members)) {
		drawn := o.sample.Members[name].Drawn
		if !slices.ContainsFunc(drawn, func(call DrawnCall) bool { return o.found[call.Leaf] }) {
			continue
		}
		for _, call := range drawn {
			if o.closed[call.Leaf] {
				found = append(found, o.whyClosed(name, call))
			}
		}
	}
	return found
}

func (o *SampleOpener) whyClosed(member string, call DrawnCall) *findings.Finding {
	why := "its receipt is in none of these files"
	if o.found[call.Leaf] {
		why = "its values are not at hand"
	}
	finding := findings.Newf(findings.Unproven, codeSampleClosed,
		"the call at index %d of %s stays closed: %s", call.Index, call.Log, why)
	finding.Member = member
	return finding.WithHint("name all the member's files of receipts, and any other store of values with --values")
}
