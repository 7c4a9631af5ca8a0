package sandbox

import (
	"bytes"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

// notification and response are the kernel's seccomp_notif and seccomp_notif_resp.
type notification struct {
	id         uint64
	pid, _     uint32
	call, _    uint32
	_          uint64
	parameters [6]uint64
}

type response struct {
	id    uint64
	value int64
	errno int32
	flags uint32
}

// proceed lets the kernel make the call.
func (q notification) proceed() response {
	return response{id: q.id, flags: unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE}
}

// read returns as much of the caller's memory at an address as is there, up to the buffer's size.
func (q notification) read(address uint64, buffer []byte) []byte {
	// The kernel copies each part whole or not at all, and the second page may be missing.
	first := min(len(buffer), os.Getpagesize()-int(address%uint64(os.Getpagesize())))
	local := unix.Iovec{Base: &buffer[0]}
	local.SetLen(len(buffer))
	remote := []unix.RemoteIovec{{Base: uintptr(address), Len: first}, {Base: uintptr(address) + uintptr(first), Len: len(buffer) - first}}
	size, _ := unix.ProcessVMReadv(int(q.pid), []unix.Iovec{local}, remote, 0)
	return buffer[:max(size, 0)]
}

// write ends a call that succeeds by filling the caller's memory at an address.
func (q notification) write(address uint64, data []byte) response {
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	if size, _ := unix.ProcessVMWritev(int(q.pid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(address), Len: len(data)}}, 0); size != len(data) {
		return response{id: q.id, errno: -int32(unix.EFAULT)}
	}
	return response{id: q.id}
}

// text reads a path from the caller's memory. A null pointer is an empty one.
func (q notification) text(address uint64) (string, error) {
	if address == 0 {
		return "", nil
	}
	text, _, ended := bytes.Cut(q.read(address, make([]byte, unix.PathMax)), []byte{0})
	if !ended {
		return "", unix.EFAULT
	}
	return string(text), nil
}

// locate spells a name in one of the caller's folders so that this process finds the same file.
func (q notification) locate(folder int32, name string) string {
	path := procfs.Path(int(q.pid), "cwd")
	if folder != unix.AT_FDCWD {
		path = procfs.Path(int(q.pid), "fd/"+strconv.Itoa(int(folder)))
	}
	switch own, isOwn := strings.CutPrefix(name, "/proc/self/"); {
	case isOwn:
		return procfs.Path(int(q.pid), own)
	case strings.HasPrefix(name, "/"):
		return name
	case name != "":
		return path + "/" + name
	}
	return path
}
