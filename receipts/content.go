package receipts

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"slices"
)

// The parts of a call that a receipt commits to.
const (
	PartArgs   = "tool_args"
	PartResult = "result"
	// PartInput is whatever else the caller hands the tool, such as answers to its questions.
	PartInput = "tool_input"
)

const (
	rootMember  = "committed_fields_root"
	namesMember = "committed_field_names"
)

// A Secret gives each field of one call its salt.
type Secret [32]byte

// MarshalText implements encoding.TextMarshaler.
func (s Secret) MarshalText() ([]byte, error) { return base64url.AppendEncode(nil, s[:]), nil }

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Secret) UnmarshalText(text []byte) error {
	if !decodeBase64URL(s[:], text) {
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
	// listed says that the first leaf is a list of names, as in older receipts, and not placesMember.
	listed bool
	fields Fields
	leaves []Hash // one for each field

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
func (c *Content) With(part string, value Value) *Content {
	return c.withFields(splitFields(part, value))
}

func (c *Content) withFields(more Fields) *Content {
	next := &Content{secret: c.secret, listed: c.listed, fields: slices.Concat(c.fields, more)}
	next.fields.sort()
	salt := c.salter()
	next.leaves = make([]Hash, len(next.fields))
	for i, field := range next.fields {
		if old, known := c.fields.find(field.Name); known {
			next.leaves[i] = c.leaves[old]
		} else {
			next.leaves[i] = hashLeaf(field, salt(field.Name))
		}
	}
	var firstSalt string
	if c.listed {
		firstSalt = salt(namesMember)
		next.listNames()
	} else {
		firstSalt = salt(placesMember)
		next.placeFields(firstSalt)
	}
	leaves := append(make([]Hash, 0, 1+len(next.fields)), hashLeaf(next.first, firstSalt))
	for _, i := range next.order {
		leaves = append(leaves, next.leaves[i])
	}
	next.tree = newFieldTree(leaves)
	return next
}

func (c *Content) placeFields(salt string) {
	count := len(c.fields)
	p := placer{secret: c.secret, salt: salt, fields: c.fields}
	p.text = make([]byte, 0, 24*count)
	p.order = make([]int, 0, count)
	p.writeObject(placedMember{end: count})
	c.first = Field{placesMember, p.text}
	c.order = p.order
}

func (c *Content) salter() func(name string) string {
	mac, buffer := hmac.New(sha256.New, c.secret[:]), make([]byte, 0, 64)
	return func(name string) string {
		mac.Reset()
		mac.Write(append(buffer, name...))
		return base64url.EncodeToString(mac.Sum(buffer))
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
	c.first = Field{namesMember, append(list, ']')}
}

// Secret returns what the salts come from. Whoever has it can test guesses at every value.
func (c *Content) Secret() Secret { return c.secret }

// Fields returns the values.
func (c *Content) Fields() Fields { return c.fields }

// Root returns the commitment to all the values.
func (c *Content) Root() Hash { return c.tree.root() }

// partHash returns the root of a tree of one part's leaves alone.
func partHash(part string, fields Fields, leaves []Hash) (_ Hash, found bool) {
	own := make([]Hash, 0, len(leaves))
	for i, field := range fields {
		if isUnder(field.Name, part) {
			own = append(own, leaves[i])
		}
	}
	if len(own) == 0 {
		return Hash{}, false
	}
	return newFieldTree(own).root(), true
}

// Commit returns call with the content's root, and with the hashes of the parts that it has.
func (c *Content) Commit(call Object) Object {
	hashes := append(make(Object, 0, 3), NewMember(rootMember, Quote(c.Root().String())))
	for _, part := range hashedParts {
		if hash, found := partHash(part, c.fields, c.leaves); found {
			hashes = append(hashes, NewMember(part+"_hash", Quote(hash.Prefixed())))
		}
	}
	return call.WithAll(hashes...)
}

// hashedParts have a member of their own in a receipt.
var hashedParts = []string{PartArgs, PartResult}

// CommittedRoot returns the root of the fields that a receipt's signed members commit to.
func CommittedRoot(signed Object) (root Hash, found bool) {
	text, _ := committing(signed).text(rootMember)
	if root, found = parsePrefixedHash(text); found {
		return root, true
	}
	return root, decodeLowerHex(root[:], text)
}

// committing returns the object that would hold a commitment to fields.
func committing(signed Object) Object {
	if !signed.has(rootMember) && signed.has("payload") {
		if payload, finding := parseObject(signed.Get("payload")); finding == nil {
			return payload
		}
	}
	return signed
}
