//go:build unix

package desktop

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/godbus/dbus/v5"
	"github.com/moby/sys/atomicwriter"
)

func checkDisplay() error {
	if os.Getenv("DISPLAY") == "" {
		return errors.New("there is no X11 or XWayland display; use the zing command instead")
	}
	return nil
}

func askForTray() (shown bool, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	bus, err := dbus.SessionBusPrivateNoAutoStartup(dbus.WithContext(ctx))
	if err != nil {
		return false, err
	}
	defer bus.Close()
	if err = bus.Auth(nil); err == nil {
		err = bus.Hello()
	}
	if err == nil {
		err = bus.BusObject().CallWithContext(ctx, "org.freedesktop.DBus.NameHasOwner", 0, "org.kde.StatusNotifierWatcher").Store(&shown)
	}
	return shown, err
}

// loginEntry is the file by which freedesktop.org sessions start Zing.
func loginEntry() string {
	config, _ := os.UserConfigDir() // Without one, writing fails and says so.
	return filepath.Join("/", config, "autostart", "zing.desktop")
}

func startsAtLogin() bool {
	_, err := os.Stat(loginEntry())
	return err == nil
}

func setStartAtLogin(on bool) error {
	if !on {
		return os.RemoveAll(loginEntry())
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	words := []string{self, "--hidden"}
	if dir := os.Getenv("ZING_HOME"); dir != "" {
		dir, err := filepath.Abs(dir)
		if err != nil {
			return err
		}
		words = append([]string{"env", "ZING_HOME=" + dir}, words...)
	}
	// Exec is unescaped twice: as a value of the file, then as a command line.
	escape := strings.NewReplacer(`\`, `\\\\`, `"`, `\\"`, "`", "\\\\`", "$", `\\$`, "%", "%%", "\n", `\n`)
	for i, word := range words {
		words[i] = `"` + escape.Replace(word) + `"`
	}
	entry := "[Desktop Entry]\nType=Application\nName=Zing\nComment=Share idle computers\nExec=" + strings.Join(words, " ") + "\n"
	if err := os.MkdirAll(filepath.Dir(loginEntry()), 0o700); err != nil {
		return err
	}
	return atomicwriter.WriteFile(loginEntry(), []byte(entry), 0o644)
}
