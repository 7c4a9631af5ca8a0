package sandbox

import (
	"errors"
	"os"
	"slices"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

const (
	theTerminal = "the terminal"
	// terminalFile is where /dev/tty leads on a Root. Shells open it at their start, so only its use counts.
	terminalFile = "/dev/shm/.tty"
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
	file := procPath(int(q.pid), "fd/"+strconv.Itoa(int(int32(q.parameters[0]))))
	if t == nil || unix.Stat(file, &stat) != nil || stat.Mode&unix.S_IFMT != unix.S_IFIFO || !slices.Contains(t.inodes, stat.Ino) {
		return response{id: q.id, errno: -int32(unix.ENOTTY)}
	}
	modes := unix.Termios{
		Iflag: unix.ICRNL | unix.IXON, Oflag: unix.OPOST | unix.ONLCR, Cflag: unix.B38400 | unix.CS8 | unix.CREAD,
		Lflag: unix.ISIG | unix.ICANON | unix.ECHO | unix.IEXTEN,
	}
	data := unsafe.Slice((*byte)(unsafe.Pointer(&modes)), unsafe.Sizeof(modes))
	switch uint32(q.parameters[1]) {
	case unix.TCGETS:
		data = data[:unsafe.Offsetof(modes.Ispeed)]
	case unix.TIOCGWINSZ:
		data = unsafe.Slice((*byte)(unsafe.Pointer(&t.size)), unsafe.Sizeof(t.size))
	}
	local := unix.Iovec{Base: &data[0]}
	local.SetLen(len(data))
	if _, err := unix.ProcessVMWritev(int(q.pid), []unix.Iovec{local}, []unix.RemoteIovec{{Base: uintptr(q.parameters[2]), Len: len(data)}}, 0); err != nil {
		return response{id: q.id, errno: -int32(unix.EFAULT)}
	}
	return response{id: q.id}
}

// makeTerminalFile dates it so that reading shows, as writing does.
func makeTerminalFile() error {
	return errors.Join(os.WriteFile(terminalFile, nil, 0o600), unix.UtimesNano(terminalFile, make([]unix.Timespec, 2)))
}

func usedTerminalFile() bool {
	var stat unix.Stat_t
	return unix.Lstat(terminalFile, &stat) == nil && (stat.Atim.Sec != 0 || stat.Mtim.Sec != 0)
}
