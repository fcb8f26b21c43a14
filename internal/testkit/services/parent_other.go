//go:build !linux

package services

import "syscall"

func endingWithParent() *syscall.SysProcAttr { return nil }
