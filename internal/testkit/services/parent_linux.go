package services

import "syscall"

// endingWithParent keeps a server from outliving a test that panics or times out.
func endingWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
