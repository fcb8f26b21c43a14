// Package textfile reads and writes the text of rlog's own files. It touches no disk.
package textfile

import (
	"fmt"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// MarshalIndented returns a stored file's JSON, the same bytes each time.
func MarshalIndented[T any](value T) ([]byte, error) {
	text, err := json.Marshal(value, json.Deterministic(true), jsontext.WithIndent("  "))
	return append(text, '\n'), err
}

// UnmarshalFormat reads a stored JSON file, once its member "format" has shown it to be of a
// version that this program knows. A member that it does not know is an error, as it may be a
// mistyped restriction.
func UnmarshalFormat[T any](text []byte, format string, out *T) error {
	return UnmarshalVersions(text, out, format)
}

// UnmarshalVersions is UnmarshalFormat for a format with several versions.
func UnmarshalVersions[T any](text []byte, out *T, formats ...string) error {
	var versioned struct {
		Format string `json:"format"`
	}
	if err := json.Unmarshal(text, &versioned); err != nil {
		return err
	}
	if !slices.Contains(formats, versioned.Format) {
		return fmt.Errorf("its format is %q, and this rlog reads %q; a newer rlog may read it",
			versioned.Format, formats[len(formats)-1])
	}
	return json.Unmarshal(text, out, json.RejectUnknownMembers(true))
}
