package api

import (
	"fmt"
	"os"
)

// shortcut gives a folder a short name until release.
func shortcut(folder string) (name string, release func(), err error) {
	dir, err := os.Open(folder)
	if err != nil {
		return "", nil, err
	}
	return fmt.Sprintf("/proc/self/fd/%d", dir.Fd()), func() { dir.Close() }, nil
}
