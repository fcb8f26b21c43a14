package disk

import (
	"errors"
	"io"
	"path/filepath"

	"github.com/gofrs/flock"
)

// ErrLocked says that someone else has the lock.
var ErrLocked = errors.New("another process is using it")

const lockName = "lock"

// LockDir takes dir's lock until it is closed or the process ends. It does not wait.
func LockDir(dir string) (io.Closer, error) {
	lock := flock.New(filepath.Join(dir, lockName))
	taken, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !taken {
		return nil, ErrLocked
	}
	return lock, nil
}
