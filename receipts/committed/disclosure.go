package committed

import (
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	"github.com/transparency-dev/merkle/proof"
	"github.com/transparency-dev/merkle/rfc6962"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
)

const disclosureType = "scopeblind.selective_disclosure.v0"

// An Opening shows values behind one receipt's hashes. Nothing in it has been verified.
type Opening struct {
	Disclosure *Disclosure `json:"disclosure,omitzero"`
	Preimages  []Preimage  `json:"preimages,omitempty"`
}

// IsZero reports whether the opening shows nothing.
func (o Opening) IsZero() bool { return o.Disclosure == nil && len(o.Preimages) == 0 }

// A Disclosure opens salted fields, in the form of draft-farley-acta.
type Disclosure struct {
	Type   string           `json:"type"`
	Parent receipts.Hash    `json:"parent_receipt_hash"`
	Root   receipts.Hash    `json:"committed_fields_root"`
	Fields []DisclosedField `json:"disclosures"`
}

// UnmarshalJSON skips the explanations that other writers add. No commitment covers them.
func (d *Disclosure) UnmarshalJSON(text []byte) error {
	type plain Disclosure
	return json.Unmarshal(text, (*plain)(d))
}

// A DisclosedField is one leaf with its path to the root.
type DisclosedField struct {
	Parent receipts.Hash  `json:"parent_receipt_hash,omitzero"`
	Name   string         `json:"name"`
	Value  jsontext.Value `json:"value"`
	Salt   string         `json:"salt"`
	Path   FieldPath      `json:"proof"`
}

// A FieldPath is an RFC 6962 inclusion proof.
type FieldPath struct {
	Index    uint64 `json:"index"`
	TreeSize uint64 `json:"treeSize"`
	// DraftTreeSize is TreeSize as the draft spells it.
	DraftTreeSize uint64          `json:"tree_size,omitzero"`
	Siblings      []receipts.Hash `json:"siblings"`
}

// Disclose opens the fields at or under the given paths, and shows no other's name. It returns nil
// if there are none.
func (c *Content) Disclose(receipt jsontext.Value, paths ...string) (*Disclosure, error) {
	parent, err := receipts.ContentHash(receipt)
	if err != nil {
		return nil, err
	}
	c.built.Do(c.build)
	salt := c.salter()
	open := func(field Field, leaf int) DisclosedField {
		return DisclosedField{parent, field.Name, field.Value, salt(field.Name), c.tree.path(leaf)}
	}
	var fields []DisclosedField
	for i, position := range c.order {
		field := c.fields[position]
		if slices.ContainsFunc(paths, func(path string) bool { return isUnder(field.Name, path) }) {
			fields = append(fields, open(field, 1+i))
		}
	}
	if len(fields) == 0 {
		return nil, nil
	}
	// A list of names is shown only if it hides nothing.
	if !c.listed || len(fields) == len(c.fields) {
		fields = slices.Insert(fields, 0, open(c.first, 0))
	}
	return &Disclosure{Type: disclosureType, Parent: parent, Root: c.Root(), Fields: fields}, nil
}

// Open returns all the values, once they are shown to be those of a receipt's signed fields.
// Its errors are of type *findings.Finding.
func (c *Content) Open(signed rawjson.Object) (*Opened, error) {
	opened := &Opened{Fields: c.fields}
	if root, _ := Root(signed); root != c.Root() || !distinctPaths(c.fields.names()) {
		return nil, findings.Failf(findings.CodeBadOpening,
			"the values are not one set of fields that the receipt commits to")
	}
	if finding := checkPartHashes(signed, opened, c.leaves); finding != nil {
		return nil, finding
	}
	return opened, nil
}

// Opened holds values that a receipt has been shown to commit to.
type Opened struct {
	Fields Fields `json:"fields,omitempty"`
	// Hidden has an element for each committed field that was not opened. Where the disclosure does not
	// give its name, that is the path of the nearest known object around it, if any, then "~#" and a number.
	Hidden    []string   `json:"hidden,omitempty"`
	Preimages []Preimage `json:"preimages,omitempty"`
	// Unlisted says that nothing shown fixes the fields' places, so a name may be there twice.
	Unlisted bool `json:"unlisted,omitzero"`

	// hashed lists the parts that are whole though unlisted, by the receipt's own hashes of them.
	hashed []string
}

