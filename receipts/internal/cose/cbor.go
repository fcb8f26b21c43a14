package cose

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"
)

// The major types that Sello's CBOR has. It has no floats or simple values.
const (
	majorNumber byte = iota
	majorNegative
	majorBytes
	majorText
	majorArray
	majorMap
	majorTag
)

const maxDepth = 32

var errCut = errors.New("it ends too soon")

// A reader takes values off the front of CBOR. Libraries let a value be spelled in several ways, which Sello
// forbids, and the smallest of them would add a tenth to the proof page. It keeps the first thing that went wrong.
type reader struct {
	rest []byte
	err  error
}

func (r *reader) fail(err error) {
	if r.err == nil {
		r.err = err
	}
	r.rest = nil
}

func (r *reader) take(size uint32) []byte {
	if uint64(size) > uint64(len(r.rest)) {
		r.fail(errCut)
		return nil
	}
	taken := r.rest[:size:size]
	r.rest = r.rest[size:]
	return taken
}

// head reads a major type with its length, count or number.
func (r *reader) head() (major byte, argument uint32) {
	first := r.take(1)
	if first == nil {
		return 0, 0
	}
	major = first[0] >> 5
	info := first[0] & 0x1f
	if major > majorTag || info > 26 {
		r.fail(errors.New("it has a float, a simple value, an open length or a number beyond 32 bits"))
		return 0, 0
	}
	if info < 24 {
		return major, uint32(info)
	}
	for _, digit := range r.take(1 << (info - 24)) {
		argument = argument<<8 | uint32(digit)
	}
	if least := [...]uint32{24, 1 << 8, 1 << 16}; argument < least[info-24] {
		r.fail(errors.New("a length or number is not in its shortest form"))
	}
	return major, argument
}

// value reads one whole value, and returns it as it is written.
func (r *reader) value(depth int) []byte {
	start := r.rest
	if depth > maxDepth {
		r.fail(fmt.Errorf("it is nested deeper than the limit of %d levels", maxDepth))
	}
	switch major, argument := r.head(); major {
	case majorBytes:
		r.take(argument)
	case majorText:
		if !utf8.Valid(r.take(argument)) {
			r.fail(errors.New("a text is not UTF-8"))
		}
	case majorArray:
		for i := uint32(0); i < argument && r.err == nil; i++ {
			r.value(depth + 1)
		}
	case majorMap:
		r.pairs(argument, depth+1, nil)
	case majorTag:
		r.value(depth + 1)
	}
	return start[:len(start)-len(r.rest)]
}

// pairs reads a map's content. visit may be nil.
func (r *reader) pairs(count uint32, depth int, visit func(key, value []byte)) {
	var previous []byte
	for i := uint32(0); i < count && r.err == nil; i++ {
		key := r.value(depth)
		value := r.value(depth)
		switch {
		case r.err != nil:
		case key[0]>>5 > majorText || key[0]>>5 == majorBytes:
			r.fail(errors.New("a map's key is neither a number nor a text"))
		case bytes.Compare(previous, key) >= 0:
			r.fail(errors.New("a map's keys are repeated or out of order"))
		case visit != nil:
			visit(key, value)
		}
		previous = key
	}
}

// content reads a string of the given major type. what names it in an error.
func (r *reader) content(want byte, what string) []byte {
	major, size := r.head()
	if major != want {
		r.fail(fmt.Errorf("its %s is missing or of the wrong type", what))
	}
	return r.take(size)
}

func (r *reader) finish() error {
	if len(r.rest) > 0 {
		r.fail(errors.New("bytes follow its end"))
	}
	return r.err
}

// CheckCBOR reports why data is not one value in Sello's deterministic CBOR.
func CheckCBOR(data []byte) error {
	r := reader{rest: data}
	r.value(0)
	return r.finish()
}

func appendBytes(dst, content []byte) []byte {
	const first = majorBytes << 5
	switch size := len(content); {
	case size < 24:
		dst = append(dst, first|byte(size))
	case size < 1<<8:
		dst = append(dst, first|24, byte(size))
	case size < 1<<16:
		dst = binary.BigEndian.AppendUint16(append(dst, first|25), uint16(size))
	default:
		dst = binary.BigEndian.AppendUint32(append(dst, first|26), uint32(size))
	}
	return append(dst, content...)
}
