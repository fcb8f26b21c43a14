// Package vault keeps the values and salts behind salted receipts, in an owner-only file.
//
// The file has one line of plain JSON for each receipt. Nothing is compressed, indexed or shared
// between lines, and a line never moves. Overwriting a line with spaces therefore removes the only
// copy of that receipt's values, even while a writer appends, and readers pass over the blank.
package vault

import (
	"bufio"
	"bytes"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"rlog/receipts"
	"rlog/receipts/committed"
)

// suffix ends the name of a store.
const suffix = ".values"

// Beside returns the path of the store that goes with a file of receipts. It is hidden, so that
// neither a directory of receipts nor a shell's * hands it on with them.
func Beside(path string) string {
	return filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+suffix)
}

const (
	formatPrefix = `{"format":"rlog/values/`
	// Every line starts like this, so that its root can be found without reading its values.
	linePrefix = formatPrefix + `v2","root":"`
	// listedPrefix, of the same length, starts the lines of content that lists its names.
	listedPrefix = formatPrefix + `v1","root":"`
)

func hasLinePrefix(line []byte) bool {
	return bytes.HasPrefix(line, []byte(linePrefix)) || bytes.HasPrefix(line, []byte(listedPrefix))
}

// AppendLine appends the line that keeps content.
func AppendLine(line []byte, content *committed.Content) []byte {
	root := content.Root()
	secret, _ := content.Secret().MarshalText() // It cannot fail.
	prefix := linePrefix
	if content.ListsNames() {
		prefix = listedPrefix
	}
	size := 2 * markOffset // It is room for all but the fields.
	for _, field := range content.Fields() {
		size += len(`{"name":"","value":},`) + len(field.Name) + len(field.Value)
	}
	line = hex.AppendEncode(append(slices.Grow(line, size), prefix...), root[:])
	line = append(append(append(line, `","secret":"`...), secret...), `","fields":[`...)
	for i, field := range content.Fields() {
		if i > 0 {
			line = append(line, ',')
		}
		line, _ = jsontext.AppendQuote(append(line, `{"name":`...), field.Name)
		line = append(append(append(line, `,"value":`...), field.Value...), '}')
	}
	return append(line, "]}\n"...)
}

// ParseLine reads a line, and checks that its values give the root that it claims.
func ParseLine(line []byte) (*committed.Content, error) {
	var kept struct {
		Root   receipts.Hash    `json:"root"`
		Secret committed.Secret `json:"secret"`
		Fields committed.Fields `json:"fields"`
	}
	// The parser's own message could quote a value.
	if !hasLinePrefix(line) || json.Unmarshal(line, &kept) != nil {
		return nil, errors.New("the stored values are damaged")
	}
	restore := committed.RestoreContent
	if bytes.HasPrefix(line, []byte(listedPrefix)) {
		restore = committed.RestoreListedContent
	}
	content := restore(kept.Secret, kept.Fields)
	if content.Root() != kept.Root {
		return nil, errors.New("the stored values were changed after their receipt was signed")
	}
	return content, nil
}

// ReadAt reads the line at an offset of a store. The error for an erased one is fs.ErrNotExist.
func ReadAt(path string, offset int64) (*committed.Content, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	if _, err := file.Seek(offset, io.SeekStart); err != nil {
		return nil, err
	}
	line, err := bufio.NewReader(file).ReadBytes('\n')
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(bytes.TrimSpace(line)) == 0 {
		return nil, fmt.Errorf("the values were erased: %w", fs.ErrNotExist)
	}
	return ParseLine(line)
}

// couldStart reports whether a file's first bytes fit a store's. Spaces are an erased line, and
// zeros a write that a power cut tore.
func couldStart(prefix string, start []byte) bool {
	return bytes.HasPrefix([]byte(prefix), bytes.TrimRight(start, " \x00"))
}
