package sandbox

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// While the layout is built, the machine's files are under oldRoot and the box's under newRoot.
	oldRoot = "/old"
	newRoot = "/new"
	// tmpfsSize caps /tmp and /dev/shm in a box with no memory limit.
	tmpfsSize = 4 << 30
	readOnly  = unix.MOUNT_ATTR_RDONLY | unix.MOUNT_ATTR_NOSUID
)

// tmpfsFolders are for programs that ignore TMPDIR or share memory by name.
var tmpfsFolders = []string{"/tmp", "/dev/shm"}

var streamLinks = map[string]string{
	"/dev/fd": "/proc/self/fd", "/dev/stdin": "fd/0", "/dev/stdout": "fd/1", "/dev/stderr": "fd/2",
}

// enterLayout replaces the launcher's file system by one that holds only the layout.
func (l *launcher) enterLayout() error {
	mountPoints := l.Layout.mountPoints()
	steps := []func() error{
		enterStage,
		func() error { return mountTmpfsFolders(mountPoints, l.tmpfsOptions()) },
		l.Layout.mount,
		l.mountProc,
		func() error { return enterNewRoot(append(mountPoints, "/")) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return fmt.Errorf("build the sandbox's file system: %w", err)
		}
	}
	for _, folder := range tmpfsFolders {
		if l.Layout.covers(folder) {
			continue // It must not be emptied.
		}
		root, err := os.OpenRoot(folder)
		if err != nil {
			return err
		}
		if l.tmpfsFolders[root], err = names(root, "."); err != nil {
			return err
		}
	}
	return nil
}

// mountPoints lists the folders directly in a tmpfs folder that lead to parts of the layout.
// Each gets a read-only file system of its own, so that emptying needs no care.
func (v layout) mountPoints() (points []string) {
	for _, path := range slices.Concat(v.Visible, slices.Collect(maps.Keys(v.Links)), []string{v.Work}) {
		for _, folder := range tmpfsFolders {
			rest, inside := strings.CutPrefix(path, folder+"/")
			if first, _, deeper := strings.Cut(rest, "/"); inside && deeper {
				points = append(points, filepath.Join(folder, first))
			}
		}
	}
	return slices.DeleteFunc(outermost(points), v.covers)
}

// covers reports whether a path in the box is the machine's own.
func (v layout) covers(path string) bool {
	return within(path, v.Work) || withinAny(path, v.Visible)
}

func enterStage() error {
	const stage = "/dev" // Any folder will do: pivoting uncovers it again.
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	if err := mountTmpfs(stage, ""); err != nil {
		return err
	}
	if err := os.Mkdir(stage+oldRoot, 0o700); err != nil {
		return err
	}
	if err := unix.PivotRoot(stage, stage+oldRoot); err != nil {
		return err
	}
	return mountTmpfs(newRoot, "")
}

func mountTmpfs(path, options string) error {
	if err := os.MkdirAll(path, 0o755); err != nil {
		return err
	}
	return unix.Mount("tmpfs", path, "tmpfs", unix.MS_NOSUID|unix.MS_NODEV, "mode=755"+options)
}

func (l *launcher) tmpfsOptions() string {
	return fmt.Sprintf(",size=%d,nr_inodes=65536", cmp.Or(l.Limits.Memory/2, tmpfsSize))
}

func mountTmpfsFolders(mountPoints []string, options string) (err error) {
	for _, folder := range slices.Concat(tmpfsFolders, mountPoints) {
		err = errors.Join(err, mountTmpfs(newRoot+folder, options))
	}
	return err
}

func (v layout) mount() error {
	for _, links := range []map[string]string{streamLinks, v.Links} {
		for path, target := range links {
			err := errors.Join(os.MkdirAll(newRoot+filepath.Dir(path), 0o755), os.Symlink(target, newRoot+path))
			if err != nil && !errors.Is(err, fs.ErrExist) {
				return err
			}
		}
	}
	for _, path := range v.Visible {
		if err := bind(path, path, readOnly|unix.MOUNT_ATTR_NODEV); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	for _, path := range devices {
		if err := bind(path, path, readOnly); err != nil {
			return err
		}
	}
	if v.Work == "" {
		return nil
	}
	return bind(v.Work, v.Work, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV)
}

func bind(source, target string, attributes uint64) error {
	source, target = oldRoot+source, newRoot+target
	info, err := os.Stat(source)
	if err != nil {
		return err
	}
	if info.IsDir() {
		err = os.MkdirAll(target, 0o755)
	} else if err = os.MkdirAll(filepath.Dir(target), 0o755); err == nil {
		err = unix.Mknod(target, unix.S_IFREG, 0)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	if err := unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""); err != nil {
		return &fs.PathError{Op: "mount", Path: source, Err: err}
	}
	return unix.MountSetattr(unix.AT_FDCWD, target, unix.AT_RECURSIVE, &unix.MountAttr{Attr_set: attributes})
}

// mountProc shows the box its own processes, and covers the kernel's files that only root may read.
func (l *launcher) mountProc() error {
	const proc = newRoot + "/proc"
	if err := os.MkdirAll(proc, 0o755); err != nil {
		return err
	}
	err := unix.Mount("proc", proc, "proc", unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "")
	if err != nil || !l.Root {
		return err
	}
	for _, path := range rootOnly(proc, 1) {
		err = errors.Join(err, bind(os.DevNull, strings.TrimPrefix(path, newRoot), readOnly|unix.MOUNT_ATTR_NODEV))
	}
	return err
}

func enterNewRoot(readOnlyMounts []string) error {
	for _, path := range readOnlyMounts {
		if err := unix.MountSetattr(unix.AT_FDCWD, newRoot+path, 0, &unix.MountAttr{Attr_set: readOnly}); err != nil {
			return err
		}
	}
	if err := os.Chdir(newRoot); err != nil {
		return err
	}
	// Pivoting onto the same folder stacks the old root on top, from where it is detached.
	if err := unix.PivotRoot(".", "."); err != nil {
		return err
	}
	return errors.Join(unix.Unmount(".", unix.MNT_DETACH), os.Chdir("/"))
}
