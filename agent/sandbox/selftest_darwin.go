package sandbox

import (
	"fmt"
	"os"
	"syscall"
	"unsafe"
)

// systemTrials make what Python's multiprocessing does.
func systemTrials() []trial {
	makes := func(prefix string, open, unlink uintptr) bool {
		name, _ := syscall.BytePtrFromString(fmt.Sprint(prefix, "zing", os.Getpid())) // It holds no NUL.
		_, _, failure := syscall.Syscall6(open, uintptr(unsafe.Pointer(name)), syscall.O_CREAT|syscall.O_RDWR, 0o600, 1, 0, 0)
		_, _, _ = syscall.Syscall(unlink, uintptr(unsafe.Pointer(name)), 0, 0)
		return failure == 0
	}
	return []trial{
		{!makes("/mp-", syscall.SYS_SEM_OPEN, syscall.SYS_SEM_UNLINK), caveat + "can't make a semaphore"},
		{!makes("/psm_", syscall.SYS_SHM_OPEN, syscall.SYS_SHM_UNLINK), caveat + "can't share memory"},
	}
}
