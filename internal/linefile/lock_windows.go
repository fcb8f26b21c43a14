package linefile

import (
	"errors"
	"io"
	"math"
	"os"

	"golang.org/x/sys/windows"

	"rlog/internal/durable"
)

// waitForLock locks a byte that no file reaches. Windows bars every other handle from a locked
// range, so flock's lock on the first byte would stop the writer itself, and all readers.
func waitForLock(path string) (io.Closer, error) {
	file, err := os.OpenFile(path, os.O_RDWR|os.O_CREATE, durable.PrivateFile)
	if err != nil {
		return nil, err
	}
	far := &windows.Overlapped{OffsetHigh: math.MaxInt32}
	if err := windows.LockFileEx(windows.Handle(file.Fd()), windows.LOCKFILE_EXCLUSIVE_LOCK, 0, 1, 0, far); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil // Closing it gives up the lock.
}
