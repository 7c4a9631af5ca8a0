//go:build unix

package sandbox

import (
	"io/fs"
	"os"
	"syscall"
)

const systemPath = "/usr/local/bin:/usr/bin:/bin"

const errPipeClosed = syscall.EPIPE

// programEndings are what a program's file may have after its name.
var programEndings = []string{""}

func executable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

func sameVariable(a, b string) bool { return a == b }

func systemEnv(string) []string { return nil }

// diskShare is the bytes on disk that fall to one name of a file.
func diskShare(info fs.FileInfo) int64 {
	stat := info.Sys().(*syscall.Stat_t)
	if info.IsDir() {
		return stat.Blocks * 512
	}
	return stat.Blocks * 512 / max(1, int64(stat.Nlink))
}
