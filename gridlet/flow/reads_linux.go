package flow

import (
	"bytes"
	"encoding/binary"
	"os"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"
)

// readWatcher notes, by inotify, the files that anything reads in some folders.
type readWatcher struct {
	events  *os.File
	fd      int
	folders map[uint32]string
	// read is nil once an event may have been missed.
	read map[string]bool
	done chan struct{}
}

// watchReads returns nil if it can't watch them all.
func watchReads(in Folder, folders []string) *readWatcher {
	fd, err := unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC)
	if err != nil {
		return nil
	}
	w := &readWatcher{os.NewFile(uintptr(fd), "inotify"), fd, map[uint32]string{}, map[string]bool{}, make(chan struct{})}
	for _, name := range folders {
		id, err := unix.InotifyAddWatch(fd, in.path(name), unix.IN_ACCESS|unix.IN_CLOSE_NOWRITE)
		if err == nil {
			w.folders[uint32(id)] = name
		} else if !os.IsNotExist(err) && !os.IsPermission(err) {
			go w.events.Close()
			return nil
		}
	}
	go w.listen()
	return w
}

func (w *readWatcher) listen() {
	defer close(w.done)
	buffer := make([]byte, 64<<10)
	for {
		n, err := w.events.Read(buffer)
		if err != nil {
			break
		}
		w.note(buffer[:n])
		time.Sleep(2 * time.Millisecond) // Lets the kernel merge a run of reads into one event.
	}
	for n, _ := unix.Read(w.fd, buffer); n > 0; n, _ = unix.Read(w.fd, buffer) {
		w.note(buffer[:n])
	}
}

func (w *readWatcher) note(events []byte) {
	for len(events) >= unix.SizeofInotifyEvent && w.read != nil {
		id, mask := binary.NativeEndian.Uint32(events), binary.NativeEndian.Uint32(events[4:])
		end := unix.SizeofInotifyEvent + int(binary.NativeEndian.Uint32(events[12:]))
		w.read[filepath.Join(w.folders[id], string(bytes.TrimRight(events[unix.SizeofInotifyEvent:end], "\x00")))] = true
		if events = events[end:]; mask&unix.IN_Q_OVERFLOW != 0 {
			w.read = nil
		}
	}
}

// close returns the names that were read, or nil if any may have been.
func (w *readWatcher) close() map[string]bool {
	if w == nil {
		return nil
	}
	_ = w.events.SetReadDeadline(time.Now()) // An inotify file always takes one.
	<-w.done
	go w.events.Close() // The kernel takes some milliseconds, which the next step needn't wait.
	return w.read
}
