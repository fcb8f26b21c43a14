package committed

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"math/bits"
	"slices"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts/internal/codec"
	"rlog/receipts/rawjson"
)

// placesField names the first leaf of a call's tree. It gives every possible name at most one
// place among the leaves, so that a signer cannot show two values for one field, and holds no name.
//
// Its value has the shape of the call: 0 for a field, and for an object an array of its children, in
// the order of their tags, with a bound between each two. A path belongs to the child after the
// last bound that is not above its tag. The fields are the other leaves, from left to right.
const placesField = "committed_field_places"

// placeTag is the start of a hash of the first leaf's salt and a path.
func placeTag(salt, path string) uint64 {
	var buffer [128]byte
	sum := sha256.Sum256(append(append(buffer[:0], salt...), path...))
	return binary.BigEndian.Uint64(sum[:])
}

// A placer writes the first leaf's value.
type placer struct {
	secret Secret
	salt   string
	fields Fields

	text []byte
	// order holds the position in fields of each leaf after the first.
	order []int
}

// A placedChild is the field at from or, if it is an object, all those from there up to end.
type placedChild struct {
	tag       uint64
	from, end int
	// prefix is the length of an object's path with its dot, and 0 for a field.
	prefix int
}

func (p *placer) writeObject(object placedChild) {
	var buffer [16]placedChild
	children := buffer[:0]
	for i := object.from; i < object.end; i = children[len(children)-1].end {
		children = append(children, p.childAt(i, object))
	}
	slices.SortFunc(children, func(a, b placedChild) int { return cmp.Compare(a.tag, b.tag) })
	p.text = append(p.text, '[')
	for i, child := range children {
		if i > 0 {
			p.writeBound(children[i-1].tag, child.tag)
		}
		if child.prefix > 0 {
			p.writeObject(child)
			continue
		}
		p.text = append(p.text, '0')
		p.order = append(p.order, child.from)
	}
	p.text = append(p.text, ']')
}

// childAt returns the child of an object that starts with field i.
func (p *placer) childAt(i int, object placedChild) placedChild {
	name := p.fields[i].Name
	child := placedChild{from: i, end: i + 1}
	dot := strings.IndexByte(name[object.prefix:], '.')
	if dot < 0 {
		child.tag = placeTag(p.salt, pathOf(name))
		return child
	}
	child.prefix = object.prefix + dot + 1
	child.tag = placeTag(p.salt, name[:child.prefix-1])
	for child.end < object.end && strings.HasPrefix(p.fields[child.end].Name, name[:child.prefix]) {
		child.end++
	}
	return child
}

// writeBound picks a number above one tag and up to the next. The secret chooses it: one that followed
// from the tags alone would confirm a guess at a hidden name.
func (p *placer) writeBound(below, above uint64) {
	var buffer [len(p.secret) + 16]byte
	seed := append(buffer[:0], p.secret[:]...)
	seed = binary.BigEndian.AppendUint64(seed, below)
	seed = binary.BigEndian.AppendUint64(seed, above)
	random := sha256.Sum256(seed)
	back, _ := bits.Mul64(binary.BigEndian.Uint64(random[:]), above-below)
	p.text = append(p.text, `,"`...)
	p.text = hex.AppendEncode(p.text, binary.BigEndian.AppendUint64(buffer[:0], above-back))
	p.text = append(p.text, `",`...)
}

// A place is a field or an object, as a verifier reads it from the first leaf.
type place struct {
	// leaf is a field's index in the tree.
	leaf     uint64
	children []*place
	bounds   []uint64
	// path is known only for what is opened, and for the objects around that.
	path string
}

// parsePlace numbers the fields from *next on. It returns nil if the value is not well-formed.
func parsePlace(value jsontext.Value, next *uint64) *place {
	if string(value) == "0" {
		field := &place{leaf: *next}
		*next++
		return field
	}
	var elements []jsontext.Value
	if json.Unmarshal(value, &elements) != nil || len(elements)%2 == 0 {
		return nil
	}
	object := &place{}
	for i, element := range elements {
		if i%2 == 0 {
			object.children = append(object.children, parsePlace(element, next))
			continue
		}
		var bound [8]byte
		if text, _ := rawjson.Unquote(element); !codec.DecodeHex(bound[:], []byte(text)) {
			return nil
		}
		object.bounds = append(object.bounds, binary.BigEndian.Uint64(bound[:]))
	}
	if slices.Contains(object.children, nil) || !slices.IsSorted(object.bounds) {
		return nil
	}
	return object
}

// open returns the index of the one leaf that may have a path, or 0 if none may, and notes the path.
func (p *place) open(salt, path string) uint64 {
	end := -1
	for segment := range strings.SplitSeq(path, ".") {
		if len(p.children) == 0 {
			return 0
		}
		end += 1 + len(segment)
		i, onBound := slices.BinarySearch(p.bounds, placeTag(salt, path[:end]))
		if onBound {
			i++
		}
		p = p.children[i]
		// Every name leads somewhere, so a signer could pass one object off under two.
		if p.path != "" && p.path != path[:end] {
			return 0
		}
		p.path = path[:end]
	}
	return p.leaf
}

// appendHidden appends a stand-in for the name of each field that was not opened.
func (p *place) appendHidden(hidden []string, within string) []string {
	if len(p.children) == 0 && p.path == "" {
		return append(hidden, hiddenName(within, p.leaf))
	}
	for _, child := range p.children {
		hidden = child.appendHidden(hidden, cmp.Or(p.path, within))
	}
	return hidden
}

// hiddenName stands for the unknown name of a leaf that lies within a known object, if any.
func hiddenName(within string, leaf uint64) string {
	name := "~#" + strconv.FormatUint(leaf, 10)
	if within == "" {
		return name
	}
	return within + "." + name
}
