package sandbox

import (
	"fmt"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// interfaceIoctls only ask about the box's own network interfaces.
var interfaceIoctls = []uint32{unix.SIOCGIFCONF, unix.SIOCGIFNAME, unix.SIOCGIFINDEX, unix.SIOCGIFFLAGS,
	unix.SIOCGIFADDR, unix.SIOCGIFNETMASK, unix.SIOCGIFHWADDR, unix.SIOCGIFMTU}

// raiseLoopback turns on the only interface of the box's network namespace.
func raiseLoopback() error {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	loopback, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	loopback.SetUint16(unix.IFF_UP)
	if err := unix.IoctlIfreq(fd, unix.SIOCSIFFLAGS, loopback); err != nil {
		return fmt.Errorf("turn on the sandbox's loopback: %w", err)
	}
	return nil
}

// allowOwnSockets lets the processes of a box reach each other. Namespaces keep all else out of
// their sight, but for a Unix socket in a folder that they can read, which takes Landlock to bar.
func (f *filter) allowOwnSockets() {
	families := []uint32{unix.AF_INET, unix.AF_INET6}
	if version, _ := ll.LandlockGetABIVersion(); version >= landlockUnixPaths {
		families = append(families, unix.AF_UNIX)
	}
	// Rarer kinds would have the kernel load modules.
	f.denyUnless(unix.SYS_SOCKET, 1, socketType, unix.SOCK_STREAM, unix.SOCK_DGRAM)
	f.denyUnless(unix.SYS_SOCKET, 2, whole, 0, unix.IPPROTO_TCP, unix.IPPROTO_UDP)
	f.byArgument(unix.SYS_SOCKET, 0, whole, families, allow, fail|uint32(unix.EAFNOSUPPORT))
	f.always(allow, unix.SYS_CONNECT, unix.SYS_BIND, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV)
}

// denyUnless leaves a call to later rules if its masked argument is among the values.
func (f *filter) denyUnless(call, argument, mask uint32, values ...uint32) {
	f.byArgument(call, argument, mask, values, allow, noSockets)
	(*f)[len(*f)-1] = loadNumber
}
