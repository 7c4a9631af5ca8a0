package api

import (
	"os"
	"path/filepath"
)

// shortcut gives a folder a short name until release. The user's own temporary folder has too long a name.
func shortcut(folder string) (name string, release func(), err error) {
	private, err := os.MkdirTemp("/tmp", "zing")
	if err != nil {
		return "", nil, err
	}
	name, release = filepath.Join(private, "run"), func() { os.RemoveAll(private) }
	if err := os.Symlink(folder, name); err != nil {
		release()
		return "", nil, err
	}
	return name, release, nil
}
