package sandbox

import (
	"errors"
	"os"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	// terminalFile is where /dev/tty leads on a Root. Shells open it at their start, so only its use counts.
	terminalFile  = "/dev/shm/.tty"
	inheritedFile = "/dev/shm/.inherited"
)

// standInTerminal makes some of a command's pipes pass for a terminal, with none of the kernel's terminal code behind them.
type standInTerminal struct {
	inodes []uint64
	size   unix.Winsize
}

// newStandInTerminal returns nil if no stream is to pass for one.
func newStandInTerminal(terminal Terminal, streams []uintptr) *standInTerminal {
	t := &standInTerminal{size: unix.Winsize{Row: terminal.Rows, Col: terminal.Columns}}
	for i, isTerminal := range terminal.Streams {
		var stat unix.Stat_t
		if isTerminal && unix.Fstat(int(streams[i]), &stat) == nil {
			t.inodes = append(t.inodes, stat.Ino)
		}
	}
	if t.inodes == nil {
		return nil
	}
	return t
}

// answer takes one of terminalIoctls.
func (t *standInTerminal) answer(q notification) response {
	var stat unix.Stat_t
	file := q.locate(int32(q.parameters[0]), "")
	if t == nil || unix.Stat(file, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO || !slices.Contains(t.inodes, stat.Ino) {
		return response{id: q.id, errno: -int32(unix.ENOTTY)}
	}
	modes := unix.Termios{
		Iflag: unix.ICRNL | unix.IXON, Oflag: unix.OPOST | unix.ONLCR, Cflag: unix.B38400 | unix.CS8 | unix.CREAD,
		Lflag: unix.ISIG | unix.ICANON | unix.ECHO | unix.IEXTEN,
	}
	data := bytesOf(&modes)
	switch uint32(q.parameters[1]) {
	case unix.TCGETS:
		data = data[:unsafe.Offsetof(modes.Ispeed)]
	case unix.TIOCGWINSZ:
		data = bytesOf(&t.size)
	}
	return q.write(q.parameters[2], data)
}

// openStandIns makes the files that stand for what a command is not expected to use, and adds them to its descriptors.
// The caller closes the returned file, which may be nil.
func (t Terminal) openStandIns(streams []uintptr) (_ []uintptr, inherited *os.File, err error) {
	if t.Controlling {
		err = makeStandIn(terminalFile)
	}
	if err != nil || len(t.Inherited) == 0 {
		return streams, nil, err
	}
	if err = makeStandIn(inheritedFile); err == nil {
		inherited, err = os.OpenFile(inheritedFile, os.O_RDWR, 0)
	}
	if err != nil {
		return nil, nil, err
	}
	const closed, most = ^uintptr(0), 1000
	for _, fd := range t.Inherited {
		if fd > unix.Stderr && fd < most {
			streams = append(streams, slices.Repeat([]uintptr{closed}, max(0, fd+1-len(streams)))...)
			streams[fd] = inherited.Fd()
		}
	}
	return streams, inherited, nil
}

// makeStandIn dates a file so that reading it shows, as writing does.
func makeStandIn(path string) error {
	return errors.Join(os.WriteFile(path, nil, 0o600), unix.UtimesNano(path, make([]unix.Timespec, 2)))
}

// usedStandIn names what the last command has used one for, if it has.
func usedStandIn() string {
	for path, what := range map[string]string{terminalFile: "the terminal", inheritedFile: "a file that its shell has open"} {
		var stat unix.Stat_t
		if unix.Lstat(path, &stat) == nil && (stat.Atim.Sec != 0 || stat.Mtim.Sec != 0) {
			return what
		}
	}
	return ""
}
