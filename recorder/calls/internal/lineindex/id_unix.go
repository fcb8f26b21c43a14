//go:build unix

package lineindex

import (
	"os"
	"syscall"
)

func fileID(info os.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Ino }
