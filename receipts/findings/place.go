package findings

import (
	"cmp"
	"strconv"
)

// A Place says where something was read.
type Place struct {
	File string `json:"file,omitzero"`
	// Line counts from 1. It is 0 for a whole file, and for a source that has no lines and whose
	// order therefore means nothing.
	Line int `json:"line,omitzero"`
	// Item is the position in an array or other collection, from 1, or else 0.
	Item int `json:"item,omitzero"`
}

func (p Place) String() string {
	s := p.File
	if p.Line > 0 {
		s += ":" + strconv.Itoa(p.Line)
	}
	if p.Item > 0 {
		s += " (item " + strconv.Itoa(p.Item) + ")"
	}
	return s
}

// Compare orders two places in one file.
func (p Place) Compare(other Place) int {
	return cmp.Or(cmp.Compare(p.Line, other.Line), cmp.Compare(p.Item, other.Item))
}

// next returns the place of the item after this one, in a file with one item a line or in a collection.
func (p Place) next() Place {
	if p.Line > 0 {
		p.Line++
	}
	if p.Item > 0 {
		p.Item++
	}
	return p
}

// A PackedPlace is a Place in a third of the room, for tables with an entry for each receipt.
// Only the zero value has the File 0.
type PackedPlace struct {
	File uint32 `json:"file"`
	Line uint32 `json:"line,omitzero"`
	Item uint32 `json:"item,omitzero"`
}

// Places numbers the files of packed places. The zero value is ready for use.
type Places struct {
	names   []string
	numbers map[string]uint32
}

// Pack returns a place that these Places can unpack.
func (p *Places) Pack(place Place) PackedPlace {
	if p.numbers == nil {
		p.numbers = map[string]uint32{}
	}
	number, known := p.numbers[place.File]
	if !known {
		p.names = append(p.names, place.File)
		number = uint32(len(p.names))
		p.numbers[place.File] = number
	}
	return PackedPlace{number, uint32(place.Line), uint32(place.Item)}
}

// Files lists the files in the order of their numbers. Packing each in turn restores the numbers.
func (p *Places) Files() []string { return p.names }

// Unpack returns the place that was packed, or the zero Place for the zero PackedPlace.
func (p *Places) Unpack(place PackedPlace) Place {
	if place.File == 0 {
		return Place{}
	}
	return Place{File: p.names[place.File-1], Line: int(place.Line), Item: int(place.Item)}
}
