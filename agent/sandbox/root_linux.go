package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"slices"
	"strings"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"

	"zing/agent/procfs"
)

const theNetwork = "the network"

// kernelFolders are the box's own, whatever its root holds.
var kernelFolders = []string{"/dev", "/proc", "/sys"}

// startOnRoot has no fallback: only a user namespace lets an ordinary user mount.
func startOnRoot(ctx context.Context, config Config) (*Box, error) {
	if err := CheckRoot(); err != nil {
		return nil, err
	}
	root := config.Root
	box, err := launchBox(kind{Mode: ModeNamespaces, Sockets: config.Sockets, Mounted: true, UID: root.UID, GID: root.GID, Owners: root.Owners}, config.Guest)
	if err == nil {
		err = box.build(ctx, config)
	}
	if err != nil {
		return nil, err
	}
	return box, nil
}

// CheckRoot says why a box can't have a Root here, as far as is known without trying. Call it after Check.
func CheckRoot() error {
	if namespacesDenied.Load() {
		return errors.New("user namespaces are denied")
	}
	if err := unix.Access("/dev/fuse", unix.R_OK|unix.W_OK); err != nil {
		return fmt.Errorf("/dev/fuse can't be used (%w)", err)
	}
	return nil
}

// rootPoints lists what a Root must hold for a layout to be mounted in it.
func (v layout) rootPoints() (points []MountPoint) {
	for _, path := range kernelFolders {
		points = append(points, MountPoint{Path: path, Type: fs.ModeDir})
	}
	for path, target := range v.Links {
		if !withinAny(path, v.Visible) {
			points = append(points, MountPoint{path, fs.ModeSymlink, target})
		}
	}
	for _, path := range append(slices.Clone(v.Visible), v.Work) {
		if info, err := os.Stat(path); err == nil {
			points = append(points, MountPoint{Path: path, Type: info.Mode() & fs.ModeDir})
		}
	}
	return points
}

// serveRoot sends the setup, and hands the device that the launcher mounts to the file system.
func (b *Box) serveRoot(ctx context.Context, root *Root) error {
	ours, theirs, err := socketPair()
	if err != nil {
		return err
	}
	defer ours.Close()
	defer context.AfterFunc(ctx, func() { ours.Close() })()
	if err := errors.Join(sendWithFiles(b.control, b.setup, theirs), theirs.Close()); err != nil {
		return err
	}
	_, files, err := receiveWithFiles[bool](ours)
	if err != nil {
		return nil // The launcher's reply says why.
	}
	return root.Serve(int(files[0]), b.setup.Layout.rootPoints())
}

// mountRoot mounts FUSE as the new root. The device must be opened in the namespace that mounts it.
func (l *launcher) mountRoot(agent *net.UnixConn) error {
	fd, err := unix.Open(oldRoot+"/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err != nil {
		return fmt.Errorf("open /dev/fuse: %w", err)
	}
	device := os.NewFile(uintptr(fd), "fuse")
	defer device.Close()
	options := fmt.Sprintf("fd=%d,rootmode=40000,user_id=%d,group_id=%d", fd, os.Getuid(), os.Getgid())
	if err := unix.Mount("view", newRoot, "fuse", unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOATIME, options); err != nil {
		return fmt.Errorf("mount FUSE: %w", err)
	}
	return sendWithFiles(agent, true, device)
}

// enterRoot is enterLayout for a box with a Root.
func (l *launcher) enterRoot(socket uintptr) error {
	agent, err := unixConn(int(socket))
	if err != nil {
		return err
	}
	defer agent.Close()
	layout := l.Layout
	layout.Links = nil // The Root has them.
	steps := []func() error{
		enterStage,
		func() error { return l.mountRoot(agent) },
		func() error { return errors.Join(mountTmpfs(newRoot+"/dev", ""), mountTmpfs(newRoot+"/sys", "")) },
		func() error { return mountTmpfs(newRoot+"/dev/shm", l.tmpfsOptions()) },
		func() error { return os.Symlink(terminalFile, newRoot+"/dev/tty") },
		layout.mount,
		l.mountProc,
		func() error { return enterNewRoot([]string{"/dev", "/sys"}) },
		func() error { return unix.Sethostname([]byte(l.Host[:min(len(l.Host), 64)])) },
	}
	for _, step := range steps {
		if err := step(); err != nil {
			return fmt.Errorf("build the sandbox's file system: %w", err)
		}
	}
	var root unix.Statx_t
	if err := unix.Statx(unix.AT_FDCWD, "/", unix.AT_STATX_DONT_SYNC, 0, &root); err != nil {
		return err
	}
	l.rootDevice = unix.Mkdev(root.Dev_major, root.Dev_minor)
	shared, err := os.OpenRoot("/dev/shm")
	if err == nil {
		l.tmpfsFolders[shared], err = names(shared, ".")
	}
	return err
}

