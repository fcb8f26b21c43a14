package main

import (
	"io/fs"
	"path/filepath"
	"syscall"
	"time"
)

// restart returns how long the log takes to listen again: the median of five restarts.
func (s *site) restart() time.Duration {
	took := make([]time.Duration, 5)
	for i := 0; i < len(took) && s.err == nil; i++ {
		s.server.Stop()
		started := time.Now()
		s.server = s.start("rlog", "--log", s.name)
		took[i] = time.Since(started)
	}
	return middle(took)
}

// disk returns the bytes in the blocks of the log's directory, or of a part of it.
func (s *site) disk(part ...string) int64 {
	return dirSize(filepath.Join(s.path(s.name), filepath.Join(part...)))
}

func dirSize(dir string) (bytes int64) {
	_ = filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if err != nil { // A server may have removed it since.
			return nil
		}
		if info, err := entry.Info(); err == nil {
			bytes += info.Sys().(*syscall.Stat_t).Blocks * 512
		}
		return nil
	})
	return bytes
}
