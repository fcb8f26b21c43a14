//go:build !windows

package linefile

import (
	"io"
	"os"

	"github.com/gofrs/flock"

	"rlog/internal/disk"
)

// appendFlag keeps a write from leaving a hole, or covering another's lines, if the file changes
// just after it was checked. The next check then notices.
const appendFlag = os.O_APPEND

func takeLock(path string, wait bool) (io.Closer, error) {
	lock := flock.New(path, flock.SetPermissions(disk.PrivateFile))
	if wait {
		return lock, lock.Lock()
	}
	taken, err := lock.TryLock()
	if err == nil && !taken {
		return nil, ErrBusy
	}
	return lock, err
}
