package receipts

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
)

// placesMember names the first leaf of a call's tree. It gives every possible name at most one
// place among the leaves, so that a signer cannot show two values for one field, and holds no name.
//
// Its value has the shape of the call: 0 for a field, and for an object an array of its members, in
// the order of their tags, with a bound between each two. A path belongs to the member after the
// last bound that is not above its tag. The fields are the other leaves, from left to right.
const placesMember = "committed_field_places"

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

// A placedMember is the field at from or, if it is an object, all those from there up to end.
type placedMember struct {
	tag       uint64
	from, end int
	// prefix is the length of an object's path with its dot, and 0 for a field.
	prefix int
}

func (p *placer) writeObject(object placedMember) {
	var buffer [16]placedMember
	members := buffer[:0]
	for i := object.from; i < object.end; i = members[len(members)-1].end {
		members = append(members, p.memberAt(i, object))
	}
	slices.SortFunc(members, func(a, b placedMember) int { return cmp.Compare(a.tag, b.tag) })
	p.text = append(p.text, '[')
	for i, member := range members {
		if i > 0 {
			p.writeBound(members[i-1].tag, member.tag)
		}
		if member.prefix > 0 {
			p.writeObject(member)
			continue
		}
		p.text = append(p.text, '0')
		p.order = append(p.order, member.from)
	}
	p.text = append(p.text, ']')
}

// memberAt returns the member of an object that starts with field i.
func (p *placer) memberAt(i int, object placedMember) placedMember {
	name := p.fields[i].Name
	member := placedMember{from: i, end: i + 1}
	dot := strings.IndexByte(name[object.prefix:], '.')
	if dot < 0 {
		member.tag = placeTag(p.salt, pathOf(name))
		return member
	}
	member.prefix = object.prefix + dot + 1
	member.tag = placeTag(p.salt, name[:member.prefix-1])
	for member.end < object.end && strings.HasPrefix(p.fields[member.end].Name, name[:member.prefix]) {
		member.end++
	}
	return member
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
	leaf    uint64
	members []*place
	bounds  []uint64
	// path is known only for what is opened, and for the objects around that.
	path string
}

// parsePlace numbers the fields from *next on. It returns nil if the value is not well-formed.
func parsePlace(value Value, next *uint64) *place {
	if string(value) == "0" {
		field := &place{leaf: *next}
		*next++
		return field
	}
	var elements []Value
	if json.Unmarshal(value, &elements) != nil || len(elements)%2 == 0 {
		return nil
	}
	object := &place{}
	for i, element := range elements {
		if i%2 == 0 {
			object.members = append(object.members, parsePlace(element, next))
			continue
		}
		var bound [8]byte
		if text, _ := Unquote(element); !decodeLowerHex(bound[:], []byte(text)) {
			return nil
		}
		object.bounds = append(object.bounds, binary.BigEndian.Uint64(bound[:]))
	}
	if slices.Contains(object.members, nil) || !slices.IsSorted(object.bounds) {
		return nil
	}
	return object
}

// open returns the index of the one leaf that may have a path, or 0 if none may, and notes the path.
func (p *place) open(salt, path string) uint64 {
	end := -1
	for segment := range strings.SplitSeq(path, ".") {
		if len(p.members) == 0 {
			return 0
		}
		end += 1 + len(segment)
		i, onBound := slices.BinarySearch(p.bounds, placeTag(salt, path[:end]))
		if onBound {
			i++
		}
		p = p.members[i]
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
	if len(p.members) == 0 && p.path == "" {
		return append(hidden, hiddenName(within, p.leaf))
	}
	for _, member := range p.members {
		hidden = member.appendHidden(hidden, cmp.Or(p.path, within))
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
