package owner

import (
	"bufio"
	"context"
	"encoding/binary"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/godbus/dbus/v5"
)

// serve starts a server and returns the first line that it prints.
func serve(t testing.TB, argv ...string) (string, *os.Process) {
	if testing.Short() {
		t.Skip("needs a display or a bus")
	}
	server := exec.Command(argv[0], argv[1:]...)
	printed, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() {
		_ = server.Process.Signal(syscall.SIGCONT)
		_ = server.Process.Signal(syscall.SIGTERM)
		_ = server.Wait()
	})
	line, err := bufio.NewReader(printed).ReadString('\n')
	must(t, err)
	return strings.TrimSpace(line), server.Process
}

func startX11(t testing.TB) *os.Process {
	number, server := serve(t, "Xvfb", "-displayfd", "1", "-nolisten", "tcp", "-noreset", "-screen", "0", "64x64x8")
	t.Setenv("DISPLAY", ":"+number)
	return server
}

// startBus serves as both the session's and the system's, and can start no service.
func startBus(t *testing.T) *dbus.Conn {
	folder := t.TempDir()
	config := filepath.Join(folder, "bus.conf")
	must(t, os.WriteFile(config, []byte(`<busconfig><listen>unix:dir=`+folder+`</listen><policy context="default">
		<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`), 0o600))
	address, _ := serve(t, "dbus-daemon", "--config-file", config, "--print-address", "--nofork")
	t.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
	t.Setenv("DBUS_SYSTEM_BUS_ADDRESS", address)
	conn, err := dbus.Connect(address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func offer(t *testing.T, conn *dbus.Conn, service string, path dbus.ObjectPath, face, method string, answer any) {
	must(t, conn.ExportMethodTable(map[string]any{method: answer}, path, face))
	_, err := conn.RequestName(service, 0)
	must(t, err)
}

func TestInputOnX11FreezesGuests(t *testing.T) {
	server := startX11(t)
	o := running(t, "idle_after: 1s", Overrides{})
	await(t, o, Opened, "idle")
	admit(t, o)
	if how, err := o.IdleDetection(t.Context()); how != "X11" {
		t.Errorf("input is sensed by %q: %v", how, err)
	}
	typist := exec.Command("xdotool", "key", "--delay", "100", "--repeat", "300", "a")
	must(t, typist.Start())
	await(t, o, Frozen, "input")
	must(t, typist.Process.Kill())
	_ = typist.Wait()
	must(t, exec.Command("xdotool", "keyup", "a").Run()) // A key that it left down would repeat for ever.
	await(t, o, Opened, "idle")

	must(t, server.Signal(syscall.SIGSTOP))
	await(t, o, Frozen, "doesn't say")
	must(t, server.Signal(syscall.SIGCONT))
	await(t, o, Opened, "idle")
	must(t, server.Signal(syscall.SIGTERM))
	await(t, o, Frozen, "doesn't say")
}

// BenchmarkNoticeInput reports the slowest of the times from a key press to the order to freeze.
func BenchmarkNoticeInput(b *testing.B) {
	startX11(b)
	o := running(b, "idle_after: 1s", Overrides{})
	await(b, o, Opened, "idle")
	admit(b, o)
	var slowest time.Duration
	for b.Loop() {
		await(b, o, Opened, "idle")
		began := time.Now()
		must(b, exec.Command("xdotool", "key", "--delay", "0", "a").Run())
		await(b, o, Frozen, "input")
		slowest = max(slowest, time.Since(began))
	}
	b.ReportMetric(float64(slowest.Milliseconds()), "ms-to-freeze")
}

func readDesktop(t *testing.T) presence {
	var d desktop
	defer d.close()
	return d.read(t.Context())
}

func TestGnomeOnWayland(t *testing.T) {
	conn := startBus(t)
	t.Setenv("WAYLAND_DISPLAY", filepath.Join(t.TempDir(), "none"))
	if p := readDesktop(t); !p.unknown {
		t.Errorf("with no answer: %+v", p)
	}
	const monitor = "org.gnome.Mutter.IdleMonitor"
	offer(t, conn, monitor, "/org/gnome/Mutter/IdleMonitor/Core", monitor, "GetIdletime", func() (uint64, *dbus.Error) { return 7000, nil })
	if p := readDesktop(t); p != (presence{idle: 7 * time.Second, display: "GNOME"}) {
		t.Errorf("got %+v", p)
	}
}

func TestOnlyHoldsOnTheScreenCountAsAFilm(t *testing.T) {
	// Each desktop is told of a film, or else of a download and of Zing's own hold.
	for name, hold := range map[string]func(t *testing.T, conn *dbus.Conn, film bool){
		"gnome": func(t *testing.T, conn *dbus.Conn, film bool) {
			offer(t, conn, gnomeSession, gnomeSessionPath, gnomeSession, "IsInhibited", func(flags uint32) (bool, *dbus.Error) { return flags&4 != 0 || film && flags&8 != 0, nil })
		},
		"kde": func(t *testing.T, conn *dbus.Conn, film bool) {
			offer(t, conn, power, powerPath, power+".Inhibit", "HasInhibit", func() (bool, *dbus.Error) { return true, nil })
			offer(t, conn, powerDevil, policyAgentPath, powerDevil+".PolicyAgent", "HasInhibition", func(kinds uint32) (bool, *dbus.Error) { return kinds&1 != 0 || film && kinds&4 != 0, nil })
		},
		"xfce": func(t *testing.T, conn *dbus.Conn, film bool) {
			holders := map[bool][]string{false: {"Zing"}, true: {"Zing", "vlc"}}[film]
			offer(t, conn, power, powerPath, power+".Inhibit", "GetInhibitors", func() ([]string, *dbus.Error) { return holders, nil })
		},
		"logind": func(t *testing.T, conn *dbus.Conn, film bool) {
			locks := []logindLock{{What: "shutdown:sleep:idle", Mode: "block"}, {What: "idle", Mode: "block", PID: uint32(os.Getpid())}}
			if film {
				locks = append(locks, logindLock{What: "idle", Mode: "block"})
			}
			offer(t, conn, logind, logindPath, logind+".Manager", "ListInhibitors", func() ([]logindLock, *dbus.Error) { return locks, nil })
		},
	} {
		t.Run(name, func(t *testing.T) {
			conn := startBus(t)
			for _, film := range []bool{false, true} {
				if hold(t, conn, film); readDesktop(t).inhibited != film {
					t.Errorf("with a film: %v, it says the opposite", film)
				}
			}
		})
	}
}

func TestSleepIsHeldOffThroughTheDesktopOrLogind(t *testing.T) {
	conn := startBus(t)
	var lock [2]int
	must(t, syscall.Pipe2(lock[:], syscall.O_NONBLOCK|syscall.O_CLOEXEC))
	defer syscall.Close(lock[0])
	offer(t, conn, logind, logindPath, logind+".Manager", "Inhibit", func(what, _, _, mode string) (dbus.UnixFD, *dbus.Error) {
		if what+" "+mode != "idle block" {
			return 0, dbus.MakeFailedError(os.ErrPermission)
		}
		return dbus.UnixFD(lock[1]), nil
	})
	locked := func() bool { _, err := syscall.Read(lock[0], []byte{0}); return err != nil }
	release := holdOffSleep(t.Context())
	if must(t, syscall.Close(lock[1])); !locked() {
		t.Error("logind's lock is not held")
	}
	release()
	eventually(t, "the lock's end", func() bool { return !locked() })

	var holder atomic.Pointer[dbus.Sender]
	connected := func() (is bool) {
		if who := holder.Load(); who != nil {
			must(t, conn.BusObject().Call("org.freedesktop.DBus.NameHasOwner", 0, string(*who)).Store(&is))
		}
		return is
	}
	check := func(desktop string) {
		release := holdOffSleep(t.Context())
		if !connected() {
			t.Errorf("%s has no hold", desktop)
		}
		release()
		eventually(t, "the hold's end", func() bool { return !connected() })
	}
	offer(t, conn, power, powerPath, power+".Inhibit", "Inhibit", func(from dbus.Sender, _, _ string) (uint32, *dbus.Error) {
		holder.Store(&from)
		return 1, nil
	})
	check("KDE")
	offer(t, conn, gnomeSession, gnomeSessionPath, gnomeSession, "Inhibit", func(from dbus.Sender, _ string, _ uint32, _ string, flags uint32) (uint32, *dbus.Error) {
		if flags == 4 {
			holder.Store(&from)
		}
		return 1, nil
	})
	check("GNOME")
}

func TestSleepIsHeldOffOnlyWhileWorkingOnMains(t *testing.T) {
	held, now := 0, time.Now()
	hold := sleepHold{take: func(context.Context) func() { held++; return func() { held-- } }}
	for i, step := range []struct {
		after              time.Duration
		working, onBattery bool
		want               int
	}{
		{0, false, false, 0}, {0, true, true, 0}, {0, true, false, 1}, {renewAwake, true, false, 1},
		{awakeLinger, false, false, 1}, {time.Second, false, false, 0}, {0, true, false, 1}, {0, true, true, 0},
	} {
		now = now.Add(step.after)
		if hold.update(t.Context(), step.working, step.onBattery, now); held != step.want {
			t.Errorf("step %d leaves %d holds", i, held)
		}
	}
}

func TestDisplayIsFoundThroughTheUserManager(t *testing.T) {
	server := startX11(t)
	env := []string{"DISPLAY=" + os.Getenv("DISPLAY")}
	t.Setenv("DISPLAY", "")
	conn := startBus(t)
	if p := readDesktop(t); p != (presence{idle: forever}) {
		t.Errorf("before the login: %+v", p)
	}
	offer(t, conn, "org.freedesktop.systemd1", "/org/freedesktop/systemd1", "org.freedesktop.DBus.Properties", "Get",
		func(string, string) (dbus.Variant, *dbus.Error) { return dbus.MakeVariant(env), nil })
	if p := readDesktop(t); p.display != "X11" {
		t.Errorf("after the login: %+v", p)
	}
	must(t, server.Signal(syscall.SIGTERM))
	eventually(t, "the logout", func() bool { return readDesktop(t) == presence{idle: forever} })
}

func TestLogind(t *testing.T) {
	type session struct {
		ID         string
		UID        uint32
		User, Seat string
		Path       dbus.ObjectPath
	}
	conn := startBus(t)
	offer(t, conn, logind, logindPath, logind+".Manager", "ListSessions",
		func() ([]session, *dbus.Error) { return []session{{Path: "/session"}}, nil })
	for _, c := range []struct {
		kind        string
		idle        bool
		least, most time.Duration
	}{{"tty", false, forever, forever}, {"wayland", false, 0, 0}, {"x11", true, time.Hour, 2 * time.Hour}} {
		offer(t, conn, logind, "/session", "org.freedesktop.DBus.Properties", "GetAll", func(string) (map[string]any, *dbus.Error) {
			since := uint64(time.Now().Add(-time.Hour).UnixMicro())
			return map[string]any{"Type": c.kind, "Active": true, "IdleHint": c.idle, "IdleSinceHint": since}, nil
		})
		if p := readDesktop(t); p.unknown || p.idle < c.least || p.idle > c.most {
			t.Errorf("%+v gave %+v", c, p)
		}
	}
}

func TestARuleNotifies(t *testing.T) {
	const service = "org.freedesktop.Notifications"
	var shown atomic.Bool
	offer(t, startBus(t), service, "/org/freedesktop/Notifications", service, "Notify",
		func(_ string, _ uint32, _, text, _ string, _ []string, _ map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
			shown.Store(strings.Contains(text, "hour < 0"))
			return 1, nil
		})
	running(t, "rules: [{require: hour < 0, action: notify}]", Overrides{})
	eventually(t, "notification", shown.Load)
}

func TestWaylandIdleProtocol(t *testing.T) {
	socket := filepath.Join(t.TempDir(), "wayland")
	listener, err := net.Listen("unix", socket)
	must(t, err)
	defer listener.Close()
	t.Setenv("WAYLAND_DISPLAY", socket)
	o := running(t, "idle_after: 1s", Overrides{})
	conn, err := listener.Accept()
	must(t, err)
	defer conn.Close()

	compositor := &wayland{conn: conn}
	for number, name := range []string{"wl_seat\x00", "ext_idle_notifier_v1\x00\x00\x00\x00"} {
		size := uint32(strings.IndexByte(name, 0) + 1)
		must(t, compositor.send(registryObject, 0, append(append(words(uint32(number), size), name...), words(7)...)))
	}
	must(t, compositor.send(syncObject, 0, words(0)))
	var object uint32
	var body []byte
	for object != notifierObject {
		object, _, body, err = compositor.receive()
		must(t, err)
	}
	notification := binary.NativeEndian.Uint32(body)
	await(t, o, Closed, "input")
	must(t, compositor.send(notification, 0, nil))
	await(t, o, Opened, "idle")
	admit(t, o)
	must(t, compositor.send(notification, 1, nil))
	await(t, o, Frozen, "input")
}
