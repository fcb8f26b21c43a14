package findings

import (
	"cmp"
	"slices"
	"strings"
)

// Absorb makes other, and all that follows from it, consequences of f. It refuses one with a worse
// verdict, so that folding never hides a verdict.
func (f *Finding) Absorb(other *Finding) bool {
	if f.Verdict.And(other.Verdict) != f.Verdict {
		return false
	}
	consequence := *other
	consequence.Consequences = nil
	f.Consequences = append(f.Consequences, &consequence)
	f.Consequences = append(f.Consequences, other.Consequences...)
	return true
}

// ConsequenceList names each consequence by its code and place.
func (f *Finding) ConsequenceList() string {
	parts := make([]string, len(f.Consequences))
	for i, consequence := range f.Consequences {
		parts[i] = string(consequence.Code) + " at " + consequence.String()
	}
	return strings.Join(parts, ", ")
}

// spoilsLink lists the findings about an item that its successor then cannot link to.
var spoilsLink = []Code{
	CodeSyntax, CodeAmbiguous, CodeUnsupportedShape, CodeMalformed, CodeBadSignature, CodeMalformedSignature,
	CodeUnsigned, CodeWrongHash,
}

// A Holder is a Finding, or a type that embeds one and says more.
type Holder interface{ Base() *Finding }

// Base implements Holder.
func (f *Finding) Base() *Finding { return f }

// Fold gives each cause one finding. A gap in the numbers follows from a broken link in the same place,
// and that from a spoilt receipt just before it.
func Fold[F Holder](found []F) []F {
	causes := map[Code]map[Place]*Finding{CodeSequenceGap: {}, CodeBrokenLink: {}}
	for _, element := range found {
		f := element.Base()
		if slices.Contains(spoilsLink, f.Code) {
			causes[CodeBrokenLink][f.next()] = f
		}
	}
	absorb := func(code Code) func(F) bool {
		return func(element F) bool {
			f := element.Base()
			cause := causes[code][f.Place]
			return f.Code == code && cause != nil && cause.Absorb(f)
		}
	}
	found = slices.DeleteFunc(found, absorb(CodeBrokenLink))
	for _, element := range found {
		root := element.Base()
		for _, f := range append([]*Finding{root}, root.Consequences...) {
			if f.Code == CodeBrokenLink {
				causes[CodeSequenceGap][f.Place] = root
			}
		}
	}
	return slices.DeleteFunc(found, absorb(CodeSequenceGap))
}

// A Kind is all the findings with one member, code and verdict.
type Kind[F Holder] struct {
	Member  string
	Code    Code
	Verdict Verdict
	Found   []F
}

// ByKind groups findings by member, in order of name, and then by code and verdict, in order of appearance.
func ByKind[F Holder](found []F) []Kind[F] {
	type key struct {
		member  string
		code    Code
		verdict Verdict
	}
	var kinds []Kind[F]
	positions := map[key]int{}
	for _, element := range found {
		f := element.Base()
		i, known := positions[key{f.Member, f.Code, f.Verdict}]
		if !known {
			i = len(kinds)
			positions[key{f.Member, f.Code, f.Verdict}] = i
			kinds = append(kinds, Kind[F]{Member: f.Member, Code: f.Code, Verdict: f.Verdict})
		}
		kinds[i].Found = append(kinds[i].Found, element)
	}
	slices.SortStableFunc(kinds, func(a, b Kind[F]) int { return cmp.Compare(a.Member, b.Member) })
	return kinds
}
