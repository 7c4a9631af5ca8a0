// Command zing-desktop is Zing's window and tray icon. It is apart from zing because it needs OpenGL and X11.
package main

import (
	"fmt"
	"os"

	"fyne.io/fyne/v2"
	"fyne.io/fyne/v2/app"

	"zing/ui/desktop"
)

func main() {
	app.SetMetadata(fyne.AppMetadata{ID: "zing", Name: "Zing", Migrations: map[string]bool{"fyneDo": true}})
	if err := desktop.Main(app.New); err != nil {
		fmt.Fprintln(os.Stderr, "zing-desktop:", err)
		os.Exit(1)
	}
}
