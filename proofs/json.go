package proofs

import (
	"fmt"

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
	var versioned struct {
		Format string `json:"format"`
	}
	if err := json.Unmarshal(text, &versioned); err != nil {
		return err
	}
	if versioned.Format != format {
		return fmt.Errorf("its format is %q, and this rlog reads %q; a newer rlog may read it", versioned.Format, format)
	}
	return json.Unmarshal(text, out, json.RejectUnknownMembers(true))
}
