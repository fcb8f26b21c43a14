package mcpproxy

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"strconv"

	"golang.org/x/sys/unix"
)

// hideFromChildren keeps secret settings from those who read /proc/PID/environ.
//
// A process that is not dumpable has its environment and memory closed to its own user, but not to
// root, as whom many containers run. So the settings are blanked too.
func hideFromChildren(isSecret func(setting string) bool) error {
	err := blankEnvironment(isSecret)
	if errors.Is(err, fs.ErrNotExist) || os.Geteuid() != 0 {
		err = nil // There is no /proc to read, or the next step closes it.
	}
	return errors.Join(err, unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// blankEnvironment overwrites settings in the block that the process was started with. The kernel
// shows that block whatever os.Unsetenv does, and os.Getenv reads a copy.
func blankEnvironment(isSecret func(setting string) bool) error {
	block, err := os.ReadFile("/proc/self/environ")
	if err != nil {
		return err
	}
	found := false
	for setting := range bytes.SplitSeq(block, []byte{0}) {
		if isSecret(string(setting)) {
			clear(setting)
			found = true
		}
	}
	if !found {
		return nil
	}
	start, err := environmentStart()
	if err != nil {
		return err
	}
	memory, err := os.OpenFile("/proc/self/mem", os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	_, err = memory.WriteAt(block, start)
	return errors.Join(err, memory.Close())
}

// environmentStart returns env_start, the 50th field in proc_pid_stat(5).
func environmentStart() (int64, error) {
	stat, err := os.ReadFile("/proc/self/stat")
	if err != nil {
		return 0, err
	}
	// The second field is the program's name in brackets, and may have spaces.
	fields := bytes.Fields(stat[bytes.LastIndexByte(stat, ')')+1:])
	const index = 50 - 3
	if len(fields) <= index || string(fields[index]) == "0" {
		return 0, errors.New("/proc/self/stat does not say where the environment is")
	}
	return strconv.ParseInt(string(fields[index]), 10, 64)
}
