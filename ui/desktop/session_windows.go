package desktop

import (
	"errors"
	"os"

	"golang.org/x/sys/windows/registry"
)

// The value by which Windows starts Zing at login.
const loginKey, loginValue = `Software\Microsoft\Windows\CurrentVersion\Run`, "Zing"

// Every session has a display and a tray.
func checkDisplay() error { return nil }

func askForTray() (shown bool, err error) { return true, nil }

func startsAtLogin() bool {
	key, err := registry.OpenKey(registry.CURRENT_USER, loginKey, registry.QUERY_VALUE)
	if err != nil {
		return false
	}
	defer key.Close()
	_, _, err = key.GetStringValue(loginValue)
	return err == nil
}

func setStartAtLogin(on bool) error {
	key, _, err := registry.CreateKey(registry.CURRENT_USER, loginKey, registry.SET_VALUE)
	if err != nil {
		return err
	}
	defer key.Close()
	if !on {
		if err := key.DeleteValue(loginValue); !errors.Is(err, registry.ErrNotExist) {
			return err
		}
		return nil
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return key.SetStringValue(loginValue, `"`+self+`" --hidden`)
}
