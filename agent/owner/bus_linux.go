package owner

import (
	"context"
	"errors"
	"os"
	"time"

	"github.com/godbus/dbus/v5"
)

const (
	logind       = "org.freedesktop.login1"
	logindPath   = "/org/freedesktop/login1"
	propertyCall = "org.freedesktop.DBus.Properties.Get"
)

var errNoBus = errors.New("there is no bus")

// buses are the session's and the system's D-Bus, connected when first needed.
type buses struct{ session, system bus }

type bus struct{ conn *dbus.Conn }

// call never starts a bus or a service that isn't running.
func (b *bus) call(ctx context.Context, dial func(...dbus.ConnOption) (*dbus.Conn, error),
	service string, path dbus.ObjectPath, method string, args ...any) *dbus.Call {
	if b.conn == nil || !b.conn.Connected() {
		conn, err := dial()
		if err != nil {
			return &dbus.Call{Err: errNoBus}
		}
		defer context.AfterFunc(ctx, func() { conn.Close() })()
		if err := errors.Join(conn.Auth(nil), conn.Hello()); err != nil {
			conn.Close()
			return &dbus.Call{Err: err}
		}
		b.conn = conn
	}
	return b.conn.Object(service, path).CallWithContext(ctx, method, dbus.FlagNoAutoStart, args...)
}

func (b *buses) onSession(ctx context.Context, service string, path dbus.ObjectPath, method string, args ...any) *dbus.Call {
	return b.session.call(ctx, dbus.SessionBusPrivateNoAutoStartup, service, path, method, args...)
}

func (b *buses) onLogind(ctx context.Context, path dbus.ObjectPath, method string, args ...any) *dbus.Call {
	return b.system.call(ctx, dbus.SystemBusPrivate, logind, path, method, args...)
}

func (b *buses) close() {
	for _, conn := range []*dbus.Conn{b.session.conn, b.system.conn} {
		if conn != nil {
			conn.Close()
		}
	}
}

// mutter is GNOME's compositor.
type mutter struct{ buses *buses }

func (m mutter) idle(ctx context.Context) (time.Duration, error) {
	const monitor = "org.gnome.Mutter.IdleMonitor"
	var milliseconds uint64
	err := m.buses.onSession(ctx, monitor, "/org/gnome/Mutter/IdleMonitor/Core", monitor+".GetIdletime").Store(&milliseconds)
	return time.Duration(milliseconds) * time.Millisecond, err
}

func (mutter) name() string { return "GNOME" }

func (mutter) close() {}

// seats asks logind about the graphical sessions in the foreground, whoever's they are.
// skipOwn leaves out this user's, for which the display gives a better answer.
func (b *buses) seats(ctx context.Context, skipOwn bool) presence {
	var sessions []struct {
		ID         string
		UID        uint32
		User, Seat string
		Path       dbus.ObjectPath
	}
	err := b.onLogind(ctx, logindPath, logind+".Manager.ListSessions").Store(&sessions)
	if err != nil && ctx.Err() != nil {
		return presence{unknown: true}
	}
	p := presence{idle: forever}
	for _, session := range sessions {
		if skipOwn && int(session.UID) == os.Getuid() {
			continue
		}
		var facts map[string]dbus.Variant
		if b.onLogind(ctx, session.Path, propertyCall+"All", logind+".Session").Store(&facts) != nil {
			return presence{unknown: true}
		}
		graphical := facts["Type"].Value() == "x11" || facts["Type"].Value() == "wayland"
		if !graphical || facts["Active"].Value() != true || facts["Class"].Value() == "greeter" {
			continue
		}
		since, _ := facts["IdleSinceHint"].Value().(uint64)
		if facts["IdleHint"].Value() != true {
			return presence{}
		}
		p.idle = min(p.idle, time.Since(time.UnixMicro(int64(since))))
	}
	return p
}

// notifyDesktop shows a message on the owner's screen.
func notifyDesktop(ctx context.Context, text string) error {
	const service, defaultTimeout = "org.freedesktop.Notifications", int32(-1)
	var b buses
	defer b.close()
	return b.onSession(ctx, service, "/org/freedesktop/Notifications", service+".Notify",
		"Zing", uint32(0), "", text, "", []string{}, map[string]dbus.Variant{}, defaultTimeout).Err
}
