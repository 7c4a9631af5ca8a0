// Package desktop is Zing's window and tray icon: a client of the local API, with no logic of its own.
package desktop

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net/http"
	"path/filepath"
	"time"

	"fyne.io/fyne/v2"

	"zing/agent/api"
	"zing/agent/home"
	"zing/gridlet/plain"
)

// raise asks the copy that is running already to show its window, with these files.
var raise = api.Endpoint[[]string, api.Nothing]{Path: "/v1/desktop/raise"}

// Main runs the app until it quits. newApp is the only part that needs a display.
func Main(newApp func() fyne.App) error {
	hidden := flag.Bool("hidden", false, "start in the tray, with no window")
	flag.Usage = func() {
		fmt.Fprintln(flag.CommandLine.Output(), "Usage: zing-desktop [--hidden] [FILE…]")
		flag.PrintDefaults()
	}
	flag.Parse()
	paths := flag.Args()
	at, err := home.Find()
	for i := 0; err == nil && i < len(paths); i++ {
		paths[i], err = filepath.Abs(paths[i])
	}
	if err == nil {
		err = at.Create()
	}
	if err != nil {
		return err
	}
	socket := filepath.Join(filepath.Dir(at.Socket()), "desktop.sock")
	if _, err := raise.Call(context.Background(), api.NewClient(socket), paths); !errors.Is(err, api.ErrNoAgent) {
		return err
	}
	if err := checkDisplay(); err != nil {
		return err
	}
	listener, err := api.Listen(socket)
	if err != nil {
		return err
	}
	umask := plain.Umask()

	fyneApp := newApp()
	s := newShell(fyneApp, at, fyne.Do)
	s.umask, s.keeper = umask, &keeper{home: at}
	mux := http.NewServeMux()
	raise.Handle(mux, func(_ context.Context, paths []string) (api.Nothing, error) {
		s.post(func() { s.raise(paths) })
		return api.Nothing{}, nil
	})
	server := &http.Server{Handler: mux, ReadHeaderTimeout: time.Minute}
	defer server.Close()

	s.addTray()
	fyneApp.Lifecycle().SetOnStarted(func() {
		go server.Serve(listener) //nolint:errcheck // It returns only when it is closed.
		s.connect()
		if *hidden {
			s.showUnlessInTray()
			s.doze()
		}
	})
	if !*hidden {
		s.raise(paths)
	}
	fyneApp.Run()
	s.close()
	return nil
}
