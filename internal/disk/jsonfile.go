package disk

import (
	"fmt"
	"os"

	"rlog/internal/textfile"
)

// ReadJSON fills out from the file, which must be of the given format.
func ReadJSON[T any](path, format string, out *T) error {
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	if err := textfile.UnmarshalFormat(text, format, out); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

// WriteJSON replaces the file durably, for its owner only.
func WriteJSON[T any](path string, value T) error {
	write := func(path string, text []byte) error { return Replace(path, text, PrivateFile) }
	return WriteJSONTo(write, path, value)
}

// WriteJSONTo is WriteJSON through the caller's function.
func WriteJSONTo[T any](write WriteFunc, path string, value T) error {
	text, err := textfile.MarshalIndented(value)
	if err != nil {
		return err
	}
	return write(path, text)
}
