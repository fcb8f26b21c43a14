package proofs

import (
	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
)

func (v *verification) disclosureFile(document Document) error {
	file, err := ParseDisclosure(document.Text)
	if err != nil {
		return err
	}
	for result := range v.checker.Check(file.Items(document.File)) {
		v.excerpt(result, false)
		if result.Receipt == nil {
			continue
		}
		if opened := v.opening(result, file.Entries[result.Place.Item-1].Opening); opened != nil {
			if shown := v.show(Proven{Place: result.Place}, result.Receipt); shown != nil {
				shown.Opened = opened
			}
		}
	}
	v.report.notChecked("the links of the disclosed receipts to receipts that were not shown")
	return nil
}

// opening returns the values that an opening shows, or nil if it is empty or wrong.
func (v *verification) opening(result *receipts.Result, opening committed.Opening) *committed.Opened {
	if opening.IsZero() {
		return nil
	}
	opened, err := opening.Verify(result)
	if err != nil {
		v.report.Add(findings.From(err).At(result.Place))
		return nil
	}
	if opened.Unlisted {
		v.report.notChecked("that an opened field has no second value: nothing shown fixes the fields' places")
	}
	return opened
}
