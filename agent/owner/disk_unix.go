//go:build unix

package owner

import "golang.org/x/sys/unix"

// FreeSpace is the bytes that can still be written to a folder's disk, or 0 if that is unknown.
func FreeSpace(folder string) int64 {
	var disk unix.Statfs_t
	if unix.Statfs(folder, &disk) != nil {
		return 0
	}
	return int64(disk.Bavail) * int64(disk.Bsize) //nolint:unconvert // Its type differs between systems.
}
