package textfile

import (
	"strings"

	"rlog/receipts"
)

// PlainText returns a text file as the C2SP formats want it: UTF-8, with lines that end in LF.
func PlainText(data []byte) []byte {
	return append([]byte(strings.TrimSpace(UnixText(data))), '\n')
}

var lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// UnixText returns a text file, however it was saved, as UTF-8 with LF between its lines.
func UnixText(data []byte) string { return lineEnds.Replace(string(receipts.DecodeBytes(data))) }
