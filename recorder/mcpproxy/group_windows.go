package mcpproxy

import (
	"log/slog"
	"os"
	"os/exec"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A group is a server and the processes that it starts: under npx or cmd /c, the real server is one
// of those. Windows ends them when the job's handle is closed, as it also is when this process dies.
type group struct {
	job    windows.Handle
	server *os.Process
	handle windows.Handle // the server's
}

func startGroup(server *exec.Cmd, logger *slog.Logger) (*group, error) {
	if err := server.Start(); err != nil {
		return nil, err
	}
	g := &group{server: server.Process}
	if err := g.joinJob(); err != nil {
		logger.Warn("the processes that the server starts may outlive the proxy", "error", err)
	}
	return g, nil
}

func (g *group) joinJob() (err error) {
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE | windows.SYNCHRONIZE
	g.handle, err = windows.OpenProcess(access, false, uint32(g.server.Pid))
	if err != nil {
		return err
	}
	g.job, err = windows.CreateJobObject(nil, nil)
	if err != nil {
		return err
	}
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE |
		windows.JOB_OBJECT_LIMIT_BREAKAWAY_OK
	_, err = windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation,
		uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits)))
	if err != nil {
		return err
	}
	return windows.AssignProcessToJobObject(g.job, g.handle)
}

// end kills the processes after the grace. Windows has no signal to ask with, only the end of input.
// Each step fails only if what it would end is gone, or was never there.
func (g *group) end() {
	_, _ = windows.WaitForSingleObject(g.handle, uint32(grace.Milliseconds()))
	_ = g.server.Kill()
	_ = windows.CloseHandle(g.job)
	_ = windows.CloseHandle(g.handle)
}
