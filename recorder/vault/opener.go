package vault

import (
	"fmt"
	"slices"
	"strings"

	"rlog/receipts"
	"rlog/receipts/committed"
	"rlog/receipts/findings"
)

// codeNothingToOpen is the finding that no receipt has a field or value that was asked for.
const codeNothingToOpen findings.Code = "nothing-to-open"

// An Opener opens the same fields and quotations in each receipt that it is given.
type Opener struct {
	Store *Store
	// Fields are names as FullPath takes them, such as result or tool_args.to.
	Fields []string
	// Quotations, if there are any, also choose the receipts: only those that hold one are wanted.
	Quotations []*committed.Quotation

	foundFields, foundQuotations []int
	notKept                      []findings.Place
}

// Open opens what was asked for of one receipt.
func (o *Opener) Open(result *receipts.Result) (opening committed.Opening, wanted bool, _ error) {
	content, err := o.Store.Content(result.Receipt.Signed)
	if err != nil {
		return opening, false, findings.From(err).At(result.Place)
	}
	var fields committed.Fields
	if content != nil {
		fields = content.Fields()
	} else if _, commits := committed.Root(result.Receipt.Signed); commits {
		o.notKept = append(o.notKept, result.Place)
	}
	var paths []string
	for i, quotation := range o.Quotations {
		within := quotation.Paths(fields)
		preimage, hashed := quotation.Preimage(result.Receipt.Signed)
		paths = append(paths, within...)
		if hashed {
			opening.Preimages = append(opening.Preimages, preimage)
		}
		if hashed || len(within) > 0 {
			o.foundQuotations = append(o.foundQuotations, i)
			wanted = true
		}
	}
	if len(o.Quotations) > 0 && !wanted {
		return opening, false, nil
	}
	for i, name := range o.Fields {
		if path := FullPath(name); fields.Value(path) != nil {
			paths = append(paths, path)
			o.foundFields = append(o.foundFields, i)
		}
	}
	if len(paths) > 0 {
		opening.Disclosure, err = content.Disclose(result.JSON, paths...)
	}
	return opening, true, err
}

// PartContext is the part in which a recorder says where a call was made, and which rule stopped it.
const PartContext = "tool_context"

// FullPath takes a name that starts with no part of a call for an argument's.
func FullPath(name string) string {
	switch part, _, _ := strings.Cut(name, "."); part {
	case committed.PartArgs, committed.PartInput, committed.PartResult, PartContext:
		return name
	}
	return committed.PartArgs + "." + name
}

// Unopened returns a finding for each field and quotation that no receipt had.
func (o *Opener) Unopened() (found []*findings.Finding) {
	var missing []string
	for i, quotation := range o.Quotations {
		if !slices.Contains(o.foundQuotations, i) {
			missing = append(missing, "the value given for "+quotation.Name())
		}
	}
	for i, name := range o.Fields {
		if !slices.Contains(o.foundFields, i) {
			missing = append(missing, fmt.Sprintf("the field %q", FullPath(name)))
		}
	}
	// Without its values, a receipt neither has nor lacks a field.
	if len(o.notKept) > 0 && (len(missing) > 0 || len(o.Quotations) == 0) {
		return append(found, findings.Newf(findings.Unproven, CodeNotKept,
			"the values of this receipt and %d more are not at hand", len(o.notKept)-1).
			At(o.notKept[0]).
			WithHint("name the signer's "+suffix+" file with --values, or choose other receipts with --where"))
	}
	for _, what := range missing {
		found = append(found,
			findings.Newf(findings.Fails, codeNothingToOpen, "none of these receipts commits to %s", what).
				WithHint("fields are named like tool_args.to or result, and an array is opened whole; "+
					"an unsalted hash is opened with --value"),
		)
	}
	return found
}