// rootCalls work outside a sandbox and not inside, so a command that makes one may end otherwise than it would there.
var rootCalls = map[uint32]string{
	unix.SYS_SHMGET: "System V IPC", unix.SYS_SEMGET: "System V IPC", unix.SYS_MSGGET: "System V IPC", unix.SYS_MQ_OPEN: "message queues",
	unix.SYS_PTRACE: "ptrace", unix.SYS_UNSHARE: "namespaces", unix.SYS_SETNS: "namespaces", unix.SYS_MOUNT: "mount", unix.SYS_CHROOT: "chroot",
}

// reportCalls has the supervisor note what a command tries and can't do. Its processes may
// talk over Unix sockets, since neither its network nor its files hold any but its own.
func (f *filter) reportCalls(boxKind kind) {
	for call := range rootCalls {
		f.always(ask, call)
	}
	f.always(ask, chownCalls...)
	f.always(ask, unix.SYS_GETGROUPS)
	if boxKind.Owners {
		f.always(ask, slices.Collect(maps.Keys(statCalls))...)
	}
	f.answerIf(unix.SYS_IOCTL, 1, whole, ask, terminalIoctls...)
	f.answerIf(unix.SYS_SOCKET, 0, whole, allow, unix.AF_UNIX)
	f.answerIf(unix.SYS_SOCKETPAIR, 0, whole, allow, unix.AF_UNIX)
	f.always(allow, unix.SYS_CONNECT, unix.SYS_BIND)
	if !boxKind.Sockets {
		f.answerIf(unix.SYS_SOCKET, 0, whole, ask, unix.AF_INET, unix.AF_INET6)
	}
}

// answerIf leaves a call to later rules unless its masked argument is among the values.
func (f *filter) answerIf(call, argument, mask, answer uint32, values ...uint32) {
	f.byArgument(call, argument, mask, values, answer, allow)
	(*f)[len(*f)-2] = bpf.Jump{Skip: 1}
	*f = append(*f, loadNumber)
}

// decideOnRoot refuses a call that reportCalls names, and notes it.
func (s supervisor) decideOnRoot(q notification) response {
	if call, asks := statCalls[q.call]; asks {
		return call.answer(q, s.rootDevice)
	}
	tried := rootCalls[q.call]
	switch {
	case q.call == unix.SYS_IOCTL:
		return s.terminal.Load().answer(q)
	case q.call == unix.SYS_GETGROUPS:
		return listGroups(q, s.groups)
	case q.call == unix.SYS_SOCKET:
		tried = theNetwork
	case slices.Contains(chownCalls, q.call):
		ids := q.parameters[1:3]
		if q.call == unix.SYS_FCHOWNAT {
			ids = q.parameters[2:4]
		}
		isOwn := func(id uint64, own int) bool { return int32(id) == -1 || uint32(id) == uint32(own) }
		if isOwn(ids[0], os.Getuid()) && isOwn(ids[1], os.Getgid()) {
			return q.proceed()
		}
		tried = "chown"
	}
	s.tried.Store(&tried)
	return response{id: q.id, errno: -int32(unix.EACCES)}
}

// failedConnections counts the tries to reach something that the box's own network doesn't have.
func failedConnections() (count int64) {
	text, _ := os.ReadFile("/proc/net/snmp") // A kernel without it has no such network.
	lines := strings.Split(string(text), "\n")
	for i := 0; i+1 < len(lines); i += 2 {
		values := strings.Fields(lines[i+1])
		for j, name := range strings.Fields(lines[i]) {
			if j < len(values) && (name == "OutNoRoutes" || name == "AttemptFails" || name == "NoPorts") {
				count += sumFields("\nn:"+values[j], "n")
			}
		}
	}
	return count + sumFields(strings.Replace(procfs.Read(os.Getpid(), "net/snmp6"), "Ip6OutNoRoutes", "Ip6OutNoRoutes:", 1), "Ip6OutNoRoutes")
}
