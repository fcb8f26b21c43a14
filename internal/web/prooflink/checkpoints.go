package prooflink

import (
	"bytes"
	"fmt"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A link's text is a line for each checkpoint, and then the proof file as compact JSON, in which a checkpoint's
// number between two marks stands for it. Neither a mark nor a line break can be part of compact JSON.
const mark = "\x01"

// These are as a JSON string spells them.
var (
	signatureLine = []byte(`\n— `)
	proofHeader   = []byte("c2sp.org/tlog-proof@")
	blankLine     = []byte(`\n\n`)
)

// shareCheckpoints looks at strings only, so that it serves for whatever members a proof file has.
func shareCheckpoints(proofFile []byte) ([]byte, error) {
	rest := jsontext.Value(bytes.Clone(proofFile))
	if err := rest.Compact(); err != nil {
		return nil, fmt.Errorf("only a proof file fits in a link: %w", err)
	}
	var table, body []byte
	numbers := map[string]int{}
	for {
		start, end := nextCheckpoint(rest)
		body = append(body, rest[:start]...)
		if start == end {
			return append(table, body...), nil
		}
		checkpoint := string(rest[start:end])
		if _, listed := numbers[checkpoint]; !listed {
			numbers[checkpoint] = len(numbers)
			table = append(table, checkpoint+"\n"...)
		}
		body = fmt.Append(body, mark, numbers[checkpoint], mark, `"`)
		rest = rest[end+1:]
	}
}

// nextCheckpoint finds the first string that is a checkpoint, or a proof that ends in one. It returns where the
// checkpoint lies, or twice the length of the text if there is none.
func nextCheckpoint(text []byte) (start, end int) {
	for {
		quote := bytes.IndexByte(text[end:], '"')
		if quote < 0 {
			return len(text), len(text)
		}
		start = end + quote + 1
		end = stringEnd(text, start)
		if bytes.HasPrefix(text[start:end], proofHeader) {
			start += bytes.Index(text[start:end], blankLine) + len(blankLine)
		}
		if bytes.Contains(text[start:end], signatureLine) {
			return start, end
		}
		end++
	}
}

// stringEnd returns the place of the quote that closes a string of valid JSON.
func stringEnd(text []byte, at int) int {
	for text[at] != '"' {
		if text[at] == '\\' {
			at++
		}
		at++
	}
	return at
}

func restoreCheckpoints(shared []byte) ([]byte, error) {
	lines := bytes.Split(shared, []byte("\n"))
	table := lines[:len(lines)-1]
	var file []byte
	isNumber := false
	for part := range bytes.SplitSeq(lines[len(table)], []byte(mark)) {
		if isNumber {
			number, err := strconv.ParseUint(string(part), 10, 32)
			if err != nil || number >= uint64(len(table)) {
				return nil, ErrDamaged
			}
			part = table[number]
		}
		if len(file)+len(part) > maxProofSize {
			return nil, ErrDamaged
		}
		file = append(file, part...)
		isNumber = !isNumber
	}
	return file, nil
}
