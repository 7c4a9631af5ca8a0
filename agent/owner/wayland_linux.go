package owner

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"
)

// The objects of one short conversation in ext-idle-notify-v1, which KDE, Sway and others speak.
const (
	displayObject = iota + 1
	registryObject
	syncObject
	seatObject
	notifierObject
	notificationObject
)

// waylandDelay is the time without input after which the compositor says so. It honours inhibitors.
const waylandDelay = time.Second

type wayland struct {
	conn net.Conn

	mu        sync.Mutex
	idleSince time.Time // Zero while there is input.
	err       error
}

func dialWayland(ctx context.Context, found session) (idleSource, error) {
	socket := cmp.Or(found["WAYLAND_DISPLAY"], "wayland-0")
	if !filepath.IsAbs(socket) {
		socket = filepath.Join(cmp.Or(found["XDG_RUNTIME_DIR"], os.Getenv("XDG_RUNTIME_DIR")), socket)
	}
	conn, err := new(net.Dialer).DialContext(ctx, "unix", socket)
	if err != nil {
		return nil, err
	}
	defer context.AfterFunc(ctx, func() { conn.Close() })()
	w := &wayland{conn: conn}
	if err := w.subscribe(); err != nil {
		return nil, errors.Join(err, conn.Close())
	}
	go w.listen()
	return w, nil
}

func (w *wayland) subscribe() error {
	const sync, getRegistry, bind, getNotification = 0, 1, 0, 1
	err := errors.Join(w.send(displayObject, getRegistry, words(registryObject)), w.send(displayObject, sync, words(syncObject)))
	// A global is announced as its number, its interface and its version, and bound by the first two.
	globals := map[string][]byte{}
	for object := uint32(0); err == nil && object != syncObject; {
		var body []byte
		if object, _, body, err = w.receive(); object == registryObject && len(body) > 12 {
			globals[strings.TrimRight(string(body[8:len(body)-4]), "\x00")] = body[:len(body)-4]
		}
	}
	seat, notifier := globals["wl_seat"], globals["ext_idle_notifier_v1"]
	if err != nil || seat == nil || notifier == nil {
		return cmp.Or(err, errors.New("the compositor doesn't tell idle times"))
	}
	return errors.Join(
		w.send(registryObject, bind, append(seat, words(1, seatObject)...)),
		w.send(registryObject, bind, append(notifier, words(1, notifierObject)...)),
		w.send(notifierObject, getNotification, words(notificationObject, uint32(waylandDelay.Milliseconds()), seatObject)))
}

func words(values ...uint32) (data []byte) {
	for _, value := range values {
		data = binary.NativeEndian.AppendUint32(data, value)
	}
	return data
}

func (w *wayland) send(object, opcode uint32, body []byte) error {
	_, err := w.conn.Write(append(words(object, uint32(8+len(body))<<16|opcode), body...))
	return err
}

func (w *wayland) receive() (object, opcode uint32, body []byte, err error) {
	var header [2]uint32
	if err := binary.Read(w.conn, binary.NativeEndian, &header); err != nil {
		return 0, 0, nil, err
	}
	body = make([]byte, max(8, header[1]>>16)-8)
	_, err = io.ReadFull(w.conn, body)
	return header[0], header[1] & 0xffff, body, err
}

// listen ends when the connection does.
func (w *wayland) listen() {
	const idled = 0
	for {
		object, event, _, err := w.receive()
		w.mu.Lock()
		if w.err = err; object == notificationObject {
			if w.idleSince = (time.Time{}); event == idled {
				w.idleSince = time.Now().Add(-waylandDelay)
			}
		}
		w.mu.Unlock()
		if err != nil {
			return
		}
	}
}

func (w *wayland) idle(context.Context) (time.Duration, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.idleSince.IsZero() {
		return 0, w.err
	}
	return time.Since(w.idleSince), w.err
}

func (*wayland) name() string { return "Wayland" }

func (w *wayland) close() { w.conn.Close() }
