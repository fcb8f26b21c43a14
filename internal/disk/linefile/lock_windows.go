package linefile

import (
	"errors"
	"io"
	"math"
	"os"

	"golang.org/x/sys/windows"

	"rlog/internal/disk"
)

// appendFlag is unset, since Windows cannot truncate a file that was opened for appending.
const appendFlag = 0

// takeLock locks a byte that no file reaches. Windows bars every other handle from a locked
// range, so flock's lock on the first byte would stop the writer itself, and all readers.
func takeLock(path string, wait bool) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, disk.PrivateFile)
	if err != nil {
		return nil, err
	}
	far := &windows.Overlapped{OffsetHigh: math.MaxInt32}
	flags := uint32(windows.LOCKFILE_EXCLUSIVE_LOCK)
	if !wait {
		flags |= windows.LOCKFILE_FAIL_IMMEDIATELY
	}
	err = windows.LockFileEx(windows.Handle(file.Fd()), flags, 0, 1, 0, far)
	if errors.Is(err, windows.ERROR_LOCK_VIOLATION) {
		err = ErrBusy
	}
	if err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil // Closing it gives up the lock.
}
