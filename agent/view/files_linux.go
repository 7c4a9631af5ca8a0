package view

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// Supported reports whether this system can offer a view.
const Supported = true

// openExact opens a path that has no link in any folder on its way, whatever is renamed meanwhile.
func openExact(name string, flags uint64) (*os.File, error) {
	fd, err := unix.Openat2(unix.AT_FDCWD, name, &unix.OpenHow{Flags: flags | unix.O_CLOEXEC | unix.O_NOFOLLOW, Resolve: unix.RESOLVE_NO_SYMLINKS})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), name), nil
}

// statExact returns nil for a path that can't be reached. For a link it also returns the target.
func statExact(name string) (info fs.FileInfo, target string) {
	file, err := openExact(name, unix.O_PATH)
	if err != nil {
		return nil, ""
	}
	defer file.Close()
	if info, _ = file.Stat(); info != nil && info.Mode()&fs.ModeSymlink != 0 {
		buffer := make([]byte, maxPath)
		size, err := unix.Readlinkat(int(file.Fd()), "", buffer)
		if err != nil {
			return nil, ""
		}
		target = string(buffer[:size])
	}
	return info, target
}

func openContent(name string) (*os.File, error) {
	return openExact(name, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
}

// access asks the kernel, which knows of groups, access lists and read-only disks.
func access(name string) (allowed uint8) {
	for _, bit := range []uint8{MayRun, MayWrite, MayRead} {
		if unix.Access(name, uint32(bit)) == nil {
			allowed |= bit
		}
	}
	return allowed
}

func hasAttributes(name string) bool {
	var list [1 << 10]byte
	size, err := unix.Llistxattr(name, list[:])
	names := list[:max(size, 0)]
	return errors.Is(err, unix.ERANGE) || bytes.Contains(names, []byte("user.")) || bytes.Contains(names, []byte("posix_acl"))
}

func device(info fs.FileInfo) uint64 { return info.Sys().(*syscall.Stat_t).Dev }
