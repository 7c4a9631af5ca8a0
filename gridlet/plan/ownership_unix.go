//go:build unix

package plan

import (
	"io/fs"
	"syscall"

	"golang.org/x/sys/unix"
)

func ownershipOf(info fs.FileInfo) ownership {
	raw := info.Sys().(*syscall.Stat_t)
	return ownership{user: int(raw.Uid), group: int(raw.Gid), links: int(raw.Nlink)}
}

func writable(path string) bool { return unix.Access(path, unix.W_OK) == nil }
