package home

import (
	"slices"

	"golang.org/x/sys/unix"
)

func isRemote(dir string) (bool, error) {
	const lustre, gpfs, beeGFS = 0x0bd00bd0, 0x47504653, 0x19830326
	var disk unix.Statfs_t
	err := unix.Statfs(dir, &disk)
	return slices.Contains([]uint32{
		unix.NFS_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC, unix.CEPH_SUPER_MAGIC, lustre, gpfs, beeGFS,
	}, uint32(disk.Type)), err
}
