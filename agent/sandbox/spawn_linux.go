package sandbox

import (
	"bytes"
	"cmp"
	"errors"
	"math/bits"
	"net"
	"os"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"

	"zing/agent/wire"
)

// startSelf starts this binary under a name that Init knows, with files from controlFD on.
func startSelf(name string, attributes *syscall.SysProcAttr, files ...uintptr) (pid int, err error) {
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, err
	}
	defer null.Close()
	return syscall.ForkExec("/proc/self/exe", []string{name}, &syscall.ProcAttr{
		Dir: "/", Env: []string{"GOMAXPROCS=2"}, Sys: attributes,
		Files: append([]uintptr{null.Fd(), null.Fd(), null.Fd()}, files...),
	})
}

// startInOwnSession reaps the process whenever it ends. The kernel takes tens of
// milliseconds to dismantle namespaces, and nobody needs to wait for that.
func startInOwnSession(name string, attributes *syscall.SysProcAttr, files ...uintptr) (pid int, err error) {
	attributes.Setsid = true
	if pid, err = startSelf(name, attributes, files...); err != nil {
		return 0, err
	}
	process, err := os.FindProcess(pid)
	if err == nil {
		go func() { _, _ = process.Wait() }()
	}
	return pid, err
}

// nobody is the user whom root's commands take themselves for in a box with sockets.
// They have none of root's powers, and launchers of parallel programs refuse to run as root.
const nobody = 65534

func launcherAttributes(boxKind kind) *syscall.SysProcAttr {
	if boxKind.Mode != ModeNamespaces {
		return &syscall.SysProcAttr{}
	}
	user, group, capabilities := os.Geteuid(), os.Getegid(), []uintptr{unix.CAP_SYS_ADMIN}
	if boxKind.Sockets {
		user, capabilities = cmp.Or(user, nobody), append(capabilities, unix.CAP_NET_ADMIN)
	}
	var hostName uintptr
	if boxKind.Mounted {
		user, group, hostName = boxKind.UID, boxKind.GID, unix.CLONE_NEWUTS
	}
	return &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET | unix.CLONE_NEWIPC | hostName,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user, HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: group, HostID: os.Getegid(), Size: 1}},
		AmbientCaps: capabilities,
	}
}

// socketPair returns this process's end of a control socket, and the end to hand on and then close.
func socketPair() (*net.UnixConn, *os.File, error) {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return nil, nil, err
	}
	ours, err := unixConn(pair[0])
	if err != nil {
		return nil, nil, errors.Join(err, unix.Close(pair[1]))
	}
	return ours, os.NewFile(uintptr(pair[1]), "control"), nil
}

// unixConn takes over a descriptor.
func unixConn(fd int) (*net.UnixConn, error) {
	file := os.NewFile(uintptr(fd), "control")
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return conn.(*net.UnixConn), nil
}

// sendWithFiles writes a byte that carries up to three open files, and then a message.
// The byte's bits say which of the files are not nil.
func sendWithFiles[T any](conn *net.UnixConn, message T, files ...*os.File) error {
	frame := bytes.NewBuffer([]byte{0})
	if err := wire.Write(frame, message); err != nil {
		return err
	}
	if frame.Len() > maxMessage {
		return unix.E2BIG
	}
	data := frame.Bytes()
	var fds []int
	for i, file := range files {
		if file != nil {
			data[0] |= 1 << i
			fds = append(fds, int(file.Fd()))
		}
	}
	sent, _, err := conn.WriteMsgUnix(data, unix.UnixRights(fds...), nil)
	runtime.KeepAlive(files)
	if err == nil && sent < len(data) {
		_, err = conn.Write(data[sent:])
	}
	if err != nil {
		return errors.Join(ErrClosed, err)
	}
	return nil
}

// received holds the descriptors that came with a message, and absentFile in place of those left out.
type received [3]uintptr

const absentFile = ^uintptr(0)

func (r received) close() {
	for _, fd := range r {
		if fd != absentFile {
			_ = unix.Close(int(fd))
		}
	}
}

func receiveWithFiles[T any](conn *net.UnixConn) (message T, files received, err error) {
	var which [1]byte
	rights := make([]byte, unix.CmsgSpace(4*len(files)))
	_, size, _, _, err := conn.ReadMsgUnix(which[:], rights)
	if err != nil {
		return message, files, err
	}
	var fds []int
	if parts, err := unix.ParseSocketControlMessage(rights[:size]); err == nil && len(parts) > 0 {
		fds, _ = unix.ParseUnixRights(&parts[0]) // A shortfall shows below.
	}
	if len(fds) != bits.OnesCount8(which[0]) {
		return message, files, errors.New("open files were lost on the way")
	}
	for i := range files {
		if files[i] = absentFile; which[0]&(1<<i) != 0 {
			files[i], fds = uintptr(fds[0]), fds[1:]
		}
	}
	message, err = wire.Read[T](conn, maxMessage)
	return message, files, err
}
