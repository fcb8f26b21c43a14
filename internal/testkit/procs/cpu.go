package procs

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"time"
)

// ProcessorTime returns what a running process has used so far. It is 0 except on Linux.
func ProcessorTime(pid int) (used time.Duration) {
	const userField, systemField, tick = 11, 12, 10 * time.Millisecond
	stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	// The fields are counted from the end of the program's name, which may hold spaces.
	if fields := strings.Fields(string(stat[strings.LastIndexByte(string(stat), ')')+1:])); len(fields) > systemField {
		for _, field := range fields[userField : systemField+1] {
			ticks, _ := strconv.Atoi(field)
			used += time.Duration(ticks) * tick
		}
	}
	return used
}
