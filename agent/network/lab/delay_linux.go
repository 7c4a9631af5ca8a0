package lab

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"time"

	"golang.org/x/sys/unix"
)

// PlugFar is Plug through a link that delays each packet, each way. The packets pass
// through this process, because not every kernel has netem.
func (h *Host) PlugFar(s *Switch, address string, delay time.Duration) *Host {
	h.device, h.port = h.lab.newDevice(), h.lab.newDevice()
	near, far := h.tap(h.device), h.lab.fabric.tap(h.port)
	if h.lab.err == nil {
		go carry(near, far, delay)
		go carry(far, near, delay)
	}
	return h.bringUp(s, address)
}

func (h *Host) tap(name string) (tap *os.File) {
	if h.lab.err == nil {
		h.lab.err = h.Within(func() error {
			fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
			if err != nil {
				return fmt.Errorf("open /dev/net/tun: %w", err)
			}
			request, err := unix.NewIfreq(name)
			if err == nil {
				request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
				err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
			}
			tap = os.NewFile(uintptr(fd), name)
			h.lab.cleanup = append(h.lab.cleanup, func() { _ = tap.Close() })
			return err
		})
	}
	return tap
}

// Within runs a function on the host. The sockets and devices that it opens stay there.
func (h *Host) Within(open func() error) error {
	namespace, err := os.Open(h.namespace())
	if err != nil {
		return err
	}
	defer namespace.Close()
	result := make(chan error)
	go func() {
		// The thread stays locked, so it ends with this goroutine and nothing else runs on it.
		runtime.LockOSThread()
		if err := unix.Setns(int(namespace.Fd()), unix.CLONE_NEWNET); err != nil {
			result <- err
			return
		}
		result <- open()
	}()
	return <-result
}

// carry runs until from is closed.
func carry(from, to *os.File, delay time.Duration) {
	type packet struct {
		data []byte
		due  time.Time
	}
	line := make(chan packet, 1<<14)
	defer close(line)
	go func() {
		for p := range line {
			time.Sleep(time.Until(p.due))
			_, _ = to.Write(p.data)
		}
	}()
	buffer := make([]byte, 1<<16)
	for {
		size, err := from.Read(buffer)
		if err != nil {
			return
		}
		line <- packet{slices.Clone(buffer[:size]), time.Now().Add(delay)}
	}
}
