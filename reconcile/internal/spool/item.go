package spool

import "encoding/binary"

// An Item is a series of numbers and texts. Reading one takes it off the front.
type Item string

// AppendNumber adds a number from 0 up to an item.
func AppendNumber(item []byte, number int) []byte { return binary.AppendUvarint(item, uint64(number)) }

// AppendText adds a text to an item.
func AppendText[Text ~string | ~[]byte](item []byte, text Text) []byte {
	return append(AppendNumber(item, len(text)), text...)
}

// Number reads what AppendNumber wrote.
func (i *Item) Number() (number int) {
	for shift := 0; ; shift += 7 {
		digit := (*i)[0]
		*i = (*i)[1:]
		number |= int(digit&0x7f) << shift
		if digit < 0x80 {
			return number
		}
	}
}

// Text reads what AppendText wrote, without a copy.
func (i *Item) Text() string {
	size := i.Number()
	text := (*i)[:size]
	*i = (*i)[size:]
	return string(text)
}
