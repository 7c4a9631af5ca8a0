package owner

import (
	"context"
	"os"
	"strconv"
	"strings"
)

// session is the variables that say where a desktop is.
type session map[string]string

func sessionOf(env []string) session {
	s := session{}
	for _, pair := range env {
		name, value, _ := strings.Cut(pair, "=")
		s[name] = value
	}
	return s
}

func (s session) onWayland() bool {
	return s["WAYLAND_DISPLAY"] != "" || s["XDG_SESSION_TYPE"] == "wayland"
}

// onX11 is false for a display that ssh forwards, since its user sits elsewhere.
func (s session) onX11() bool {
	display := strings.TrimPrefix(s["DISPLAY"], "unix")
	return strings.HasPrefix(display, ":") || strings.HasPrefix(display, "/")
}

// findSession prefers the agent's own variables. An agent with no display, or one that is a unit and so outlasts
// logins, asks systemd's user manager, to which desktops give theirs as they start.
func (b *buses) findSession(ctx context.Context) (found session, own bool) {
	const manager = "org.freedesktop.systemd1"
	found = sessionOf(os.Environ())
	if isUnit := found["SYSTEMD_EXEC_PID"] == strconv.Itoa(os.Getpid()); !isUnit && (found.onWayland() || found.onX11()) {
		return found, true
	}
	var env []string
	if b.onSession(ctx, manager, "/org/freedesktop/systemd1", propertyCall, manager+".Manager", "Environment").Store(&env) != nil {
		return found, true
	}
	return sessionOf(env), false
}