// Whole returns the value at a path, or nil unless all of it was opened.
func (o *Opened) Whole(path string) jsontext.Value {
	if o.Unlisted && !slices.ContainsFunc(o.hashed, func(part string) bool { return isUnder(path, part) }) {
		return nil
	}
	if slices.ContainsFunc(o.Hidden, func(name string) bool { return isUnder(name, path) }) {
		return nil
	}
	return o.Fields.Value(path)
}

// Verify checks the opening against a receipt whose signature holds. Its errors are of type *findings.Finding.
func (o Opening) Verify(result *receipts.Result) (*Opened, error) {
	opened := &Opened{Preimages: o.Preimages}
	for _, preimage := range o.Preimages {
		if finding := preimage.verify(result.Receipt); finding != nil {
			return nil, finding
		}
	}
	if o.Disclosure != nil {
		if finding := o.Disclosure.verify(result, opened); finding != nil {
			return nil, finding
		}
	}
	return opened, nil
}

func (d *Disclosure) verify(result *receipts.Result, opened *Opened) *findings.Finding {
	signed := result.Receipt.Signed
	root, commits := Root(signed)
	parent, err := receipts.ContentHash(result.JSON)
	switch {
	case d.Type != disclosureType:
		return findings.Failf(findings.CodeUnsupportedShape,
			"the disclosure's type is %s, and rlog reads %q", findings.Clip(d.Type), disclosureType)
	case !commits:
		return findings.Failf(findings.CodeBadOpening,
			"the receipt has no signed %s, so it has no fields to open", rootField)
	case err != nil, d.Parent != parent, d.Root != root:
		return findings.Failf(findings.CodeBadOpening, "the disclosure is for another receipt")
	case len(d.Fields) == 0:
		return findings.Failf(findings.CodeBadOpening, "the disclosure opens no field")
	}
	fields := slices.SortedFunc(slices.Values(d.Fields),
		func(a, b DisclosedField) int { return strings.Compare(a.Name, b.Name) })
	var leaves []receipts.Hash
	for i, disclosed := range fields {
		field, leaf, finding := disclosed.verify(parent, root)
		if finding != nil {
			return finding
		}
		if i > 0 && fields[i-1].Name == field.Name {
			return findings.Failf(findings.CodeBadOpening, "field %s is opened twice", findings.Clip(field.Name))
		}
		opened.Fields = append(opened.Fields, field)
		leaves = append(leaves, leaf)
	}
	switch {
	case listsNames(signed) || fields[0].Name == namesField:
		return opened.checkListed(signed, fields, leaves)
	case fields[0].Name == placesField:
		return opened.checkPlaced(signed, fields, leaves)
	case format.IsToolCall(signed):
		return opened.checkUnlisted(signed, fields, leaves)
	}
	opened.Unlisted = true
	return nil
}

func misplaced(field DisclosedField) *findings.Finding {
	return findings.Failf(findings.CodeBadOpening,
		"field %s is not in the place that the receipt gives it", findings.Clip(field.Name))
}

// checkListed holds the fields to a list of names, in the receipt or in the first leaf.
func (o *Opened) checkListed(signed rawjson.Object, fields []DisclosedField, leaves []receipts.Hash) *findings.Finding {
	names, finding := committedNames(signed, fields[0])
	if finding != nil {
		return finding
	}
	for _, field := range fields {
		if field.Path.size() != uint64(len(names)) || names[field.Path.Index] != field.Name {
			return misplaced(field)
		}
	}
	o.Hidden = slices.DeleteFunc(names, func(name string) bool {
		_, isOpen := o.Fields.find(name)
		return isOpen
	})
	if listsNames(signed) {
		return nil
	}
	o.Fields = o.Fields[1:]
	return checkPartHashes(signed, o, leaves[1:])
}

// checkPlaced holds the fields to the places that the first leaf gives their names.
func (o *Opened) checkPlaced(signed rawjson.Object, fields []DisclosedField, leaves []receipts.Hash) *findings.Finding {
	first := fields[0]
	size := uint64(1)
	call := parsePlace(o.Fields[0].Value, &size)
	if call == nil || first.Path.Index != 0 || first.Path.size() != size {
		return findings.Failf(findings.CodeBadOpening,
			"the receipt's %s does not fix the places of its fields", placesField)
	}
	o.Fields = o.Fields[1:]
	if !distinctPaths(o.Fields.names()) {
		return findings.Failf(findings.CodeBadOpening, "the opened fields do not have distinct names")
	}
	for _, field := range fields[1:] {
		// An index means one leaf only in a tree of one size.
		if field.Path.size() != size || field.Path.Index != call.open(first.Salt, pathOf(field.Name)) {
			return misplaced(field)
		}
	}
	o.Hidden = call.appendHidden(nil, "")
	return checkPartHashes(signed, o, leaves[1:])
}

