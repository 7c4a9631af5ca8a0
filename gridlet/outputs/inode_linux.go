package outputs

import (
	"errors"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

func times(raw *syscall.Stat_t) (changed, accessed int64) { return raw.Ctim.Nano(), raw.Atim.Nano() }

// openForWriting asks for a read lease, which Linux refuses on a local file that has a writer.
func openForWriting(path string) bool {
	fd, err := unix.Open(path, unix.O_RDONLY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	if _, err = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_RDLCK); err == nil {
		_, _ = unix.FcntlInt(uintptr(fd), unix.F_SETLEASE, unix.F_UNLCK) // Closing it ends the lease too.
	}
	var disk unix.Statfs_t
	return errors.Is(err, unix.EAGAIN) && unix.Fstatfs(fd, &disk) == nil &&
		!slices.Contains([]uint32{unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC}, uint32(disk.Type))
}
