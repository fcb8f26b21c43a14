//go:build !windows

package linefile

import (
	"io"

	"github.com/gofrs/flock"

	"rlog/internal/durable"
)

func waitForLock(path string) (io.Closer, error) {
	lock := flock.New(path, flock.SetPermissions(durable.PrivateFile))
	return lock, lock.Lock()
}
