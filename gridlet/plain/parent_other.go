//go:build !linux

package plain

import "syscall"

// diesWithParent asks for nothing, as only Linux offers it.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{} }

// AwaitExit is needless where nothing is traced.
func AwaitExit(int) {}
