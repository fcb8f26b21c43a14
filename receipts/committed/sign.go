package committed

import (
	"errors"
	"iter"

	"rlog/receipts"
	"rlog/receipts/findings"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
)

// Sign is Signer.Sign with salted commitments in place of plain hashes, which give a short value
// away to anyone who can guess it. Only the content that it returns can open them. That is nil
// if the call had only hashes.
func Sign(s *receipts.Signer, call rawjson.Object) ([]byte, *Content, error) {
	call, content, finding := salt(call)
	if finding != nil {
		return nil, nil, finding
	}
	receipt, err := s.Sign(call)
	return receipt, content, err
}

// salt replaces a call's values with commitments to them.
func salt(call rawjson.Object) (rawjson.Object, *Content, *findings.Finding) {
	if finding := format.CheckCall(call); finding != nil {
		return nil, nil, finding
	}
	var fields Fields
	for _, part := range format.HashedParts {
		if value := call.Get(part); value != nil {
			fields = append(fields, splitFields(part, value)...)
			call = call.Without(part)
		}
	}
	var content *Content
	if len(fields) > 0 {
		for _, name := range []string{rootField, namesField} {
			if call.Get(name) != nil {
				return nil, nil, format.AddedBySigning(name)
			}
		}
		content = NewContent().withFields(fields)
		call = content.Commit(call)
	}
	return call, content, nil
}

// A Signed is a call's receipt, or what is wrong with the call.
type Signed struct {
	// Place is where the call stands in its input.
	Place   findings.Place
	Receipt []byte
	// Call has the fields that the receipt was made of.
	Call rawjson.Object
	// Content opens a salted receipt.
	Content *Content
	Finding *findings.Finding
}

// SignOptions vary how SignAll signs.
type SignOptions struct {
	// Salted signs as Sign does, and not as the Signer.
	Salted bool
	// Prepare, if set, may change or refuse each call first. It runs on several goroutines.
	Prepare func(call rawjson.Object) (rawjson.Object, *findings.Finding)
}

func (o SignOptions) parse(text []byte) (rawjson.Object, *findings.Finding) {
	call, finding := rawjson.Parse(text)
	if finding != nil || o.Prepare == nil {
		return call, finding
	}
	return o.Prepare(call)
}

// ready does all to a call that needs no place in the chain.
func (o SignOptions) ready(item receipts.Item) Signed {
	p := Signed{Place: item.Place, Finding: item.Finding}
	if p.Finding != nil {
		return p
	}
	p.Call, p.Finding = o.parse(item.JSON)
	if p.Finding == nil && o.Salted {
		p.Call, p.Content, p.Finding = salt(p.Call)
	}
	if p.Finding != nil {
		p.Finding = p.Finding.At(p.Place)
	}
	return p
}

// SignAll signs each call that items holds.
// Each signature needs the one before, but calls are read and salted ahead, on all cores.
// If the key fails, its error comes last: that is no fault of the call, which must not be passed over.
func SignAll(s *receipts.Signer, items iter.Seq[receipts.Item], options SignOptions) iter.Seq2[Signed, error] {
	return func(yield func(Signed, error) bool) {
		for p := range receipts.MapItems(items, options.ready) {
			var err error
			if p.Finding == nil {
				p.Receipt, err = s.Sign(p.Call)
			}
			if finding, ofCall := errors.AsType[*findings.Finding](err); ofCall {
				*p = Signed{Place: p.Place, Finding: finding.At(p.Place)}
				err = nil
			}
			if !yield(*p, err) || err != nil {
				return
			}
		}
	}
}
