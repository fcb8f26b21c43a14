// Package committed deals with the values that a receipt commits to and does not show. [Sign] hides a
// call's values behind salted hashes, a [Disclosure] shows some of them, and [Opening.Verify] checks
// what is shown against the receipt.
package committed

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
	"sync"

	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/internal/codec"
	"rlog/receipts/internal/format"
	"rlog/receipts/rawjson"
)

// The parts of a call that a receipt commits to.
const (
	PartArgs   = "tool_args"
	PartResult = "result"
	// PartInput is whatever else the caller hands the tool, such as answers to its questions.
	PartInput = "tool_input"
)

const (
	rootField  = "committed_fields_root"
	namesField = "committed_field_names"
)

// A Secret gives each field of one call its salt.
type Secret [32]byte

// MarshalText implements encoding.TextMarshaler.
func (s Secret) MarshalText() ([]byte, error) { return codec.Base64URL.AppendEncode(nil, s[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Secret) UnmarshalText(text []byte) error {
	if !codec.DecodeBase64URL(s[:], text) {
		return errors.New("a call's secret is 43 characters of base64url")
	}
	return nil
}

// Content is a call's values, as salted leaves of an RFC 6962 tree. It never changes once made.
//
// The tree's first leaf fixes the places of the others, which stops a signer from committing to two
// values under one name.
type Content struct {
	secret Secret
	// listed says that the first leaf is a list of names, as in older receipts, and not placesField.
	listed bool
	fields Fields
	leaves []receipts.Hash // one for each field
	// firstSalt is that of the first leaf.
	firstSalt string

	// The rest is made at its first use, since content is often put together part by part.
	built sync.Once
	first Field
	// order holds the position in fields of each leaf after the first.
	order []int
	tree  fieldTree
}

// NewContent returns content with no values and a fresh secret.
func NewContent() *Content {
	c := new(Content)
	rand.Read(c.secret[:])
	return c
}

// RestoreContent rebuilds content from what Secret and Fields returned. Compare its Root with
// the receipt's before believing it.
func RestoreContent(secret Secret, fields Fields) *Content {
	return (&Content{secret: secret}).withFields(fields)
}

// RestoreListedContent is RestoreContent for content whose ListsNames is true.
func RestoreListedContent(secret Secret, fields Fields) *Content {
	return (&Content{secret: secret, listed: true}).withFields(fields)
}

// ListsNames reports whether the content is of the older kind, whose first leaf lists the fields' names.
func (c *Content) ListsNames() bool { return c.listed }

// With returns the content with one more part, whose value must be well-formed JSON.
// A value that has no canonical form is committed to byte for byte.
func (c *Content) With(part string, value jsontext.Value) *Content {
	return c.withFields(splitFields(part, value))
}

func (c *Content) withFields(more Fields) *Content {
	next := &Content{secret: c.secret, listed: c.listed, fields: slices.Concat(c.fields, more)}
	next.fields.sort()
	salt := c.salter()
	next.leaves = make([]receipts.Hash, len(next.fields))
	for i, field := range next.fields {
		if old, known := c.fields.find(field.Name); known {
			next.leaves[i] = c.leaves[old]
		} else {
			next.leaves[i] = hashLeaf(field, salt(field.Name))
		}
	}
	next.firstSalt = salt(placesField)
	if c.listed {
		next.firstSalt = salt(namesField)
	}
	return next
}

func (c *Content) build() {
	if c.listed {
		c.listNames()
	} else {
		c.placeFields(c.firstSalt)
	}
	leaves := append(make([]receipts.Hash, 0, 1+len(c.fields)), hashLeaf(c.first, c.firstSalt))
	for _, i := range c.order {
		leaves = append(leaves, c.leaves[i])
	}
	c.tree = newFieldTree(leaves)
}

func (c *Content) placeFields(salt string) {
	count := len(c.fields)
	p := placer{secret: c.secret, salt: salt, fields: c.fields}
	p.text = make([]byte, 0, 24*count)
	p.order = make([]int, 0, count)
	p.writeObject(placedChild{end: count})
	c.first = Field{placesField, p.text}
	c.order = p.order
}

func (c *Content) salter() func(name string) string {
	mac := hmac.New(sha256.New, c.secret[:])
	buffer := make([]byte, 0, 64)
	return func(name string) string {
		mac.Reset()
		mac.Write(append(buffer, name...))
		return codec.Base64URL.EncodeToString(mac.Sum(buffer))
	}
}

func (c *Content) listNames() {
	list := append(make([]byte, 0, 32*len(c.fields)), '[')
	for i, field := range c.fields {
		if i > 0 {
			list = append(list, ',')
		}
		list = appendQuoted(list, field.Name)
		c.order = append(c.order, i)
	}
	c.first = Field{namesField, append(list, ']')}
}

// Secret returns what the salts come from. Whoever has it can test guesses at every value.
func (c *Content) Secret() Secret { return c.secret }

// Fields returns the values.
func (c *Content) Fields() Fields { return c.fields }

// Root returns the commitment to all the values.
func (c *Content) Root() receipts.Hash {
	c.built.Do(c.build)
	return c.tree.root()
}

// partHash returns the root of a tree of one part's leaves alone.
func partHash(part string, fields Fields, leaves []receipts.Hash) (_ receipts.Hash, found bool) {
	own := make([]receipts.Hash, 0, len(leaves))
	for i, field := range fields {
		if isUnder(field.Name, part) {
			own = append(own, leaves[i])
		}
	}
	if len(own) == 0 {
		return receipts.Hash{}, false
	}
	return newFieldTree(own).root(), true
}

// Commit returns call with the content's root, and with the hashes of the parts that it has.
func (c *Content) Commit(call rawjson.Object) rawjson.Object {
	hashes := append(make(rawjson.Object, 0, 3), rawjson.NewField(rootField, rawjson.Quote(c.Root().String())))
	for _, part := range format.HashedParts {
		if hash, found := partHash(part, c.fields, c.leaves); found {
			hashes = append(hashes, rawjson.NewField(part+"_hash", rawjson.Quote(hash.Prefixed())))
		}
	}
	return call.WithAll(hashes...)
}

// Root returns the root of the fields that a receipt's signed fields commit to.
func Root(signed rawjson.Object) (root receipts.Hash, found bool) {
	text, _ := committing(signed).Bytes(rootField)
	if root, found = codec.ParsePrefixedHash(text); found {
		return root, true
	}
	return root, codec.DecodeHex(root[:], text)
}

// committing returns the object that would hold a commitment to fields.
func committing(signed rawjson.Object) rawjson.Object {
	if !signed.Has(rootField) && signed.Has("payload") {
		if payload, err := receipts.ParseObject(signed.Get("payload")); err == nil {
			return payload
		}
	}
	return signed
}
