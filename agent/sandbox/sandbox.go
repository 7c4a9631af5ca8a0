// Package sandbox runs installed programs where they can reach only the files that they are given.
//
// Building a sandbox costs far more than starting a small program, so a Box is built once and
// runs many commands. On Linux a launcher sits inside it: this binary, started again (see Init).
// On macOS and Windows a Box is a ProcessBox, which confines each command as it starts.
package sandbox

import (
	"errors"
	"io/fs"
	"os"
	"time"
)

// The kinds of confinement, as Check names them.
const (
	// ModeNamespaces adds private users, mounts, processes and network to Landlock and seccomp.
	ModeNamespaces = "namespaces"
	// ModeLandlock serves where user namespaces are denied.
	ModeLandlock = "landlock"
	// ModeSeatbelt is that of macOS, and ModeAppContainer that of Windows.
	ModeSeatbelt, ModeAppContainer = "Seatbelt", "AppContainer"
)

// The caps that can end a command, as Exit.Limit names them.
const (
	LimitMemory    = "memory"
	LimitProcesses = "processes"
	LimitScratch   = "scratch"
	LimitFileSize  = "file size"
)

// signalBase is what shells add to a signal's number to make an exit code.
const signalBase = 128

// ErrClosed means that the box was closed, or that its launcher was killed.
var ErrClosed = errors.New("the sandbox has ended")

// Config says what a Box can reach. Paths are absolute, and the same inside as outside.
type Config struct {
	// Work is the only writable folder. Commands can put links anywhere in it, so reach into it
	// through an os.Root, and delete it with RemoveAll. Its parent should be private.
	Work string
	// Read lists further files and folders to read. One that doesn't exist is left out.
	Read []string
	// Programs are those whose installation must work inside. System folders are always there.
	Programs []string
	// Hide lists folders that stay out of sight, but for the parts that Work or Read name.
	Hide []string
	// Guest gives commands only the processor and disk time that nothing else wants.
	Guest bool
	// Sockets lets a command's processes talk to each other, over a loopback that is the box's own.
	// That takes ModeNamespaces. In the other mode, see Exit.LackedSockets.
	Sockets bool
	Limits  Limits
	// Watch asks for Exit.Lookups, which only Linux gives. It doesn't go with a Root.
	Watch bool
	// Root, if set, replaces this machine's files.
	Root *Root
}

// Limits caps each command with all that it starts. Zero means no cap.
type Limits struct {
	// Memory is in bytes, not counting what the kernel can drop and read again from a file.
	Memory int64
	// Processes counts threads too.
	Processes int
	// Scratch is the bytes on disk under Work.
	Scratch int64
	// FileSize is the length in bytes of any one file written, standard output included.
	FileSize int64
}

// Command is one program to run in a Box.
type Command struct {
	Path string
	// Env adds to, or overrides, PATH, HOME, TMPDIR, PWD and LANG.
	Argv, Env []string
	// Dir is Work if empty.
	Dir string
	// Umask, if set, replaces 022.
	Umask *fs.FileMode
	// A nil file is the null device. Only a pipe or a file in Work can be opened again as /dev/stdout.
	Stdin, Stdout, Stderr *os.File
	Terminal              Terminal
}

// Terminal is what a command on a Root is to take for its user's terminal. Exit.Tried tells if it used /dev/tty.
type Terminal struct {
	// Streams says which of the standard three, which must be pipes, pass for it.
	Streams [3]bool
	// Controlling means that /dev/tty can be opened.
	Controlling   bool
	Rows, Columns uint16
	// Inherited are further descriptors that the user's shell has left open. Exit.Tried tells if it used one.
	Inherited []int
}

// Exit tells how a command ended.
type Exit struct {
	// Code is 128 plus the signal's number if one killed it.
	Code int
	CPU  time.Duration
	// Limit names the cap that ended it, if any.
	Limit string
	// LackedSockets means that it asked for a socket that Config allows and this machine can't confine.
	LackedSockets bool
	// Tried names what a command that is watched, or on a Root, tried to use and could not, such as "the network".
	Tried string
	// Disturbed means that a signal interrupted a call while the sandbox answered it, on a Root with Owners.
	Disturbed bool
	Lookups   *Lookups
}

// Lookups are where a command looked for files, but for the system's folders.
type Lookups struct {
	// Work is Config.Work as these paths spell it.
	Work string
	// Missed are the paths that didn't exist, or lie outside Work. Listed has a folder once for each time.
	Missed, Listed []string
	// Unsure means that there were more, or that watching may have disturbed the command.
	Unsure bool
}

// Root gives a box a FUSE file system for its root. That takes Linux, and ModeNamespaces.
// Config.Work and Config.Read are mounted in it. With no Work, a command gets no variables but its own.
type Root struct {
	// UID, GID, Groups and Host are what commands take their user and machine for.
	UID, GID int
	Groups   []int
	Host     string
	// Owners lets stat(2) show those that MarkOwner gives. It makes that call several times slower.
	Owners bool
	// Serve takes over the mounted device, and returns at once. The file system must have the mount points.
	Serve func(device int, points []MountPoint) error
}

// MountPoint is a folder, file or link that a Root must hold.
type MountPoint struct {
	Path string
	Type fs.FileMode
	// Target is that of a link.
	Target string
}
