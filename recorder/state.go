package recorder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/go-json-experiment/json"

	"rlog/internal/durable"
	"rlog/proofs"
)

// loadState leaves state as it is if there is no file.
func loadState[State any](path, format string, state *State) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	} else if err := proofs.UnmarshalFormat(text, format, state); err != nil {
		return fmt.Errorf("%s: %w; if it is damaged, remove it, and it will be made again", path, err)
	}
	return nil
}

func saveState[State any](path string, state *State) error {
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return durable.Replace(path, append(text, '\n'), durable.PrivateFile)
}
