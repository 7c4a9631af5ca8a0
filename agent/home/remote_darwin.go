package home

import "golang.org/x/sys/unix"

func isRemote(dir string) (bool, error) {
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return err == nil && disk.Flags&unix.MNT_LOCAL == 0, err
}
