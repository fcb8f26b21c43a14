package lineindex

import (
	"os"
	"syscall"
)

// fileID is the time of creation, which a copy does not keep.
func fileID(info os.FileInfo) uint64 {
	return uint64(info.Sys().(*syscall.Win32FileAttributeData).CreationTime.Nanoseconds())
}