// maxCallFields is the most fields that a call's three parts can have.
const maxCallFields = 3 * maxPartFields

// checkUnlisted takes fields that come without the first leaf, as those of older receipts do, since
// that leaf would give away the hidden names. Only a part that is opened whole is then known to have no
// second value.
func (o *Opened) checkUnlisted(
	signed rawjson.Object, fields []DisclosedField, leaves []receipts.Hash,
) *findings.Finding {
	size := fields[0].Path.size()
	if size > 1+maxCallFields || size <= 1+uint64(len(fields)) {
		return findings.Failf(findings.CodeBadOpening,
			"the disclosure lacks the first leaf, which fixes the places of the others")
	}
	if !distinctPaths(o.Fields.names()) {
		return findings.Failf(findings.CodeBadOpening, "the opened fields do not have distinct names")
	}
	isOpen := make([]bool, size)
	for _, field := range fields {
		if field.Path.size() != size || field.Path.Index == 0 {
			return misplaced(field)
		}
		isOpen[field.Path.Index] = true
	}
	for leaf := uint64(1); leaf < size; leaf++ {
		if !isOpen[leaf] {
			o.Hidden = append(o.Hidden, hiddenName("", leaf))
		}
	}
	o.Unlisted = true
	for _, part := range format.HashedParts {
		if hash, found := partHash(part, o.Fields, leaves); found && signed.Is(part+"_hash", hash.Prefixed()) {
			o.hashed = append(o.hashed, part)
		}
	}
	return nil
}

func (p FieldPath) size() uint64 { return max(p.TreeSize, p.DraftTreeSize) }

func (d DisclosedField) verify(parent, root receipts.Hash) (field Field, leaf receipts.Hash, _ *findings.Finding) {
	value, finding := rawjson.AppendCanonical(nil, d.Value)
	if finding != nil {
		return field, leaf, findings.Failf(findings.CodeBadOpening,
			"field %s has no usable value: %s", findings.Clip(d.Name), finding.Message)
	}
	field = Field{d.Name, value}
	leaf = hashLeaf(field, d.Salt)
	siblings := make([][]byte, len(d.Path.Siblings))
	for i := range siblings {
		siblings[i] = d.Path.Siblings[i][:]
	}
	if (d.Parent != receipts.Hash{} && d.Parent != parent) ||
		proof.VerifyInclusion(rfc6962.DefaultHasher, d.Path.Index, d.Path.size(), leaf[:], siblings, root[:]) != nil {
		return field, leaf, findings.Failf(findings.CodeBadOpening,
			"field %s is not what the receipt commits to: its value, salt or proof was changed", findings.Clip(d.Name))
	}
	return field, leaf, nil
}

func listsNames(signed rawjson.Object) bool { return committing(signed).Get(namesField) != nil }

// committedNames returns the name of each leaf in order, from the receipt or else from the first leaf.
func committedNames(signed rawjson.Object, first DisclosedField) (names []string, _ *findings.Finding) {
	var usable bool
	if listsNames(signed) {
		usable = json.Unmarshal(committing(signed).Get(namesField), &names) == nil
		slices.Sort(names)
		usable = usable && len(slices.Compact(slices.Clone(names))) == len(names)
	} else {
		usable = json.Unmarshal(first.Value, &names) == nil
		names = append([]string{namesField}, names...)
		usable = usable && slices.IsSorted(names) && distinctPaths(names)
	}
	if !usable || len(names) == 0 {
		return nil, findings.Failf(findings.CodeBadOpening,
			"the receipt's %s is not a list of distinct names", namesField)
	}
	return names, nil
}

// checkPartHashes holds each part that was opened whole to the receipt's own hash of it.
func checkPartHashes(signed rawjson.Object, opened *Opened, leaves []receipts.Hash) *findings.Finding {
	if len(opened.Fields) == 0 {
		return findings.Failf(findings.CodeBadOpening, "the disclosure opens no field")
	}
	for _, part := range format.HashedParts {
		hash, _ := partHash(part, opened.Fields, leaves)
		if opened.Whole(part) != nil && !signed.Is(part+"_hash", hash.Prefixed()) {
			return findings.Failf(findings.CodeBadOpening,
				"the receipt's %s_hash is not that of its committed fields", part)
		}
	}
	return nil
}
