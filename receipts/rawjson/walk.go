package rawjson

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

// These functions take JSON apart several times faster than decoding it, and validate nothing.
// They bear any bytes, but their answers are right only for text that the library accepts.

// stringEnd returns the offset after the string that starts at i.
func stringEnd(text []byte, i int) int {
	end, _ := scanString(text, i)
	return end
}

// scanString is stringEnd, and also reports whether the string has escapes.
func scanString(text []byte, i int) (end int, escaped bool) {
	const ones, highBits = 0x0101010101010101, 0x8080808080808080
	for i++; i < len(text); {
		// Strings are mostly short, so this looks at eight bytes at a time and calls nothing.
		if len(text)-i >= 8 {
			word := binary.LittleEndian.Uint64(text[i:])
			quotes := word ^ ('"' * ones)
			backslashes := word ^ ('\\' * ones)
			found := ((quotes-ones)&^quotes | (backslashes-ones)&^backslashes) & highBits
			if found == 0 {
				i += 8
				continue
			}
			i += bits.TrailingZeros64(found) / 8
		}
		switch text[i] {
		case '"':
			return i + 1, escaped
		case '\\':
			i++
			escaped = true
		}
		i++
	}
	return len(text), escaped
}

// valueEnd returns the offset after the value that starts at i.
func valueEnd(text []byte, i int) int {
	switch text[i] {
	case '"':
		return stringEnd(text, i)
	case '{', '[':
		return nestedEnd(text, i)
	}
	for i++; i < len(text) && text[i] > ' ' && text[i] != ',' && text[i] != '}' && text[i] != ']'; {
		i++
	}
	return i
}

func nestedEnd(text []byte, i int) int {
	for depth := 0; i < len(text); i++ {
		switch text[i] {
		case '"':
			i = stringEnd(text, i) - 1
		case '{', '[':
			depth++
		case '}', ']':
			depth--
			if depth == 0 {
				return i + 1
			}
		}
	}
	return len(text)
}

// nextToken returns the offset of the next name, value or closing bracket from i on.
func nextToken(text []byte, i int) int {
	for i < len(text) && (text[i] <= ' ' || text[i] == ',' || text[i] == ':') {
		i++
	}
	return i
}

// Walk appends an object's fields in the order written; any other value has none. It also returns the
// offset after the object, or 0 if it has no end. It validates nothing.
func Walk(dst Object, text []byte) (_ Object, end int) {
	if len(text) == 0 || text[0] != '{' {
		return dst, 0
	}
	i := nextToken(text, 1)
	for i < len(text) && text[i] == '"' {
		nameEnd, escaped := scanString(text, i)
		start := nextToken(text, nameEnd)
		if start == len(text) {
			return dst, 0
		}
		name := text[i+1 : nameEnd-1]
		end := valueEnd(text, start)
		if escaped {
			name = unquote(text[i:nameEnd])
		}
		dst = append(dst, Field{name, text[start:end:end]})
		i = nextToken(text, end)
	}
	if i == len(text) || text[i] != '}' {
		return dst, 0
	}
	return dst, i + 1
}

// A Buffer holds the fields of most objects, so that looking into one allocates nothing.
type Buffer [24]Field

// Of returns an object's fields in the order written. They last until the buffer is used again.
func (b *Buffer) Of(object jsontext.Value) Object {
	fields, _ := Walk(b[:0], object)
	return fields
}

// Sorted returns a valid object's fields, sorted, in memory of their own.
func Sorted(object jsontext.Value) Object {
	fields := slices.Clone(new(Buffer).Of(object))
	fields.SortBy(CompareNames)
	return fields
}

// SortBy sorts fields by name. They are large, so for the usual few it sorts their positions.
func (o Object) SortBy(compare func(a, b []byte) int) {
	var positions [len(Buffer{})]uint8
	if len(o) > len(positions) {
		slices.SortFunc(o, func(a, b Field) int { return compare(a.Name, b.Name) })
		return
	}
	moved := false
	for i := range o {
		j := i
		for ; j > 0 && compare(o[positions[j-1]].Name, o[i].Name) > 0; j-- {
			positions[j] = positions[j-1]
			moved = true
		}
		positions[j] = uint8(i)
	}
	if moved {
		unsorted := append(new(Buffer)[:0], o...)
		for i := range o {
			o[i] = unsorted[positions[i]]
		}
	}
}

// Elements yields an array's values, each with its offset. Any other value has none.
func Elements(array jsontext.Value) iter.Seq2[int, jsontext.Value] {
	return func(yield func(int, jsontext.Value) bool) {
		if len(array) == 0 || array[0] != '[' {
			return
		}
		for i := nextToken(array, 1); i < len(array) && array[i] != ']'; {
			end := valueEnd(array, i)
			if !yield(i, array[i:end:end]) {
				return
			}
			i = nextToken(array, end)
		}
	}
}
