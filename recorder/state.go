package recorder

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"rlog/internal/textfile"

	"github.com/go-json-experiment/json"

	"rlog/internal/disk"
	"rlog/internal/disk/linefile"
)

// A stateDir is the directory that a Recorder locked, which its path may cease to name.
type stateDir struct {
	path      string
	locked    fs.FileInfo
	intercept linefile.Interceptor
}

func newStateDir(options Options) (stateDir, error) {
	locked, err := os.Stat(options.Dir)
	return stateDir{path: options.Dir, locked: locked, intercept: options.intercept}, err
}

// saveIn saves a file of the directory. It writes nothing into another that has taken its place,
// where the file would describe the wrong chain.
func saveIn[State any](dir stateDir, name string, state *State) error {
	now, err := os.Stat(dir.path)
	if err != nil || !os.SameFile(dir.locked, now) {
		return fmt.Errorf("%s was removed or replaced while in use; put it back, or start anew elsewhere", dir.path)
	}
	return dir.intercept.Do("replace "+name, func() error { return saveState(filepath.Join(dir.path, name), state) })
}

// loadState leaves state as it is if there is no file.
func loadState[State any](path, format string, state *State) error {
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := textfile.UnmarshalFormat(text, format, state); err != nil {
		return fmt.Errorf("%s: %w; if it is damaged, remove it, and it will be made again", path, err)
	}
	return nil
}

func saveState[State any](path string, state *State) error {
	text, err := json.Marshal(state)
	if err != nil {
		return err
	}
	return disk.Replace(path, append(text, '\n'), disk.PrivateFile)
}
