package plain

import "syscall"

// diesWithParent keeps a command from writing on once the agent has been killed.
func diesWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
