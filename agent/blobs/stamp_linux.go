package blobs

import (
	"io/fs"
	"syscall"
)

func stampOf(info fs.FileInfo) stamp {
	system := info.Sys().(*syscall.Stat_t)
	return stamp{info.Size(), info.ModTime().UnixNano(), system.Ctim.Nano(), system.Ino}
}
