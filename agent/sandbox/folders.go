package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/shirou/gopsutil/v4/disk"
)

// RemoveAll deletes a folder that commands wrote in, whatever permissions they left on its parts.
func RemoveAll(path string) error {
	err := os.RemoveAll(path)
	if !errors.Is(err, fs.ErrPermission) {
		return err
	}
	parent, err := os.OpenRoot(filepath.Dir(path))
	if err != nil {
		return err
	}
	defer parent.Close()
	return removeIn(parent, filepath.Base(path))
}

// CheckRoom fails if the disk under a command's folder is full. Its exit code can't be trusted
// then: some programs take no notice of a failed write, and others blame their input.
func CheckRoom(folder string) error {
	if usage, err := disk.Usage(folder); err == nil && usage.Total > 0 && usage.Free == 0 {
		return &fs.PathError{Op: "write in", Path: folder, Err: syscall.ENOSPC}
	}
	return nil
}

func removeIn(root *os.Root, name string) error {
	if err := root.RemoveAll(name); !errors.Is(err, fs.ErrPermission) {
		return err
	}
	walk(root, name, 0o700, func(fs.FileInfo) bool { return true })
	return root.RemoveAll(name)
}

// walk visits a tree until visit returns false, and gives each folder the permissions that
// are needed. It skips what vanishes meanwhile, and reports whether it saw all the rest.
func walk(parent *os.Root, name string, needed fs.FileMode, visit func(fs.FileInfo) bool) bool {
	info, err := parent.Lstat(name)
	if err != nil {
		return true
	}
	if !visit(info) {
		return false
	}
	if !info.IsDir() {
		return true
	}
	if info.Mode()&needed != needed {
		_ = parent.Chmod(name, info.Mode()|needed) // If this fails, so does the next step.
	}
	folder, err := parent.OpenRoot(name)
	if err != nil {
		return !errors.Is(err, fs.ErrPermission)
	}
	defer folder.Close()
	children, _ := names(folder, ".") // It may just have been removed.
	for _, child := range children {
		if !walk(folder, child, needed, visit) {
			return false
		}
	}
	return true
}

func names(root *os.Root, folder string) ([]string, error) {
	// The slash makes anything but a folder fail, where opening a named pipe would block.
	file, err := root.Open(folder + "/.")
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return file.Readdirnames(0)
}
