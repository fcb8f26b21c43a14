package procs

import (
	"fmt"
	"os"
	"regexp"
	"strconv"
	"time"
)

var highWaterMark = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

// peakBytes reads a running process's peak from /proc. The figure in its resource usage would
// include all that its parent held.
func peakBytes(pid int) int64 {
	status, _ := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if match := highWaterMark.FindSubmatch(status); match != nil {
		kibibytes, _ := strconv.ParseInt(string(match[1]), 10, 64)
		return kibibytes << 10
	}
	return 0
}

// watchMemory samples a process's peak until the function that it returns is called.
func watchMemory(pid int) func() int64 {
	result := make(chan int64)
	go func() {
		var peak int64
		for ticks := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-ticks:
				peak = max(peak, peakBytes(pid))
			case result <- peak:
				return
			}
		}
	}()
	return func() int64 { return <-result }
}

// PeakBytes returns the most memory that a running server has held. It is 0 except on Linux.
func (s *Server) PeakBytes() int64 { return peakBytes(s.command.Process.Pid) }
