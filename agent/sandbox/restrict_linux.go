package sandbox

import (
	"errors"
	"fmt"
	"slices"

	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

// The Landlock versions that brought what the sandbox uses.
const (
	landlockRefer     = 2
	landlockTruncate  = 3
	landlockScopes    = 6
	landlockUnixPaths = 9
)

const (
	readFile   = ll.AccessFSExecute | ll.AccessFSReadFile
	writeFile  = readFile | ll.AccessFSWriteFile | ll.AccessFSTruncate
	readTree   = readFile | ll.AccessFSReadDir
	everything = ll.AccessFSTruncate<<1 - 1
	writeTree  = everything &^ (ll.AccessFSMakeChar | ll.AccessFSMakeBlock)
)

// publicProcFiles are all of /proc that a box without namespaces may read: the rest tells of the owner's processes.
var publicProcFiles = []string{"/proc/cpuinfo", "/proc/meminfo", "/proc/stat", "/proc/loadavg", "/proc/uptime", "/proc/filesystems"}

// restrictProcess sets what the launcher shares with its commands.
func restrictProcess(s setup) error {
	unix.Umask(defaultUmask)
	limits := map[int]uint64{unix.RLIMIT_CORE: 0, unix.RLIMIT_RTPRIO: 0, unix.RLIMIT_NICE: 0}
	if sizes := slices.DeleteFunc([]int64{s.Limits.FileSize, s.Limits.Scratch}, func(n int64) bool { return n <= 0 }); len(sizes) > 0 {
		limits[unix.RLIMIT_FSIZE] = uint64(slices.Min(sizes))
	}
	var system unix.Sysinfo_t
	if s.Limits.Processes > 0 && unix.Sysinfo(&system) == nil {
		// A backstop between two inspections. The kernel may count the owner's processes too.
		limits[unix.RLIMIT_NPROC] = 2 * (uint64(system.Procs) + uint64(s.Limits.Processes))
	}
	for resource, value := range limits {
		var current unix.Rlimit
		if err := unix.Getrlimit(resource, &current); err != nil {
			return err
		}
		value = min(value, current.Max)
		if err := unix.Setrlimit(resource, &unix.Rlimit{Cur: value, Max: value}); err != nil {
			return err
		}
	}
	// Orphans come to the launcher, and nothing that it starts may look into its memory.
	return errors.Join(unix.Prctl(unix.PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0), unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0))
}

// restrictThread confines the calling thread for good, with all that it starts.
func restrictThread(s setup, guard supervisor) error {
	if s.Guest {
		if err := lowerPriority(); err != nil {
			return fmt.Errorf("lower the priority: %w", err)
		}
	}
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if err := restrictFiles(s); err != nil {
		return err
	}
	var none [2]unix.CapUserData
	if err := unix.Capset(&unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}, &none[0]); err != nil {
		return fmt.Errorf("drop capabilities: %w", err)
	}
	return restrictCalls(s, guard)
}

func lowerPriority() error {
	const whoProcess, classIdle = 1, 3 << 13
	if _, _, errno := unix.Syscall(unix.SYS_IOPRIO_SET, whoProcess, 0, classIdle); errno != 0 {
		return errno
	}
	// The nice value is what sets guests apart from the owner's load in /proc/stat.
	return errors.Join(unix.Setpriority(unix.PRIO_PROCESS, 0, 19), unix.SchedSetAttr(0, &unix.SchedAttr{Policy: unix.SCHED_IDLE, Nice: 19}, 0))
}

func restrictFiles(s setup) error {
	version, _ := ll.LandlockGetABIVersion() // Not above 0 if there is no Landlock.
	switch {
	case s.Kind.Mode == ModeLandlock && version < landlockTruncate:
		return errors.New("this needs Linux 6.2 or later with Landlock turned on")
	case version < landlockRefer && s.Root:
		return errors.New("as root this needs Linux 5.19 or later with Landlock turned on; run Zing as an ordinary user")
	case version < landlockRefer:
		return nil // The mounts hold the same line.
	}
	attributes := ll.RulesetAttr{HandledAccessFS: everything}
	if version < landlockTruncate {
		attributes.HandledAccessFS &^= ll.AccessFSTruncate
	}
	if version >= landlockScopes {
		attributes.Scoped = ll.ScopeSignal | ll.ScopeAbstractUnixSocket
	}
	if version >= landlockUnixPaths {
		attributes.HandledAccessFS |= ll.AccessFSResolveUnix // It is granted nowhere, which leaves the box's own sockets.
	}
	ruleset, err := ll.LandlockCreateRuleset(&attributes, 0)
	if err != nil {
		return fmt.Errorf("create Landlock rules: %w", err)
	}
	defer unix.Close(ruleset)
	readable, writable := slices.Concat(s.Layout.Readable, publicProcFiles), append(slices.Clone(devices), s.Layout.Work)
	if s.Kind.Mounted {
		readable, writable = nil, []string{"/"} // Of this machine it holds only what is mounted, read-only but for Work.
	} else if s.Kind.Mode == ModeNamespaces {
		readable, writable = append(readable, "/proc"), append(writable, tmpfsFolders...)
	}
	for access, paths := range map[uint64][]string{readTree: readable, writeTree: writable} {
		for _, path := range paths {
			if err := grant(ruleset, path, access&attributes.HandledAccessFS); err != nil {
				return fmt.Errorf("grant access to %s: %w", path, err)
			}
		}
	}
	return ll.LandlockRestrictSelf(ruleset, 0)
}

func grant(ruleset int, path string, access uint64) error {
	fd, err := unix.Open(path, unix.O_PATH|unix.O_CLOEXEC|unix.O_NOFOLLOW, 0)
	if errors.Is(err, unix.ENOENT) || errors.Is(err, unix.EACCES) {
		return nil
	}
	if err != nil {
		return err
	}
	// A rule is tied to an inode, and /proc makes a new one unless the old is held open.
	if !within(path, "/proc") {
		defer unix.Close(fd)
	}
	var stat unix.Stat_t
	if err := unix.Fstat(fd, &stat); err != nil {
		return err
	}
	if stat.Mode&unix.S_IFMT != unix.S_IFDIR {
		access &= writeFile
	}
	return ll.LandlockAddPathBeneathRule(ruleset, &ll.PathBeneathAttr{AllowedAccess: access, ParentFd: fd}, 0)
}
