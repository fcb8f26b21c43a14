package audit

import (
	"strconv"

	"rlog/internal/words"
)

// A Count is a number of entries or receipts, or Unknown.
type Count int

// Unknown is the count of what could not all be read. In JSON it is null.
const Unknown Count = -1

// Known reports whether c is a number.
func (c Count) Known() bool { return c != Unknown }

func (c Count) String() string {
	if !c.Known() {
		return "unknown"
	}
	return words.Number(c)
}

// MarshalJSON implements json.Marshaler.
func (c Count) MarshalJSON() ([]byte, error) {
	if !c.Known() {
		return []byte("null"), nil
	}
	return strconv.AppendInt(nil, int64(c), 10), nil
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Count) UnmarshalJSON(text []byte) error {
	if string(text) == "null" {
		*c = Unknown
		return nil
	}
	n, err := strconv.Atoi(string(text))
	*c = Count(n)
	return err
}
