//go:build !unix

package plan

import (
	"io/fs"
	"os"
)

func ownershipOf(fs.FileInfo) ownership {
	return ownership{user: os.Geteuid(), group: os.Getegid(), links: 1}
}

func writable(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&0o200 != 0
}
